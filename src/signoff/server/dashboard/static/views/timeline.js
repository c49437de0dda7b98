// Who worked when.

import { h, svg } from "../lib/dom.js";
import { counted, duration, number, percent, taskLink } from "../lib/format.js";
import { card, empty, table } from "../lib/marks.js";

const SIGNS = { accepted: "✓", rejected: "✕", interrupted: "‖", running: "…", done: "" };
const MOST_LISTED = 12;
const MOST_TAB_STOPS = 40;
const THIN = 0.012;

export const timelineTab = (run) =>
  run.screen.region(
    () => run.get("timeline"),
    (found) => draw(run, found),
  );

const nameOf = ({ worker }) => (worker === "root" ? "Outside tasks" : worker);

function draw(run, { seconds, lanes, critical_steps: steps, critical_seconds: critical }) {
  if (!lanes.length) return h(".card", empty("clock", "No work has begun"));
  const bars = lanes.flatMap((lane) =>
    lane.bars.map((bar) => ({ ...bar, lane, seconds: bar.end - bar.start })),
  );
  const total = lanes.reduce((sum, lane) => sum + lane.total, 0);
  const slowest = (some) => some.toSorted((a, b) => b.seconds - a.seconds).slice(0, MOST_LISTED);
  const link = (bar) =>
    h("a", { href: taskLink(run.name, bar.task, run.at), "data-row": true }, bar.title);
  const stragglers = slowest(bars.filter((bar) => bar.straggler));
  const path = slowest(bars.filter((bar) => bar.critical)).sort((a, b) => a.start - b.start);
  return [
    h(
      "section.card",
      h("header", h("h2", "Timeline"), legend(bars)),
      h(
        ".timeline",
        h(".lane", h("div"), axis(seconds)),
        lanes.map((lane) => laneOf(run, lane, seconds, bars.length, total)),
      ),
      h(
        "footer.muted",
        bars.length < total &&
          `Only ${number(bars.length)} of ${number(total)} are drawn, stragglers and rejections first. The load counts them all. `,
        "Time in which the run stood still is left out.",
      ),
    ),
    h(
      ".columns.even",
      card(
        "Critical path",
        h(
          ".body",
          h(
            "p.muted",
            steps > 1 ? `${number(steps)} steps that each waited for the last` : "One step",
            `, taking ${duration(critical)} of ${duration(seconds)} (${percent(critical, seconds)}).`,
            steps > path.length && " These are the longest.",
          ),
        ),
        table(
          ["Step", "Worker", "#Began", "#Took"],
          path.map((bar) => [
            link(bar),
            nameOf(bar.lane),
            duration(bar.start),
            duration(bar.seconds),
          ]),
        ),
      ),
      card(
        "Stragglers",
        h(
          ".body",
          h(
            "p.muted",
            stragglers.length
              ? "Attempts that took over twice their worker's median, and held the run up."
              : "None. No attempt held the run up by taking over twice its worker's median.",
          ),
        ),
        stragglers.length > 0 &&
          table(
            ["Attempt", "Worker", "#Took", "#Median"],
            stragglers.map((bar) => [
              link(bar),
              nameOf(bar.lane),
              duration(bar.seconds),
              duration(bar.lane.median),
            ]),
          ),
      ),
    ),
  ];
}

const legend = (bars) =>
  h(
    ".legend",
    [
      ["accepted", "✓", "Accepted"],
      ["rejected", "✕", "Not accepted"],
      ["interrupted", "‖", "Interrupted"],
      ["running", "…", "Running"],
      ["done", "", "Call"],
      ["straggler", "▲", "Straggler"],
      ["critical", "", "Critical path"],
    ]
      .filter(([look]) => bars.some((bar) => bar.outcome === look || bar[look]))
      .map(([look, sign, label]) => h("span", h("span.span", { class: look }, sign), label)),
  );

function axis(seconds) {
  const rough = seconds / 5 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const marks = Array.from(
    { length: Math.floor((0.93 * seconds) / step) + 1 },
    (_, place) => place * step,
  );
  const label = (at) =>
    at
      ? step < 1 && at >= 1
        ? `${+at.toFixed(3)} s`
        : duration(at).replace(/\.0 s| 0 s/, (end) => (end === ".0 s" ? " s" : ""))
      : "0";
  return h(
    ".axis",
    { "aria-hidden": "true" },
    marks.map((at) => h("span", { style: { left: `${(100 * at) / (seconds || 1)}%` } }, label(at))),
  );
}

function laneOf(run, lane, seconds, drawn, total) {
  const ends = [];
  const spans = lane.bars.map((bar) => {
    const free = ends.findIndex((end) => end <= bar.start);
    const row = free < 0 ? ends.length : free;
    ends[row] = bar.end;
    return span(run, bar, row, seconds || 1, drawn <= MOST_TAB_STOPS);
  });
  const height = Math.max(3, Math.min(26, Math.floor(320 / ends.length)));
  const about = [
    lane.median != null && `median ${duration(lane.median)}`,
    lane.stragglers > 0 && counted(lane.stragglers, "straggler"),
  ];
  return h(
    ".lane",
    { "data-key": lane.worker },
    h(
      "div",
      h("strong", nameOf(lane)),
      about.map((line) => line && h("small", line)),
    ),
    h(
      "div",
      h(
        ".track",
        {
          class: height < 16 ? "dense" : null,
          style: { "--rows": ends.length, "--height": `${height}px` },
        },
        spans,
      ),
      drawn < total && loadOf(lane),
    ),
  );
}

function span(run, bar, row, seconds, isTabStop) {
  const isThin = (bar.end - bar.start) / seconds < THIN;
  const notes = [
    bar.outcome,
    duration(bar.end - bar.start),
    bar.straggler && "straggler",
    bar.critical && "on the critical path",
    bar.by && `ran on ${bar.by}`,
  ];
  const label = `${bar.title}: ${notes.filter(Boolean).join(", ")}`;
  return h(
    "a.span",
    {
      class: [
        bar.outcome,
        bar.straggler && "straggler",
        bar.critical && "critical",
        isThin && "thin",
      ]
        .filter(Boolean)
        .join(" "),
      href: taskLink(run.name, bar.task, run.at),
      tabindex: isTabStop ? null : -1,
      title: label,
      "aria-label": label,
      style: {
        left: `${(100 * bar.start) / seconds}%`,
        width: `${(100 * (bar.end - bar.start)) / seconds}%`,
        "--row": row,
      },
    },
    bar.straggler && "▲ ",
    SIGNS[bar.outcome],
    h("span", { class: /^\S*\/|^\S+$/.test(bar.title) ? "path" : null }, h("bdi", bar.title)),
  );
}

function loadOf({ load }) {
  const peak = Math.max(...load, 1);
  const outline = load.map((level, place) => `V${peak - level}H${place + 1}`).join("");
  const box = {
    viewBox: `0 0 ${load.length} ${peak}`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  };
  return [
    svg("svg.load", box, svg("path", { d: `M0 ${peak}${outline}V${peak}z` })),
    h("small", `Load: up to ${number(peak)} at once`),
  ];
}
