// One view on show: its parts, how they are kept fresh, and their end when the user leaves.

import { get, queryOf, token } from "./api.js";
import { h, update } from "./dom.js";
import { failure } from "./marks.js";
import { steadily } from "./steady.js";

const LEAST_REST = 300;

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Calls that come while `work` runs make one more run. The rest in between grows with the time
 * that it took, so a large live run cannot keep the server busy. */
export function paced(work, signal, { rest = 3 } = {}) {
  let running = null;
  let isDue = false;
  async function loop() {
    while (isDue && !signal.aborted) {
      isDue = false;
      const began = performance.now();
      await work();
      if (isDue && rest) await sleep(Math.max(LEAST_REST, rest * (performance.now() - began)));
    }
    running = null;
  }
  return () => {
    isDue = true;
    return (running ??= Promise.resolve().then(loop));
  };
}

export class Screen {
  #ending = new AbortController();
  #parts = [];
  #first = [];
  #drawn = [];

  constructor(path, query) {
    this.path = path;
    this.query = query;
    this.signal = this.#ending.signal;
  }

  get address() {
    return `#${this.path}${queryOf(this.query)}`;
  }

  get(path, query) {
    return get(path, query, this.signal);
  }

  /** Run `work` now, and at each refresh. A slow part waits until the others are on show. */
  keep(work, { slow = false } = {}) {
    // Only its first turn is waited for. On a busy run there is always another due.
    let isShown = () => {};
    const shown = new Promise((resolve) => (isShown = resolve));
    this.#drawn.push(shown);
    if (!slow) this.#first.push(shown);
    const inTurn = () =>
      Promise.all(slow ? this.#first : [])
        .then(work)
        .finally(isShown);
    const again = paced(inTurn, this.signal, { rest: slow ? 8 : 3 });
    this.#parts.push(again);
    again();
    return again;
  }

  /** An element that shows `draw(await load())`, or what went wrong. */
  region(load, draw, options) {
    const element = h(".region", { "aria-busy": "true" });
    let shown = null;
    element.refresh = this.keep(async () => {
      try {
        const isFirst = element.hasAttribute("aria-busy");
        shown = await load();
        const redraw = () => update(element, draw(shown));
        isFirst ? redraw() : steadily(redraw);
      } catch (error) {
        if (this.signal.aborted || (shown && error.isPassing)) return;
        update(
          element,
          failure(error, () => this.refresh(), options?.back),
        );
      }
      element.removeAttribute("aria-busy");
    }, options);
    return element;
  }

  /** Resolves once every part has been drawn for the first time. */
  async drawn() {
    for (let seen = 0; seen < this.#drawn.length; seen++) await this.#drawn[seen];
  }

  refresh() {
    for (const again of this.#parts) again();
  }

  every(ms, work = () => this.refresh()) {
    const timer = setInterval(() => document.hidden || !token.get() || work(), ms);
    this.signal.addEventListener("abort", () => clearInterval(timer));
  }

  offset(key) {
    return Math.max(0, Math.floor(Number(this.query[key])) || 0);
  }

  /** Change the address's query, and stay on this screen. */
  set(values) {
    Object.assign(this.query, values);
    history.replaceState(history.state, "", this.address);
    this.refresh();
  }

  title(text) {
    if (!this.signal.aborted) document.title = `${text} · signoff`;
  }

  close() {
    this.#ending.abort();
  }
}
