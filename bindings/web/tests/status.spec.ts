import { readFileSync } from "node:fs";

import { expect, test } from "@playwright/test";

import { card, download, drop, expectAccessible, exportOf, openPage, override, press, setting, twoSteps, upload, withoutReview } from "./support.ts";

const luna = setting("codex", "gpt-6-luna");
const plain = [{ name: "Plan", position: 0 }];
const badge = (page) => page.locator(".badge");

test("the status covers every workflow, and what is in none", async ({ page }) => {
  await openPage(page, exportOf(plain, twoSteps(luna)));
  await expect(badge(page)).toHaveText("1 warning in this file");
  await expect(page.getByRole("region", { name: "Warnings" })).toContainText("Review may run Codex with model 6 Luna");
  await press(page, "Show");
  await press(page, "Keep");
  await expect(badge(page)).toHaveText("No warnings");
  await openPage(page, exportOf(plain).replace("{", '{"workflos": 1,'));
  await expect(badge(page)).toHaveText("1 warning in this file");
});

test("a filter for a family that is gone hides nothing", async ({ page }) => {
  await openPage(page, exportOf(twoSteps(luna)));
  await page.getByLabel("Colour the board for").selectOption("Codex");
  await page.getByLabel("Step", { exact: true }).selectOption("Implement");
  await card(page, "Codex").getByLabel("Agent family").selectOption("Claude");
  await expect(page.locator(".step.warned")).toHaveCount(1);
});

test("errors follow the edits, and a cut list says so", async ({ page }) => {
  await openPage(page, Array.from({ length: 60 }, (_, index) => `- name: S${index}\n  position: ${index}\n  wip_limit: -1\n`).join(""), "board.yml");
  await expect(badge(page)).toHaveText("60 errors in this file");
  await override(page).check();
  await press(page, "Add rule");
  const line = (await download(page)).split("\n").findLastIndex((text, at, all) => all.slice(0, at).join().split("wip_limit").length === 2 && text.includes("wip_limit")) + 1;
  expect(line).toBeGreaterThan(6);
  await expect(page.getByRole("region", { name: "Errors" })).toContainText(new RegExp(`Line ${line}:.*And 10 more`, "s"));
});

test("only a real probe says that a model is gone, and it can be removed", async ({ page }) => {
  await openPage(page, exportOf(withoutReview(setting("codex", "retired"))));
  await expect(card(page, "Codex")).not.toContainText("offered");
  await page.getByLabel("Load probe").setInputFiles(process.env.KANDEV_TEST_PROBE);
  await expect(card(page, "Codex")).toContainText("no longer offered");
  await expect(badge(page)).toHaveText("1 warning in this file");
  await press(page, "Remove Codex probe");
  await expect(badge(page)).toHaveText("No warnings");

  await page.getByLabel("Load probe").setInputFiles(process.env.KANDEV_TEST_PROBE);
  await card(page, "Codex").getByLabel("Model").selectOption("gpt-6-luna");
  await card(page, "Codex").getByLabel(/effort/i).selectOption("medium");
  await expect(page.locator(".step").last()).toContainText(/Codex · .*Luna[\s·]*Medium/i);
});

test("probes that the policy names are asked for, and examples keep the file's model on offer", async ({ page }) => {
  await openPage(page, exportOf(withoutReview(setting("codex", "real"))));
  for (const model of ["gpt-6-luna", "real", "gpt-6-luna"]) await card(page, "Codex").getByLabel("Model").selectOption(model);
  await upload(page, "Load policy", "kandev-workflow.toml", "capabilities = ['agents/probe.json']");
  await expect(badge(page)).toContainText("Models unchecked");
  await page.getByLabel("Load probe").setInputFiles(process.env.KANDEV_TEST_PROBE);
  await expect(badge(page)).toHaveText("No warnings");
});

test("a look-up that the page can't make ends", async ({ page }) => {
  await openPage(page, exportOf(withoutReview(setting("codex", "b"))));
  const models = { id: "model", type: "select", currentValue: "a", options: ["a", "b"].map((value) => ({ value, name: value })) };
  await upload(page, "Load probe", "probe.json", JSON.stringify({ codex: { supports_dynamic_models: true, config_options: [models] } }));
  await expect(card(page, "Codex")).toContainText("could not be looked up");
});

test("a policy counts until it is removed, by the file's folder", async ({ page }) => {
  await openPage(page, readFileSync("../../examples/forgotten-restore.yml"), "board.yml");
  await upload(page, "Load policy", "kandev-workflow.toml", "[[require]]\nmodles = ['x']");
  await expect(page.getByRole("alert")).toContainText(/line 2: .*modles/);
  await upload(page, "Load policy", "kandev-workflow.toml", "\ufeff[[require]]\r\nfiles = ['boards/*']\r\nsteps = ['Review']\r\noriginal = true");
  await expect(badge(page)).toHaveText("Policy not applied: enter this file's folder");
  await expect(page.getByLabel("This file's folder")).toBeInViewport();
  await page.getByLabel("This file's folder").fill(".");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("region", { name: "Probes and policy" })).toContainText(/matches no step.*other files/);
  await expect(badge(page)).toHaveText("1 warning in this file");
  await page.getByLabel("This file's folder").fill("boards/");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("region", { name: "Errors" })).toContainText("This file breaks the policy");
  await expect(page.locator(".step.warned")).toContainText("Error");
  await expectAccessible(page);
  await press(page, "Remove kandev-workflow.toml");
  await expect(badge(page)).toHaveText("1 warning in this file");
});

