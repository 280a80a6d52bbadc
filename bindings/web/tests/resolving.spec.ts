import { readFileSync } from "node:fs";

import { expect, test } from "@playwright/test";

import { card, download, drop, expectAccessible, exportOf, mount, openPage, override, press, setting, twoSteps, upload, warning, withRules } from "./support.ts";

const start = { type: "auto_start_agent" };
const next = [{ type: "move_to_next" }];
const build = { name: "Build", position: 1, events: { on_enter: [...withRules(setting("codex", "gpt-6-luna")), start], on_turn_complete: next } };
const working = (name, position) => ({ name, position, events: { on_enter: [start] } });
const badge = (page) => page.locator(".heading .badge");
const choose = (page, step) => page.getByLabel("Step", { exact: true }).selectOption(String(step));

// The kinds of card: by the board's own move, by a move by hand, and by a drag.
for (const [kind, step] of Object.entries({ "a move": 2, "an approval": 3, "a drag": 0 })) {
  for (const button of ["Keep", "Restore original", "Choose new"]) {
    test(`${button} writes a rule on a card about ${kind}`, async ({ page }) => {
      await openPage(page, exportOf([working("Plan", 0), build, working("Review", 2), working("Ship", 3)]));
      await choose(page, step);
      await warning(page, "Codex").getByRole("button", { name: button }).press("Enter");
      await expect(card(page, "Codex").getByLabel("Agent family")).toBeFocused();
      await expect(warning(page, "Codex")).toBeHidden();
      await expect(page.getByRole("alert")).toBeHidden();
    });
  }
}

test("Restore original writes a rule in the example's Plan", async ({ page }) => {
  await openPage(page, readFileSync("../../examples/forgotten-restore.yml"), "board.yml");
  await page.getByLabel("Step", { exact: true }).selectOption("Plan");
  await press(page, "Restore original");
  await expect(card(page, "Codex")).toBeVisible();
});

test("behind an idle column, a restore is offered only as the set that holds", async ({ page }) => {
  const steps = [{ name: "Backlog", position: 0 }, build, working("Review", 2)];
  await openPage(page, exportOf(steps));
  await choose(page, 2);
  await expect(page.getByRole("button", { name: "Restore original" })).toBeDisabled();

  const withDefault = JSON.parse(exportOf(steps));
  withDefault.workflows[0].agent_profile = { agent_name: "Codex", model: "gpt-6.2-sol" };
  await openPage(page, JSON.stringify(withDefault), "default.json");
  await choose(page, 2);
  await press(page, "Restore original");
  expect(JSON.parse(await download(page)).workflows[0].steps[2].events.on_enter[0].config.rules).toMatchObject([{ operation: "set", model: "gpt-6.2-sol" }]);
});

test("the panel hides what a comment allows, and shows what a probe finds", async ({ page }) => {
  const text = readFileSync("../../examples/forgotten-restore.yml", "utf8");
  await openPage(page, text.replace("- name: Review", "- name: Review # kandev-workflow: allow[carry-forward]"), "board.yml");
  await page.getByLabel("Step", { exact: true }).selectOption("Review");
  await expect(badge(page)).toHaveText("No warnings");
  await expect(warning(page, "Codex")).toBeHidden();
  await expect(page.locator(".step.lit, .step.warned")).toHaveCount(0);

  await openPage(page, exportOf([{ name: "Odd", position: 0, events: { on_enter: withRules(setting("codex", "gone")) } }]));
  await upload(page, "Load probe", "probe.json", readFileSync("../../examples/capabilities.json"));
  await expect(page.getByRole("group", { name: "Warning" }).filter({ hasText: "offers no model gone" })).toBeVisible();
});

