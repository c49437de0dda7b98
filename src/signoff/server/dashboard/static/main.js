// The address chooses the view.

import { token } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { onKey } from "./lib/keys.js";
import { empty } from "./lib/marks.js";
import { Screen } from "./lib/screen.js";
import { keepSteady } from "./lib/steady.js";
import { evalView, evalsView } from "./views/evals.js";
import { inboxView } from "./views/inbox.js";
import { loginView } from "./views/login.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { topBar } from "./views/top.js";
import { workersView } from "./views/workers.js";

const ROUTES = [
  [/^\/(?:runs)?$/, runsView],
  [/^\/runs\/([^/]+)(?:\/(tasks|timeline|plan|history)(?:\/([^/]+))?)?$/, runView],
  [/^\/inbox$/, inboxView],
  [/^\/workers$/, workersView],
  [/^\/evals$/, evalsView],
  [/^\/evals\/([^/]+)$/, evalView],
];

const main = document.getElementById("main");
let screen = null;

function viewAt(path) {
  for (const [pattern, view] of ROUTES) {
    try {
      const names = path
        .match(pattern)
        ?.slice(1)
        .map((name) => name && decodeURIComponent(name));
      if (names) return () => view(screen, ...names);
    } catch {
      break;
    }
  }
  return () => empty("search", "There is no such page", h("a.button", { href: "#/" }, "All runs"));
}

function show({ wasRefused = false } = {}) {
  if (location.hash.startsWith("#token=")) {
    token.set(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  const [path, query] = (location.hash.slice(1) || "/").split("?");
  const isFirst = !screen;
  screen?.close();
  screen = new Screen(path, Object.fromEntries(new URLSearchParams(query)));
  const view = token.get() ? viewAt(path)() : loginView(screen, wasRefused, show);
  main.replaceChildren(h(".view", view));
  document.getElementById("top").replaceChildren(topBar(screen, Boolean(token.get())));
  scrollTo(0, 0);
  (main.querySelector("[data-focus]") ?? (isFirst ? null : main))?.focus({ preventScroll: true });
}

addEventListener("hashchange", () => show());
addEventListener("keydown", onKey);
addEventListener("locked-out", () => token.get() && (token.set(""), show({ wasRefused: true })));
addEventListener("steered", () => screen.refresh());
addEventListener("released", () => screen.refresh());
document.addEventListener("visibilitychange", () => document.hidden || screen.refresh());
keepSteady();
show();