test("a wrong file gets its message in view, and replaces nothing", async ({ page }) => {
  const text = exportOf(Array.from({ length: 12 }, (_, position) => ({ name: `S${position}`, position })));
  await page.setViewportSize({ width: 390, height: 600 });
  await openPage(page, text);
  await page.getByRole("heading", { name: "Probes and policy" }).scrollIntoViewIfNeeded();
  for (const [label, wrong, message] of [
    ["Open file", "services:\n  web: {image: x}", /workflow/],
    ["Open file", "version: 1\ntype: kandev_workflow\nworkflows: {name: A}", /line 3: .*workflows.* list/],
    ["Open file", "- milk\n- eggs", /workflow/],
    ["Open file", "[]", /workflow/],
    ["Load probe", '{"compilerOptions": {"strict": true}, "include": ["src"]}', /lists no agent's models/],
  ]) {
    await upload(page, label, "wrong", wrong);
    await expect(page.getByRole("alert")).toContainText(message);
    await expect(page.getByRole("alert")).not.toContainText(/no workflow 0|--/);
    await expect(page.getByRole("alert")).toBeInViewport();
    await press(page, "Dismiss");
  }
  expect(await download(page, "board.json")).toBe(text);
});

test("UTF-16 opens, and pasted JSON downloads as JSON", async ({ page }) => {
  await openPage(page, Buffer.from(`\ufeff${exportOf(plain)}`, "utf16le"));
  await press(page, "Paste");
  await page.getByLabel("Workflow text").fill(exportOf(plain));
  await press(page, "Open text");
  await download(page, "pasted.json");
});

test("a real probe's list for each model decides which options stay", async ({ page }) => {
  const low = (model, more) => ({ ...setting("claude", model), config_options: { effort: "low", ...more } });
  await openPage(page, exportOf(withoutReview(low("default", { fast: "on" }))));
  await page.getByLabel("Load probe").setInputFiles(process.env.KANDEV_TEST_PROBE);
  await expect(page.getByText("Claude probe")).toBeVisible();
  for (const rule of [low("opus", { fast: "on" }), low("haiku")]) {
    await card(page, "Claude").getByLabel("Model").selectOption(rule.model);
    expect(JSON.parse(await download(page)).workflows[0].steps).toEqual(withoutReview(rule));
  }
});

test("a repeated position is Kandev's to reject", async ({ page }) => {
  await openPage(page, exportOf([...plain, { name: "Again", position: 0 }]));
  await expect(page.getByRole("region", { name: "Errors" })).toContainText("Kandev would reject this file");
});

test("a policy's mistake has its line", async ({ page }) => {
  await openPage(page, exportOf(plain));
  const good = "[[require]]\nsteps = [\n  'Plan',\n]\noriginal = true\n";
  for (const [text, line] of [[`${good}[[require]]\nmodels = 'x'\n${good}`, 7], [`# Ours\nhost = 'other'\n${good}`, 2], [`${good}models = ]`, 6]]) {
    await upload(page, "Load policy", "kandev-workflow.toml", text);
    await expect(page.getByRole("alert")).toContainText(`line ${line}: `);
  }
});

test("files that are dropped together all count, a broken requirement's way is lit, and leaving asks", async ({ page }) => {
  await openPage(page, exportOf(plain));
  const steps = [{ name: "Plan", position: 0, agent_profile: { agent_name: "Codex", model: "gpt-6-luna" } }, { name: "Review", position: 1 }];
  const files = { "a.json": exportOf(steps), "kandev-workflow.toml": "[[require]]\nsteps = ['Review']\nmodels = ['big']", "b.json": exportOf(plain) };
  await drop(page, { ...files, "probe.json": readFileSync(process.env.KANDEV_TEST_PROBE, "utf8") });
  await expect(page.getByRole("alert")).toHaveText("Cannot open b.json: the page holds one workflow file at a time");
  await expect(page.getByText("Codex probe")).toBeVisible();
  await expect(badge(page)).toContainText("1 error");
  await page.getByRole("button", { name: /^Review.*Error/ }).click();
  await expect(page.locator(".step.lit")).not.toHaveCount(0);
  expect(await page.evaluate(() => dispatchEvent(new Event("beforeunload", { cancelable: true })))).toBe(false);
});

test("a file that is written anew keeps its second document", async ({ page }) => {
  const rest = "---\nnotes: [mine]\n";
  await openPage(page, `- {name: A, position: 0, events: &same {on_enter: [{type: auto_start_agent}]}}\n- {name: B, position: 1, events: *same}\n${rest}`, "board.yml");
  await override(page).check();
  await press(page, "Add rule");
  page.once("dialog", (dialog) => dialog.accept());
  const text = await download(page);
  expect([text.includes("&same"), text.includes("configure_session"), text.endsWith(`\n${rest}`)]).toEqual([false, true, true]);
});
