// A reporter for `node --test`. See `signoff.project.suite`.

import { appendFileSync } from "node:fs";
import { relative, resolve } from "node:path";

export default async function* report(events) {
  const path = process.env.SIGNOFF_TEST_REPORT;
  const write = (line) => path && appendFileSync(path, `${JSON.stringify(line)}\n`);
  const tests = [];
  const unloaded = [];
  const files = new Set();
  const titles = [];
  let failed = false;
  let code_failed = false;
  write({});
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const file = data.file ? relative(".", data.file) : "";
    const isSkipped = data.skip !== undefined || data.todo !== undefined;
    const hasFailed = type === "test:fail" && !isSkipped;
    failed ||= hasFailed;
    if (resolve(data.name) === data.file) {
      // The file stands in for its tests if it reported none, as when it exits at once.
      if (hasFailed) unloaded.push(file);
    } else if (data.details?.type !== "suite") {
      const name = [...titles.slice(0, data.nesting), data.name].join(" > ");
      tests.push([`${file}::${name}`, isSkipped ? "skipped" : hasFailed ? "failed" : "passed"]);
      files.add(file);
      code_failed ||= hasFailed && !/MODULE_NOT_FOUND/.test(data.details?.error?.cause?.code);
    }
  }
  write({ tests, unloaded, files: [...files], failed, code_failed });
}
