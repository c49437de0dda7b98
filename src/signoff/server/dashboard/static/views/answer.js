// A run's answer: its text with links to what it cites, its patch, and its acceptance criteria.

import { dialog, toast } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { asText, number, runLink, taskLink } from "../lib/format.js";
import { badge, card } from "../lib/marks.js";
import { sourceViewer } from "../review/source.js";
import { waive } from "./steering.js";

const LONGEST_ANSWER = 50_000;
const MOST_CITATIONS = 200;
const CRITERIA = { met: ["accepted", "Met"], open: ["missing", "Open"], waived: ["waived"] };

// An answer takes every report to be read, which is not worth it while a large run still grows.
export const loadAnswer = (run) =>
  run.shown.status === "running" && run.shown.tasks > 500 ? null : run.get("answer");

/** The quotes behind one citation, each in its whole source. */
export async function openCitation(run, id) {
  const found = await run.get("citation", { id }).catch((error) => toast(error.message, "failed"));
  if (!found || document.querySelector("dialog")) return;
  const closing = new AbortController();
  const source = sourceViewer(run, AbortSignal.any([run.screen.signal, closing.signal]));
  const body = found.quotes.length ? source : h("p", "This work quotes no source.");
  const task =
    found.task && h("a", { href: taskLink(run.name, found.task, run.at) }, "See its task");
  const element = dialog(`Citation [${id}]`, [body, task]);
  element.addEventListener("close", () => element.isAside || closing.abort());
  source.show(found.quotes, null);
}

function citationLink(run, id, title) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openCitation(run, id);
  }
  const href = runLink(run.name, "", { at: run.at, cite: id });
  return h("a.citation", { href, title, onclick }, id);
}

const placeOf = ({ source, where }) => (where ? `${source}, ${where}` : source);

/** Only an id that the server found among the run's work becomes a link. */
function linker(run, citations) {
  const ids = Object.keys(citations).sort((a, b) => b.length - a.length);
  if (!ids.length) return (text) => text;
  const any = ids.map((id) => id.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const cited = new RegExp(`(?<=\\[|\\[[^[\\]]{0,2000}[,;] *)(${any})(?=[\\],;])`);
  const link = (id) => citationLink(run, id, citations[id].slice(0, 5).map(placeOf).join("\n"));
  return (text) => text.split(cited).map((part, place) => (place % 2 ? link(part) : part));
}

/** The page's own headings are of the first two levels. */
const TAGS = { h1: "h3", h2: "h3", h3: "h4", h5: "h4", h6: "h4" };

function answerText(run, { answer, layout, patch, citations, references }) {
  const linked = linker(run, { ...citations, ...references });
  function draw(node) {
    if (typeof node === "string") return linked(node);
    const { tag, label, children } = node;
    const element = h(
      TAGS[tag] ?? tag,
      { value: tag === "li" && (label || null) },
      children.map(draw),
    );
    if (tag === "table") return h(".wide", { tabindex: 0 }, element);
    // The patch has a card of its own.
    const isRepeat = patch && tag === "pre" && label === "diff";
    return isRepeat ? h("details", h("summary", "Its diff"), element) : element;
  }
  if (layout) return h(".prose", layout.map(draw));
  const whole = asText(answer, 2);
  return [
    h(typeof answer === "string" ? "p.text" : "pre", linked(whole.slice(0, LONGEST_ANSWER))),
    whole.length > LONGEST_ANSWER &&
      h("p.note.warn", "It goes on. Download the result to read all of it."),
  ];
}

function criterion(run, { id, text, status, met_by, note }) {
  const onclick = () => waive(run.name, id, text);
  const tasks = met_by.map((task) => [
    " ",
    h("a", { href: taskLink(run.name, task, run.at) }, task),
  ]);
  return h(
    "li",
    { "data-key": id },
    badge(...CRITERIA[status]),
    h(
      ".lines",
      h("p", h("span.muted", id.split("/").at(-1)), " ", text),
      note && h("small", note),
      tasks.length > 0 && h("small", status === "met" ? "Met by" : "Accepted work for it:", tasks),
    ),
    status === "open" &&
      run.canSteer &&
      h("button.small", { "aria-label": `Waive ${id}`, "data-hold": true, onclick }, "Waive"),
  );
}

function criteriaCard(run, criteria) {
  const met = criteria.filter(({ status }) => status === "met").length;
  return card(
    `Acceptance criteria: ${number(met)} of ${number(criteria.length)} met`,
    h(
      "ul.criteria",
      criteria.map((one) => criterion(run, one)),
    ),
  );
}

const list = (title, lines) =>
  lines.length > 0 &&
  card(
    title,
    h(
      "ul.points",
      lines.map((line) => h("li", line)),
    ),
  );

/** The answer itself, which needs a wide column. */
export function answerCards(run, found) {
  const cited = Object.entries(found.citations)
    .flatMap(([id, evidence]) => evidence.map((one) => [id, one]))
    .slice(0, MOST_CITATIONS)
    .map(([id, one]) => ["[", citationLink(run, id), `] ${placeOf(one)}: “${one.quote}”`]);
  const checked =
    found.checked_by.length > 0 && h("p.muted", `Checked by ${found.checked_by.join(", ")}.`);
  return [
    found.answer != null &&
      card(
        found.signed_off ? "Answer" : "Answer so far (not signed off)",
        h(".body", answerText(run, found), checked),
      ),
    found.criteria.length > 0 && criteriaCard(run, found.criteria),
    list("Citations", cited),
  ];
}

export function caveatCards(found) {
  return [
    found.audit && card("Audit", h(".body", h("p", found.audit))),
    list("Refused by the root check", found.refusals),
    list("Unresolved", found.unresolved),
    list("Left out (hidden, in .gitignore, or earlier results)", found.left_out),
  ];
}
