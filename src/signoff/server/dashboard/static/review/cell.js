// The chosen cell: what was asked, what was answered and why, and the marks that it can take.

import { h } from "../lib/dom.js";
import { counted, runLink, sentence, taskLink } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { pathName, when } from "../lib/marks.js";
import { badges, isAccepted, meaningOf } from "./support.js";

const PAST = {
  right: () => "marked it right",
  value: ({ was }) => (was ? `corrected it from “${was}”` : "gave its value"),
  wrong: ({ was, reason }) => `sent back “${was}”: ${reason}`,
};

export function cellCard(run, cell, onClose) {
  const { item, field, standing, support } = cell;
  const isProposed = cell.text && !isAccepted(standing);
  return [
    h(
      "header",
      h("button.quiet.close", { "aria-label": "Back to the grid", onclick: onClose }, icon("left")),
      h("h2", h("span.field-name", field), h("span.muted", { title: item }, pathName(item))),
      badges(standing, support),
    ),
    cell.ask && h("p.muted.ask-text", cell.ask),
    h(
      "p.value",
      { class: cell.text ? null : "muted" },
      isProposed && h("span.tag", "Proposed"),
      cell.text || (isAccepted(standing) ? "Empty" : "No value"),
    ),
    cell.note && h("p.note", { class: standing === "open" ? "bad" : "plain" }, cell.note),
    cell.about_item.length > 0 && h("p.note.warn", cell.about_item.join("\n")),
    h("small", provenance(run, cell)),
    cell.marks.map((mark) =>
      h("small", `${mark.by} ${PAST[mark.verdict](mark)} · `, when(mark.at)),
    ),
  ];
}

function provenance(run, { standing, support, doubts, task, reused_from, shared_with }) {
  return [
    standing === "doubtful" ? `${sentence(doubts.join("; "))}.` : meaningOf(standing, support),
    shared_with > 0 && ` A mark is also for ${counted(shared_with, "other item")} of its task.`,
    reused_from && [
      " Its row reuses run ",
      h("a", { href: runLink(reused_from) }, reused_from),
      ".",
    ],
    task && [" ", h("a", { href: taskLink(run.name, task, run.at) }, "See its task")],
  ];
}

const keyed = (label, key, attributes) =>
  h(
    "button",
    { type: "button", "aria-keyshortcuts": key, ...attributes },
    label,
    h("kbd", { "aria-hidden": "true" }, key),
  );

/** `does` has a function for each verdict, and `previous` and `next`. */
export function actions(cell, does, { canGoBack }) {
  const verdict = (name, label, key) =>
    keyed(label, key, { disabled: !cell.verdicts.includes(name), onclick: does[name] });
  return h(
    ".actions",
    { "data-key": "actions" },
    verdict("right", "Right", "y"),
    verdict("value", "Correct", "c"),
    verdict("wrong", "Send back", "b"),
    keyed("Previous", "u", { class: "quiet back", disabled: !canGoBack, onclick: does.previous }),
    keyed("Next", "Space", { class: "quiet", disabled: !cell.next, onclick: does.next }),
  );
}

const HINTS = {
  text: "Write it as you would anywhere. Leave it blank if the source does not say.",
  lines: "One entry to a line. Shift+Enter starts a line.",
  json: "As JSON. Shift+Enter starts a line.",
  choice: "",
};

function valueControl({ kind, text, options }) {
  if (kind !== "choice")
    return h("textarea", { name: "said", rows: kind === "text" ? 1 : 4 }, text);
  const option = (value, label) => h("option", { value, selected: value === text }, label);
  return h(
    "select",
    { name: "said" },
    options.map((one) => option(one, one)),
    option("", "(empty)"),
  );
}

/** The form for a `value` or for the reason that it is `wrong`. `send` gets the mark's fields. */
export function editor(cell, verdict, send, cancel) {
  const isValue = verdict === "value";
  const control = isValue
    ? valueControl(cell.editor)
    : h("textarea", { name: "said", rows: 1, required: true });
  const lines = () => control.value.split("\n").filter((line) => line.trim());
  const said = () => (cell.editor.kind === "lines" && lines().length ? lines() : control.value);

  function onkeydown(event) {
    if (event.key === "Escape") cancel();
    else if (event.key === "Enter" && event.target === control && !event.shiftKey) {
      if (event.isComposing) return;
      if (!event.repeat) form.requestSubmit();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  function onsubmit(event) {
    event.preventDefault();
    send(isValue ? { value: said() } : { reason: control.value });
  }

  const hint = isValue ? HINTS[cell.editor.kind] : "Its worker gets this when the run is resumed.";
  const form = h(
    "form.editor",
    { onsubmit, onkeydown },
    h("label.field", h("span", isValue ? "The right value" : "What is wrong with it"), control),
    h(
      ".actions",
      h("small", hint),
      keyed("Cancel", "Esc", { class: "quiet", onclick: cancel }),
      keyed(isValue ? "Save" : "Send back", "Enter", { type: "submit", class: "primary" }),
    ),
  );
  return form;
}
