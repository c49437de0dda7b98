// All that waits for a person. Cards keep their places: news is added at the end, and what is
// settled stays, greyed, until the user tidies up.

import { runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, number, runLink } from "../lib/format.js";
import { badge, empty, lookOf, message, pathName, when, whyNot } from "../lib/marks.js";
import { questionCard } from "./questions.js";
import { controls, waive } from "./steering.js";
import { advice, stopReason } from "./verdict.js";

const RUNS = 10;
const MOST_RUNS = 500;
const EACH = 5;
const SECTIONS = {
  answer: ["Questions", "questions", {}],
  resume: ["Ready to resume"],
  decision: ["Fell short", "items", { standing: "missing" }],
};

export function inboxView(screen) {
  screen.title("Inbox");
  screen.every(2000);
  const looked = new Map();
  let [cards, most, wantsTidying] = [[], RUNS, false];

  // Asked again only once the run has grown, so that the server need not keep it folded.
  async function rowsOf(run, part, query) {
    // A large run's missing items are better seen in its grid, and would keep the questions waiting.
    if (!(part === "questions" || (part && run.items.missing > 0 && run.events < 5000))) return [];
    const key = `${part} ${run.run} ${run.started} ${run.events}`;
    if (!looked.has(key))
      looked.set(key, await screen.get(`${runPath(run.run)}/${part}`, { ...query, limit: EACH }));
    return looked.get(key).rows;
  }

  async function section([needs, [, part, query]]) {
    const { total, rows } = await screen.get("/runs", { needs, limit: MOST_RUNS });
    const runs = rows.filter((run, place) => place < most || cardsOf(run).length);
    const details = await Promise.all(
      runs.map((run) => rowsOf(run, part, query).catch(() => null)),
    );
    return { needs, total, waiting: runs.map((run, place) => ({ run, rows: details[place] })) };
  }

  const cardsOf = (run) => cards.filter((card) => isSame(card.run, run));

  function takeIn({ run, rows }, isNew) {
    const own = cardsOf(run);
    const shown = own.flatMap((card) => card.rows.map((row) => row.id));
    const fresh = (rows ?? []).filter((row) => !shown.includes(row.id));
    if (own.length && own.at(-1) === cards.at(-1)) own.at(-1).rows.push(...fresh);
    else if (fresh.length || !own.length)
      cards.push({ run, rows: fresh, isNew, hasMore: owed(run) > (rows?.length ?? 0) });
    const open = rows?.map((row) => row.id);
    for (const card of cardsOf(run)) Object.assign(card, { now: run, open: open ?? card.open });
  }

  function draw(sections) {
    if (wantsTidying) [cards, wantsTidying] = [[], false];
    const isNew = cards.length > 0;
    for (const card of cards) card.now = null;
    for (const one of sections.flatMap(({ waiting }) => waiting)) takeIn(one, isNew);
    const totals = Object.fromEntries(sections.map(({ needs, total }) => [needs, total]));
    const hasMore = sections.some(
      ({ total, waiting }) => waiting.length < Math.min(total, MOST_RUNS),
    );
    return [
      heading(cards, () => ((wantsTidying = true), screen.refresh())),
      cards.map((card, place) => [
        card.run.needs !== cards[place - 1]?.run.needs && title(card, totals),
        entry(card, place),
      ]),
      hasMore && h("button", { onclick: () => ((most += RUNS), screen.refresh()) }, "Show more"),
      !cards.length && nothing(),
    ];
  }

  return screen.region(() => Promise.all(Object.entries(SECTIONS).map(section)), draw);
}

const isSame = (one, other) => ["run", "started", "needs"].every((key) => one[key] === other[key]);
const owed = (run) => ({ answer: run.questions, decision: run.items.missing })[run.needs] ?? 0;
const isOpen = (card, row) => Boolean(card.now && card.open?.includes(row.id));

function heading(cards, tidy) {
  const news = cards.filter((card) => card.isNew && card.now).length;
  const isUntidy = cards.some(
    (card) => card.isNew || !card.now || card.rows.some((row) => !isOpen(card, row)),
  );
  return h(
    ".heading",
    h("h1", "Inbox"),
    h(
      ".buttons",
      news > 0 && badge("blocked", `${number(news)} new below`),
      h("button", { "data-key": "tidy", disabled: !isUntidy, onclick: tidy }, "Tidy up"),
    ),
  );
}

const title = ({ run: { needs }, isNew }, totals) =>
  h("h2", SECTIONS[needs][0], " ", h("span.muted", isNew ? "new" : counted(totals[needs], "run")));

const nothing = () =>
  h(
    ".card",
    empty(
      "inbox",
      "Nothing waits for you",
      h("p", "Approvals, questions and runs that fell short show up here."),
    ),
  );

/** Its words are those of the run as it was first shown, so that its height stays. */
function entry(card, place) {
  const { run, now, rows } = card;
  const isAsking = run.needs === "answer";
  const about = [
    h("span.mono", run.run),
    ` · ${run.team} · `,
    stopReason(run) && `${stopReason(run)} · `,
    when(run.updated),
  ];
  return h(
    "article.card.entry",
    { "data-key": `${place} ${run.run}`, class: now ? null : "settled" },
    h(
      "header",
      badge(lookOf(run)),
      h(
        ".lines",
        h("a.clamp", { href: runLink(run.run), "data-row": true }, run.goal),
        h("small", about),
      ),
      h(".buttons", { "data-hold": true }, controls(now ?? run)),
    ),
    !isAsking && !rows.length && h(".body", h("p", message(advice(run)))),
    rows.map((row) =>
      isAsking
        ? questionCard(now ?? run, row, { isOpen: isOpen(card, row) })
        : missing(run, row, isOpen(card, row)),
    ),
    card.hasMore &&
      h(
        "footer",
        h(
          "a",
          { href: runLink(run.run) },
          `${number(now ? owed(now) : 0)} ${isAsking ? "to answer" : "missing"} in all`,
        ),
      ),
  );
}

const missing = (run, item, isOpen) =>
  h(
    ".gap",
    { "data-key": item.id, class: isOpen ? null : "settled" },
    badge("missing"),
    h(
      ".lines",
      h("span", { title: item.id }, pathName(item.id)),
      h("small.clamp", whyNot(item.cause, item.reason ?? "", item.id)),
    ),
    h(
      "button.small",
      {
        "aria-label": `Waive ${item.id}`,
        "data-hold": true,
        onclick: () => waive(run.run, item.id, item.reason),
      },
      "Waive",
    ),
  );
