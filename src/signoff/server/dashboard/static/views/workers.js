// Across runs: what each worker did, and what tasks cost.

import { h } from "../lib/dom.js";
import { cost, counted, duration, number, percent, taskLink } from "../lib/format.js";
import { card, empty, meter, paged, table, taskBadge } from "../lib/marks.js";

export function workersView(screen) {
  screen.title("Workers");
  screen.every(10_000);
  const list = (path, size, draw) => paged(screen, path, () => ({}), size, draw);
  return [
    h(".heading", h("h1", "Workers")),
    h(".stack", list("/workers", 50, workers), list("/costs", 10, costs)),
  ];
}

const share = (part, whole, tone, below) => [
  h(".gauge", meter(part, whole, tone), h("span", percent(part, whole))),
  h("small", below),
];

function workers({ rows, total }) {
  if (!total)
    return h(
      ".card",
      empty(
        "chart",
        "No worker has had a task yet",
        h("p", "Each worker's utilisation, acceptance rate and cost show up here."),
      ),
    );
  const row = ({ worker, team, runs, tasks, accepted, rejected, spent, run_seconds: whole }) => {
    const each = {
      ...spent,
      tokens: Math.round(spent.tokens / tasks),
      usd: spent.usd == null ? null : spent.usd / tasks,
    };
    return [
      [h("strong", worker), h("small", team)],
      share(
        accepted,
        accepted + rejected,
        "good",
        accepted + rejected
          ? `${number(accepted)} of ${counted(accepted + rejected, "attempt")}`
          : "no work judged",
      ),
      share(spent.seconds, whole, "live", `${duration(spent.seconds)} of ${duration(whole)}`),
      number(runs),
      number(tasks),
      cost(each),
      cost(spent),
    ];
  };
  return h(
    ".card",
    table(
      [
        "Worker",
        "Acceptance rate",
        "Utilisation",
        "#Runs",
        "#Tasks",
        "#Cost per task",
        "#Total cost",
      ],
      rows.map(row),
    ),
    h(
      "footer.muted",
      "Utilisation is the share of its runs' time in which it had an attempt running.",
    ),
  );
}

function costs({ rows, total }) {
  const row = (task) => [
    [
      h(
        "a.stretched.clamp",
        { href: taskLink(task.run, task.id), "data-row": true },
        task.title || task.id,
      ),
      h("small.mono", `${task.run} · ${task.id}`),
    ],
    task.worker,
    taskBadge(task),
    number(task.attempts),
    duration(task.spent.seconds),
    cost(task.spent),
  ];
  return (
    total > 0 &&
    card(
      "Costliest tasks",
      table(["Task", "Worker", "State", "#Attempts", "#Time", "#Cost"], rows.map(row)),
    )
  );
}
