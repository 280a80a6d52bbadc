// The module's size, and in Chromium an edit with its analysis against `JSON.parse` of the workflow.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";

import { chromium } from "@playwright/test";
import type * as Kandev from "kandev-workflow";

import { bundle } from "./bundle.ts";

function report(name: string, value: number, target: number): void {
  console.log(`  ${name.padEnd(52)} ${value.toFixed(3).padStart(9)}  target ${String(target)} ${value > target ? "MISSED" : "ok"}`);
  if (value > target) process.exitCode = 1;
}

/** Runs in the page. Gives the median milliseconds of a parse, and of an edit of any step with a `set`. */
function measure(document: string): [number, number] {
  const { Editor, example } = globalThis as unknown as typeof Kandev & { example: Kandev.EditorContext };
  const editor = new Editor({ document, context: example });
  const hasSet = (step: number): boolean => editor.view(step).rules.some((rule) => rule.family === "codex-acp" && rule.operation === "set");
  const steps = editor.overview().board.steps.map((step) => step.index).filter(hasSet);
  let count = 0;
  const edit = (): unknown => {
    count += 1;
    const value = Math.floor(count / steps.length) % 2 === 0 ? "gpt-6-luna" : "gpt-5.6-sol";
    return editor.apply(steps[count % steps.length] ?? 0, { edit: "set_field", rule: "codex-acp", field: { kind: "model" }, value });
  };
  const time = (work: () => unknown): number => {
    const start = performance.now();
    let runs = 0;
    for (; performance.now() - start < 100; runs += 1) work();
    return (performance.now() - start) / runs;
  };
  const rounds = Array.from({ length: 21 }, () => [time(() => JSON.parse(document)), time(edit)]);
  const median = (column: number): number => rounds.map((round) => round[column] ?? 0).sort((a, b) => a - b)[10] ?? 0;
  return [median(0), median(1)];
}

report("WebAssembly, gzipped, in KB", gzipSync(readFileSync("dist/kandev.wasm")).length / 1000, 700);
await bundle("tests/host", "node_modules/.cache/host.html");
const workflows = [100, 1000].map((steps) => [steps, execFileSync("../../scripts/bench", ["workload", "json", String(steps)], { encoding: "utf8" })] as const);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "" });
const page = await browser.newPage();
await page.goto(pathToFileURL("node_modules/.cache/host.html").href);
await page.waitForFunction(() => "mount" in globalThis);
for (const [steps, workflow] of workflows) {
  const [parse, edit] = await page.evaluate(measure, workflow);
  console.log(`${String(steps)} steps: JSON.parse = ${parse.toFixed(3)} ms`);
  report("edit and analysis / JSON.parse", edit / parse, 3);
}
await browser.close();
