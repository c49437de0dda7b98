// Who spent what in one run.

import { h } from "../lib/dom.js";
import { cost, percent, sentence, taskLink } from "../lib/format.js";
import { card, meter } from "../lib/marks.js";

const ROLES = { topology: "its own calls", team: "a nested team's own calls" };

export const spenderName = (name, role) =>
  name && role !== "topology" ? name : sentence(name || role);
export const aboutSpender = (role) => ROLES[role];

export function costsCard(run, rows) {
  const unit = rows.some(({ spent }) => spent.usd > 0) ? "usd" : "tokens";
  const whole = rows.reduce((sum, { spent }) => sum + spent[unit], 0);
  if (!whole) return null;
  function row({ name, role, spent }) {
    const label = spenderName(name, role);
    const isOutsideTasks = !["worker", "team"].includes(role);
    return h(
      ".spender",
      h(
        ".line",
        isOutsideTasks
          ? h("a", { href: taskLink(run.name, "root", run.at) }, label)
          : h("span", label),
        h("span.figure", cost(spent)),
      ),
      h(".gauge", meter(spent[unit], whole), h("small", percent(spent[unit], whole))),
      aboutSpender(role) && h("small", sentence(aboutSpender(role))),
    );
  }
  return card(
    "Who spent it",
    h(".body", rows.filter(({ spent }) => spent.tokens > 0 || spent.usd > 0).map(row)),
    h(
      "footer.muted",
      "Each call is counted once. A worker's cost includes the checks of its work.",
    ),
  );
}
