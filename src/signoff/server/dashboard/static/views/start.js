// Starting a run: a new one of the served team, or one that adds columns. The estimate comes first.

import { get, post } from "../lib/api.js";
import { dialog, field, toast } from "../lib/dialog.js";
import { h, update } from "../lib/dom.js";
import { counted, dollars, number, runLink } from "../lib/format.js";
import { message, pathName } from "../lib/marks.js";
import { nameOf, Upload } from "../lib/upload.js";
import { percentInput, shareOf } from "../review/audit.js";
import { columnsEditor } from "./columns.js";
import { budgetFields, budgetOf } from "./steering.js";

const ENCODINGS = ["windows-1252", "windows-1250", "windows-1251", "utf-16le", "shift_jis", "gbk"];
const TABLES = ".csv,.tsv,.xlsx,.xlsm,.xls,.ods,.jsonl,.ndjson,.json";
const DEFAULT_TEAM =
  "The default team does it. If the server was given no model, the first run downloads the embedded one (6.2 GB).";

const mebibytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** The button gives an estimate, and then starts the run that was estimated and no other.
 * `request(form, say)` resolves to its body, and `forget()` is told when that no longer holds. */
function estimateThenStart(title, fields, { request, forget = () => {} }) {
  const [verb, status] = [h("span", "Estimate"), h(".estimate", { role: "status" })];
  const inputs = h("fieldset.inputs", { oninput: reset }, fields);
  const say = (text) => update(status, h("p.muted", text));
  let estimated = null;

  function reset() {
    estimated = null;
    update(verb, "Estimate");
    update(status, null);
  }

  async function estimate(form) {
    const body = await request(form, say);
    say("Reading the items. A scan takes a few seconds for each page.");
    update(status, estimateOf(await post("/estimates", body)));
    // With this key, pressing Start again after a lost reply starts no second run.
    estimated = { ...body, key: crypto.randomUUID() };
    update(verb, "Start");
    status.scrollIntoView({ block: "nearest" });
  }

  async function act(form) {
    inputs.disabled = true;
    try {
      if (estimated) location.hash = linkTo(await post("/runs", estimated), estimated);
      else return await estimate(form).then(() => false);
    } catch (error) {
      if (error.status === 404) forget();
      if (error.status === 404 || !estimated) reset();
      throw error;
    } finally {
      inputs.disabled = false;
      if (document.activeElement === document.body) verb.parentElement.focus();
    }
  }

  return dialog(title, [inputs, status], { verb, act });
}

const linkTo = ({ run, items }, { fields }) =>
  runLink(run, items.total && fields.length ? "review" : "");

function costOf({ model_calls, tokens, usd }) {
  const parts = [counted(model_calls, "model call"), counted(tokens, "token"), usd && dollars(usd)];
  return parts.filter(Boolean).join(", ");
}

function estimateOf({ items, reused, unreadable, listed, left_out, changed, cost }) {
  const most = cost.with_all_checks;
  const about = [
    reused > 0 && `${number(reused)} carried over`,
    unreadable > 0 && `${number(unreadable)} unreadable`,
  ];
  const row = ({ id, status, tokens, reason }) =>
    h(
      "li",
      h(".line", pathName(id), h("small", status === "to_do" ? counted(tokens, "token") : status)),
      reason && h("small", { class: status === "unreadable" ? "bad" : null }, message(reason)),
    );
  const warning = (lead, names) =>
    names.length > 0 && h("p.note.warn", `${lead}: ${names.join(", ")}`);
  return [
    h("h3", [counted(items, "item"), ...about.filter(Boolean)].join(", ")),
    listed.length > 0 &&
      h(
        "ul",
        { tabindex: 0, "aria-label": "Items" },
        listed.map(row),
        items > listed.length && h("li.muted", `And ${number(items - listed.length)} more`),
      ),
    warning("Left out (hidden, in .gitignore, or earlier results)", left_out),
    warning("Changed or gone since, and read as they were then", changed),
    h(
      "p",
      h("strong", cost.model_calls ? `About ${costOf(cost)}.` : "No model call is expected."),
      most.model_calls > cost.model_calls && ` With every check: ${costOf(most)}.`,
    ),
    cost.not_estimated.map((what) => h("small", message(`Not estimated: ${what}.`))),
    cost.model_calls > 0 && h("small", cost.method),
  ];
}

