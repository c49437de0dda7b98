// One task: its brief, each attempt with its verdict and quotes, and its calls.

import { h } from "../lib/dom.js";
import {
  asText,
  cost,
  counted,
  duration,
  number,
  runLink,
  sentence,
  taskLink,
} from "../lib/format.js";
import { badge, card, facts, optionHints, paged, table } from "../lib/marks.js";
import { spelledOut } from "./amend.js";
import { questionList } from "./questions.js";
import { waive } from "./steering.js";

const MOST_NAMES = 20;

export function taskTab(run, name) {
  const { screen } = run;
  const isRoot = name === "root";
  const query = () => ({ task: name, at: run.at });
  const calls = paged(screen, `${run.path}/calls`, query, 20, (page) => callsCard(page, isRoot));
  if (isRoot) return calls;
  const load = () => run.get(`tasks/${encodeURIComponent(name)}`);
  const draw = (task) => [
    heading(run, task),
    h(".columns", h(".stack", unread(run, task), answers(task), attempts(task)), brief(run, task)),
  ];
  const back = () =>
    h("a.button", { href: runLink(run.name, "tasks", { at: run.at }) }, "All tasks");
  const questions = questionList(run, name);
  return h(".stack.task", questions, screen.region(load, draw, { back }), calls);
}

function heading(run, task) {
  const canWaive =
    run.canSteer &&
    task.purpose === "work" &&
    !(task.state === "complete" || task.waiver || task.replaced_by);
  return h(
    ".heading",
    h(
      ".buttons",
      h("a", { href: runLink(run.name, "tasks", { at: run.at }) }, "Tasks"),
      "/",
      h("h2", task.title),
      h("span.mono.muted", task.id),
      badge(task.state),
      task.waiver && badge("waived"),
    ),
    canWaive &&
      h(
        "button",
        { "data-hold": true, onclick: () => waive(run.name, task.id, task.ending) },
        "Waive this task",
      ),
  );
}

function brief(run, task) {
  const link = (name) =>
    name.startsWith("root/")
      ? h("a.mono", { href: taskLink(run.name, name, run.at) }, name)
      : h("span.mono", name);
  const list = (all, show) =>
    all.length > 0 && [
      all.slice(0, MOST_NAMES).map((one) => h("div", show(one))),
      all.length > MOST_NAMES && h("small", `and ${number(all.length - MOST_NAMES)} more`),
    ];
  return card(
    "Brief",
    h(
      ".body",
      facts({
        Worker: task.worker,
        Task: task.task || "The worker's job, or else the run's goal",
        Reason: task.reason,
        "Stop when": task.stop_when,
        Criteria: task.criteria !== task.stop_when && task.criteria,
        Feedback: task.feedback,
        Items: list(task.items, String),
        Inputs:
          list(task.inputs, (ref) => [
            link(ref.id),
            h("span.muted", ` v${ref.version} · ${ref.hash.slice(0, 8)}`),
          ]) || "None",
        "Part of": task.parent !== "root" && link(task.parent),
        Subtasks: list(task.children, link),
        "Replaced by": task.replaced_by && link(task.replaced_by),
        "Reused from": task.reused_from,
        Ended: task.state !== "complete" && task.ending && [task.ending, optionHints(task.ending)],
        "Given up": task.given_up,
        Waived: task.waiver,
        Spent: [task.spent.tokens > 0 && `${cost(task.spent)} · `, duration(task.spent.seconds)],
      }),
    ),
  );
}

function unread(run, { unread: parts }) {
  const action = ({ name, reason }) =>
    run.canSteer &&
    h(
      "button.small",
      {
        "aria-label": `Waive ${name}`,
        "data-hold": true,
        onclick: () => waive(run.name, name, reason),
      },
      "Waive",
    );
  const row = (part) => [part.name, part.reason, part.waiver ?? action(part)];
  const names = parts.map(({ name }) => name);
  return (
    parts.length > 0 && card("Not read", table(["Part", "Why", "Waiver"], parts.map(row), names))
  );
}

function answers(task) {
  const said = ({ id, text, answer, reason, arguments: changed }) =>
    facts({
      [id]: spelledOut(text),
      Answer: h("strong", answer),
      Reason: reason,
      "Changed to": changed && h("pre", spelledOut(asText(changed, 2))),
    });
  return (
    task.answers.length > 0 && card("What people answered", h(".body", task.answers.map(said)))
  );
}

const attempts = (task) =>
  task.attempts.length
    ? task.attempts.toReversed().map((one) => attempt(one, task.unread.length > 0))
    : card("Attempts", h(".body", h("p.muted", task.ending || "None has begun.")));

function lookOf({ verdict, report, running }) {
  if (verdict)
    return verdict.accepted
      ? badge("accepted")
      : badge("rejected", report?.status === "complete" ? "Rejected" : "Not accepted");
  if (report)
    return report.status === "blocked" ? badge("blocked") : badge("pending", "Not judged yet");
  return badge(running ? "running" : "interrupted");
}

