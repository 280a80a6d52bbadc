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
  expect(await page.evaluate(() => globalThis.kept[1])).toEqual(steps[1]);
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
