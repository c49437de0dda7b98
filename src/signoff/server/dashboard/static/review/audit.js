// Starting an audit, and how far it has come.

import { post } from "../lib/api.js";
import { dialog, field } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { badge, meter } from "../lib/marks.js";

const asPercent = (share) => Number((share * 100).toPrecision(6));

export const shareOf = (input) => Number((input.value / 100).toPrecision(6));

export const percentInput = (name, share, attributes) =>
  h("input", {
    name,
    type: "number",
    min: 0,
    max: 99.999,
    step: "any",
    value: share == null ? null : asPercent(share),
    ...attributes,
  });

export function startAudit(run, { audit, required }, started) {
  const limit = audit?.max_wrong ?? required ?? 0.05;
  const body = [
    h(
      "p",
      "You check a random sample of the accepted cells, and that bounds how many of the others are wrong. For 5% at 95% confidence it takes 74 of 600 cells if none is wrong. An error adds to the sample. Filled and empty cells are sampled apart.",
    ),
    h(
      ".pair",
      field(
        "Most that may be wrong (%)",
        percentInput("limit", limit, { required: true }),
        "With 0 you check every cell.",
      ),
      field(
        "Confidence (%)",
        percentInput("confidence", audit?.confidence ?? 0.95, { required: true, min: 50 }),
      ),
    ),
    h(
      "p.muted",
      "An audit stays on the record, and one that fails takes the sign-off away. So correct what you know to be wrong first.",
    ),
  ];
  async function act(form) {
    const terms = { max_wrong: shareOf(form.limit), confidence: shareOf(form.confidence) };
    await post(`${run.path}/audit`, terms);
    started();
  }
  dialog("Audit the table", body, { verb: "Draw the sample", act });
}

function aim({ max_wrong, confidence, cells, empty }) {
  const parts = [
    cells > 0 && counted(cells, "filled cell"),
    empty.cells > 0 && counted(empty.cells, "empty cell"),
  ];
  if (!max_wrong) return "To show that no accepted cell is wrong.";
  const among = parts.filter(Boolean).join(" and of the ");
  return `To show that at most ${asPercent(max_wrong)}% of the ${among} are wrong, at ${asPercent(confidence)}% confidence.`;
}

/** No bound is given until the audit is decided, since one taken halfway would not hold. */
export function auditBar({ audit, sample, left }, { isOnShow, goOn }) {
  if (!audit) return null;
  if (!left || audit.stale) {
    const [look, word] = audit.stale
      ? ["partial", "Audit out of date"]
      : audit.passed
        ? ["accepted", "Audit passed"]
        : ["failed", "Audit failed"];
    return h(".audit-bar", badge(look, word), h("p", audit.summary));
  }
  const [done, wrong] = [sample - left, audit.wrong + audit.empty.wrong];
  const range = { "aria-valuemin": 0, "aria-valuemax": sample, "aria-valuenow": done };
  return h(
    ".audit-bar.going",
    h("strong", `Audit: ${number(done)} of ${number(sample)} checked, ${number(wrong)} wrong`),
    h(".progress", { role: "progressbar", "aria-label": "Audit", ...range }, meter(done, sample)),
    h("p.muted", aim(audit)),
    !isOnShow && h("button.small", { onclick: goOn }, "Go on with it"),
  );
}
