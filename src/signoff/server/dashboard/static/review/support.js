// How a cell stands, and what supports it: a shape, a word, and what the word means.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

const SUPPORTS = {
  copied: ["equal", "Copied", "Code found the value in its quote."],
  judged: ["eye", "Judged", "A second model read the quote, and gave the same value."],
  searched: ["search", "Searched", "A second look found no value either."],
  checked: ["shield", "Checked", "The team's own check passed."],
  cited: ["quote", "Cited", "Its quote is true. The value was not compared with it."],
  person: ["person", "Person", "A person marked it right, or gave the value."],
};
const STANDINGS = {
  open: ["cross", "Open", "It is not accepted. Any value is only what the worker proposed."],
  doubtful: ["warning", "Doubtful", "It is accepted, with several signs that it may be wrong."],
  waiting: ["clock", "Waiting", "No worker has given it yet."],
  waived: ["minus", "Waived", "The run does without this item."],
};
const UNCHECKED = ["question", "Unchecked", "An earlier release accepted it with its row."];

export const isAccepted = (standing) => ["accepted", "doubtful"].includes(standing);

function lookOf(standing, support) {
  const [shape, word, meaning] = isAccepted(standing)
    ? (SUPPORTS[support] ?? UNCHECKED)
    : STANDINGS[standing];
  return { shape, word, meaning };
}

export const meaningOf = (standing, support) => lookOf(standing, support).meaning;

/** For a cell of the grid. A screen reader gets the words. */
export function sign(standing, support) {
  const { shape, word } = lookOf(standing, support);
  const isDoubtful = standing === "doubtful";
  return h(
    "span.sign",
    { role: "img", "aria-label": isDoubtful ? `Doubtful, ${word}` : word },
    isDoubtful && icon("warning"),
    icon(shape),
  );
}

export function badges(standing, support) {
  const { shape, word } = lookOf(standing, support);
  const tone = standing === "open" ? "bad" : isAccepted(standing) ? "good" : "plain";
  return [
    standing === "doubtful" && h("span.badge.warn", icon("warning"), "Doubtful"),
    h("span.badge", { class: tone }, icon(shape), word),
  ];
}

export const legend = () =>
  h(
    "ul.legend",
    { "aria-label": "What the signs mean" },
    [...Object.values(SUPPORTS), STANDINGS.doubtful, STANDINGS.open].map(([shape, word, title]) =>
      h("li", { title }, icon(shape), word),
    ),
  );
