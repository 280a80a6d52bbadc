import { expect, test } from "@playwright/test";

import { answer, card, keptRule, mountForm, override, press, select, setting, twoSteps } from "./support.ts";

const models = { supports_dynamic_models: true, config_options: [select("model", ["a", "b"]), select("effort", ["max", "low"])] };
const withEffort = (model, effort) => ({ ...setting("codex", model), config_options: { effort } });
const steps = twoSteps(withEffort("a", "max"));
const withoutEffort = [select("speed", ["fast"])];
const save = (page) => page.getByRole("button", { name: "Save" });

async function show(page, index, isOpen) {
  await page.evaluate((state) => globalThis.show(state), [index, isOpen]);
  await expect(override(page)).toBeVisible({ visible: isOpen });
}

test("the form keeps the shown step through an undo on another", async ({ page }) => {
  await mountForm(page, steps, models);
  await card(page, "Codex").getByLabel("effort").selectOption("low");
  await show(page, 1, true);
  await expect(card(page, "Codex")).toBeHidden();
  await page.evaluate(() => globalThis.editor.undo());
  await keptRule(page, 0).toEqual(withEffort("a", "max"));
  expect(await page.evaluate(() => globalThis.kept[1])).toEqual({ ...steps[1], agent_profile_id: "", events: {} });
});

test("the form hears of an undo while its panel is closed", async ({ page }) => {
  await mountForm(page, steps, models);
  await card(page, "Codex").getByLabel("effort").selectOption("low");
  await keptRule(page, 0).toEqual(withEffort("a", "low"));
  await show(page, 0, false);
  await page.evaluate(() => globalThis.editor.undo());
  await keptRule(page, 0).toEqual(withEffort("a", "max"));
});

test.describe("during a look-up", () => {
  test.beforeEach(async ({ page }) => {
    await mountForm(page, steps, models);
    await card(page, "Codex").getByLabel("Model").selectOption("b");
    await expect(save(page)).toBeDisabled();
  });

  test.afterEach(async ({ page }) => {
    await keptRule(page, 0).toEqual(setting("codex", "b"));
    await expect(save(page)).toBeEnabled();
  });

  test("the panel is closed", async ({ page }) => {
    await show(page, 0, false);
    await answer(page, 0, withoutEffort);
  });

  test("a listener further up misses the answer until the panel opens", async ({ page }) => {
    await page.evaluate(() => addEventListener("stepchange", ({ detail }) => (globalThis.heard = detail.canSave)));
    await show(page, 0, false);
    await answer(page, 0, withoutEffort);
    await show(page, 0, true);
    await page.waitForFunction(() => globalThis.heard);
  });

  test("the rule goes through keep", async ({ page }) => {
    for (const operation of ["keep", "set"]) await card(page, "Codex").getByLabel("Operation").selectOption(operation);
    await expect(save(page)).toBeDisabled();
    await answer(page, 0, withoutEffort);
  });

  for (const reply of [{ status: "failed" }, { error: "no such agent" }, { error: "" }, null, undefined, { status: "probing" }, {}, "<html>", [7]]) {
    test(`the reply ${JSON.stringify(reply)} takes nothing away, and a second try counts`, async ({ page }) => {
      await answer(page, 0, reply);
      await expect(save(page)).toBeEnabled();
      await keptRule(page, 0).toEqual(withEffort("b", "max"));
      await press(page, "Try again");
      await expect(save(page)).toBeDisabled();
      await answer(page, 1, withoutEffort);
    });
  }

  test("undo, a new context and redo ask again, though another step is shown", async ({ page }) => {
    await show(page, 1, true);
    await page.evaluate((codex) => {
      globalThis.editor.undo();
      globalThis.editor.setContext({ capabilities: { codex } });
      globalThis.editor.redo();
    }, models);
    await answer(page, 1, withoutEffort);
  });
});

test("a cancelled form hears nothing of a late look-up", async ({ page }) => {
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await mountForm(page, steps, models);
  await card(page, "Codex").getByLabel("Model").selectOption("b");
  await page.evaluate((original) => {
    globalThis.keep(0, () => original, true);
    globalThis.end(globalThis.editor);
  }, steps[0]);
  await show(page, 0, false);
  await answer(page, 0, withoutEffort);
  await page.waitForTimeout(100);
  await keptRule(page, 0).toEqual(withEffort("a", "max"));
  expect(errors).toEqual([]);
});

test("the host's own edits to a step outlast the next event", async ({ page }) => {
  await mountForm(page, steps, models);
  const start = { type: "auto_start_agent" };
  await page.evaluate((start) => globalThis.keep(0, (step) => ({ ...step, wip_limit: 3, events: { on_enter: [...step.events.on_enter, start] } }), true), start);
  await card(page, "Codex").getByLabel("effort").selectOption("low");
  await keptRule(page, 0).toEqual(withEffort("a", "low"));
  expect(await page.evaluate(() => [globalThis.kept[0].wip_limit, Object.keys(globalThis.kept[0].events), globalThis.kept[0].events.on_enter[1]])).toEqual([3, ["on_enter"], start]);
});

test("loading the original after a failed look-up brings back its options, and no old remark", async ({ page }) => {
  const onLow = twoSteps({ ...withEffort("a", "max"), config_options: { effort: "gone" } });
  await mountForm(page, onLow, models);
  await card(page, "Codex").getByLabel("Model").selectOption("b");
  await answer(page, 0, { status: "failed" });
  await override(page).uncheck();
  await page.evaluate((original) => globalThis.editor.load(JSON.stringify(original)), onLow);
  await expect(card(page, "Codex").getByLabel("effort")).toHaveValue("gone");
  await expect(page.getByText("will not be saved")).toBeHidden();
});

test("an older look-up that fails leaves a newer one's list", async ({ page }) => {
  await mountForm(page, steps, models);
  await card(page, "Codex").getByLabel("Model").selectOption("b");
  await answer(page, 0, withoutEffort);
  await page.evaluate(() => globalThis.editor.provideOptions("codex", "b", { status: "failed" }));
  await expect(card(page, "Codex").getByLabel("speed")).toBeVisible();
  await expect(page.getByRole("button", { name: "Try again" })).toBeHidden();
});
