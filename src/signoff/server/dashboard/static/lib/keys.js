// The keyboard's shortcuts. Only those of the Review tab change a run.

import { dialog } from "./dialog.js";
import { h } from "./dom.js";

const HELP = [
  [["r", "i", "w", "e"], "Runs, inbox, workers, evals"],
  [["n"], "New run"],
  [["/"], "Search. Enter goes to the first match"],
  [["j", "k"], "Next and previous row. Enter opens it"],
  [["1", "…", "6"], "A run's tabs"],
  [["[", "]"], "Step back and forward through a run's history"],
  [["t"], "Light or dark"],
  [["?"], "This list"],
];

const REVIEW = [
  [["←", "↑", "↓", "→"], "Choose a cell. So do h, j, k and l"],
  [["y"], "It is right"],
  [["c"], "Correct it"],
  [["b"], "Send it back to its worker"],
  [["Space", "u"], "Next cell that matches the filter, and back"],
  [["q"], "Its next quote"],
  [["f"], "Search the source. Enter goes to the next match"],
  [["Enter", "Esc"], "Into the source, to scroll it, and back to the grid"],
  [["p", "z"], "Pages or text, and zoom"],
  [["o"], "Sort by its column"],
  [["a"], "Audit"],
];

export const showKeys = () =>
  dialog(
    "Keyboard",
    h(
      "dl.facts",
      (document.querySelector(".review") ? [...REVIEW, ...HELP] : HELP).map(([keys, does]) => [
        h(
          "dt",
          keys.map((key) => h("kbd", key)),
        ),
        h("dd", does),
      ]),
    ),
  );

/** The keys then belong to what is on top. */
export const isCovered = () => document.querySelector("dialog[open], :popover-open, .login");

function moveBy(step) {
  const rows = [...document.querySelectorAll("main [data-row]")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

/** Any element with a `data-shortcut` is pressed by that key. */
export function onKey(event) {
  const isTyping = event.target.matches(
    "input:not([type=range], [type=checkbox]), textarea, select",
  );
  if (event.key === "Escape" && isTyping && !event.target.closest("dialog")) event.target.blur();
  if (event.target.type === "search" && ["Enter", "ArrowDown"].includes(event.key)) {
    if (event.isComposing) return;
    event.preventDefault();
    moveBy(1);
  }
  if (isTyping || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (isCovered()) return;
  const own = {
    "/": () => document.querySelector("[type=search]")?.focus(),
    j: () => moveBy(1),
    k: () => moveBy(-1),
  };
  const element = document.querySelector(`[data-shortcut="${CSS.escape(event.key)}"]`);
  if (!(own[event.key] || element)) return;
  event.preventDefault();
  element ? element.click() : own[event.key]();
}
