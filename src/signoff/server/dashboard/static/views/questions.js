// A run's open questions, each with the exact action and the buttons that answer it.

import { runPath } from "../lib/api.js";
import { submitting, toast } from "../lib/dialog.js";
import { escaped, h } from "../lib/dom.js";
import { asText, sentence, taskLink } from "../lib/format.js";
import { badge, paged } from "../lib/marks.js";
import { steer } from "./steering.js";

const KINDS = {
  approval: "Approval",
  plan: "Plan review",
  unknown_effect: "Unknown effect",
  clarification: "Question",
};
const LABELS = { retry: "It was not applied: retry", applied: "It was applied", skip: "Skip it" };

// An answer is final. So the second half of a double click must not reach the next question, which
// has moved up under the pointer, and Enter on the checkbox must not press the first button.
const onlyOnce = (event) => void (event.detail > 1 && event.preventDefault());
const onlyByButton = (event) =>
  void (event.key === "Enter" && event.target.type === "checkbox" && event.preventDefault());

/** Nothing that is approved may be invisible. */
const spelledOut = (json) =>
  json.replace(/\p{Default_Ignorable_Code_Point}/gu, (one) => one.split("").map(escaped).join(""));

export const questionList = (screen, run, at, task) =>
  paged(
    screen,
    `${runPath(run)}/questions`,
    () => ({ at: at(), task }),
    5,
    (page) => page.rows.map((one) => questionCard(run, one, at())),
  );

async function answer(run, question, text, goOn) {
  const now = await steer(run, "answers", { answers: { [question.id]: text } });
  toast(`${question.id} of run ${run} is answered.`);
  if (goOn && !now.questions && !now.eval) {
    await steer(run, "resume").catch((error) =>
      toast(`The answer is recorded, but the run did not go on. ${error.message}`, "partial"),
    );
  }
}

export function questionCard(run, question, at) {
  const { id, kind, text, choices, action, task, worker, risk } = question;
  const onsubmit = submitting((form, button) =>
    answer(run, question, button.value || form.elements.text.value, form.elements.resume.checked),
  );
  const button = (choice) =>
    h(
      "button",
      { value: choice, onclick: onlyOnce, class: { approve: "primary", deny: "danger" }[choice] },
      LABELS[choice] ?? sentence(choice),
    );
  return h(
    "form.card.question",
    {
      "data-key": `${run} ${id}`,
      "aria-label": `${KINDS[kind]} ${id} of run ${run}`,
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
      h("p.text", text),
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
          "aria-label": "Your answer",
          placeholder: "Your answer",
        }),
      h("output"),
    ),
    !at &&
      h(
        "footer",
        choices.length ? choices.map(button) : h("button.primary", "Answer"),
        h(
          "label.check",
          h("input", { type: "checkbox", name: "resume", checked: true }),
          "Resume after the last answer",
        ),
      ),
  );
}
