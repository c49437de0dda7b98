// Reports the outcomes of Mocha, Jest and Vitest. See `signoff.project.suite`.
// Every Node process of the command loads this first, so it does nothing in any other.

const fs = require("fs");
const os = require("os");
const path = require("path");

const REPORT = "SIGNOFF_TEST_REPORT";

// Only the outermost runner reports. A test may start another, as a fixture.
function startReport() {
  const file = process.env[REPORT];
  const write = (line) => file && fs.appendFileSync(file, `${JSON.stringify(line)}\n`);
  const report = { tests: [], unloaded: [], files: [] };
  delete process.env[REPORT];
  write({});
  return {
    add(source, title, outcome) {
      const name = path.relative(process.env.SIGNOFF_TEST_ROOT, source || ".");
      if (title === null) report.unloaded.push(name);
      else report.tests.push([`${name}::${title}`, outcome]);
      if (!report.files.includes(name)) report.files.push(name);
    },
    finish(failed, code_failed) {
      write({ ...report, failed, code_failed });
    },
  };
}

// A runner that stops at a test which already failed would hide what a patch does to the rest.
function neverBail(suite) {
  suite.bail(false);
  suite.suites.forEach(neverBail);
}

function withoutBail(words) {
  const isCount = (word, n) => /^(--bail|-b)$/.test(words[n - 1]) && /^\d+$/.test(word);
  return words.filter((word, n) => !/^(--bail(=.*)?|-b)$/.test(word) && !isCount(word, n));
}

function hookMocha(home) {
  const { Runner } = require(home);
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...given) {
    const report = startReport();
    const outcomes = new Map();
    const name = (test) => JSON.stringify([test.file, test.fullTitle()]);
    const note = (outcome) => (test) => {
      if (outcomes.get(name(test)) !== "failed") outcomes.set(name(test), outcome);
    };
    let codeFailed = false;
    neverBail(this.suite);
    this.on("fail", (_, error) => (codeFailed ||= !/MODULE_NOT_FOUND/.test(error?.code)));
    this.on("pass", note("passed")).on("pending", note("skipped")).on("fail", note("failed"));
    this.once("end", () => {
      for (const [test, outcome] of outcomes) report.add(...JSON.parse(test), outcome);
      report.finish(this.failures > 0, codeFailed);
    });
    return run.apply(this, given);
  };
}

// Vitest writes its results in Jest's format.
function hookJest(optionsFor) {
  const report = startReport();
  const results = path.join(fs.mkdtempSync(path.join(os.tmpdir(), "results-")), "results.json");
  process.argv = withoutBail(process.argv);
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, "--bail=0", ...optionsFor(results));
  process.on("exit", () => {
    if (!fs.existsSync(results)) return;
    const { testResults } = JSON.parse(fs.readFileSync(results, "utf8"));
    for (const { name, status, assertionResults: tests } of testResults) {
      if (status === "failed" && !tests.some((test) => test.status === "failed")) {
        report.add(name, null);
      }
      for (const test of tests) {
        const outcome = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
        report.add(name, test.fullName.trim(), outcome);
      }
    }
    report.finish(!testResults.length || testResults.some((file) => file.status === "failed"));
  });
}

const script = process.argv[1] && fs.existsSync(process.argv[1]) && fs.realpathSync(process.argv[1]);
const [, home, runner] = /^(.*\/node_modules\/(mocha|jest|jest-cli|vitest))\//.exec(script) ?? [];

if (!process.env[REPORT] || !require("worker_threads").isMainThread) {
  // It is a test's own process.
} else if (runner === "mocha") {
  hookMocha(home);
} else if (runner === "vitest") {
  hookJest((file) => ["--reporter=default", "--reporter=json", `--outputFile.json=${file}`]);
} else if (runner) {
  hookJest((file) => ["--json", `--outputFile=${file}`]);
}