function attempt(one, isPartlyRead) {
  const { verdict, report, passages } = one;
  const about = [
    verdict?.checked_by.length && `checked by ${verdict.checked_by.join(", ")}`,
    one.seconds != null && duration(one.seconds),
    one.by && `ran on ${one.by}`,
  ];
  const unseen = (report?.evidence.length ?? 0) - passages.length;
  return h(
    "section.card",
    { "data-key": one.id },
    h(
      "header",
      h(".buttons", h("h2", `Attempt ${one.number}`), lookOf(one)),
      h("span.muted", about.filter(Boolean).join(" · ")),
    ),
    h(
      ".body",
      verdict?.feedback &&
        h("p.note", { class: verdict.accepted ? "plain" : "bad" }, verdict.feedback),
      one.interruptions.map((why) =>
        h("p.note.warn", `A try was cut short: ${why}`, optionHints(why)),
      ),
      report
        ? facts({
            Reported: report.status !== "complete" && sentence(report.status),
            Result: report.nothing_found
              ? "Nothing found"
              : report.result != null &&
                Object.keys(one.cells).length < 2 &&
                h(
                  typeof report.result === "string" ? "strong.text" : "pre",
                  asText(report.result, 2),
                ),
            Reason: report.reason !== verdict?.feedback && report.reason,
            "Hands to": report.handoff,
            Unresolved:
              report.unresolved.length > 0 && report.unresolved.map((line) => h("div", line)),
          })
        : h("p.muted", "It has not reported."),
      cellTable(one.cells, isPartlyRead),
      passages.map(passage),
      unseen > 0 && h("small", `and ${counted(unseen, "more quote")}`),
    ),
  );
}

/** What an open cell holds is only a proposal. */
function cellTable(cells, isPartlyRead) {
  const row = ([name, { value, status, support, note, currency }]) => {
    const text =
      value == null
        ? ""
        : `${[value]
            .flat()
            .map((one) => asText(one))
            .join("; ")} ${currency ?? ""}`.slice(0, 600);
    return status === "open"
      ? [name, badge("missing", "Open"), "", [note, text && h("div.muted", `Proposed: ${text}`)]]
      : [
          name,
          text || h("em.muted", isPartlyRead ? "Empty in what was read" : "Empty"),
          support,
          note,
        ];
  };
  const rows = Object.entries(cells).map(row);
  return rows.length > 0 && table(["Cell", "Value", "Support", "Note"], rows, Object.keys(cells));
}

function passage({ source, quote, field, where, before, match, after }) {
  const isImage = where === "image";
  const found = isImage
    ? badge("waived", "An image: code cannot check it")
    : match
      ? badge("accepted", "In the source")
      : badge("rejected", "Not in the source");
  return h(
    "figure.passage",
    h(
      "figcaption",
      h(
        "span",
        h("span.mono", source),
        [!isImage && where, field].map((text) => text && h("span.muted", ` · ${text}`)),
      ),
      found,
    ),
    !match && h("p", h("span.muted", "It quoted "), h("q", quote)),
    (match || before) && h("blockquote", before, match && h("mark", match), after),
  );
}

function callsCard(page, isRoot) {
  const none = isRoot
    ? "The topology and the root check called no model and no tool."
    : "It called no model and no tool.";
  return card(
    isRoot ? "Calls outside any task" : "Model and tool calls",
    page.total ? page.rows.map(call) : h(".body", h("p.muted", none)),
  );
}

function call(one) {
  const [, number, isCheck] = one.frame.match(/#(\d+)(-check)?$/) ?? [];
  const place = number ? `${isCheck ? "check of attempt" : "attempt"} ${number}` : one.id;
  const said = ({ role, text, cut }) =>
    h(
      ".said",
      h("span.muted", role),
      h("pre", text, cut > 0 && h("em", ` … and ${counted(cut, "more character")}`)),
    );
  const figures = [
    one.tries > 1 && `${one.tries} tries`,
    one.spent.tokens > 0 && cost(one.spent),
    one.seconds != null && duration(one.seconds),
  ];
  return h(
    "details.call",
    { "data-key": one.id },
    h(
      "summary",
      { "data-row": true },
      h("span.tag", one.kind),
      h("strong", one.name),
      h("span.muted.name", [place, one.model].filter(Boolean).join(" · ")),
      one.interruption
        ? badge("interrupted")
        : one.seconds == null
          ? badge("running")
          : one.reply?.role === "error" && badge("failed", "Error"),
      h("span.muted", figures.filter(Boolean).join(" · ")),
    ),
    h(
      ".body",
      one.request.map(said),
      one.reply && said(one.reply),
      one.interruption && h("p.note.warn", one.interruption),
    ),
  );
}
