// The Review tab: the grid, the chosen cell with its source, and the keys that mark it.

import { post } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { isCovered } from "../lib/keys.js";
import { choices, empty, failure, message, searchBox } from "../lib/marks.js";
import { paced } from "../lib/screen.js";
import { addColumns } from "../views/start.js";
import { auditBar, startAudit } from "./audit.js";
import { actions, cellCard, editor } from "./cell.js";
import { sourceViewer } from "./source.js";
import { legend } from "./support.js";
import { cellTable } from "./table.js";

const VIEW = ["show", "search", "column", "order", "sort", "descending"];
const SHOWS = {
  open: "Open",
  doubtful: "Doubtful",
  empty: "Empty",
  marked: "Marked",
  audit: "Audit sample",
};
const DONE = { right: "Marked right", value: "Corrected", wrong: "Sent back" };
const ARROWS = { j: "ArrowDown", k: "ArrowUp", h: "ArrowLeft", l: "ArrowRight" };

/** The style sheet lays out the whole window by these: `reviewing`, and `opened` for a cell. */
const modes = document.body.classList;

// As in review.css: below this, the cell covers the grid.
const isNarrow = () => matchMedia("(width < 960px)").matches;
const isSame = (a, b) => Boolean(a && b && a.item === b.item && a.field === b.field);

export function reviewTab(run) {
  return run.now.items.total
    ? new Review(run).element
    : empty("list", "This run has no items, so it has no table to review");
}

class Review {
  /** The names of the chosen cell, and all of the cell that is on show. It may lag behind. */
  #chosen = null;
  #cell = null;
  /** The cells that were left by a mark or by Next. */
  #trail = [];
  #grid = null;
  #counts = null;
  #progress = null;
  #isMarking = false;
  #reveals = true;

  #card = h(".cell-card");
  #buttons = h(".verdicts");
  #form = h(".editing");
  #said = h("small.said-last", { role: "status" });
  #filters = h(".filters");
  #tools = h(".buttons");
  #auditBar = h("div", { role: "status" });

