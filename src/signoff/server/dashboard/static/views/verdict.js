// Where a run stands, in words, and what a person can do about it on this page.

import { h } from "../lib/dom.js";
import { counted, dollars, duration, number, runLink, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { iconOf, lookOf, message, toneOf } from "../lib/marks.js";

/** A waiver may also be of a task, a criterion or an unread part. */
export function waived({ items, waivers }) {
  if (waivers > items.waived) return counted(waivers, "waiver");
  return items.waived ? `${counted(items.waived, "item")} waived` : "";
}

export function headline(run) {
  const { questions, queue } = run;
  const signed = waived(run) ? `Signed off, with ${waived(run)}` : "Signed off";
  const headlines = {
    signed,
    misjudged: `${signed}, but its eval scored it wrong`,
    running: questions ? `Running, with ${counted(questions, "open question")}` : "Running",
    stopping: "Stopping: a person has stepped in",
    queued: queue ? "Waiting for a worker" : "Waiting for its turn",
    abandoned: "Not finished, and no process is running it",
    interrupted: "Not finished: it was interrupted",
    taken_over: "Not finished: a person has taken it over",
    blocked: `Not signed off: it waits for ${questions ? "an answer" : "a resume"}`,
    awaits_audit: "Not signed off: it waits for an audit",
  };
  const otherwise = run.needs === "resume" ? "it waits for a resume" : run.state;
  return headlines[lookOf(run)] ?? `Not signed off: ${otherwise}`;
}

/** Only where it adds to the state. That of an interrupted run is `canceled`, for one. */
export const stopReason = (run) =>
  ["partial", "failed", "blocked"].includes(run.state) && run.needs !== "resume"
    ? words(run.stop_reason)
    : "";

const AMOUNTS = { seconds: duration, usd: dollars };
const UNITS = { tokens: "token", tool_calls: "tool call", dispatches: "dispatch" };

export const spentBudget = ({ name, cap }) =>
  `budget of ${AMOUNTS[name]?.(cap) ?? counted(cap, UNITS[name] ?? name, words(name))}`;

export function advice(run) {
  const { state, limit, score } = run;
  const goOn = run.eval
    ? `To go on, run its eval again in a terminal: \`signoff eval … --id ${run.eval}\`.`
    : "Resume it to go on from there.";
  if (score && !score.right) return score.reason ?? run.reason ?? "";
  if (state === "complete") return "Nothing is left open, and the root check passed.";
  if (state === "stopping") return "No more work starts. It stops once the work in flight is done.";
  if (["abandoned", "interrupted"].includes(state)) return `What was recorded is safe. ${goOn}`;
  if (state === "awaits_audit") return "Check a sample of its cells, under Review.";
  if (run.stop_reason === "audit_failed")
    return "The audit found too many wrong cells. Correct them or send them back, under Review, and audit again.";
  if (limit && !limit.worker && !run.final)
    return `Its ${spentBudget(limit)} has no room for more work. ${run.eval ? goOn : "Resume it with a larger total."}`;
  return run.reason ?? "";
}

export function verdict(run, at, tab) {
  const look = lookOf(run);
  const toOverview = (count, noun) =>
    tab &&
    count > 0 &&
    h("a", { href: runLink(run.run, "", { at }) }, `See ${counted(count, noun)}`);
  const links = [
    toOverview(run.questions, "question"),
    toOverview(run.notes, "note"),
    run.eval && h("a", { href: `#/evals/${encodeURIComponent(run.eval)}` }, trialOf(run)),
  ].filter(Boolean);
  return h(
    ".verdict",
    { class: `${toneOf(look)}${at ? " past" : ""}`, role: "status" },
    at && run.status === "running" ? icon("history") : iconOf(look),
    h(
      "div",
      h("strong", at ? `After event ${number(at)}: ` : "", headline(run)),
      " ",
      stopReason(run) && h("span.tag", { title: "The stop reason" }, stopReason(run)),
      advice(run) && h("p", message(advice(run))),
      links.length > 0 && h("p.buttons", links),
    ),
  );
}

function trialOf({ eval: name, score }) {
  const scored = score ? `, scored ${score.right ? "right" : "wrong"}` : "";
  return `A trial of eval ${name}${scored}`;
}
