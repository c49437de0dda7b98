// The list of runs.

import { h } from "../lib/dom.js";
import { cost, counted, duration, number, runLink, words } from "../lib/format.js";
import {
  badge,
  choices,
  coverageBar,
  empty,
  lookOf,
  pager,
  searchBox,
  table,
  when,
} from "../lib/marks.js";
import { startRun } from "./start.js";

const SIZE = 50;
const STATUSES = {
  running: "Running",
  blocked: "Blocked",
  partial: "Partial",
  failed: "Failed",
  complete: "Signed off",
  unreadable: "Unreadable",
};

export function runsView(screen) {
  screen.title("Runs");
  screen.every(2000);
  const { query } = screen;
  const offset = () => Number(query.offset) || 0;
  const load = () =>
    screen.get("/runs", {
      search: query.search,
      status: query.status,
      offset: offset(),
      limit: SIZE,
    });
  const filter = (values) => screen.set({ offset: null, ...values });

  function draw(page) {
    const all = Object.values(page.by_status).reduce((sum, count) => sum + count, 0);
    if (!(all || query.search)) return h(".card", noRuns());
    const some = Object.entries(STATUSES).filter(
      ([name]) => page.by_status[name] || name === query.status,
    );
    const options = [
      ["", "All", all],
      ...some.map(([name, label]) => [name, label, page.by_status[name] ?? 0]),
    ];
    return [
      choices(
        "Status",
        options.map(([name, label, count]) => [name, label, h("small", number(count))]),
        query.status,
        (status) => filter({ status }),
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
              "No run matches",
              h("p", "The search looks in each run's goal, id, team and stop reason."),
            ),
        pager(page, offset(), SIZE, (to) => screen.set({ offset: to })),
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
  if (run.status === "complete")
    return run.items.waived ? `${number(run.items.waived)} waived` : "";
  if (lookOf(run) === "queued") return run.queue ? "waits for a worker" : "waits for its turn";
  return run.needs === "resume" ? "needs a resume" : words(run.stop_reason ?? "");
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