test("both elements have a width in a flex parent, and a null among the capabilities is none", async ({ page }) => {
  await mount(page, twoSteps(setting("codex", "example/provider/a-model-with-a-very-long-name")), 0, { capabilities: { codex: null }, is_read_only: true });
  await page.addStyleTag({ content: "main, section { display: flex; flex-wrap: wrap } section { width: 100% }" });
  for (const element of [page.locator("kandev-rule-editor"), page.locator("section kandev-model-selector")]) expect((await element.boundingBox()).width).toBeGreaterThan(300);
  await expect(page.locator(".whole-label")).toHaveText("example/provider/a-model-with-a-very-long-name");
  await expectAccessible(page);
});

test("pasted text outlasts its box, and a cancelled drop loads nothing", async ({ page }) => {
  await openPage(page, exportOf([working("Plan", 0)]));
  await press(page, "Paste");
  await page.getByLabel("Workflow text").fill("- name: Half");
  await press(page, "Paste");
  await press(page, "Paste");
  await expect(page.getByLabel("Workflow text")).toHaveValue("- name: Half");
  expect(await page.evaluate(() => dispatchEvent(new Event("beforeunload", { cancelable: true })))).toBe(false);

  await override(page).check();
  await press(page, "Add rule");
  const asked = page.waitForEvent("dialog").then((dialog) => dialog.dismiss());
  await drop(page, { "kandev-workflow.toml": "moves = 'board'", "other.json": exportOf([working("Other", 0)]) });
  await asked;
  await expect(page.getByRole("heading", { name: "board.json" })).toBeVisible();
  await expect(page.getByRole("button", { name: "Remove kandev-workflow.toml" })).toBeHidden();
});

test("the migration's hunks name their steps, and Ctrl+Z does nothing behind them", async ({ page }) => {
  const pinned = (name, position, model) => ({ ...working(name, position), agent_profile: { agent_name: "Codex", model } });
  await openPage(page, exportOf([pinned("Plan", 0, "gpt-6.2-sol"), pinned("Build", 1, "gpt-6-luna"), { name: "Done", position: 2 }]));
  await choose(page, 2);
  await override(page).check();
  await press(page, "Migrate pins to rules…");
  await expect(page.getByRole("group", { name: "Changed lines" })).toContainText(/Line \d+, in [\w ,]*Build/);
  await page.keyboard.press("Control+z");
  await press(page, "Cancel");
  await expect(override(page)).toBeChecked();
});

test("a policy for another path gives no all-clear, and the next file's place is asked for anew", async ({ page }) => {
  await openPage(page, exportOf([working("Review", 0)]));
  await upload(page, "Load policy", "kandev-workflow.toml", "[[require]]\nfiles = ['boards/review.yml']\nsteps = ['Review']\nmodels = ['x']");
  for (const [path, status] of [["boards", /matches nothing here/], ["boards/review.yml", /error/]]) {
    await page.getByLabel("This file's folder").fill(path);
    await page.keyboard.press("Enter");
    await expect(badge(page)).toHaveText(status);
  }
  await upload(page, "Open file", "next.json", exportOf([working("Review", 0)]));
  await expect(badge(page)).toHaveText(/Policy not applied/);
});

test("a policy that can't be read gives no all-clear", async ({ page }) => {
  await openPage(page, exportOf([working("Review", 0)]));
  await upload(page, "Load policy", "bad.toml", "[[require]");
  await expect(badge(page)).toHaveText("Policy not applied: bad.toml can't be read");
});

test("the keyboard's focus follows pasting and the next warning", async ({ page }) => {
  await openPage(page, exportOf([working("Plan", 0)]));
  await page.getByRole("button", { name: "Paste", exact: true }).press("Enter");
  await page.keyboard.insertText(exportOf([working("Plan", 0), build, working("Review", 2)]));
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  const step = page.getByLabel("Step", { exact: true });
  await expect(step).toBeFocused();
  await choose(page, 1);
  await page.getByRole("button", { name: "Next warning" }).press("Enter");
  await expect(step).toBeFocused();
  await expect(warning(page, "Codex")).toBeVisible();
});
