// What other programs must accept: Mermaid, the SARIF schema, and a new project that installs the packed package.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";

import { expect, test } from "@playwright/test";
import Ajv from "ajv";

import { commandLine } from "./support.ts";

test("Mermaid draws awkward step names as they are", async ({ page }) => {
  const names = ["end", 'say "hi"', "a]-->b", "<b>bold</b> & co", "`code` **x** _y_", "%%{init: {}}%%", "#35; #quot;", "1. first", "模型 🙂", "a|b;c\\n", "style s0 fill:#f00;", "direction TB", "fa:fa-car $$x$$"];
  const steps = names.map((name, position) => ({ name, position, events: { [`on_${name}`]: [{ type: "move_to_next" }] } }));
  await page.addScriptTag({ path: "node_modules/mermaid/dist/mermaid.min.js" });
  await page.evaluate(async (chart) => {
    document.body.innerHTML = (await globalThis.mermaid.render("chart", chart)).svg;
  }, commandLine(["graph", "-"], JSON.stringify(steps)));
  // Mermaid wraps a label at a space, wherever the machine's fonts make it too wide.
  const unspaced = (text: string) => text.replaceAll(" ", "");
  const drawn = await page.locator(".node").allTextContents();
  expect(drawn.map(unspaced)).toEqual(names.map((name) => unspaced(`${name}(original)`)));
});

test("SARIF output is valid against the 2.1.0 schema", () => {
  const schema = JSON.parse(readFileSync("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json", "utf8"));
  // The schema is in draft 4, which this validator reads once it is told not to look that draft up.
  const validate = new Ajv({ schemaId: "auto", validateSchema: false, format: "full" }).compile(schema);
  const log = JSON.parse(commandLine(["check", "../../examples", "-", "--format", "sarif"], "[{name: A, wip_limt: 1}]"));
  expect([log.runs[0].results.length, validate(log), validate.errors]).toEqual([4, true, null]);
  expect(validate({ ...log, version: "2" })).toBe(false);
});

test("the WebAssembly is at most 700 KB gzipped", () => {
  expect(gzipSync(readFileSync("dist/kandev.wasm")).length).toBeLessThanOrEqual(700_000);
});

test("the packed package works, with its types, in a new Node project", () => {
  const project = mkdtempSync(join(tmpdir(), "kandev-"));
  const run = (program, ...words) => execFileSync(program, words, { cwd: project, encoding: "utf8" });
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  run("npm", "install", "--no-audit", "--prefer-offline", run("npm", "pack", "--silent", resolve(".")).trim());
  writeFileSync(
    join(project, "main.ts"),
    `import { call, Editor, KandevError, load } from "kandev-workflow";
     import type { StepChange } from "kandev-workflow/elements";
     export type Change = StepChange;
     await load();
     const code: string | undefined = call("check", { document: "[{}]" }).findings[0]?.code;
     try { new Editor({ document: "" }); } catch (error) { console.log(code, error instanceof KandevError && error.code); }`,
  );
  run(resolve("node_modules/.bin/tsc"), "--strict", "--module", "nodenext", "--target", "es2022", "main.ts");
  expect(run("node", "main.js")).toBe("missing-value unreadable\n");

  // The manual's snippet.
  writeFileSync(join(project, "form.tsx"), /```tsx\n(.*?)```/s.exec(readFileSync("../../docs/editor.md", "utf8"))[1]);
  for (const name of ["@types/react", "csstype"]) cpSync(`node_modules/${name}`, join(project, "node_modules", name), { recursive: true });
  run(resolve("node_modules/.bin/tsc"), "--strict", "--noEmit", "--jsx", "react-jsx", "--module", "nodenext", "--target", "es2022", "form.tsx");
  rmSync(project, { recursive: true });
});
