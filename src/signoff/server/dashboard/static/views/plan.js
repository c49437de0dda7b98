// A supervisor's plans, and its five answers in each round.

import { h } from "../lib/dom.js";
import { counted, number, taskLink } from "../lib/format.js";
import { badge, empty, facts, paged, table, taskBadge } from "../lib/marks.js";

const FACTS = { given: "Given", look_up: "To look up", derive: "To derive", guessed: "Guessed" };

export const planTab = (run) =>
  paged(
    run.screen,
    `${run.path}/plans`,
    () => ({ at: run.at }),
    20,
    ({ rows, next }) => draw(run, rows, next != null),
  );

function draw(run, plans, hasMore) {
  if (!plans.length)
    return h(
      ".card",
      empty("list", "No plan", h("p", "Only a supervisor makes one, and none has in this run.")),
    );
  return plans.map((plan, place) => {
    const [before, after] = [
      plans.slice(0, place).findLast(({ task }) => task === plan.task),
      plans.slice(place + 1).find(({ task }) => task === plan.task),
    ];
    const isLatest = !after && (!hasMore || Object.keys(plan.progress).length > 0);
    const known = Object.entries(FACTS).filter(([name]) => plan.facts[name].length);
    return h(
      "section.card.plan",
      h(
        "header",
        h(
          ".buttons",
          h("h2", plan.number > 1 ? `Plan, revision ${plan.number}` : "Plan"),
          after?.number > 1 && h("span.tag", "superseded"),
        ),
        h(
          "a",
          { href: taskLink(run.name, plan.task, run.at) },
          plan.task === "root" ? "The supervisor's calls" : `Of ${plan.task}`,
        ),
      ),
      known.length > 0 &&
        h(
          ".body",
          facts(
            Object.fromEntries(
              known.map(([name, label]) => [label, plan.facts[name].map((fact) => h("div", fact))]),
            ),
          ),
        ),
      steps(run, plan, plan.number > 1 && before, isLatest),
      h("h3", plan.rounds.length ? counted(plan.rounds.length, "round") : "No round was held"),
      plan.rounds.length > 0 &&
        table(
          ["Round", "Goal met?", "Looping?", "Progress?", "Who is next?", "With what task?"],
          plan.rounds.map(round),
        ),
    );
  });
}

function progress(run, found) {
  if (!found) return h("span.muted", "Not begun");
  return [
    h("a", { href: taskLink(run.name, found.task, run.at), "data-row": true }, taskBadge(found)),
    found.tasks > 1 && h("small", `${number(found.accepted)} of ${number(found.tasks)} accepted`),
  ];
}

function steps(run, plan, before, isLatest) {
  const was = new Map((before?.steps ?? []).map((step) => [step.id, JSON.stringify(step)]));
  const byStep = new Map(Object.entries(plan.progress));
  const change = (step) =>
    before && (!was.has(step.id) ? "new" : was.get(step.id) !== JSON.stringify(step) && "changed");
  const dropped = (before?.steps ?? []).filter(
    (old) => !plan.steps.some((step) => step.id === old.id),
  );
  const row = (step, tag) => [
    [h("span.mono", step.id), tag && h("span.tag", tag), step.hold && h("span.tag", "held")],
    step.worker,
    [
      h(tag === "dropped" ? "s" : "span", step.task),
      step.items.length > 0 &&
        h("small", `Items: ${step.items.includes("*") ? "all" : step.items.join(", ")}`),
    ],
    step.needs.join(", ") || "–",
    step.criteria || "–",
    ...(isLatest ? [tag !== "dropped" && progress(run, byStep.get(step.id))] : []),
  ];
  return table(
    ["Step", "Worker", "Task", "Needs", "Criteria", ...(isLatest ? ["State"] : [])],
    [
      ...plan.steps.map((step) => row(step, change(step))),
      ...dropped.map((step) => row(step, "dropped")),
    ],
  );
}

const round = ({ satisfied, looping, progress, next }, place) => [
  `Round ${place + 1}`,
  satisfied ? badge("accepted", "Yes") : "No",
  looping ? badge("partial", "Yes") : "No",
  progress ? "Yes" : badge("partial", "No"),
  next.length ? next.map((step) => h("div", `${step.worker} (${step.id})`)) : "Nobody new",
  next.length ? next.map((step) => h("div", step.task)) : "–",
];
