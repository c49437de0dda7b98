// Eval reports.

import { h } from "../lib/dom.js";
import { cost, number, percent, runLink, sentence } from "../lib/format.js";
import { badge, card, empty, meter, paged, pager, table } from "../lib/marks.js";

const TRIALS = 50;

export function evalsView(screen) {
  screen.title("Evals");
  screen.every(10_000);
  const none = () =>
    empty(
      "chart",
      "No evals yet",
      h("p", "An eval tries a team on tasks with known answers, beside one agent."),
      h("pre", "signoff eval tasks.jsonl --baseline"),
    );
  const draw = ({ rows, total }) =>
    h(
      ".card",
      total
        ? [
            table(
              ["Eval", "Team", "One agent", "#False sign-offs", "#Trials", "#Cost"],
              rows.map(row),
            ),
            h(
              "footer.muted",
              "The bars are pass^1, the chance that one trial succeeds. A false sign-off is a run that was signed off with a wrong answer.",
            ),
          ]
        : none(),
    );
  return [h(".heading", h("h1", "Evals")), paged(screen, "/evals", () => ({}), 20, draw)];
}

const fileOf = ({ source }) => source.split(/[\\/]/).at(-1);

const rate = (value, tone) =>
  value == null ? "–" : h(".gauge", meter(value, 1, tone), h("span", percent(value, 1)));

function row({ id, report, warnings }) {
  const link = h(
    "a.stretched",
    { href: `#/evals/${encodeURIComponent(id)}`, "data-row": true },
    report ? `${id} · ${fileOf(report)}` : id,
  );
  if (!report) return [[link, h("small", warnings[0])], badge("unreadable"), "", "", "", ""];
  const wrong = report.false_sign_off;
  return [
    [link, h("small", [report.team, report.model].filter(Boolean).join(" · "))],
    rate(report.pass_k[1], "live"),
    rate(report.baseline?.pass_k[1], "plain"),
    wrong ? `${number(wrong.count)} of ${number(wrong.of)}` : "–",
    `${number(report.trials.filter((trial) => trial.score != null).length)} of ${number(report.trials.length)}`,
    cost(report.total_spent),
  ];
}

export function evalView(screen, id) {
  screen.title(`Eval ${id}`);
  screen.every(10_000);
  const draw = ({ report, figures, verdict, warnings }) => [
    h(
      ".heading",
      h(
        "div",
        h(
          "p.muted",
          h("a", { href: "#/evals" }, "Evals"),
          " / ",
          [id, report?.team, report?.model].filter(Boolean).join(" · "),
        ),
        h("h1", report ? fileOf(report) : id),
      ),
    ),
    verdict && h("p.note.live", verdict),
    warnings.map((warning) => h("p.note.warn", warning)),
    report && [
      h(".columns", figuresCard(report, figures), reliability(report)),
      trials(screen, report),
    ],
  ];
  const back = () => h("a.button", { href: "#/evals" }, "All evals");
  return screen.region(() => screen.get(`/evals/${encodeURIComponent(id)}`), draw, { back });
}

const figuresCard = (report, figures) =>
  card(
    "Figures",
    table(
      ["Figure", "Team", ...(report.baseline ? ["One agent"] : [])],
      Object.entries(figures).map(([name, cells]) => [
        name.startsWith("pass") ? name : sentence(name),
        ...cells.map((cell) => h("span.text", cell)),
      ]),
    ),
    h("footer.muted", "Ranges are 95% intervals."),
  );

function reliability(report) {
  const sides = [
    ["Team", report, "live"],
    ["One agent", report.baseline, "plain"],
  ];
  const range = (label, value, [low, high], tone) =>
    h(
      ".range",
      { class: tone },
      h("span", label),
      h(".scale", {
        "aria-hidden": "true",
        style: { "--low": low, "--high": high, "--value": value },
      }),
      h("strong", percent(value, 1)),
    );
  const rows = Object.keys(report.pass_k)
    .slice(0, 10)
    .map((k) =>
      sides.map(
        ([name, side, tone]) =>
          side?.pass_k[k] != null &&
          range(`pass^${k} · ${name}`, side.pass_k[k], side.pass_k_interval[k], tone),
      ),
    );
  return card(
    "Reliability",
    h(
      ".body",
      rows,
      h(
        "p.muted",
        rows.length
          ? "The chance that all of k trials of a task succeed, with its interval."
          : "No trial has been scored yet.",
      ),
    ),
  );
}

function outcome({ score, status }) {
  if (score == null) return badge("pending", "Not run");
  if (score >= 1 - 1e-6) return badge("accepted", "Right");
  return status === "complete" ? badge("misjudged") : badge("failed", "Wrong");
}

function trials(screen, { trials: all }) {
  const offset = screen.offset("offset") < all.length ? screen.offset("offset") : 0;
  const page = {
    offset,
    total: all.length,
    rows: all.slice(offset, offset + TRIALS),
    next: offset + TRIALS < all.length ? offset + TRIALS : null,
  };
  const cells = (trial) => [
    [
      trial.status
        ? h("a.stretched", { href: runLink(trial.run), "data-row": true }, trial.task)
        : trial.task,
      h("small", `${trial.side === "team" ? "team" : "one agent"} · trial ${trial.number}`),
    ],
    outcome(trial),
    trial.reason && h("span.clamp.muted", trial.reason),
    cost(trial.spent),
  ];
  return card(
    "Trials",
    table(["Task", "Outcome", "Why", "#Cost"], page.rows.map(cells)),
    pager(page, TRIALS, (to) => screen.set({ offset: to })),
  );
}
