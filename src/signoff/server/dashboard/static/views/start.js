// Starting a run of the served team.

import { get, post } from "../lib/api.js";
import { dialog, field, toast } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { runLink } from "../lib/format.js";
import { budgetFields, budgetOf } from "./steering.js";

// In base64, this much fits the server's limit on a request.
const MOST_BYTES = 5.9 * 2 ** 20;

const upload = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ name: file.name, base64: reader.result.split("base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });

async function start(form) {
  const [files, [rows]] = [[...form.files.files], form.rows.files];
  if ([...files, rows].reduce((sum, file) => sum + (file?.size ?? 0), 0) > MOST_BYTES) {
    throw new Error(
      "The files are over the limit of 5.9 MiB. Use `signoff run`: the run will show here too.",
    );
  }
  const run = await post("/runs", {
    goal: form.goal.value,
    files: await Promise.all(files.map(upload)),
    rows: rows && (await upload(rows)),
    budget: budgetOf(form),
  });
  location.hash = runLink(run.run);
}

export async function startRun() {
  const team = await get("/team").catch((error) => toast(error.message, "failed"));
  if (!team || document.querySelector("dialog")) return;
  const about = team.name
    ? [
        "The team ",
        h("strong", team.name),
        " does it.",
        Object.entries(team.workers).map(([name, job]) => h("small.name", name, job && `: ${job}`)),
      ]
    : "The default team does it. If the server was given no model, the first run downloads the embedded one (6.2 GB).";
  const body = [
    h("p", about),
    field(
      "Goal",
      h("textarea", {
        name: "goal",
        rows: 3,
        required: true,
        placeholder: "When does each lease end?",
      }),
    ),
    field(
      "Files",
      h("input", { name: "files", type: "file", multiple: true }),
      "Each file is an item that the run must cover.",
    ),
    field(
      "Table",
      h("input", { name: "rows", type: "file", accept: ".csv,.tsv,.xlsx,.jsonl" }),
      "Each row is an item.",
    ),
    budgetFields("Budget (optional)", {}),
  ];
  dialog("New run", body, { verb: "Start", act: start });
}