const more = (summary, ...content) => h("details", h("summary", summary), h(".stack", content));

function aboutTeam({ name, workers }) {
  const jobs = Object.entries(workers).map(([name, job]) =>
    h("small.name", name, job && `: ${job}`),
  );
  return h("p.muted", name ? ["The team ", h("strong", name), " does it.", jobs] : DEFAULT_TEAM);
}

export async function startRun() {
  const team = await get("/team").catch((error) => toast(error.message, "failed"));
  if (!team || document.querySelector("dialog")) return;
  const columns = columnsEditor("Columns", "With none, each item gets one answer to the goal.");
  let upload = null;

  function forget() {
    upload?.discard();
    upload = null;
  }

  async function sendFiles(form, say) {
    const files = [form.files, form.folder, form.table].flatMap((input) => [...input.files]);
    if (upload || !files.length) return;
    if (new Set(files.map(nameOf)).size < files.length)
      throw new Error("The table has the name of one of the files. Choose it only once.");
    const total = mebibytes(files.reduce((sum, { size }) => sum + size, 0));
    const progress = (count, bytes) =>
      say(
        `Sent ${number(count)} of ${counted(files.length, "file")}: ${mebibytes(bytes)} of ${total}.`,
      );
    progress(0, 0);
    upload = new Upload();
    await upload.send(files, progress).catch((error) => (forget(), Promise.reject(error)));
  }

  async function request(form, say) {
    await sendFiles(form, say);
    const table = form.table.files[0]?.name;
    return {
      goal: form.goal.value,
      fields: columns.columns(),
      budget: budgetOf(form),
      max_wrong: form.limit.value ? shareOf(form.limit) : null,
      upload: upload?.id,
      table,
      sheet: (table && form.sheet.value) || null,
      encoding: (upload && form.encoding.value.trim()) || null,
    };
  }

  const picker = (name, more) => h("input", { name, type: "file", oninput: forget, ...more });
  const goal = { name: "goal", rows: 2, required: true, placeholder: "When does each lease end?" };
  const fields = [
    aboutTeam(team),
    field("Goal", h("textarea", goal)),
    h(
      ".pair",
      field(
        "Files",
        picker("files", { multiple: true }),
        "Each is an item, and so is each file in a ZIP archive.",
      ),
      field("Folder", picker("folder", { webkitdirectory: true }), "With all that is below it."),
      field("Table", picker("table", { accept: TABLES }), "Each row is an item."),
    ),
    columns,
    more(
      "Sheet, encoding, audit and budget",
      h(
        ".pair",
        field("Sheet", h("input", { name: "sheet" }), "If the workbook has several."),
        field(
          "Encoding",
          h("input", { name: "encoding", list: "encodings" }),
          "For text that is not UTF-8.",
        ),
        field("Audit limit (%)", percentInput("limit"), "Sign-off then waits for an audit."),
      ),
      h(
        "datalist",
        { id: "encodings" },
        ENCODINGS.map((value) => h("option", { value })),
      ),
      budgetFields("Budget", {}),
    ),
  ];
  estimateThenStart("New run", fields, { request, forget }).addEventListener(
    "close",
    ({ target }) => target.isAside || forget(),
  );
}

/** `present` are the columns that the run has. A run that named none has one, `result`. */
export function addColumns({ run, goal }, present) {
  const isUntyped = present.join() === "result";
  const columns = columnsEditor(
    "New columns",
    isUntyped
      ? "This run named no columns, so its one answer is asked for again, as the first of these."
      : `It has ${present.join(", ")}.`,
    isUntyped ? [{ name: "answer", ask: goal }, {}] : [{}],
  );
  function request(form) {
    if (!columns.columns().length) throw new Error("Name a column.");
    return { reuse: run, fields: columns.columns(), budget: budgetOf(form) };
  }
  const about = `This starts a new run with the items, team and model of ${run}, which stays as it is. Accepted cells and marks are carried over, and the model is asked for the rest.`;
  const fields = [h("p.muted", about), columns, more("Budget", budgetFields("Caps", {}))];
  estimateThenStart(`Add a column to run ${run}`, fields, { request });
}
