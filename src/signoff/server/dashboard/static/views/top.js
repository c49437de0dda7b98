// The bar over every view.

import { h, update } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { showKeys } from "../lib/keys.js";
import { badge } from "../lib/marks.js";
import { startRun } from "./start.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

// Made once, or each view would fetch it again.
const logo = h("img", { src: "/static/icon.svg", alt: "" });
let waiting = 0;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", (root.dataset.theme = next === system ? "" : next));
}

const tool = (name, label, key, onclick) =>
  h(
    "button.quiet",
    {
      class: `for-${name}`,
      "aria-label": label,
      title: `${label} (${key})`,
      "data-shortcut": key,
      onclick,
    },
    icon(name),
  );

export function topBar(screen, isLoggedIn) {
  const [count, away] = [h("span"), h("span", { role: "status" })];
  const section = screen.path.split("/")[1] || "runs";
  const link = (name, label, ...more) =>
    h(
      "a",
      { href: `#/${name}`, "data-shortcut": name[0], "aria-current": section === name && "page" },
      label,
      more,
    );
  const showCount = () =>
    update(count, waiting > 0 && h("span.count", { title: "Runs with open questions" }, waiting));

  let wasAway = false;
  async function look() {
    try {
      waiting = (await screen.get("/runs", { needs: "answer", limit: 1 })).total;
      if (wasAway) screen.refresh();
      wasAway = false;
    } catch (error) {
      wasAway = error.status === 0;
    }
    update(away, wasAway && badge("interrupted", "Server unreachable"));
    showCount();
  }
  if (isLoggedIn) screen.every(4000, screen.keep(look, { slow: true }));
  showCount();

  return h(
    ".inner",
    h(
      "button.skip",
      { onclick: () => document.getElementById("main").focus() },
      "Skip to the content",
    ),
    h("a.brand", { href: "#/" }, logo, "signoff"),
    isLoggedIn &&
      h(
        "nav",
        { "aria-label": "Sections" },
        link("runs", "Runs"),
        link("inbox", "Inbox", count),
        link("workers", "Workers"),
        link("evals", "Evals"),
      ),
    h(
      ".tools",
      away,
      tool("keys", "Keyboard shortcuts", "?", showKeys),
      tool("theme", "Light or dark", "t", switchTheme),
      isLoggedIn &&
        h("button.primary", { "data-shortcut": "n", onclick: startRun }, icon("plus"), "New run"),
    ),
  );
}
