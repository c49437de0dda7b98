// What was done, what is missing, and why.

import { h, update } from "../lib/dom.js";
import { asText, number, runLink, sentence, taskLink } from "../lib/format.js";
import {
  badge,
  card,
  choices,
  empty,
  message,
  pathName,
  prose,
  searchBox,
  STANDINGS,
  when,
  whyNot,
} from "../lib/marks.js";
import { virtualList } from "../lib/virtual.js";
import { answerCards, caveatCards, loadAnswer, openCitation } from "./answer.js";
import { grid } from "./grid.js";
import { patchView } from "./patch.js";
import { questionList } from "./questions.js";
import { waive } from "./steering.js";
import { taskList } from "./tasks.js";

const MOST_NOTES = 500;

export function overviewTab(run) {
  const { screen } = run;
  const work = run.now.items.total
    ? coverage(run)
    : card(
        "Tasks",
        taskList(run, () => ({})),
      );
  const patch = patchView(run);
  const answer = h(".stack");
  function drawAnswer(found) {
    patch.show(found);
    update(answer, found && answerCards(run, found));
    return found && caveatCards(found);
  }
  const caveats = screen.region(() => loadAnswer(run), drawAnswer, { slow: true });
  if (screen.query.cite) openCitation(run, screen.query.cite);
  const why = screen.region(
    () => run.get("explanation", { wording: "page" }),
    (found) => findings(run, found),
    { slow: true },
  );
  const questions = questionList(run);
  const notes = screen.region(() => run.get("notes", { limit: MOST_NOTES }), notesCard);
  notes.classList.add("seldom");
  return h(
    ".stack",
    notes,
    questions,
    h(
      ".columns",
      h(".stack", run.now.items.total ? [patch, work, answer] : [answer, patch, work]),
      h(".stack", why, caveats),
    ),
  );
}

const notesCard = ({ rows }) =>
  rows.length > 0 &&
  card(
    "Notes to the team",
    h(
      "ul.points",
      rows.map(({ at, text }) => h("li", h("span.text", text), h("small", when(at)))),
    ),
  );

function coverage(run) {
  const { screen } = run;
  const [picture, filters] = [h(".picture"), h("div")];
  const list = virtualList(screen, {
    label: "Items",
    look: "items",
    load: (page) =>
      run.get("items", { ...page, standing: screen.query.standing, search: screen.query.search }),
    draw: (item) => itemRow(run, item),
    none: () => empty("search", "No item matches"),
  });
  const search = searchBox("Find an item", screen.query.search, (search) => filter({ search }));

  function filter(values) {
    list.restart();
    screen.set(values);
    draw();
  }

  function find(place) {
    if (screen.query.standing || screen.query.search) {
      search.querySelector("input").value = "";
      filter({ standing: null, search: null });
    }
    list.focusOn(place, run.shown.items.total);
  }

  function draw() {
    const { items } = run.shown;
    const some = STANDINGS.filter((name) => items[name] || name === screen.query.standing);
    const options = some.map((name) => [
      name,
      h("span.swatch", { class: name }),
      sentence(name),
      h("small", number(items[name])),
    ]);
    const all = ["", "All", h("small", number(items.total))];
    update(
      filters,
      choices("Standing", [all, ...options], screen.query.standing, (standing) =>
        filter({ standing }),
      ),
    );
    if (picture.clientWidth) update(picture, grid(items, picture.clientWidth, find));
  }

  run.onShown = draw;
  const sizes = new ResizeObserver(() => requestAnimationFrame(draw));
  sizes.observe(picture);
  screen.signal.addEventListener("abort", () => sizes.disconnect());
  return h(
    "section.card",
    h("header", h("h2", "Coverage"), filters),
    picture,
    run.now.items.total > 12 && h(".toolbar", search),
    list,
  );
}

/** The Review tab has the names of the fields. */
const inWords = (value) =>
  value && typeof value === "object" && !JSON.isRawJSON?.(value)
    ? Object.values(value).map(inWords).filter(Boolean).join(" · ")
    : asText(value ?? "");

/** A sum of money is a bare number in the result. Its cell has the currency. */
function withCurrencies({ result, cells }) {
  function priced(value, name) {
    const [amount, currency] = [inWords(value), cells[name]?.currency];
    if (!(amount && currency)) return value;
    if (/\p{L}$/u.test(currency)) return `${amount} ${currency}`;
    return amount.replace(/^-?/, (minus) => minus + currency);
  }
  if (result?.constructor !== Object) return priced(result, "result");
  return Object.entries(result).map(([name, value]) => priced(value, name));
}

function resultOf(item) {
  if (item.standing === "accepted")
    return item.nothing_found ? "Nothing found" : inWords(withCurrencies(item)).slice(0, 300);
  const cells = Object.entries(item.cells);
  const open = cells.filter(([, cell]) => cell.status === "open").map(([name]) => name);
  return cells.length > 1 && open.length > 0 && `Open: ${open.join(", ")}`;
}

/** A caveat matters more than a quote, and there is room for only one line. */
function aboutItem({ id, cause, reason, caveats, by_passage, evidence: [quote] }) {
  const searched = by_passage && "Searched by passage, and not read whole.";
  const quoted = quote && `“${quote.quote.slice(0, 300)}”${quote.where ? ` · ${quote.where}` : ""}`;
  if (reason != null) return whyNot(cause, reason, id);
  return [...caveats, searched, quoted].filter(Boolean).join(" ");
}

function itemRow(run, item) {
  const isAtWork = ["running", "interrupted"].includes(item.state);
  const look = item.standing === "open" ? (isAtWork ? item.state : "pending") : item.standing;
  const [result, said] = [resultOf(item), aboutItem(item)];
  const unread = item.unread.filter((part) => !part.waiver);
  const name = { "data-row": true, title: item.id };
  const canWaive = item.standing === "missing" && run.canSteer;
  return [
    item.state === "blocked" && look === "missing" ? badge("blocked") : badge(look),
    h(
      ".lines",
      h(
        ".line",
        item.task
          ? h(
              "a.stretched.name",
              { ...name, href: taskLink(run.name, item.task, run.at) },
              pathName(item.id),
            )
          : h("span.name", { ...name, tabindex: 0 }, pathName(item.id)),
        result && h("strong.result", result),
      ),
      h(
        ".line",
        h("small", { class: item.standing === "missing" ? "bad clamp" : null, title: said }, said),
        item.standing === "accepted" &&
          h("small.checked", `checked by ${item.checked_by.join(", ")}`),
      ),
    ),
    canWaive &&
      h(
        "button.small",
        {
          "aria-label": `Waive ${item.id}`,
          "data-key": item.id,
          "data-hold": true,
          onclick: () => waive(run.name, item.id, item.reason, unread),
        },
        "Waive",
      ),
  ];
}

function findings(run, { summary, findings, next }) {
  const finding = (one) =>
    h(
      "article.finding",
      h(
        "h3",
        sentence(one.name),
        one.cause && badge("partial", "Cause"),
        one.mast && h("span.tag", { title: "Its failure mode in the MAST taxonomy" }, one.mast),
      ),
      h("p", message(one.facts)),
      h("p.change", prose(one.change)),
      one.events.length > 0 &&
        h(
          "small",
          one.events.length > 1 ? "Events " : "Event ",
          one.events.map((seq) => [
            h("a", { href: runLink(run.name, "history", { at: seq }) }, seq),
            " ",
          ]),
        ),
    );
  return card(
    "Findings",
    h(".body", h("p", summary)),
    findings.map(finding),
    next && h(".body.next", h("p.muted", prose(next))),
  );
}
