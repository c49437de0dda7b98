// Each status has a shape of its own, so that none is told by colour alone.

import { svg } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  check: `${RING}M5.4 8.2l1.8 1.8l3.4-3.8`,
  cross: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  warning: "M8 2l6.4 11.5H1.6zM8 6.5v3M8 11.5v.01",
  question: `${RING}M6.3 6.5a1.75 1.75 0 1 1 2.5 1.55c-.5.25-.8.5-.8 1.05M8 11.2v.01`,
  spinner: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  clock: `${RING}M8 4.75V8l2 1.5`,
  pause: `${RING}M6.5 6v4M9.5 6v4`,
  minus: `${RING}M5.25 8h5.5`,
  stop: `${RING}M3.6 3.6l8.8 8.8`,
  plus: "M8 3v10M3 8h10",
  play: "M5 3l8 5l-8 5z",
  download: "M8 2v8M4.75 7L8 10.25L11.25 7M2.75 13.25h10.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8L6 12.5",
  up: "M3.5 10L8 5.5l4.5 4.5",
  down: "M3.5 6L8 10.5L12.5 6",
  close: "M4 4l8 8M12 4l-8 8",
  equal: "M3.5 6h9M3.5 10h9",
  eye: "M1.5 8C3 5 5.25 3.5 8 3.5S13 5 14.5 8C13 11 10.75 12.5 8 12.5S3 11 1.5 8zM8 6.5a1.5 1.5 0 1 0 0 3a1.5 1.5 0 0 0 0-3z",
  shield: "M8 1.75l5 2V8c0 3-2 5-5 6.25C5 13 3 11 3 8V3.75zM6 8l1.5 1.5L10 6.5",
  quote: "M6.5 8.5h-4V4h4v4.5c0 2-1 3.25-3 3.75M13.5 8.5h-4V4h4v4.5c0 2-1 3.25-3 3.75",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5zM3 13.5c.5-2.5 2.25-3.5 5-3.5s4.5 1 5 3.5z",
  theme: `${RING}M8 1.75v12.5M8 5l4.2-1.2M8 8.2l5.8-1.7M8 11.4l5.9-1.7`,
  keys: "M1.75 4h12.5v8H1.75zM4.5 6.75v.01M8 6.75v.01M11.5 6.75v.01M5.5 9.5h5",
  inbox: "M2 9l1.75-6h8.5L14 9v4H2zM2 9h3.5l.75 1.5h3.5L10.5 9H14",
  list: "M5.5 4h8M5.5 8h8M5.5 12h8M2.5 4v.01M2.5 8v.01M2.5 12v.01",
  chart: "M3.5 13V8M8 13V3M12.5 13V6",
  history: "M2.25 8A5.75 5.75 0 1 0 4 3.9L2.25 5.5M2.25 2.5v3h3M8 5.25V8l1.75 1.25",
};

export const icon = (name) =>
  svg(
    "svg.icon",
    { "data-icon": name, viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
