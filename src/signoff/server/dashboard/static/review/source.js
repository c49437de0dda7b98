// A source, whole, opened at a quote: as its pages or as its text, with a search.

import { h, update } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { failure, message, searchBox } from "../lib/marks.js";
import { paced } from "../lib/screen.js";
import { pagesOf } from "./pages.js";
import { textOf } from "./text.js";

const ZOOMS = [1, 1.25, 1.5, 2];
/** Pages start at the least zoom that makes them this many pixels wide. */
const LEGIBLE = 560;
const ABOUT = {
  image: "It is a picture, so code cannot look for a quote in it.",
  result: "This is the result of an earlier task, and not a document.",
  call: "This is what a tool gave.",
};
const UNPLACED = "These words are in the file's text, and cannot be placed on its page.";

export const sourceViewer = (run, signal) => new Viewer(run, signal).element;

class Viewer {
  #quotes = [];
  /** Each place of each quote, and which of them is on show. */
  #stops = [];
  #stop = 0;
  #home = null;
  #key = null;
  #found = null;
  #match = 0;
  #typed = "";
  #open = null;
  #wantsText = false;
  #zoom = null;

  #list = h("ol.quotes", { "aria-label": "Quotes" });
  #tools = h(".buttons");
  #count = h("small", { role: "status" });
  #notices = h(".notices");
  #body = h(".reader", { tabindex: 0, role: "region", "aria-label": "The source" });

  constructor(run, signal) {
    Object.assign(this, { run, signal, draw: paced(() => this.#draw(), signal, { rest: 0 }) });
    const search = searchBox("Search the source", "", (typed) => this.#search(typed));
    this.input = search.querySelector("input");
    this.input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      event.stopPropagation();
      this.#stepMatch(event.shiftKey ? -1 : 1);
    };
    const bar = h(".source-bar", search, this.#count, this.#tools);
    this.element = Object.assign(h(".source", this.#list, bar, this.#notices, this.#body), {
      show: (...given) => this.#show(...given),
      draw: this.draw,
      read: () => this.#body.focus(),
      keys: {
        f: () => this.input.select(),
        q: () => this.#goTo((this.#stop + 1) % this.#stops.length),
        p: () => this.#switchView(),
        z: () => this.#zoomIn(),
      },
    });
  }

  /** `home` is shown where no quote leads anywhere. Under the same `key`, the place is kept. */
  #show(quotes, home, key) {
    const now = JSON.stringify([key, quotes]);
    if (now === this.#key) return;
    [this.#key, this.#quotes, this.#home] = [now, quotes, home];
    this.#stops = quotes.flatMap((quote) =>
      (quote.spans.length ? quote.spans : [null]).map((span) => ({ quote, span })),
    );
    this.#goTo(0);
  }

  #goTo(stop) {
    [this.#stop, this.#typed, this.#found] = [stop || 0, "", null];
    this.input.value = "";
    if (this.#name !== this.#open?.outline.name) this.#close();
    update(
      this.#list,
      this.#quotes.map((quote) => this.#quoteRow(quote)),
    );
    const row = this.#list.querySelector("[aria-current]");
    if (row) this.#list.scrollTop = row.offsetTop - this.#list.offsetTop;
    this.draw();
  }

  #quoteRow(quote) {
    const first = this.#stops.findIndex((stop) => stop.quote === quote);
    const { kind, source, spans, text, where } = quote;
    const isCurrent = this.#stops[this.#stop]?.quote === quote;
    const at = isCurrent ? this.#stop - first : 0;
    const label = [
      { rejected: "Not in the source", likely: "Likely passage" }[kind],
      source !== this.#home && source,
      where && (kind === "rejected" ? `nearest words: ${where}` : where),
      spans.length > 1 && `place ${at + 1} of ${spans.length}`,
    ];
    const onclick = () => this.#goTo(first + (isCurrent ? (at + 1) % (spans.length || 1) : 0));
    return h(
      "li",
      h(
        "button.bare",
        { type: "button", class: `is-${kind}`, "aria-current": isCurrent && "true", onclick },
        icon({ quote: "quote", rejected: "cross", likely: "search" }[kind]),
        h("span.clamp", h("strong", label.filter(Boolean).join(" · ") || "Quote"), " ", text),
      ),
    );
  }

  #search(typed) {
    [this.#typed, this.#found, this.#match] = [typed.trim(), null, 0];
    this.draw();
  }

  #stepMatch(step) {
    const count = this.#found?.spans.length;
    if (count) this.#match = (this.#match + step + count) % count;
    this.draw();
  }

  #switchView() {
    this.#wantsText = !this.#wantsText;
    this.draw();
  }

  #zoomIn() {
    this.#zoom = ZOOMS.find((zoom) => zoom > this.#scale) ?? ZOOMS[0];
    this.draw();
  }

  get #scale() {
    const width = this.#body.clientWidth || innerWidth;
    return this.#zoom ?? ZOOMS.find((zoom) => zoom * width >= LEGIBLE) ?? ZOOMS.at(-1);
  }

