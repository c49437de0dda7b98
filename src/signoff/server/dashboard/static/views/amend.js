// Answers that take more than a click: a denial with its reason, and an approval with changes.
// `send(answer)` records one, and its refusal is shown in the dialog.

import { dialog, field } from "../lib/dialog.js";
import { escaped, h } from "../lib/dom.js";

/** Nothing that is approved may be invisible. */
export const spelledOut = (text) =>
  text.replace(/\p{Default_Ignorable_Code_Point}/gu, (one) => one.split("").map(escaped).join(""));

export function denyWithReason({ id }, send) {
  const reason = h("textarea", { name: "reason", rows: 3, required: true });
  dialog(`Deny ${id}`, field("Reason", reason, "Whoever asked is told, and may try another way."), {
    verb: "Deny",
    tone: "danger",
    act: () => send({ answer: "deny", reason: reason.value }),
  });
}

export function changeArguments({ id, action, parameters }, send) {
  const schemas = parameters.properties ?? {};
  const names = new Set([...Object.keys(action.arguments), ...Object.keys(schemas)]);
  const editors = [...names].map((name) => editor(name, action.arguments[name], schemas[name]));
  function act() {
    const changes = editors.map(({ change }) => change()).filter(Boolean);
    if (!changes.length) throw new Error("Nothing is changed. Go back to approve it as it is.");
    // As text, so that a number of twenty digits is not rounded on the way.
    return send(`approve {${changes.join(", ")}}`);
  }
  const body = [
    h("p", h("strong.mono", action.name), " runs once, with these arguments."),
    editors.map(({ element }) => element),
  ];
  dialog(`Change and approve ${id}`, body, { verb: "Approve with changes", act });
}

const isPlain = (text) => spelledOut(text) === text && !/[^\P{Cc}\n\t]/u.test(text);

/** Plain text is edited as it is, and anything else as JSON. */
function editor(name, value, schema = {}) {
  const isText =
    value === undefined ? schema.type === "string" : typeof value === "string" && isPlain(value);
  const shown = isText || value === undefined ? value : spelledOut(JSON.stringify(value, null, 2));
  const rows = Math.min(
    8,
    Math.max((shown ?? "").split("\n").length, Math.ceil((shown ?? "").length / 60)),
  );
  const control = h("textarea", { class: isText ? null : "mono", rows }, shown);
  const before = control.value;
  function change() {
    if (control.value === before) return null;
    const json = isText ? JSON.stringify(control.value) : control.value.trim() || "null";
    try {
      JSON.parse(json);
    } catch {
      throw new Error(`${name} is not valid JSON. Text needs "double quotes".`);
    }
    return `${JSON.stringify(name)}: ${json}`;
  }
  const hint = [schema.description, !isText && "As JSON."].filter(Boolean).join(" ");
  return { element: field(name, control, hint), change };
}
