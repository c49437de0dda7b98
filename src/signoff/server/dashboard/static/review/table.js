// The grid: a row for each item and a column for each field. One cell of it is chosen.

import { h, update } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { empty, iconOf, pathName } from "../lib/marks.js";
import { virtualList } from "../lib/virtual.js";
import { sign } from "./support.js";

/** In pixels: room for its name, and for most of its values beside their sign. */
const widthOf = ({ name, length }) =>
  Math.round(Math.min(190, Math.max(76, 8 * name.length + 24, 7.6 * length + 42)));

const idOf = (place, column) => `cell-${place}-${column}`;

/** `view()` is the query that filters and sorts it, and `onPage` gets each page that is fetched. */
export function cellTable(run, { view, onPage, onChoose, onSort }) {
  const head = h(".head", { role: "row", "aria-rowindex": 1 });
  let [columns, folder, total, chosen, aim] = [[], "", 0, null, null];
  /** Like rows, only the columns in view are drawn. */
  let [first, end] = [0, 0];

  const list = virtualList(run.screen, {
    label: "Cells",
    look: "sheet",
    head,
    load,
    draw: drawRow,
    none: () => empty("search", "No cell matches"),
  });
  const { viewport } = list;

  async function load(range) {
    const page = await run.get("grid", { ...view(), ...range });
    ({ columns, folder, total } = page);
    const widths = columns.map(widthOf);
    viewport.style.setProperty("--columns", widths.map((width) => `${width}fr`).join(" "));
    viewport.style.setProperty("--width", `${widths.reduce((sum, width) => sum + width, 0)}px`);
    viewport.setAttribute("aria-rowcount", total + 1);
    update(head, [heading("Item", null), columns.map((one) => heading(one.name, one))]);
    viewport.setAttribute("aria-colcount", columns.length + 1);
    onPage(page);
    findColumns();
    return page;
  }

  function findColumns() {
    const lefts = [...head.children].slice(1).map(({ offsetLeft }) => offsetLeft);
    const before = (x) => lefts.filter((left) => left < x).length;
    const { scrollLeft, clientWidth } = viewport;
    const range = [Math.max(0, before(scrollLeft) - 1), before(scrollLeft + clientWidth) + 1];
    if (range[0] === first && range[1] === end) return;
    [first, end] = range;
    list.paint({ anew: true });
  }

  viewport.addEventListener("scroll", findColumns);
  addEventListener("resize", findColumns, { signal: run.screen.signal });

  function heading(label, column) {
    const { order, sort, descending } = view();
    const isSorted = column ? order === "value" && sort === label : order === "item";
    const direction = isSorted && (descending ? "descending" : "ascending");
    return h(
      "div",
      { role: "columnheader", "aria-sort": direction, class: column?.is_number ? "amount" : null },
      h(
        "button.bare",
        { tabindex: -1, title: column?.ask || label, onclick: () => onSort(column?.name) },
        h("span.name", label),
        direction && icon(descending ? "down" : "up"),
      ),
    );
  }

  function drawRow({ item, standing, cells }, place) {
    const isFlagged = ["missing", "waived"].includes(standing);
    return [
      h(
        "div",
        { role: "rowheader", title: item, class: `is-${standing}` },
        pathName(item.slice(folder.length)),
        isFlagged && h("span.sign", { role: "img", "aria-label": standing }, iconOf(standing)),
      ),
      cells.slice(first, end).map((cell, at) => drawCell(cell, item, place, first + at)),
    ];
  }

  function drawCell(cell, item, place, column) {
    const [text, standing, support, matches] = cell ?? ["", "absent", null, false];
    const { name, is_number } = columns[column] ?? {};
    return h(
      "div",
      {
        role: "gridcell",
        id: idOf(place, column),
        "aria-colindex": column + 2,
        style: { "grid-column": column + 2 },
        class: `is-${standing}${matches ? "" : " other"}${is_number ? " amount" : ""}`,
        "aria-selected": chosen?.item === item && chosen.field === name && "true",
      },
      h("span.name", text),
      cell && sign(standing, support),
    );
  }

  /** Mark the cell as chosen. `place` is its row's, or null if the view does not have it. */
  function show(cell, place, { reveal = true } = {}) {
    const column = columns.findIndex(({ name }) => name === cell.field);
    chosen = cell;
    viewport.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    viewport.removeAttribute("aria-activedescendant");
    if (place == null || column < 0) return;
    aim = { place, column };
    if (reveal) {
      list.reveal(place);
      revealColumn(column);
      findColumns();
    }
    viewport.setAttribute("aria-activedescendant", idOf(place, column));
    if (list.loaded(place)?.item === cell.item)
      document.getElementById(idOf(place, column))?.setAttribute("aria-selected", "true");
  }

  function revealColumn(column) {
    const [names, { offsetLeft, offsetWidth }] = [head.firstChild, head.children[column + 1]];
    const least = offsetLeft + offsetWidth - viewport.clientWidth;
    const most = offsetLeft - names.offsetWidth;
    viewport.scrollLeft = Math.min(most, Math.max(least, viewport.scrollLeft));
  }

  async function goTo(place, column, how) {
    const within = (value, count) => Math.max(0, Math.min(count - 1, value));
    const wanted = { place: within(place, total), column: within(column, columns.length) };
    aim = wanted;
    const row = await list.rowAt(wanted.place);
    if (row && aim === wanted)
      onChoose({ item: row.item, field: columns[wanted.column].name }, wanted.place, how);
  }

  /** True if the key moves in the grid. */
  function move({ key, ctrlKey, metaKey }) {
    const screenful = Math.floor(viewport.clientHeight / head.offsetHeight) - 2;
    const far = ctrlKey || metaKey ? total : 0;
    const steps = {
      ArrowDown: [1, 0],
      ArrowUp: [-1, 0],
      ArrowRight: [0, 1],
      ArrowLeft: [0, -1],
      PageDown: [screenful, 0],
      PageUp: [-screenful, 0],
      Home: [-far, -columns.length],
      End: [far, columns.length],
    }[key];
    if (steps) goTo(aim ? aim.place + steps[0] : 0, aim ? aim.column + steps[1] : 0);
    return Boolean(steps);
  }

  viewport.onclick = ({ target }) => {
    const [, place, column] = target.closest("[role=gridcell]")?.id.split("-") ?? [];
    if (place) goTo(Number(place), Number(column), { opens: true });
  };

  return Object.assign(list, { show, move });
}