  constructor(run) {
    const { screen } = run;
    Object.assign(this, { run, screen, source: sourceViewer(run, screen.signal) });
    this.table = cellTable(run, {
      view: () => this.view,
      onPage: (page) => this.#onPage(page),
      onChoose: (cell, place, how) => this.#choose(cell, place, how),
      onSort: (column) => this.#sortBy(column),
    });
    this.search = searchBox("Search the values", screen.query.search, (search) =>
      this.#filter({ search }),
    );
    this.panel = h(
      "section.card.panel",
      { "aria-label": "The chosen cell", tabindex: -1 },
      this.#card,
      this.source,
      h("footer", this.#said, this.#form, this.#buttons),
    );
    this.element = h(
      ".review",
      h(".review-bar", this.#filters, this.search, this.#tools),
      this.#auditBar,
      h("section.card.cells", this.table, legend()),
      this.panel,
    );
    const { item, field } = screen.query;
    if (item && field) this.#chosen = { item, field };
    modes.add("reviewing");
    modes.toggle("opened", Boolean(this.#chosen));
    screen.signal.addEventListener("abort", () => modes.remove("reviewing", "opened"));
    this.loadCell = paced(() => this.#loadCell(), screen.signal, { rest: 0 });
    run.onShown = () => this.#drawBar();
    screen.keep(this.loadCell);
    screen.keep(() => this.#loadAudit());
    screen.keep(() => this.#loadCounts(), { slow: true });
    document.addEventListener("keydown", (event) => this.#onKey(event), { signal: screen.signal });
  }

  get view() {
    return Object.fromEntries(VIEW.map((name) => [name, this.screen.query[name]]));
  }

  get #isAuditing() {
    return this.view.show === "audit";
  }

  // The view

  #filter(values) {
    this.#closeEditor();
    this.#chosen = null;
    this.#drawBusy();
    this.table.restart();
    this.screen.set({ ...values, item: null, field: null });
    this.#drawBar();
  }

  /** Ascending, then descending, then as the run has them. */
  #sortBy(column) {
    const [order, sort] = column ? ["value", column] : ["item", null];
    const isSorted = this.view.order === order && (this.view.sort ?? null) === sort;
    const isLast = isSorted && this.view.descending;
    const descending = (isSorted && !isLast) || null;
    this.table.restart();
    this.screen.set({ order: isLast ? null : order, sort: isLast ? null : sort, descending });
  }

  #onPage(page) {
    const isFirst = !this.#grid;
    this.#grid = page;
    this.#drawBar();
    if (isFirst && !document.activeElement.matches("input")) this.#focus();
    if (isFirst && this.#chosen) this.loadCell();
  }

  async #loadCounts() {
    this.#counts = await this.run.get("grid/counts").catch(() => this.#counts);
    this.#drawBar();
  }

  #drawBar() {
    if (!this.#grid) return;
    const [{ columns, takes_columns }, counts] = [this.#grid, this.#counts];
    const { show, column, order } = this.view;
    const count = (name) => h("small", counts ? number(counts[name]) : "counting…");
    const shows = Object.entries(SHOWS)
      .filter(([name]) => counts?.[name] || name === show)
      .map(([name, label]) => [name, label, count(name)]);
    const all = ["", "All", count("all")];
    const option = (value, label) => h("option", { value, selected: value === column }, label);
    const byDoubt = { order: order === "doubt" ? null : "doubt", sort: null, descending: null };
    update(this.#filters, [
      choices("Cells", [all, ...shows], show, (show) => (this.#filter({ show }), this.#focus())),
      columns.length > 1 &&
        h(
          "select",
          {
            "aria-label": "Column",
            onchange: ({ target }) => this.#filter({ column: target.value }),
          },
          option("", "All columns"),
          columns.map(({ name }) => option(name, name)),
        ),
      h(
        "label.check",
        { "data-key": `doubt-${order === "doubt"}` },
        h("input", {
          type: "checkbox",
          checked: order === "doubt",
          onchange: () => (this.#filter(byDoubt), this.#focus()),
        }),
        "Doubtful first",
      ),
    ]);
    const onAdd = () =>
      addColumns(
        this.run.now,
        columns.map(({ name }) => name),
      );
    update(
      this.#tools,
      !(this.run.at || this.run.now.status === "running") && [
        takes_columns && h("button", { onclick: onAdd }, icon("plus"), "Add a column"),
        h(
          "button",
          { "data-key": "audit", "aria-keyshortcuts": "a", onclick: () => this.#startAudit() },
          "Audit",
          h("kbd", { "aria-hidden": "true" }, "a"),
        ),
      ],
    );
    const audit = { isOnShow: this.#isAuditing, goOn: () => this.#showAudit() };
    this.element.classList.toggle("auditing", this.#progress?.left > 0);
    update(this.#auditBar, this.#progress && auditBar(this.#progress, audit));
  }

  // The audit

  async #loadAudit() {
    this.#progress = await this.run.get("audit").catch(() => this.#progress);
    this.#drawBar();
  }

  #startAudit() {
    if (this.#progress && !this.run.at)
      startAudit(this.run, this.#progress, () => this.#showAudit());
  }

  #showAudit() {
    for (const control of this.element.querySelectorAll(".review-bar :is(select, [type=search])"))
      control.value = "";
    this.#filter(Object.fromEntries(VIEW.map((name) => [name, name === "show" ? "audit" : null])));
    if (isNarrow()) modes.add("opened");
    // A dialog that closes gives the focus back to where it was.
    setTimeout(() => this.#focus());
  }

  // The chosen cell

  #choose(cell, place = null, { opens = false } = {}) {
    if (!isSame(cell, this.#chosen)) this.#closeEditor();
    this.#chosen = cell;
    this.#reveals = true;
    this.#drawBusy();
    this.table.show(cell, place);
    if (opens) this.#open(true);
    return this.loadCell();
  }

  #open(isOpen) {
    modes.toggle("opened", isOpen);
    // While it was hidden, it could not scroll to the quote.
    if (isOpen && isNarrow()) this.source.draw();
    this.#focus();
  }

  #focus() {
    const hidesGrid = isNarrow() && modes.contains("opened");
    (hidesGrid ? this.panel : this.table.viewport).focus({ preventScroll: true });
  }

  async #loadCell() {
    const [asked, view] = [this.#chosen, this.view];
    const isOutdated = () =>
      asked !== this.#chosen || VIEW.some((name) => view[name] !== this.view[name]);
    try {
      const name = asked ?? (await this.run.get("grid", { ...view, limit: 1 })).first;
      const cell = name && (await this.run.get("cell", { ...view, ...name }));
      if (isOutdated()) return;
      this.#reveals ||= !asked;
      this.#chosen = name;
      this.#show(cell);
    } catch (error) {
      if (this.screen.signal.aborted || isOutdated() || error.isPassing) return;
      this.#show(
        null,
        failure(error, this.loadCell, () => null),
      );
    }
  }

  #show(cell, instead = empty("search", "No cell to show")) {
    const isAnother = !isSame(cell, this.#cell);
    this.#cell = cell;
    this.#drawBusy();
    this.panel.classList.toggle("vacant", !cell);
    if (!cell) {
      modes.remove("opened");
      return update(this.#card, instead);
    }
    const { item, field } = cell;
    Object.assign(this.screen.query, { item, field });
    history.replaceState(history.state, "", this.screen.address);
    this.table.show(cell, cell.place, { reveal: this.#reveals });
    this.#reveals &&= !this.#grid;
    update(
      this.#card,
      cellCard(this.run, cell, () => this.#open(false)),
    );
    if (isAnother) this.#card.scrollTop = 0;
    update(this.#buttons, actions(cell, this.#does, { canGoBack: this.#trail.length > 0 }));
    this.source.show(cell.quotes, item, `${item}\n${field}`);
  }

  // Marks

  get #isReady() {
    return !this.#isMarking && isSame(this.#cell, this.#chosen);
  }

  #drawBusy() {
    this.panel.ariaBusy = this.#cell && !this.#isReady ? "true" : null;
  }

  /** Nothing is done to a cell that is not on show yet. */
  #ifShown = (act) => () => {
    if (!this.#isReady) return;
    if (isNarrow() && !modes.contains("opened")) return this.#open(true);
    this.#focus();
    act(this.#cell);
  };

  #does = {
    right: this.#ifShown((cell) => cell.verdicts.includes("right") && this.#mark(cell, "right")),
    value: this.#ifShown((cell) => this.#edit(cell, "value")),
    wrong: this.#ifShown((cell) => this.#edit(cell, "wrong")),
    next: this.#ifShown((cell) => this.#leave(cell, cell.next)),
    previous: this.#ifShown(() => this.#trail.length && this.#choose(this.#trail.pop())),
  };

  #leave({ item, field }, next) {
    if (!next) return this.loadCell();
    this.#trail.push({ item, field });
    return this.#choose(next);
  }

  #edit(cell, verdict) {
    if (!cell.verdicts.includes(verdict)) return;
    const cancel = () => (this.#closeEditor(), this.#focus());
    this.#form.replaceChildren(
      editor(cell, verdict, (said) => this.#mark(cell, verdict, said), cancel),
    );
    const control = this.#form.querySelector("[name=said]");
    control.focus();
    // One key would wipe out a whole list.
    const from = cell.editor.kind === "text" ? 0 : control.value.length;
    control.setSelectionRange?.(from, control.value.length);
  }

  #closeEditor() {
    this.#form.replaceChildren();
  }

  async #mark(cell, verdict, said) {
    if (this.#isMarking) return;
    const { item, field, version } = cell;
    this.#isMarking = true;
    this.#drawBusy();
    try {
      const mark = { item, field, verdict, version, ...said };
      this.#progress = await post(`${this.run.path}/marks`, mark);
      this.table.refresh();
      await this.#afterMark(cell, verdict);
    } catch (error) {
      update(this.#said, h("span.bad", message(error.message)));
      if (error.status === 409) this.#closeEditor();
    }
    this.#isMarking = false;
    this.#drawBusy();
    this.screen.refresh();
  }

  /** In an audit the mark decides what is next, since an error adds to the sample. */
  async #afterMark(cell, verdict) {
    const { item, field } = cell;
    const { next } = this.#isAuditing
      ? await this.run.get("cell", { ...this.view, item, field })
      : cell;
    if (isSame(cell, this.#chosen)) {
      this.#closeEditor();
      this.#focus();
      await this.#leave(cell, next);
    }
    this.#drawBar();
    update(
      this.#said,
      `${DONE[verdict]}: ${field} of ${item}.${next ? "" : " That was the last."}`,
    );
    if (!next && isNarrow()) this.#open(false);
  }

  // Keys

  #onKey(event) {
    const { target, key } = event;
    if (event.defaultPrevented || event.altKey || isCovered()) return;
    const act = target.matches("input:not([type=checkbox]), textarea, select")
      ? this.#whileTyping(event)
      : this.#actionOf(event);
    if (act) event.preventDefault();
    // A key that is held down must not mark cell after cell.
    if (act && !(event.repeat && "ycb".includes(key))) act();
  }

  #whileTyping({ target, key, isComposing }) {
    const isDone = ["Enter", "ArrowDown", "Escape"].includes(key) && !isComposing;
    const isSearch = target.type === "search" && (key === "Escape" || this.search.contains(target));
    return isDone && isSearch ? () => this.#focus() : null;
  }

  #actionOf(event) {
    const { target, key } = event;
    const isAtRest = target.matches("body, main, .sheet, .panel");
    if (isAtRest && this.table.move(event)) return () => {};
    if (event.ctrlKey || event.metaKey) return null;
    if (key in ARROWS) return () => this.table.move({ key: ARROWS[key] });
    const isOnControl = target.matches("a, button, input, summary");
    return {
      y: this.#does.right,
      c: this.#does.value,
      b: this.#does.wrong,
      u: this.#does.previous,
      " ": !isOnControl && this.#does.next,
      a: () => (this.#progress?.left && !this.#isAuditing ? this.#showAudit() : this.#startAudit()),
      o: () => this.#chosen && this.#sortBy(this.#chosen.field),
      Enter: isAtRest && (() => (this.#open(true), this.source.read())),
      Escape: () => this.#open(false),
      ...this.source.keys,
    }[key];
  }
}