  /** Of the source that should be on show. */
  get #name() {
    const quote = this.#stops[this.#stop]?.quote;
    return quote?.has_source ? quote.source : this.#home;
  }

  async #draw() {
    const name = this.#name;
    this.#body.ariaBusy = "true";
    try {
      if (name != null && !this.#open) await this.#load(name);
      if (this.#open) await this.#drawSource(this.#open);
    } catch (error) {
      if (name === this.#name && error.name !== "AbortError") {
        this.#close();
        this.#body.append(failure(error, this.draw, () => null));
      }
    }
    this.#body.ariaBusy = null;
  }

  /** One document must never stay on show beside another's cell. */
  #close() {
    this.#open?.ending.abort();
    this.#open = null;
    for (const part of [this.#body, this.#notices, this.#tools, this.#count])
      part.replaceChildren();
  }

  async #load(name) {
    const outline = await this.run.get("source", { name });
    if (name !== this.#name) return;
    const ending = new AbortController();
    const signal = AbortSignal.any([this.signal, ending.signal]);
    const source = { path: `${this.run.path}/source`, query: { name, at: this.run.at }, signal };
    const [text, pages] = [textOf, pagesOf].map((view) => view(outline, source, this.#body));
    this.#open = { outline, ending, text, pages };
  }

  async #drawSource({ outline, text, pages, ending }) {
    const [typed, { name }] = [this.#typed, outline];
    if (typed && !this.#found) {
      const found = await this.run.get("source/matches", { name, search: typed });
      if (typed !== this.#typed || ending.signal.aborted) return;
      this.#found = found;
    }
    const highlights = this.#highlights(name, this.#stops[this.#stop]);
    const current = highlights.find((one) => one.isCurrent);
    const hasPages = outline.pages.length > 0;
    const isText = !hasPages || (this.#wantsText && outline.parts.length > 0);
    this.#body.style.setProperty("--zoom", this.#scale);
    const showAs = (view) => {
      if (this.#body.firstChild !== view.element) this.#body.replaceChildren(view.element);
      return view.highlight(highlights, current);
    };
    const isUnplaced = !isText && !(await showAs(pages));
    if (ending.signal.aborted) return;
    if (isText || isUnplaced) await showAs(text);
    this.#drawBar(outline, isText || isUnplaced, isUnplaced);
  }

  #highlights(name, stop) {
    const matches = this.#found?.spans ?? [];
    const isShown = (one) =>
      one.span && one.quote.source === name && (one.quote.kind === "quote" || one === stop);
    return [
      ...this.#stops.filter(isShown).map((one) => ({
        span: one.span,
        kind: one.quote.kind,
        isCurrent: one === stop && !matches.length,
      })),
      ...matches.map((span, at) => ({ span, kind: "match", isCurrent: at === this.#match })),
    ];
  }

  #drawBar({ kind, pages, parts, no_pages, unread }, isText, isUnplaced) {
    const { spans, more } = this.#found ?? {};
    const place =
      spans?.length && `${this.#match + 1} of ${number(spans.length)}${more ? "+" : ""}`;
    update(this.#count, spans && (place || "No match"));
    const button = (label, key, onclick, ...content) =>
      h(
        "button.quiet",
        { type: "button", "aria-label": label, title: `${label} (${key})`, onclick },
        content,
      );
    const [other, zoom] = [isText ? "Pages" : "Text", `${100 * this.#scale}%`];
    update(this.#tools, [
      spans?.length > 1 && [
        button("Previous match", "Shift+Enter", () => this.#stepMatch(-1), icon("up")),
        button("Next match", "Enter", () => this.#stepMatch(1), icon("down")),
      ],
      !isText && button(`Zoom: ${zoom}`, "z", () => this.#zoomIn(), zoom),
      pages.length > 0 &&
        parts.length > 0 &&
        !isUnplaced &&
        button(`Show as ${other.toLowerCase()}`, "p", () => this.#switchView(), other),
    ]);
    const instead = parts.length ? " This is its text, as the run read it." : "";
    const notices = [
      no_pages && no_pages + instead,
      ABOUT[kind],
      isUnplaced && UNPLACED,
      spans && unread.length > 0 && "The search does not cover what could not be read.",
      !(parts.length || pages.length || no_pages) && "It has no text.",
    ];
    update(
      this.#notices,
      notices.filter(Boolean).map((text) => h("p", icon("warning"), h("span", message(text)))),
    );
  }
}
