// The address chooses the view.

import { token } from "./lib/api.js";
import { setDialogsAside } from "./lib/dialog.js";
import { h } from "./lib/dom.js";
import { onKey } from "./lib/keys.js";
import { empty } from "./lib/marks.js";
import { returnToPlace } from "./lib/place.js";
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
  [/^\/runs\/([^/]+)(?:\/(review|tasks|timeline|plan|history)(?:\/([^/]+))?)?$/, runView],
  [/^\/inbox$/, inboxView],
  [/^\/workers$/, workersView],
  [/^\/evals$/, evalsView],
  [/^\/evals\/([^/]+)$/, evalView],
];

const main = document.getElementById("main");
let screen = null;
/** While the login form is on show: what brings back the view that it took the place of. */
let afterLogin = null;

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

function showTopBar(of) {
  document.getElementById("top").replaceChildren(topBar(of, Boolean(token.get())));
}

function show() {
  const [path, query] = (location.hash.slice(1) || "/").split("?");
  const isFirst = !screen;
  screen?.close();
  for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
  screen = new Screen(path, Object.fromEntries(new URLSearchParams(query)));
  if (!token.get()) return askForToken(false, show);
  main.replaceChildren(h(".view", viewAt(path)()));
  showTopBar(screen);
  returnToPlace(screen);
  if (!isFirst) main.focus({ preventScroll: true });
}

function askForToken(wasRefused, goOn) {
  afterLogin = goOn;
  main.replaceChildren(h(".view", loginView(screen, wasRefused, loggedIn)));
  showTopBar(screen);
  main.querySelector("input").focus();
}

function loggedIn() {
  const goOn = afterLogin ?? show;
  afterLogin = null;
  goOn();
}

/** The view and its dialogs are only put away, so that nothing that was typed is lost. */
function onLockedOut() {
  if (!token.get()) return;
  token.set("");
  const [view, bar] = [main.firstChild, document.getElementById("top").firstChild];
  const [title, top, showDialogs] = [document.title, scrollY, setDialogsAside()];
  askForToken(true, () => {
    main.replaceChildren(view);
    document.getElementById("top").replaceChildren(bar);
    document.title = title;
    scrollTo(0, top);
    showDialogs();
    screen.refresh();
  });
}

function onAddress() {
  if (!location.hash.startsWith("#token=")) {
    afterLogin = null;
    return show();
  }
  token.set(location.hash.slice("#token=".length));
  history.replaceState(null, "", afterLogin ? screen.address : "#/");
  loggedIn();
}

addEventListener("hashchange", onAddress);
addEventListener("keydown", onKey);
addEventListener("locked-out", onLockedOut);
addEventListener("steered", () => screen.refresh());
addEventListener("released", () => screen.refresh());
document.addEventListener("visibilitychange", () => document.hidden || screen.refresh());
keepSteady();
onAddress();
