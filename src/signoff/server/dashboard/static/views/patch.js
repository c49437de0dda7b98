// A run's patch as a diff, with what the project's tests show about it.

import { download } from "../lib/api.js";
import { toast } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, facts, pathName } from "../lib/marks.js";

/** Files are open until this many lines are on show, and no file shows more than the second. */
const [OPEN_LINES, MOST_LINES] = [600, 5000];
const MOST_TESTS = 20;
const KINDS = { "+": "added", "-": "removed", " ": "kept" };

/** Only a line feed ends a line of a diff. A carriage return is part of the file. */
const sectionsOf = (text) =>
  `\n${text}`
    .replace(/\n$/, "")
    .split(/\n(?=diff --git )/)
    .slice(1)
    .map((section) => section.split("\n"));

function diffLines(lines) {
  const first = lines.findIndex((line) => line.startsWith("@@") || line === "GIT binary patch");
  const head = first < 0 ? lines : lines.slice(0, first);
  const about = head.filter((line) => !/^(diff|index|---|\+\+\+) /.test(line));
  const isBinary = lines[first] === "GIT binary patch";
  const body = first < 0 || isBinary ? [] : lines.slice(first, first + MOST_LINES);
  const remark = (text) => h(".diff-line.remark", h("span"), h("span"), h("code", text));
  let [before, after] = [0, 0];

  function row(line) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = hunk.slice(1).map(Number);
    const kind = KINDS[line[0]];
    if (!kind) return remark(line);
    return h(
      ".diff-line",
      { class: kind },
      h("span", kind !== "added" && before++),
      h("span", kind !== "removed" && after++),
      h("code", line),
    );
  }

  const rest = lines.length - first - body.length;
  return [
    about.map(remark),
    isBinary && remark("A binary file. Its content is in the download."),
    body.map(row),
    body.length === MOST_LINES &&
      rest > 0 &&
      remark(`${counted(rest, "more line")} in the download.`),
  ];
}

function fileDiff(lines, file, isOpen) {
  const body = h(".diff", isOpen && diffLines(lines));
  const ontoggle = () => body.firstChild || body.append(...h("div", diffLines(lines)).children);
  const title = file
    ? [
        pathName(file.path),
        file.status !== "changed" && h("span.tag", file.status),
        file.is_test && h("span.tag", "test"),
        !file.is_binary && h("small.figure", `+${number(file.added)} −${number(file.removed)}`),
      ]
    : h("span.name", lines[0]);
  return h("details.file-diff", { open: isOpen, ontoggle }, h("summary", h("div", title)), body);
}

function proofOf(proof) {
  if (!proof) return h("p.note.warn", "The tests were not run on this patch.");
  const counts = (of) =>
    Object.entries(of)
      .filter(([, count]) => count)
      .map(([name, count]) => `${number(count)} ${name}`)
      .join(", ") || "no tests";
  const tests = (names) =>
    names.slice(0, MOST_TESTS).join("\n") +
    (names.length > MOST_TESTS ? `\nand ${number(names.length - MOST_TESTS)} more` : "");
  return [
    proof.faults.map((fault) => h("p.note.bad", fault)),
    proof.needs_approval.map((change) => h("p.note.ask", change)),
    facts({
      Tests: h("code", proof.command),
      Before: counts(proof.before),
      After: counts(proof.after),
      "Pass only with it": tests(proof.shown_by),
      "Failed before too": tests(proof.still_failing),
      Flaky: tests(proof.flaky),
    }),
    !proof.per_test && h("small", "Only the command's exit status is known, and not each test's."),
    proof.output && h("details", h("summary", "What the tests printed"), h("pre", proof.output)),
  ];
}

/** Its `show(answer)` draws only what is new, so that the files that were opened stay open. */
export function patchView(run) {
  const element = h("div");
  let shown = null;
  function show(answer) {
    const { patch, signed_off } = answer ?? {};
    const now = JSON.stringify(patch && [patch.sha256, patch.proof, signed_off]);
    if (now !== shown)
      element.replaceChildren(...(patch ? [patchCard(run, patch, signed_off)] : []));
    shown = now;
  }
  return Object.assign(element, { show });
}

function patchCard(run, patch, isSignedOff) {
  const sections = sectionsOf(patch.text);
  // Git gives two sections for a file that became a link, and the names then do not line up.
  const files = sections.length === patch.files.length ? patch.files : [];
  let shown = 0;
  const onclick = () =>
    download(`${run.path}/exports/patch`, { at: run.at }).catch((error) =>
      toast(error.message, "failed"),
    );
  return h(
    "section.card",
    h(
      "header",
      h(
        "h2",
        `Patch: ${patch.files.length ? counted(patch.files.length, "file") : "nothing has changed"}`,
      ),
      h(
        ".buttons",
        !isSignedOff && badge("partial", "Not signed off"),
        sections.length > 0 &&
          h("button.small", { onclick }, icon("download"), "Download the patch"),
      ),
    ),
    h(".body", proofOf(patch.proof)),
    sections.map((lines, place) =>
      fileDiff(lines, files[place], (shown += lines.length) <= OPEN_LINES),
    ),
  );
}
