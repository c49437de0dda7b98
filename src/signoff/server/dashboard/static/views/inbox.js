// All that waits for a person.

import { runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, number, runLink, words } from "../lib/format.js";
import { badge, empty, lookOf, pager, prose, when } from "../lib/marks.js";
import { questionCard } from "./questions.js";
import { advice } from "./run.js";
import { controls, waive } from "./steering.js";

const RUNS = 10;
const EACH = 5;
const SECTIONS = {
  answer: ["Questions", "questions", {}],
  resume: ["Ready to resume"],
  decision: ["Fell short", "items", { standing: "missing" }],
};

export function inboxView(screen) {
  screen.title("Inbox");
  screen.every(2000);
  const offsets = { answer: 0, resume: 0, decision: 0 };
  const looked = new Map();

  // Asked again only once the run has grown, so that the server need not keep it folded.
  async function detail(run, part, query) {
    const key = `${part} ${run.run} ${run.started} ${run.events}`;
    if (!looked.has(key))
      looked.set(key, await screen.get(`${runPath(run.run)}/${part}`, { ...query, limit: EACH }));
    return looked.get(key);
  }

  async function section([needs, [title, part, query]]) {
    const page = await screen.get("/runs", { needs, offset: offsets[needs], limit: RUNS });
    // A large run's missing items are better seen in its grid, and would keep the questions waiting.
    const wanted = (run) =>
      part === "questions" || (part && run.items.missing > 0 && run.events < 5000);
    const details = await Promise.all(
      page.rows.map((run) => wanted(run) && detail(run, part, query).catch(() => null)),
    );
    return { needs, title, page, details };
  }

  const draw = (sections) =>
    sections.some(({ page }) => page.total)
      ? sections.map(
          ({ needs, title, page, details }) =>
            page.total > 0 &&
            h(
              "section.stack",
              { "data-key": needs },
              h("h2", title, " ", h("span.muted", counted(page.total, "run"))),
              page.rows.map((run, place) => entry(run, details[place])),
              pager(page, offsets[needs], RUNS, (to) => ((offsets[needs] = to), screen.refresh())),
            ),
        )
      : h(
          ".card",
          empty(
            "inbox",
            "Nothing waits for you",
            h("p", "Approvals, questions and runs that fell short show up here."),
          ),
        );

  return [
    h(".heading", h("h1", "Inbox")),
    screen.region(() => Promise.all(Object.entries(SECTIONS).map(section)), draw),
  ];
}

function entry(run, detail) {
  const rows = detail?.rows ?? [];
  const isAsking = run.needs === "answer";
  const more =
    (isAsking ? run.questions : run.needs === "decision" ? run.items.missing : 0) - rows.length;
  const about = [
    h("span.mono", run.run),
    ` · ${run.team} · `,
    run.stop_reason && `${words(run.stop_reason)} · `,
    when(run.updated),
  ];
  return h(
    "article.card.entry",
    { "data-key": run.run },
    h(
      "header",
      badge(lookOf(run)),
      h(
        ".lines",
        h("a.clamp", { href: runLink(run.run), "data-row": true }, run.goal),
        h("small", about),
      ),
      h(".buttons", controls(run)),
    ),
    !isAsking && !rows.length && h(".body", h("p", prose(advice(run)))),
    rows.map((row) => (isAsking ? questionCard(run.run, row) : missing(run, row))),
    more > 0 &&
      h(
        "footer",
        h(
          "a",
          { href: runLink(run.run) },
          `${number(more)}${rows.length ? " more" : ""} ${isAsking ? "to answer" : "missing"}`,
        ),
      ),
  );
}

const missing = (run, item) =>
  h(
    ".gap",
    badge("missing"),
    h(".lines", h("span", item.id), h("small.clamp", item.reason)),
    h(
      "button.small",
      { "aria-label": `Waive ${item.id}`, onclick: () => waive(run.run, item.id, item.reason) },
      "Waive",
    ),
  );
