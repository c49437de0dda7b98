// The coverage grid. Items of one standing are neighbours, so each standing is one patterned shape,
// and a grid of 10,000 costs what a grid of ten does.

import { svg } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { STANDINGS } from "../lib/marks.js";

const TALLEST = 190;
const [SMALLEST, LARGEST] = [4, 34];

// In a square of 16.
const GLYPHS = {
  missing: "M5.5 5.5l5 5M10.5 5.5l-5 5",
  waived: "M5 8h6",
  accepted: "M5 8.3l2.2 2.2L11 6",
};

function pitchFor(total, width) {
  let pitch = LARGEST;
  while (pitch > SMALLEST && Math.ceil(total / Math.floor(width / pitch)) * pitch > TALLEST)
    pitch--;
  return pitch;
}

/** Too small for a glyph, a cell still has a shape: a full square, a frame, a dash or a dot. */
function cell(name, pitch) {
  if (pitch >= 14)
    return [
      svg("rect", { x: 1, y: 1, width: 14, height: 14, rx: 3 }),
      GLYPHS[name] && svg("path", { d: GLYPHS[name] }),
    ];
  const [x, y] = { missing: [0, 0], open: [3, 3], waived: [1, 6], accepted: [2, 2] }[name];
  return svg("rect.small", {
    x,
    y,
    width: 16 - 2 * x,
    height: 16 - 2 * y,
    rx: name === "accepted" ? 4 : 0,
  });
}

/** The outline of the cells from `first` up to `end`, in reading order. */
function outline(first, end, columns, pitch) {
  const box = (from, to, row, rows) =>
    `M${from * pitch} ${row * pitch}h${(to - from) * pitch}v${rows * pitch}H${from * pitch}z`;
  const [top, bottom] = [Math.floor(first / columns), Math.floor(end / columns)];
  if (top === bottom) return box(first % columns, end % columns, top, 1);
  return (
    box(first % columns, columns, top, 1) +
    box(0, columns, top + 1, bottom - top - 1) +
    box(0, end % columns, bottom, 1)
  );
}

export function grid(items, width, chosen) {
  const pitch = pitchFor(items.total, width);
  const columns = Math.max(1, Math.floor(width / pitch));
  // Past what the smallest cells can hold, each stands for several. No standing is rounded away.
  const each = Math.ceil(items.total / (columns * Math.floor((2 * TALLEST) / pitch)));
  let [cells, passed] = [0, 0];
  const groups = STANDINGS.filter((name) => items[name]).map((name) => {
    const [first, item] = [cells, passed];
    cells += Math.ceil(items[name] / each);
    passed += items[name];
    return { name, first, end: cells, item };
  });

  function onclick(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const place =
      Math.floor((event.clientY - box.top) / pitch) * columns +
      Math.floor((event.clientX - box.left) / pitch);
    const group = groups.find(({ end }) => place < end);
    if (group) chosen(group.item + (place - group.first) * each);
  }

  const label = groups.map(({ name }) => `${number(items[name])} ${name}`).join(", ");
  const tile = {
    width: pitch,
    height: pitch,
    viewBox: "0 0 16 16",
    patternUnits: "userSpaceOnUse",
  };
  return svg(
    "svg.grid",
    {
      width: columns * pitch,
      height: Math.ceil(cells / columns) * pitch,
      role: "img",
      "aria-label": `Coverage: ${label}`,
      onclick,
    },
    svg(
      "title",
      `${label}.${each > 1 ? ` A cell is ${each} items.` : ""} Click a cell to find its item.`,
    ),
    groups.map(({ name, first, end }) => [
      svg("pattern", { id: `cell-${name}`, class: name, ...tile }, cell(name, pitch)),
      svg("path.cells", { d: outline(first, end, columns, pitch), fill: `url(#cell-${name})` }),
    ]),
  );
}
