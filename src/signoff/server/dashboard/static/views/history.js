// A run's events, and stepping back through them.

import { h } from "../lib/dom.js";
import { dialog } from "../lib/dialog.js";
import { asText, date, duration, number, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { virtualList } from "../lib/virtual.js";

const TELLING = [
  "question",
  "step",
  "task",
  "frame",
  "subject",
  "worker",
  "kind",
  "name",
  "state",
  "stop_reason",
  "goal",
  "answer",
  "reason",
  "text",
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
  const list = virtualList(run.screen, {
    label: "Events",
    look: "events",
    load: (page) => run.screen.get(`${run.path}/events`, page),
    draw: (entry) => eventRow(run, entry),
    none: () => null,
  });
  let followed = null;
  run.onShown = () => {
    if (run.at && run.at !== followed)
      requestAnimationFrame(() => list.reveal(run.at - 1, run.now.events));
    followed = run.at;
  };
  return h(
    "section.card",
    h(
      "header",
      h("h2", "Events"),
      h("span.muted", "Choose one to see every tab as it stood then."),
    ),
    list,
  );
}

function eventRow(run, { seq, at, event }) {
  const { verdict, items } = event;
  const hidden = event.type === "answer_proposed" ? "answer" : event.step && "task";
  const said = [
    ...TELLING.filter((name) => name !== hidden).map((name) => event[name]),
    Array.isArray(items) && items[0],
    verdict && (verdict.accepted ? "accepted" : verdict.feedback),
  ];
  const current = run.at ?? run.now.events;
  const open = () =>
    dialog(`Event ${number(seq)}`, [
      h("p.muted", date(at)),
      h("pre", asText(event, 2).slice(0, 50_000)),
    ]);
  return h(
    ".event",
    { class: seq > current ? "later" : seq === run.at ? "current" : null },
    h("span.mono.muted.seq", seq),
    h(
      "button.stretched.bare",
      {
        "data-row": true,
        "aria-current": seq === run.at && "step",
        onclick: () => run.screen.set({ at: seq < run.now.events ? seq : null }),
      },
      words(event.type),
    ),
    h(
      "span.name.muted",
      said
        .filter((word) => typeof word === "string")
        .join(" · ")
        .slice(0, 300),
    ),
    h("small.since", `+${duration(Math.max(0, at - run.now.started))}`),
    h("button.small.quiet", { "aria-label": `Event ${seq} in full`, onclick: open }, "JSON"),
  );
}
