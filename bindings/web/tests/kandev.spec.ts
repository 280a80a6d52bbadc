import { readFileSync, writeFileSync } from "node:fs";

import { expect, test } from "@playwright/test";

import { answer, card, download, exportOf, keptRule, mount, mountForm, openPage, override, press, setting, upload, withoutReview } from "./support.ts";

const file = process.env.KANDEV_TEST_REPLIES;
const { models, resolved, error, steps, profile } = JSON.parse(readFileSync(file, "utf8"));

test("Kandev's replies decide which effort a model keeps", async ({ page }) => {
  const onMax = (model) => ({ ...setting("codex", model), config_options: { reasoning_effort: "max" } });
  await mountForm(page, withoutReview(onMax("turbo")), models);
  const model = card(page, "Codex").getByLabel("Model");
  await model.selectOption("terra");
  await answer(page, 0, resolved.terra);
  await model.selectOption("mini");
  await answer(page, 1, error);
  await keptRule(page, 0).toEqual(onMax("mini"));
  await press(page, "Try again");
  await answer(page, 2, resolved.mini);
  await keptRule(page, 0).toEqual(setting("codex", "mini"));
});

test("a rule is written for Kandev to import", async ({ page }) => {
  await openPage(page, exportOf([{ name: "Edited", position: 0 }]));
  await upload(page, "Load probe", "kandev.json", JSON.stringify({ "kimi-acp": models }));
  await expect(page.getByText("Kimi probe")).toBeVisible();
  await override(page).check();
  await press(page, "Add rule");
  await card(page, "Kimi").getByLabel("reasoning_effort").selectOption("max");
  writeFileSync(`${file}.download`, await download(page));
});

test("each stepchange of a form is kept for Kandev to store", async ({ page }) => {
  await mount(page, steps, 0, { profiles: [{ id: profile, name: "Mine", agent_name: "kimi-acp" }], capabilities: { "kimi-acp": models } });
  const undo = () => page.evaluate(() => globalThis.editor.undo());
  const pin = (label) => page.getByLabel("Agent profile").selectOption({ label });
  await pin("Mine");
  await undo();
  await pin("Mine");
  await pin("Keep the current agent");
  await override(page).check();
  await press(page, "Add rule");
  await undo();
  await press(page, "Add rule");
  await pin("Mine");
  await undo();
  writeFileSync(`${file}.changes`, JSON.stringify(await page.evaluate(() => globalThis.saved)));
});
