// The list of runs.

import { h } from "../lib/dom.js";
import { cost, counted, duration, number, runLink } from "../lib/format.js";
import {
  badge,
  choices,
  coverageBar,
  empty,
  lookOf,
  pageAt,
  pager,
  searchBox,
  stateLook,
  table,
  when,
  wordOf,
} from "../lib/marks.js";
import { startRun } from "./start.js";
import { stopReason, waived } from "./verdict.js";

const SIZE = 50;
const STATES = [
  "running",
  "stopping",
  "queued",
  "blocked",
  "awaits_audit",
  "taken_over",
  "interrupted",
  "abandoned",
  "partial",
  "failed",
  "canceled",
  "complete",
  "unreadable",
];

export function runsView(screen) {
  screen.title("Runs");
  screen.every(2000);
  const { query } = screen;
  const load = () =>
    pageAt(screen.offset("offset"), SIZE, (page) =>
      screen.get("/runs", {
        search: query.search,
        state: query.state,
        trials: query.trials ?? false,
        ...page,
      }),
    );
  const filter = (values) => screen.set({ offset: null, ...values });

  function draw(page) {
    const all = Object.values(page.by_state).reduce((sum, count) => sum + count, 0);
    if (!(all || page.trials || query.search || query.trials)) return h(".card", noRuns());
    const option = (name, label, count) => [name, label, h("small", number(count ?? 0))];
    const states = STATES.filter((name) => page.by_state[name] || name === query.state).map(
      (name) => option(name, wordOf(stateLook(name)), page.by_state[name]),
    );
    const kinds = [["", "Runs"], option("true", "Trials of evals", page.trials)];
    return [
      h(
        ".heading",
        choices("Status", [option("", "All", all), ...states], query.state, (state) =>
          filter({ state }),
        ),
        (page.trials > 0 || query.trials) &&
          choices("Kind", kinds, query.trials, (trials) =>
            filter({ trials: trials || null, state: null }),
          ),
      ),
      h(
        ".card.runs",
        page.rows.length
          ? table(
              ["Run", "Status", "Coverage", "#Cost", "#Started"],
              page.rows.map(cells),
              page.rows.map(({ run }) => run),
            )
          : empty(
              "search",
              query.search || query.state ? "No run matches" : "None here",
              query.search &&
                h("p", "The search looks in each run's goal, id, team, status and stop reason."),
              !query.trials && page.trials > 0 && h("p", "Trials of evals are listed apart."),
            ),
        pager(page, SIZE, (to) => screen.set({ offset: to })),
      ),
    ];
  }

  return [
    h(
      ".heading",
      h("h1", "Runs"),
      searchBox("Search runs", query.search, (search) => filter({ search })),
    ),
    screen.region(load, draw),
  ];
}

const noRuns = () =>
  empty(
    "list",
    "No runs yet",
    h("p", "Start one here, or in a terminal. It shows up as soon as it begins."),
    h("pre", 'signoff run "When does each lease end?" leases/'),
    h("button", { onclick: startRun }, "Start a run"),
  );

function cells(run) {
  const link = h(
    "a.stretched.clamp",
    { href: runLink(run.run), "data-row": true },
    run.goal || run.run,
  );
  if (run.status === "unreadable")
    return [[link, h("small", run.reason)], badge("unreadable"), "", "", ""];
  return [
    [link, h("small", h("span.mono", run.run), ` · ${run.team}`)],
    [badge(lookOf(run)), h("small", why(run))],
    coverage(run),
    [cost(run.spent), h("small", duration(run.spent.seconds))],
    when(run.started),
  ];
}

function why(run) {
  if (run.questions) return counted(run.questions, "question");
  if (run.state === "complete") return waived(run);
  if (run.state === "queued") return run.queue ? "waits for a worker" : "waits for its turn";
  return run.needs === "resume" ? "needs a resume" : stopReason(run);
}

function coverage({ items, tasks }) {
  if (!items.total) return h("span.muted", counted(tasks, "task"));
  return h(
    ".coverage",
    h("span", `${number(items.accepted)} of ${number(items.total)}`),
    items.missing > 0 && h("strong.bad", `${number(items.missing)} missing`),
    coverageBar(items),
  );
}
