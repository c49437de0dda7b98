// A list of any length, of which only the rows in view are fetched and drawn.

import { h, update } from "./dom.js";
import { failure } from "./marks.js";
import { remember, remembered } from "./place.js";
import { paced } from "./screen.js";
import { isHeld } from "./steady.js";

const PAGE = 100;
const SPARE_ROWS = 8;
const ROWS_AHEAD = 20;
const MOST_PAGES = 30;

/** `load({offset, limit})` gives a page, `draw(row)` the contents of one row, `none()` an empty state.
 * With a `head` row it is a grid, whose owner handles its clicks and keys. */
export function virtualList(screen, { label, look, head, load, draw, none }) {
  const rows = h(".rows", head ? { role: "rowgroup" } : { role: "list", "aria-label": label });
  const asGrid = head && { role: "grid", "aria-label": label, tabindex: 0 };
  const onscroll = () => (paint(), fetchMissing());
  const view = h(".viewport", { class: look, onscroll, ...asGrid }, head, rows);
  const notice = h(".region", { "aria-busy": "true" });
  const pages = new Map();
  let [total, version, wantsFocus] = [0, 0, null];
  let drawn = new Map();
  let leftFrom = remembered(label);

  // The style sheet sets it, by the window's width.
  let rowHeight = null;
  const height = () =>
    (rowHeight ||= parseFloat(getComputedStyle(view).getPropertyValue("--row"))) || 56;
  addEventListener("resize", () => ((rowHeight = null), paint(), fetchMissing()), {
    signal: screen.signal,
  });

  function inView() {
    const first = Math.floor(view.scrollTop / height());
    const last = first + Math.ceil((head ? view.clientHeight : innerHeight) / height());
    return [Math.max(0, first - SPARE_ROWS), Math.min(total, last + SPARE_ROWS)];
  }

  const loaded = (place) => pages.get(Math.floor(place / PAGE))?.rows[place % PAGE];
  const roleAt = (place) =>
    head
      ? { role: "row", "aria-rowindex": place + 2 }
      : { role: "listitem", "aria-posinset": place + 1 };

  function paint({ anew = false } = {}) {
    const [first, end] = inView();
    const before = drawn;
    drawn = new Map();
    rows.style.setProperty("--count", total);
    for (const [place, { element }] of before) if (place < first || place >= end) element.remove();
    for (let place = first, previous = null; place < end; place++) {
      const row = loaded(place);
      const known = before.get(place);
      const element =
        known?.element ?? h(".row", { ...roleAt(place), style: { "--place": place } });
      if (!known) previous ? previous.after(element) : rows.prepend(element);
      if (anew || !known || known.row !== row) {
        update(element, row ? draw(row, place) : h(".placeholder"));
        if (!head) element.setAttribute("aria-setsize", total);
      }
      drawn.set(place, { element, row });
      previous = element;
    }
    const target = drawn.get(wantsFocus)?.element.querySelector("[data-row]");
    if (!target) return;
    wantsFocus = null;
    target.focus({ preventScroll: true });
    // The list itself may reach past the end of the window.
    target.closest(".row").scrollIntoView({ block: "nearest" });
  }

  function stalePages() {
    const [first, end] = inView();
    const ahead = Math.min(total, end + ROWS_AHEAD) - 1;
    const numbers = new Set(
      [first, Math.max(first, ahead)].map((place) => Math.floor(place / PAGE)),
    );
    return [...numbers].filter((number) => pages.get(number)?.version !== version);
  }

  async function fetchStale() {
    try {
      for (const number of stalePages()) {
        const asked = version;
        const page = await load({ offset: number * PAGE, limit: PAGE });
        if (pages.has(number) && isHeld(rows)) return;
        pages.delete(number);
        pages.set(number, { rows: page.rows, version: asked });
        if (pages.size > MOST_PAGES) pages.delete(pages.keys().next().value);
        total = page.total;
        paint();
      }
      if (leftFrom && total) {
        view.scrollTop = leftFrom.top;
        focusOn(leftFrom.place);
      }
      leftFrom = null;
      update(notice, total ? null : none());
    } catch (error) {
      if (!screen.signal.aborted && !(total && error.isPassing))
        update(
          notice,
          failure(error, () => screen.refresh()),
        );
    }
    notice.removeAttribute("aria-busy");
  }

  const fetchMissing = paced(fetchStale, screen.signal, { rest: 0 });
  const refresh = () => (version++, fetchMissing());
  screen.keep(refresh);

  /** Scroll a row into view. `known` is the total, which may not have been fetched yet. */
  function reveal(place, known = total) {
    rows.style.setProperty("--count", (total = known));
    const [top, room] = [place * height(), view.clientHeight - height() * (head ? 2 : 1)];
    const nearest = Math.min(top, Math.max(view.scrollTop, top - room));
    view.scrollTop = Math.abs(nearest - view.scrollTop) > room ? top - room / 2 : nearest;
    paint();
    fetchMissing();
  }

  function focusOn(place, known = total) {
    reveal((wantsFocus = Math.max(0, Math.min(known - 1, place))), known);
  }

  const placeOf = ({ target }) =>
    Number(target.closest(".row")?.getAttribute("aria-posinset") ?? 0) - 1;

  // So that the browser's Back returns to the row that was opened.
  function onclick(event) {
    if (event.target.closest("a"))
      remember({ [label]: { place: placeOf(event), top: view.scrollTop } });
  }

  function onkeydown(event) {
    const screenful = Math.floor(view.clientHeight / height());
    const steps = {
      ArrowDown: 1,
      j: 1,
      ArrowUp: -1,
      k: -1,
      PageDown: screenful,
      PageUp: -screenful,
      Home: -total,
      End: total,
    };
    if (!(event.key in steps) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    focusOn(placeOf(event) + steps[event.key]);
  }

  if (!head) Object.assign(view, { onclick, onkeydown });

  /** Scroll to a row, and wait for it if it has not been fetched. */
  async function rowAt(place) {
    reveal(place);
    if (!loaded(place)) await fetchMissing();
    return loaded(place);
  }

  const restart = () => ((view.scrollTop = 0), pages.clear(), version++);
  const methods = { reveal, focusOn, restart, refresh, paint, loaded, rowAt };
  return Object.assign(h(".virtual", view, notice), { viewport: view, ...methods });
}
