// Across runs: what each worker did, and what tasks cost.

import { h } from "../lib/dom.js";
import { cost, counted, duration, number, percent, runLink, taskLink } from "../lib/format.js";
import { card, empty, meter, paged, table, taskBadge } from "../lib/marks.js";
import { aboutSpender, spenderName } from "./costs.js";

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

/** Teams that share a name are told apart by their files, or else by their latest runs. */
function teamOf({ team, team_id: id, team_file: file, latest_run: run }, all) {
  if (all.every((other) => other.team !== team || other.team_id === id)) return team;
  return file ?? [`${team}, as in run `, h("a", { href: runLink(run) }, run)];
}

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
  const row = (one) => {
    const { worker, role, runs, tasks, accepted, rejected, spent, run_seconds: whole } = one;
    const name = [
      h("strong", spenderName(worker, role)),
      aboutSpender(role) && h("span.muted", ` ${aboutSpender(role)}`),
      h("small", teamOf(one, rows)),
    ];
    if (!tasks) return [name, "", "", number(runs), "", "", cost(spent)];
    const each = {
      ...spent,
      tokens: Math.round(spent.tokens / tasks),
      usd: spent.usd == null ? null : spent.usd / tasks,
    };
    return [
      name,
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
      "Each call is counted once, also in a nested team or a fork. Utilisation is the share of its runs' time in which it had an attempt running.",
    ),
  );
}

function costs({ rows, total }) {
  const row = (task) => [
    [
      h(
        "a.stretched",
        { href: taskLink(task.run, task.id), "data-row": true },
        task.title || task.id,
      ),
      h("small.mono", `${task.run} · ${task.id}`),
    ],
    task.worker,
    taskBadge(task),
    number(task.attempts),
    task.own.seconds ? duration(task.own.seconds) : "–",
    cost(task.own),
  ];
  return (
    total > 0 &&
    card(
      "Costliest tasks",
      table(["Task", "Worker", "State", "#Attempts", "#Time", "#Cost"], rows.map(row)),
      h("footer.muted", "A task's cost and time are without those of the tasks below it."),
    )
  );
}
