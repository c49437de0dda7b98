// A run's open questions, each with the exact action and the buttons that answer it.

import { submitting, toast } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { asText, number, sentence, taskLink } from "../lib/format.js";
import { badge } from "../lib/marks.js";
import { changeArguments, denyWithReason, spelledOut } from "./amend.js";
import { steer } from "./steering.js";

const KINDS = {
  approval: "Approval",
  plan: "Plan review",
  unknown_effect: "Unknown effect",
  clarification: "Question",
};
const LABELS = { retry: "It was not applied: retry", applied: "It was applied", skip: "Skip it" };

// By the run's `on_answer`: what an answer does, and the choice that there is about it.
const AFTERWARDS = {
  continues: "The run acts on it at once.",
  stays: "The run stays stopped until it is resumed.",
};
const RESUMES = {
  may_resume: "Resume after the last answer",
  resumes: "Resume after this answer (or else take the run over)",
};

const PAGE = 5;
const MOST = 500;

// An answer is final, so Enter on the checkbox must not press the first button.
const onlyByButton = (event) =>
  void (event.key === "Enter" && event.target.type === "checkbox" && event.preventDefault());

/** New questions are added at the end, and a settled one keeps its place until the user tidies up. */
export function questionList(run, task) {
  const shown = new Map();
  let [limit, shownAt, wantsTidying] = [PAGE, run.at, false];
  const load = async () =>
    (await Promise.all([run.get("questions", { task, limit }), run.load()]))[0];
  const tidy = () => ((wantsTidying = true), region.refresh());
  const showMore = () => ((limit = Math.min(MOST, limit + PAGE)), region.refresh());

  function draw({ total, rows }) {
    if (wantsTidying || shownAt !== run.at) shown.clear();
    [shownAt, wantsTidying] = [run.at, false];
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
        questionCard(run.now, one, { at: run.at, isOpen: open.has(one.id) }),
      ),
    ];
  }

  const region = run.screen.region(load, draw);
  return region;
}

/** The server decides whether to resume, since the run may have been taken over meanwhile. */
async function answer(run, question, given, resume) {
  await steer(run, "answers", { answers: { [question.id]: given }, resume });
  toast(`${question.id} of run ${run} is answered.`);
}

const afterwards = ({ on_answer: next }) =>
  h(
    "label.check",
    RESUMES[next] && h("input", { type: "checkbox", name: "resume", checked: true }),
    RESUMES[next] ?? AFTERWARDS[next],
  );

export function questionCard(now, question, { at, isOpen }) {
  const { run } = now;
  const { id, kind, text, choices, action, task, worker, risk, grant } = question;
  const [lead, ...rest] = (choices.length ? spelledOut(text) : text).trim().split("\n");
  function send({ elements }, given) {
    return answer(run, question, given, elements.resume?.checked ?? now.on_answer === "continues");
  }
  const onsubmit = submitting((form, button) => {
    form.focus({ preventScroll: true }); // its buttons are about to go
    return send(form, button.value || form.elements.text.value);
  });
  const opens = (label, open) =>
    h(
      "button",
      {
        type: "button",
        onclick: ({ currentTarget: { form } }) => open(question, (given) => send(form, given)),
      },
      label,
    );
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
        question.parameters && opens("Change the arguments…", changeArguments),
        choices.includes("deny") && opens("Say why not…", denyWithReason),
        h("p.outcome", "It no longer waits for an answer."),
        afterwards(now),
      ),
  );
}
