// One run: where it stands, over whichever tab is open.

import { listen, runPath, token } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { dollars, duration, number, percent, runLink } from "../lib/format.js";
import { coverageBar, meter, when } from "../lib/marks.js";
import { sleep } from "../lib/screen.js";
import { reviewTab } from "../review/review.js";
import { historyTab, stepper } from "./history.js";
import { overviewTab } from "./overview.js";
import { planTab } from "./plan.js";
import { controls, exportMenu } from "./steering.js";
import { taskTab } from "./task.js";
import { tasksTab } from "./tasks.js";
import { timelineTab } from "./timeline.js";
import { headline, verdict } from "./verdict.js";

const TABS = {
  "": ["Overview", overviewTab],
  review: ["Review", reviewTab],
  tasks: ["Tasks", tasksTab],
  timeline: ["Timeline", timelineTab],
  plan: ["Plan", planTab],
  history: ["History", historyTab],
};

/** What the tabs share. `now` is the run at its head, and `shown` the run at the chosen event. */
class Viewing {
  constructor(screen, name) {
    Object.assign(this, { screen, name, path: runPath(name), now: null, shown: null });
  }

  get at() {
    return Number(this.screen.query.at) || null;
  }

  get canSteer() {
    return !(this.at || this.now.final);
  }

  get(part, query) {
    return this.screen.get(`${this.path}/${part}`, { at: this.at, ...query });
  }

  async load() {
    const { at } = this;
    const now = await this.screen.get(this.path);
    const shown = at ? await this.screen.get(this.path, { at }) : now;
    return Object.assign(this, { now, shown }).shown;
  }
}

export function runView(screen, name, tab = "", task = null) {
  const run = new Viewing(screen, name);
  const [body, steps] = [h(".tab"), h("div")];
  screen.title(name);
  let [hasBegun, wasDriven] = [false, false];

  function draw(shown) {
    screen.title(`${name} · ${headline(shown)}`);
    update(steps, stepper(run, tab === "history"));
    if (!hasBegun) {
      hasBegun = true;
      body.append(task ? taskTab(run, task) : TABS[tab][1](run));
      follow(run);
    }
    if (wasDriven && !run.now.driven) screen.refresh();
    wasDriven = run.now.driven;
    run.onShown?.();
    const links = Object.entries(TABS).map(([key, [label]], place) =>
      h(
        "a",
        {
          href: runLink(name, key, { at: run.at }),
          "data-shortcut": place + 1,
          "aria-current": key === tab && "page",
        },
        label,
      ),
    );
    return [
      heading(run),
      verdict(shown, run.at, tab),
      !task && tab !== "review" && tiles(shown, tab),
      h("nav.tabs", { "aria-label": "Views of this run" }, links),
    ];
  }

  const toNow = () => h("a.button", { href: runLink(name, tab) }, "Back to now");
  const top = screen.region(() => run.load(), draw, { back: run.at ? toNow : undefined });
  // That a process has died is no event, so the stream cannot tell of it.
  screen.every(
    3000,
    () => run.now?.status === "running" && (tab === "timeline" ? screen.refresh() : top.refresh()),
  );
  return [top, steps, body];
}

/** A browser allows few connections to one server, so a hidden tab gives up its stream. */
async function follow(run) {
  const { screen } = run;
  let after = run.now.events;
  while (!screen.signal.aborted) {
    const hidden = new AbortController();
    const signal = AbortSignal.any([screen.signal, hidden.signal]);
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal });
    const heard = (seq) => ((after = seq), screen.refresh());
    // A mark can reopen a run that was signed off.
    const mayGrow = !run.now.final || run.now.events > after;
    if (mayGrow && token.get() && !document.hidden)
      await listen(run.name, after, signal, heard).catch(() => null);
    hidden.abort();
    await sleep(1000);
  }
}

function heading(run) {
  const { goal, team, started, forked_from: fork, queue } = run.shown;
  const about = [
    h("a", { href: run.now.eval ? "#/?trials=true" : "#/" }, run.now.eval ? "Trials" : "Runs"),
    " / ",
    h("span.mono", run.name),
    ` · ${team} · started `,
    when(started),
    fork && [
      " · fork of ",
      h(
        "a",
        { href: runLink(fork.run, "", { at: fork.at }) },
        `${fork.run} at event ${number(fork.at)}`,
      ),
    ],
    queue && ` · queue ${queue}`,
  ];
  const isLong = goal.length > 160 || goal.includes("\n");
  return h(
    ".heading",
    h(
      "div",
      h("p.muted", about),
      h("h1.clamp", goal.trim().split("\n", 1)[0]),
      isLong && h("details.goal", h("summary", "The whole goal"), h("pre", goal)),
    ),
    h(
      ".buttons",
      { "data-hold": true },
      !run.at && controls(run.now),
      exportMenu(run.name, run.at),
    ),
  );
}

const tile = (label, value, of, bar) =>
  h(
    ".tile",
    h("span.muted", label),
    h("p", h("strong", value), of && h("span.muted", ` ${of}`)),
    bar,
  );

function tiles({ items, spent, budget, tasks }, tab) {
  function capped(label, name, show) {
    const [used, cap] = [spent[name] ?? 0, budget[name]];
    const value = (spent.estimated && ["tokens", "usd"].includes(name) ? "≈ " : "") + show(used);
    if (cap == null) return tile(label, value, "", h("small", "no cap"));
    const bar = h(
      ".gauge",
      meter(used, cap, used >= 0.9 * cap ? "warn" : "live"),
      h("small", percent(used, cap)),
    );
    return tile(label, value, `of ${show(cap)}`, bar);
  }
  const share = h(".gauge", coverageBar(items), h("small", percent(items.accepted, items.total)));
  return h(
    tab ? ".tiles.aside" : ".tiles",
    items.total
      ? tile("Items accepted", number(items.accepted), `of ${number(items.total)}`, share)
      : tile("Tasks", number(tasks), "", h("small", "no items")),
    capped("Tokens", "tokens", number),
    (spent.usd > 0 || budget.usd != null) && capped("Cost", "usd", dollars),
    capped("Time", "seconds", duration),
    capped("Dispatches", "dispatches", number),
    (spent.tool_calls > 0 || budget.tool_calls != null) &&
      capped("Tool calls", "tool_calls", number),
  );
}
