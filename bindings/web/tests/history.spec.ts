import { readFileSync } from "node:fs";

import { expect, test } from "@playwright/test";
import { call, load } from "kandev-workflow";

import { card, download, exportOf, openPage, override, press, setting, twoSteps, warning, withRules } from "./support.ts";

const luna = { ...setting("codex", "gpt-6-luna"), config_options: { reasoning_effort: "high" } };
const pinned = [{ name: "Plan", position: 0, agent_profile: { agent_name: "Codex", model: "older", mode: "agent" } }];

test("one history spans the workflows, by button and by key", async ({ page }) => {
  const text = exportOf(twoSteps(luna), pinned);
  await openPage(page, text);
  await page.getByLabel("Step", { exact: true }).selectOption("Implement");
  await override(page).uncheck();
  await page.getByLabel("Workflow", { exact: true }).selectOption("Board 2");
  await page.getByLabel("Agent profile").selectOption("Keep the current agent");
  await page.getByLabel("Workflow", { exact: true }).selectOption("Board 1");
  await page.getByLabel("Step", { exact: true }).selectOption("Implement");
  await expect(page.getByText("1 rule is set aside")).toBeVisible();
  const edited = await download(page);

  await press(page, "Undo");
  await expect(page.getByRole("heading", { name: "Board 2" })).toBeVisible();
  await page.keyboard.press("Control+z");
  expect(await download(page)).toBe(text);
  await press(page, "Redo");
  await page.keyboard.press("Control+Shift+z");
  expect(await download(page)).toBe(edited);
});

test("the box returns the newer choice, and the older rule can still be fetched", async ({ page }) => {
  const steps = twoSteps(setting("codex", "gpt-5.6-sol"));
  steps[1].events = { on_enter: withRules(luna) };
  for (const [button, operation] of [["Keep", "keep"], ["Restore original", "restore_original"]]) {
    await openPage(page, exportOf(steps), `${operation}.json`);
    await page.getByLabel("Step", { exact: true }).selectOption("Review");
    await override(page).uncheck();
    await warning(page, "Codex").getByRole("button", { name: button }).click();
    await override(page).uncheck();
    await override(page).check();
    await expect(card(page, "Codex").getByLabel("Operation")).toHaveValue(operation);
    await press(page, "Bring it back");
    expect(JSON.parse(await download(page)).workflows[0].steps).toEqual(steps);
  }
});

test("values outlast a corrected family and a turn through keep", async ({ page }) => {
  await openPage(page, exportOf(twoSteps({ ...luna, agent_name: "codx" })));
  await card(page, "codx").getByLabel("Agent family").selectOption("Codex");
  for (const operation of ["keep", "set"]) await card(page, "Codex").getByLabel("Operation").selectOption(operation);
  expect(JSON.parse(await download(page)).workflows[0].steps).toEqual(twoSteps({ ...luna, agent_name: "codex-acp" }));
});

test("a step's own pin stays on offer, and a template gets no made-up profile id", async ({ page }) => {
  await openPage(page, exportOf(pinned));
  for (const label of ["Claude, on its default model", "Codex · older · mode agent"]) await page.getByLabel("Agent profile").selectOption({ label });
  expect(await download(page)).toBe(exportOf(pinned));
  await openPage(page, "id: mine\nname: Mine\nsteps: [{id: a, name: A}]", "template.yml");
  await expect(page.getByLabel("Agent profile").getByRole("option")).toHaveText(["Keep the current agent"]);
});

test("a migration shows its changed lines first, and is one edit", async ({ page }) => {
  const text = readFileSync("../../examples/pinned-profiles.yml", "utf8");
  await load();
  await openPage(page, text, "pinned.yml");
  await press(page, "Migrate pins to rules…");
  await expect(page.getByRole("dialog")).toContainText(/From \d conversations to \d.*-\s+agent_profile.*/s);
  await press(page, "Cancel");
  expect(await download(page)).toBe(text);
  await press(page, "Migrate pins to rules…");
  await press(page, "Apply");
  expect(await download(page)).toBe(call("migrate", { document: text }).document);
  await press(page, "Undo");
  expect(await download(page)).toBe(text);
});
