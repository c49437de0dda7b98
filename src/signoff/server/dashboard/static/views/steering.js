// What a person can do to a run.

import { download, get, post, runPath } from "../lib/api.js";
import { dialog, field, toast } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { advice, spentBudget } from "./verdict.js";

const CAPS = {
  tokens: "Tokens",
  usd: "Dollars",
  seconds: "Seconds",
  dispatches: "Dispatches",
  tool_calls: "Tool calls",
};
const EXPORTS = {
  xlsx: "Excel",
  csv: "CSV",
  html: "Web page",
  md: "Markdown",
  json: "JSON",
  receipt: "Receipt",
};

export async function steer(run, what, body) {
  try {
    return await post(`${runPath(run)}/${what}`, body);
  } finally {
    dispatchEvent(new Event("steered"));
  }
}

export const budgetFields = (legend, now, spent) =>
  h(
    "fieldset.caps",
    h("legend", legend),
    Object.entries(CAPS)
      .filter(([name], place) => place < 3 || now[name] != null)
      .map(([name, label]) => {
        const step = ["usd", "seconds"].includes(name) ? "any" : 1;
        return field(
          label,
          h("input", {
            name,
            type: "number",
            min: 0,
            step,
            placeholder: now[name],
            autofocus: name === spent,
          }),
        );
      }),
  );

export const budgetOf = (form) =>
  Object.fromEntries(
    Object.keys(CAPS).flatMap((name) =>
      form[name]?.value ? [[name, Number(form[name].value)]] : [],
    ),
  );

function resume(run) {
  const { limit } = run;
  const body = [
    h(
      "p",
      `It goes on ${run.queue ? "on a worker process" : "in this server's process"}, with its own team and model. No recorded step runs again, and neither does work that has failed.`,
    ),
    limit &&
      !limit.worker &&
      h(
        "p.note.warn",
        `Its ${spentBudget(limit)} is spent. Unless you give a larger total, it stops again at the first step that needs more.`,
      ),
    budgetFields("New totals (optional)", run.budget, limit?.name),
  ];
  const act = async (form) => (
    await steer(run.run, "resume", { budget: budgetOf(form) }), toast(`Run ${run.run} is resumed.`)
  );
  dialog(`Resume run ${run.run}`, body, { verb: "Resume", act });
}

function cancel(run) {
  const act = async () => (await steer(run.run, "cancel"), toast(`Run ${run.run} is canceled.`));
  const body = [
    h("blockquote", run.goal),
    h("p", "It stops at once and for good. What was accepted stays."),
  ];
  dialog(`Cancel run ${run.run}?`, body, { verb: "Cancel the run", tone: "danger", act });
}

function takeOver(run) {
  const act = async () => (
    await steer(run.run, "takeover"), toast(`You have taken over run ${run.run}.`)
  );
  dialog(
    `Take over run ${run.run}?`,
    h("p", "The work in flight finishes, and no more starts. A resume hands the run back."),
    { verb: "Take over", act },
  );
}

/** The server that has a caller's run resumes it as soon as nothing holds it up. */
const resumesItself = (run) =>
  run?.on_answer === "resumes" &&
  h(
    "p.note.warn",
    "This is a caller's run. If this clears its way, it goes on at once. To keep it stopped, take it over first.",
  );

function note(run) {
  const act = async (form) => (
    await steer(run.run, "notes", { text: form.text.value }), toast("Noted.")
  );
  const text = h("textarea", { name: "text", rows: 3, required: true });
  dialog(
    `Leave a note for run ${run.run}`,
    [
      field(
        "Note",
        text,
        "The supervisor gets it, and so does every worker that starts from now on.",
      ),
      resumesItself(run),
    ],
    { verb: "Leave the note", act },
  );
}

/** It promises no sign-off, since the answer has still to pass its checks within the budget. */
function whatIsLeft(run) {
  if (run.items.missing) return `${number(run.items.missing)} more missing.`;
  if (run.status === "running" || run.eval || run.on_answer === "resumes") return "";
  if (run.limit)
    return `Resume the run next. If it has more work or checks to do, its ${spentBudget(run.limit)} must be raised.`;
  return advice(run);
}

/** `parts` are the unread parts of an item, which can be waived in its place. */
export async function waive(run, subject, why, parts = []) {
  const before = await get(runPath(run)).catch(() => null);
  if (document.querySelector("dialog")) return;
  const names = parts.map(({ name }) => name);
  const options = [
    ...(names.length > 1 ? [[`All ${number(names.length)} parts that were not read`, names]] : []),
    ...names.map((name) => [`Only ${name}`, [name]]),
    [`The whole item ${subject}`, [subject]],
  ];
  async function act(form) {
    let now;
    for (const subject of options[form.what?.selectedIndex ?? 0][1])
      now = await steer(run, "waivers", { subject, reason: form.reason.value });
    toast(`Waived. ${whatIsLeft(now)}`);
  }
  const choice = h(
    "select",
    { name: "what" },
    options.map(([label]) => h("option", label)),
  );
  const body = [
    h(
      "p",
      "The run can then be signed off without ",
      parts.length ? "what you choose" : h("code", subject),
      ". Its result and its receipt say so.",
    ),
    why && h("blockquote", why),
    resumesItself(before),
    parts.length > 0 && field("What to do without", choice),
    field(
      "Why can the run do without it?",
      h("input", { name: "reason", required: true, autocomplete: "off" }),
    ),
  ];
  dialog("Waive", body, { verb: "Waive", act });
}

export function controls(run) {
  if (run.final) return null;
  const button = (label, act, look, ...before) =>
    h("button", { "data-key": label, class: look, onclick: () => act(run) }, before, label);
  const isGoing = ["running", "queued"].includes(run.state);
  const hasNothingToDo = run.only_waits || run.state === "awaits_audit";
  return [
    !(isGoing || run.state === "stopping" || hasNothingToDo || run.eval) &&
      button("Resume", resume, run.needs === "resume" ? "primary" : null, icon("play")),
    (isGoing || run.on_answer === "resumes") && button("Take over", takeOver),
    run.takes_notes && button("Note", note),
    button("Cancel run", cancel),
  ];
}

export function exportMenu(run, at) {
  const save = (kind) => (event) => {
    event.currentTarget.closest("[popover]").hidePopover();
    download(`${runPath(run)}/exports/${kind}`, { at }).catch((error) =>
      toast(error.message, "failed"),
    );
  };
  function place(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const { style } = document.documentElement;
    style.setProperty("--menu-top", `${box.bottom + scrollY + 6}px`);
    style.setProperty("--menu-left", `${Math.max(8, box.right - 190)}px`);
  }
  return h(
    "span",
    { "data-key": "export" },
    h("button", { popovertarget: "exports", onclick: place }, icon("download"), "Download"),
    h(
      ".menu",
      { id: "exports", popover: true },
      Object.entries(EXPORTS).map(([kind, label]) =>
        h(
          "button",
          { onclick: save(kind) },
          label,
          h("small", kind === "receipt" ? "to verify" : `.${kind}`),
        ),
      ),
    ),
  );
}
