// A run's open questions, each with the exact action and the buttons that answer it.

import { runPath } from "../lib/api.js";
import { submitting, toast } from "../lib/dialog.js";
import { escaped, h } from "../lib/dom.js";
import { asText, number, sentence, taskLink } from "../lib/format.js";
import { badge } from "../lib/marks.js";
import { steer } from "./steering.js";

const KINDS = {
  approval: "Approval",
  plan: "Plan review",
  unknown_effect: "Unknown effect",
  clarification: "Question",
};
const LABELS = { retry: "It was not applied: retry", applied: "It was applied", skip: "Skip it" };

const PAGE = 5;
const MOST = 500;

// An answer is final, so Enter on the checkbox must not press the first button.
const onlyByButton = (event) =>
  void (event.key === "Enter" && event.target.type === "checkbox" && event.preventDefault());

/** Nothing that is approved may be invisible. */
const spelledOut = (text) =>
  text.replace(/\p{Default_Ignorable_Code_Point}/gu, (one) => one.split("").map(escaped).join(""));

/** New questions are added at the end, and a settled one keeps its place until the user tidies up. */
export function questionList(screen, run, at, task) {
  const shown = new Map();
  let [limit, shownAt, wantsTidying] = [PAGE, at(), false];
  const load = () => screen.get(`${runPath(run)}/questions`, { at: at(), task, limit });
  const tidy = () => ((wantsTidying = true), region.refresh());
  const showMore = () => ((limit = Math.min(MOST, limit + PAGE)), region.refresh());

  function draw({ total, rows }) {
    if (wantsTidying || shownAt !== at()) shown.clear();
    [shownAt, wantsTidying] = [at(), false];
    for (const one of rows) shown.set(one.id, one);
    if (!shown.size) return null;
    const open = new Set(rows.map((one) => one.id));
    const button = (label, onclick, isOn) => h("button.small", { disabled: !isOn, onclick }, label);
    return [
      h(
        ".heading",
        h("h2", "Questions ", h("span.muted", `${number(total)} open`)),
        h(
          ".buttons",
          total > rows.length && button("Show more", showMore, limit < MOST),
          h("span", { "data-key": "tidy" }, button("Tidy up", tidy, shown.size > open.size)),
        ),
      ),
      [...shown.values()].map((one) =>
        questionCard(run, one, { at: at(), isOpen: open.has(one.id) }),
      ),
    ];
  }

  const region = screen.region(load, draw);
  return region;
}

async function answer(run, question, text, goOn) {
  const now = await steer(run, "answers", { answers: { [question.id]: text } });
  toast(`${question.id} of run ${run} is answered.`);
  if (goOn && !now.questions && !now.eval) {
    await steer(run, "resume").catch((error) =>
      toast(`The answer is recorded, but the run did not go on. ${error.message}`, "partial"),
    );
  }
}

export function questionCard(run, question, { at, isOpen }) {
  const { id, kind, text, choices, action, task, worker, risk, grant } = question;
  const [lead, ...rest] = (choices.length ? spelledOut(text) : text).trim().split("\n");
  const onsubmit = submitting((form, button) => {
    form.focus({ preventScroll: true }); // its buttons are about to go
    const { text, resume } = form.elements;
    return answer(run, question, button.value || text.value, resume.checked);
  });
  const button = (choice) =>
    h(
      "button",
      { value: choice, class: { approve: "primary", deny: "danger" }[choice] },
      choice === "always"
        ? `Always allow ${spelledOut(grant)} in this run`
        : (LABELS[choice] ?? sentence(choice)),
    );
  return h(
    "form.card.question",
    {
      "data-key": `${run} ${id}`,
      "aria-label": `${KINDS[kind]} ${id} of run ${run}`,
      role: !isOpen && "group",
      class: isOpen ? null : "settled",
      tabindex: -1,
      onsubmit,
      onkeydown: onlyByButton,
    },
    h(
      "header",
      badge("blocked", KINDS[kind]),
      risk && badge("partial", "Risk"),
      h(
        "span.muted",
        h("span.mono", id),
        task && [" from ", h("a", { href: taskLink(run, task, at) }, `${worker} · ${task}`)],
      ),
    ),
    h(
      ".body",
      h("p.text", lead),
      rest.length > 0 && h("p.text.quoted", rest.join("\n").trim()),
      action &&
        h(
          ".action",
          h("p", h("span.muted", "Action "), h("strong.mono", action.name)),
          h("pre.whole", spelledOut(asText(action.arguments, 2))),
        ),
      !(at || choices.length) &&
        h("textarea", {
          name: "text",
          rows: 2,
          required: true,
          readonly: !isOpen,
          "aria-label": "Your answer",
          placeholder: "Your answer",
        }),
      h("output"),
    ),
    !at &&
      h(
        "footer",
        choices.length ? choices.map(button) : h("button.primary", "Answer"),
        h("p.outcome", "It no longer waits for an answer."),
        h(
          "label.check",
          h("input", { type: "checkbox", name: "resume", checked: true }),
          "Resume after the last answer",
        ),
      ),
  );
}
