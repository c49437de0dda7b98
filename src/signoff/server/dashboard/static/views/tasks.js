// The tree of tasks.

import { h, update } from "../lib/dom.js";
import { cost, counted, duration, taskLink } from "../lib/format.js";
import { choices, empty, pathName, searchBox, taskBadge, whyNot } from "../lib/marks.js";
import { virtualList } from "../lib/virtual.js";
import { costsCard } from "./costs.js";

const VIEWS = { "": {}, open: { accepted: false }, cost: { order: "cost" } };

export function tasksTab(run) {
  const { screen } = run;
  const filters = h("div");
  const list = taskList(run, () => ({
    ...VIEWS[screen.query.view ?? ""],
    search: screen.query.search,
  }));
  const filter = (values) => (list.restart(), screen.set(values), draw());
  const options = [
    ["", "Tree"],
    ["open", "Not accepted"],
    ["cost", "Costliest"],
  ];
  const draw = () =>
    update(
      filters,
      choices("View", options, screen.query.view, (view) => filter({ view })),
    );
  draw();
  const search = searchBox("Find a task", screen.query.search, (search) => filter({ search }));
  return h(
    ".columns",
    h("section.card", h("header", filters, search), list),
    screen.region(
      () => run.get("costs", { limit: 500 }),
      ({ rows }) => costsCard(run, rows),
      { slow: true },
    ),
  );
}

export const taskList = (run, query) =>
  virtualList(run.screen, {
    label: "Tasks",
    look: "tasks",
    load: (page) => run.get("tasks", { ...page, ...query() }),
    draw: (task) =>
      taskRow(run, task, !Object.values(query()).some((value) => value != null && value !== "")),
    none: () => empty("list", whyNone(run, query())),
  });

function whyNone(run, { search, accepted }) {
  if (!run.shown.tasks) return "No task has been opened";
  return accepted === false && !search ? "Every task is accepted" : "No task matches";
}

const taskTitle = (task) => (task.title_is_item ? pathName(task.title) : task.title || task.id);

function taskRow(run, task, isTree) {
  const about = [
    task.worker,
    task.id,
    task.purpose !== "work" && task.purpose,
    task.attempts > 1 && counted(task.attempts, "attempt"),
  ];
  const ending = task.replaced_by
    ? `Replaced by ${task.replaced_by}`
    : task.given_up
      ? `Given up: ${task.given_up}`
      : whyNot(task.cause, task.ending, task.title_is_item && task.title);
  // The rows of a sorted list are no tree, so each has only what is its own.
  const spent = isTree ? task.spent : task.own;
  const isSettled = task.replaced_by || task.waived;
  return [
    isTree &&
      task.depth > 0 &&
      h("span.branch", {
        style: { "--depth": task.depth },
        role: "img",
        "aria-label": `Under ${task.parent}`,
      }),
    taskBadge(task),
    h(
      ".lines",
      h(
        ".line",
        h(
          "a.stretched.name",
          { href: taskLink(run.name, task.id, run.at), "data-row": true, title: task.title },
          taskTitle(task),
        ),
      ),
      h(
        ".line",
        h(
          "small.clamp",
          { title: ending || null },
          h("span.about", about.filter(Boolean).join(" · "), ending && " · "),
          ending && h("span", { class: isSettled ? null : "bad" }, ending),
        ),
      ),
    ),
    h(
      ".figure",
      (spent.tokens > 0 || spent.usd > 0) && cost(spent),
      h(
        "small",
        spent.tokens > task.own.tokens
          ? "with subtasks"
          : spent.seconds > 0 && duration(spent.seconds),
      ),
    ),
  ];
}
