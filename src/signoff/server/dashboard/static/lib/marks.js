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
  stopping: ["warn", "spinner", "Stopping"],
  taken_over: ["warn", "pause", "Taken over"],
  awaits_audit: ["ask", "question", "Needs an audit"],
  misjudged: ["bad", "warning", "Signed off, but wrong"],
};

export const toneOf = (look) => LOOKS[look][0];
export const iconOf = (look) => icon(LOOKS[look][1]);
export const wordOf = (look) => LOOKS[look][2];
export const badge = (look, word = wordOf(look)) =>
  h("span.badge", { class: toneOf(look) }, iconOf(look), word);

/** Of a task. Its waiver matters more than how it ended. */
export const taskBadge = ({ state, waived }) => badge(waived ? "waived" : state);

export const stateLook = (state) => (state === "complete" ? "signed" : state);

/** An eval knows what the ledger cannot: whether the answer was right. */
export const lookOf = (run) =>
  run.state === "complete" && run.score?.right === false ? "misjudged" : stateLook(run.state);

export const when = (at) => h("time", { title: date(at) }, age(at));

/** Words of ours may hold `commands`. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));

const OPTION = /(?<=^|[\s(`])--[a-z][a-z-]*/g;
const COMMAND = /signoff [a-z]+ [^`]*/g;
const FIELDS = { "--rows": "Table", "--sheet": "Sheet", "--encoding": "Encoding" };
const OF_A_MODEL = /^--(base-url|max-tokens|model|model-mode|price|small-model|thinking|window)$/;

function whereIs(option) {
  if (option in FIELDS) return `Here, \`${option}\` is the field ${FIELDS[option]} of New run.`;
  if (OF_A_MODEL.test(option))
    return "Give a model's options in a terminal: to `signoff resume` for a run that has begun, or to `signoff serve` for new ones.";
  return "Options that start with `--` are for the `signoff` command, in a terminal.";
}

/** Where to find the options that a message names, since it was written for the terminal. */
export function optionHints(text) {
  const hints = new Set(text.replace(COMMAND, "").match(OPTION)?.map(whereIs));
  return hints.size > 0 && h("small", prose([...hints].join(" ")));
}

/** A message of the server's. */
export const message = (text) => [prose(text), optionHints(text)];

/** For one line. If it does not fit, its folders are cut and its file's name stays. */
export function pathName(path) {
  const end = path.lastIndexOf("/", path.length - 2) + 1;
  return h(
    "span.path-name",
    end > 0 && h("span.folder", path.slice(0, end - 1)),
    h("span.file", path.slice(Math.max(0, end - 1))),
  );
}

/** Why work was not accepted: the kind of fault first, and the item by its file's name alone. */
export function whyNot(cause, reason, item) {
  const short = item ? reason.replaceAll(item, () => item.split("/").at(-1) || item) : reason;
  return cause ? `${cause}. ${short}` : short;
}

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
    h("p", message(error.message)),
    [400, 404].includes(error.status) ? back() : h("button", { onclick: retry }, "Try again"),
  );

/** A heading that starts with # is that of a column of figures. */
export function table(headings, rows, keys = []) {
  const look = (place) => (headings[place].startsWith("#") ? "figure" : null);
  const name = (place) => headings[place].replace("#", "");
  const cells = (row) =>
    row.map((cell, place) => h("td", { class: look(place), "data-label": name(place) }, cell));
  return h(
    "table.labelled",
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

export function pager(page, size, go) {
  const { offset, rows, total, next } = page;
  if (!offset && next == null) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`),
    h(
      "button",
      { disabled: !offset, onclick: () => go(Math.max(0, offset - size)) },
      icon("left"),
      "Previous",
    ),
    h("button", { disabled: next == null, onclick: () => go(next) }, "Next", icon("right")),
  );
}

/** The page at `offset`, or the last one if the list has shrunk since. */
export async function pageAt(offset, size, load) {
  const page = await load({ offset, limit: size });
  if (page.rows.length || !offset) return { ...page, offset };
  return pageAt(Math.max(0, Math.ceil(page.total / size) - 1) * size, size, load);
}

/** A region that shows one page of a list at a time. The address has the page, for Back. */
export function paged(screen, path, query, size, draw, options) {
  const key = `${path.split("/").at(-1)}-from`;
  const load = () =>
    pageAt(screen.offset(key), size, (page) => screen.get(path, { ...query(), ...page }));
  const go = (to) => screen.set({ [key]: to || null });
  return screen.region(load, (page) => [draw(page), pager(page, size, go)], options);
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
