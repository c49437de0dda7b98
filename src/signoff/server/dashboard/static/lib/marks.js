// The small things that many views show.

import { h } from "./dom.js";
import { age, date, number } from "./format.js";
import { icon } from "./icons.js";

// A tone, an icon and a word.
const LOOKS = {
  signed: ["good", "check", "Signed off"],
  accepted: ["good", "check", "Accepted"],
  complete: ["good", "check", "Accepted"],
  partial: ["warn", "warning", "Partial"],
  failed: ["bad", "cross", "Failed"],
  missing: ["bad", "cross", "Missing"],
  rejected: ["bad", "cross", "Rejected"],
  unreadable: ["bad", "stop", "Unreadable"],
  blocked: ["ask", "question", "Blocked"],
  running: ["live", "spinner", "Running"],
  abandoned: ["warn", "pause", "No process"],
  queued: ["plain", "clock", "Queued"],
  pending: ["plain", "clock", "Waiting"],
  waived: ["plain", "minus", "Waived"],
  canceled: ["plain", "stop", "Canceled"],
  interrupted: ["warn", "pause", "Interrupted"],
};

export const toneOf = (look) => LOOKS[look][0];
export const iconOf = (look) => icon(LOOKS[look][1]);
export const badge = (look, word = LOOKS[look][2]) =>
  h("span.badge", { class: toneOf(look) }, iconOf(look), word);

/** Of a task. Its waiver matters more than how it ended. */
export const taskBadge = ({ state, waived }) => badge(waived ? "waived" : state);

export function lookOf(run) {
  if (run.status === "running" && run.needs === "resume") return "abandoned";
  if (run.status === "running" && run.reason && !run.driven) return "queued";
  return run.status === "complete" ? "signed" : run.status;
}

export const when = (at) => h("time", { title: date(at) }, age(at));

/** Words of ours may hold `commands`. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));

export const STANDINGS = ["missing", "open", "waived", "accepted"];

export const coverageBar = (items) =>
  h(
    ".bar",
    { "aria-hidden": "true" },
    STANDINGS.toReversed().map(
      (name) => items[name] > 0 && h("span", { class: name, style: { "flex-grow": items[name] } }),
    ),
  );

export const meter = (part, whole, tone = "live") =>
  h(
    ".bar",
    { "aria-hidden": "true" },
    h("span.fill", {
      class: tone,
      style: { width: `${Math.min(100, whole ? (100 * part) / whole : 0)}%` },
    }),
  );

export const card = (title, ...rest) => h("section.card", h("header", h("h2", title)), ...rest);

export const facts = (pairs) =>
  h(
    "dl.facts",
    Object.entries(pairs).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );

export const empty = (name, title, ...rest) => h(".empty", icon(name), h("h3", title), ...rest);

const allRuns = () => h("a.button", { href: "#/" }, "All runs");

/** A wrong address stays wrong, so it gets a way `back` and no retry. */
export const failure = (error, retry, back = allRuns) =>
  h(
    ".empty.bad",
    { role: "alert" },
    icon("warning"),
    h("h3", error.status === 404 ? "Not found" : "This could not be shown"),
    h("p", prose(error.message)),
    [400, 404].includes(error.status) ? back() : h("button", { onclick: retry }, "Try again"),
  );

/** A heading that starts with # is that of a column of figures. */
export function table(headings, rows, keys = []) {
  const look = (place) => (headings[place].startsWith("#") ? "figure" : null);
  const name = (place) => headings[place].replace("#", "");
  const cells = (row) =>
    row.map((cell, place) => h("td", { class: look(place), "data-label": name(place) }, cell));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((_, place) => h("th", { scope: "col", class: look(place) }, name(place))),
      ),
    ),
    h(
      "tbody",
      rows.map((row, place) => h("tr", { "data-key": keys[place] }, cells(row))),
    ),
  );
}

export function pager(page, offset, size, go) {
  if (!offset && page.next == null) return null;
  const range = page.rows.length
    ? `${number(offset + 1)}–${number(offset + page.rows.length)}`
    : "None";
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", `${range} of ${number(page.total)}`),
    h(
      "button",
      { disabled: !offset, onclick: () => go(Math.max(0, offset - size)) },
      icon("left"),
      "Previous",
    ),
    h(
      "button",
      { disabled: page.next == null, onclick: () => go(page.next) },
      "Next",
      icon("right"),
    ),
  );
}

/** A region that shows one page of a list at a time. */
export function paged(screen, path, query, size, draw, options) {
  let offset = 0;
  const go = (to) => ((offset = to), region.refresh());
  const load = () => screen.get(path, { ...query(), offset, limit: size });
  const region = screen.region(
    load,
    (page) => [draw(page), pager(page, offset, size, go)],
    options,
  );
  return region;
}

export const searchBox = (label, value, changed) =>
  h(
    "label.search",
    icon("search"),
    h("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      value,
      oninput: (event) => changed(event.target.value),
    }),
  );

/** Options are [value, label]. The empty value stands for all. */
export const choices = (label, options, chosen, choose) =>
  h(
    ".choices",
    { role: "group", "aria-label": label },
    options.map(([value, ...text]) =>
      h(
        "button",
        {
          "data-key": `is-${value}`,
          "aria-pressed": String(value === (chosen ?? "")),
          onclick: () => choose(value),
        },
        text,
      ),
    ),
  );
