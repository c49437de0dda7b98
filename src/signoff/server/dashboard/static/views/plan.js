// A supervisor's plans, what it said in each round, and what came of that.

import { h } from "../lib/dom.js";
import { counted, number, taskLink } from "../lib/format.js";
import { badge, empty, facts, paged, table, taskBadge } from "../lib/marks.js";

const FACTS = { given: "Given", look_up: "To look up", derive: "To derive", guessed: "Guessed" };
const DONE = {
  accepted: ["accepted", "Yes, and it passed"],
  refused: ["rejected", "Said so: refused"],
  undecided: ["pending", "Said so: not confirmed"],
};

export const planTab = (run) =>
  paged(
    run.screen,
    `${run.path}/plans`,
    () => ({ at: run.at }),
    20,
    ({ rows }) => (rows.length ? rows.map((plan) => revision(run, plan, rows)) : noPlan()),
  );

const noPlan = () =>
  h(
    ".card",
    empty("list", "No plan", h("p", "Only a supervisor makes one, and none has in this run.")),
  );

const tag = (text) => h("span.tag", text);
const lines = (texts) => texts.length > 0 && texts.map((text) => h("div", text));

function revision(run, plan, all) {
  const neighbour = (step) => all[all.indexOf(plan) + step];
  const [before, isSuperseded] = [plan.number > 1 ? neighbour(-1) : null, neighbour(1)?.number > 1];
  const known = {
    "Done when": lines(plan.acceptance.map((text, place) => `c${place + 1}: ${text}`)),
    ...Object.fromEntries(
      Object.entries(FACTS).map(([name, label]) => [label, lines(plan.facts[name])]),
    ),
  };
  return h(
    "section.card.plan",
    h(
      "header",
      h(
        ".buttons",
        h("h2", plan.number > 1 ? `Plan, revision ${plan.number}` : "Plan"),
        isSuperseded && badge("partial", "Stalled, and replaced"),
      ),
      h(
        "a",
        { href: taskLink(run.name, plan.task, run.at) },
        plan.task === "root" ? "The supervisor's calls" : `Of ${plan.task}`,
      ),
    ),
    plan.direct &&
      h(".body", h("p.muted", "The goal is simple, so it went to the only worker as it is.")),
    Object.values(known).some(Boolean) && h(".body", facts(known)),
    steps(run, plan, before),
    plan.checks.length > 0 && h(".body.checks", plan.checks.map(check)),
    plan.rounds.length > 0 && [
      h("h3", counted(plan.rounds.length, "round")),
      table(["Round", "Goal met?", "Looping?", "Progress?", "What next?"], plan.rounds.map(round)),
    ],
  );
}

const check = ({ accepted, feedback }) =>
  h(
    "p.note",
    { class: accepted ? "good" : "bad" },
    `With its steps done, the answer went to the root check, which ${accepted ? "accepted it." : `refused it: ${feedback}`}`,
  );

/** Each badge stands beside the worker whose task it is about. */
function work(run, found, isReplaced) {
  const link = { href: taskLink(run.name, found.task, run.at), "data-row": true };
  const about = [
    found.tasks > 1 && `${number(found.accepted)} of ${number(found.tasks)} accepted`,
    found.given_up && `Given up: ${found.given_up}`,
  ];
  const isOutdated = isReplaced && found.state === "complete";
  return h(
    ".step-work",
    h("span", found.workers.join(", ")),
    " ",
    h("a", link, isOutdated ? badge("waived", "Done again") : taskBadge(found)),
    about.map((text) => text && h("small", text)),
  );
}

function progress(run, step, found) {
  return [
    found?.replaced.map((one) => work(run, one, true)),
    found && work(run, found, false),
    !found?.workers.includes(step.worker) &&
      h(".step-work", h("span", step.worker), " ", h("span.muted", "Not begun")),
  ];
}

function tagsOf(step, before, hasBegun) {
  const was = before?.steps.find(({ id }) => id === step.id);
  const isChanged = was && (was.worker !== step.worker || was.task !== step.task);
  return [
    step.kept && "kept",
    step.added_in ? `added in round ${step.added_in}` : before && !was && "new",
    step.changed_in ? `changed in round ${step.changed_in}` : isChanged && "changed",
    step.hold && !hasBegun && "held",
  ].filter(Boolean);
}

function steps(run, plan, before) {
  const byStep = new Map(Object.entries(plan.progress));
  const dropped = (before?.steps ?? []).filter(
    (old) => !plan.steps.some(({ id }) => id === old.id),
  );
  const about = ({ items, needs, meets, criteria }) =>
    [
      items.length > 0 && `Items: ${items.includes("*") ? "all" : items.join(", ")}`,
      needs.length > 0 && `Needs: ${needs.join(", ")}`,
      meets.length > 0 && `Meets: ${meets.join(", ")}`,
      criteria && `Criteria: ${criteria}`,
    ].map((text) => text && h("small", text));
  const name = ({ id }, tags) => [h("span.mono", id), tags.map((text) => h("div", tag(text)))];
  return table(
    ["Step", "Task", "Worker"],
    [
      ...plan.steps.map((step) => [
        name(step, tagsOf(step, before, byStep.has(step.id))),
        [h("span", step.task), about(step)],
        progress(run, step, byStep.get(step.id)),
      ]),
      ...dropped.map((step) => [name(step, ["dropped"]), h("s", step.task), ""]),
    ],
  );
}

function round({ number, done, refusal, looping, progress, next, give_up, ask, stop, write }) {
  const moves = [
    ...next.map((step) => `${step.id} to ${step.worker}: ${step.task}`),
    ...give_up.map(({ step, reason }) => `Give up ${step}: ${reason}`),
    ask && `Ask the user: ${ask}`,
    write && `Write the answer: ${write}`,
    stop && !done && !ask && `Give up the run: ${stop}`,
  ];
  return [
    `Round ${number}`,
    done ? [badge(...DONE[done]), refusal && h("small", refusal)] : "No",
    looping ? badge("partial", "Yes") : "No",
    progress ? "Yes" : badge("partial", "No"),
    lines(moves.filter(Boolean)) || "Nothing new",
  ];
}
