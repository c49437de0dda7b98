// A run's events, and stepping back through them.

import { h, update } from "../lib/dom.js";
import { dialog, toast } from "../lib/dialog.js";
import { asText, date, duration, number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { choices, iconOf, toneOf } from "../lib/marks.js";
import { virtualList } from "../lib/virtual.js";

// The other kinds have no icon.
const LOOKS = { accepted: "accepted", rejected: "rejected", person: "blocked" };
const DETAIL = [
  ["", "Main events"],
  ["true", "Every step"],
];

/** On every tab once the run is shown in its past, and always on the history.
 * Elsewhere it is only its key. */
export function stepper(run, always) {
  const last = run.now.events;
  const go = (to) => run.screen.set({ at: to >= last ? null : Math.max(1, to) });
  const step = (by) => () => go((run.at ?? last) + by);
  if (!(run.at || always))
    return h("span", { hidden: true, "data-shortcut": "[", onclick: step(-1) });
  const at = run.at ?? last;
  const slider = h("input", {
    type: "range",
    min: 1,
    max: last,
    value: at,
    "aria-label": "Event",
    oninput: (event) => go(Number(event.target.value)),
  });
  // Once it has been dragged, a slider no longer follows its attribute.
  const shown = document.querySelector(".stepper input");
  if (shown && !shown.matches(":active")) Object.assign(shown, { max: last, value: at });
  return h(
    ".stepper",
    { class: run.at ? "past" : null },
    icon("history"),
    h("span", `Event ${number(at)} of ${number(last)}`),
    slider,
    h(
      "button.small",
      {
        "aria-label": "One event back",
        title: "One event back ([)",
        "data-shortcut": "[",
        onclick: step(-1),
      },
      icon("left"),
    ),
    h(
      "button.small",
      {
        "aria-label": "One event forward",
        title: "One event forward (])",
        "data-shortcut": "]",
        onclick: step(1),
      },
      icon("right"),
    ),
    h("button.small", { disabled: !run.at, onclick: () => go(last) }, "Back to now"),
  );
}

export function historyTab(run) {
  const { screen } = run;
  const load = (query) =>
    screen.get(`${run.path}/history`, { steps: screen.query.steps, ...query });
  const filters = h("div");
  const list = virtualList(screen, {
    label: "Events",
    look: "events",
    load,
    draw: (entry) => eventRow(run, entry),
    none: () => null,
  });
  let followed = null;
  async function reveal(at) {
    const found = await load({ find: at, limit: 1 }).catch(() => null);
    if (found && at === run.at) list.reveal(found.place, found.total);
  }
  function choose(steps) {
    followed = null;
    list.restart();
    screen.set({ steps });
  }
  run.onShown = () => {
    update(filters, choices("Detail", DETAIL, screen.query.steps, choose));
    if (run.at && run.at !== followed) reveal(run.at);
    followed = run.at;
  };
  return h(
    "section.card",
    h("header", filters, h("span.muted", "Choose an event to see every tab as it stood then.")),
    list,
  );
}

async function showEvent(run, { seq, at, text }) {
  try {
    const { rows } = await run.screen.get(`${run.path}/events`, { offset: seq - 1, limit: 1 });
    dialog(`Event ${number(seq)}`, [
      h("p", text),
      h("p.muted", date(at)),
      h("pre", asText(rows[0].event, 2).slice(0, 50_000)),
    ]);
  } catch (error) {
    toast(error.message, "failed");
  }
}

function eventRow(run, entry) {
  const { seq, at, kind, text } = entry;
  const [current, look] = [run.at ?? run.now.events, LOOKS[kind]];
  return h(
    ".event",
    { class: seq > current ? "later" : seq === run.at ? "current" : null },
    h("span.mono.muted.seq", seq),
    h("span.sign", { class: look && toneOf(look) }, look && iconOf(look)),
    h(
      "button.stretched.bare",
      {
        class: kind === "step" ? "muted" : null,
        title: text,
        "data-row": true,
        "aria-current": seq === run.at && "step",
        onclick: () => run.screen.set({ at: seq < run.now.events ? seq : null }),
      },
      h("span.name", text),
    ),
    h("small.since", `+${duration(Math.max(0, at - run.now.started))}`),
    h(
      "button.small.quiet",
      { "aria-label": `Event ${seq} in full`, onclick: () => showEvent(run, entry) },
      "Details",
    ),
  );
}
