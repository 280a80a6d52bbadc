import { expect, test } from "@playwright/test";

import { card, expectAccessible, expectFitsPhone, exportOf, mount, override, savedRules, select, setting, twoSteps, warning, withRules } from "./support.ts";

const codex = setting("codex", "gpt-6-luna");

test("the rules appear below the WIP controls only once the box is checked", async ({ page }) => {
  await mount(page, [{ name: "Plan" }], 0);
  const rules = page.getByRole("group", { name: "Session rules" });
  await expect(rules).toBeHidden();
  await expect(override(page)).toHaveAccessibleDescription(/original conversation tab.*5\.6 Sol.*5\.6 Luna/);
  await override(page).check();
  const [profile, box, wip, list] = await Promise.all([page.getByLabel("Agent profile"), override(page), page.getByLabel("WIP limit"), rules].map((part) => part.boundingBox()));
  expect([box.x > profile.x + profile.width, box.y < profile.y + profile.height, wip.y > box.y, list.y > wip.y]).toEqual([true, true, true, true]);
});

test("a profile and the box exclude each other, and the rules come back", async ({ page }) => {
  await mount(page, twoSteps(codex), 0);
  await page.getByLabel("Agent profile").selectOption("Claude");
  await expect(override(page)).toBeDisabled();
  await expect(page.getByText("1 rule is set aside")).toBeVisible();
  expect(await savedRules(page)).toBeUndefined();
  await page.getByLabel("Agent profile").selectOption("Keep the current agent");
  await override(page).check();
  expect(await savedRules(page)).toEqual([codex]);
});

test("a family with capabilities but no profile is not offered", async ({ page }) => {
  const list = [select("model", ["a"])];
  await mount(page, [{ name: "Plan" }], 0, { profiles: [{ id: "p", name: "P", agent_name: "codex-acp" }], capabilities: { codex: list, grok: list } });
  await override(page).check();
  await page.getByRole("button", { name: "Add rule" }).click();
  await expect(page.getByLabel("Agent family").getByRole("option")).toHaveText(["Codex"]);
  await expect(page.getByRole("button", { name: "Add rule" })).toBeHidden();
});

for (const [button, rule] of Object.entries({ Keep: { operation: "keep" }, "Restore original": { operation: "restore_original" }, "Choose new": { operation: "set", model: "opus" } })) {
  test(`${button} resolves a warning for its family alone`, async ({ page }) => {
    await mount(page, twoSteps(codex, setting("claude", "haiku")), 1);
    await expect(warning(page, "Claude")).toContainText("may run Claude with model Haiku from Implement");
    await warning(page, "Claude").getByRole("button", { name: button }).click();
    await expect(warning(page, "Claude")).toBeHidden();
    await expect(warning(page, "Codex")).toBeVisible();
    await expect(card(page, "Claude").getByLabel("Agent family")).toBeFocused();
    expect(await savedRules(page)).toEqual([{ agent_name: "claude-acp", ...rule }]);
  });
}

test("a step that a cycle re-enters changed is warned of", async ({ page }) => {
  const steps = [
    { name: "Plan", position: 0, events: { on_turn_complete: [{ type: "move_to_next" }] } },
    { name: "Work", position: 1, events: { on_enter: withRules(codex), on_turn_complete: [{ type: "move_to_previous" }] } },
  ];
  await mount(page, steps, 0);
  await expect(warning(page, "Codex")).toContainText("from Work");
});

test("a read-only workflow shows rules and warnings, and nothing can be changed", async ({ page }) => {
  const steps = twoSteps(codex);
  steps[1].events = { on_enter: withRules(setting("claude", "opus")) };
  await mount(page, steps, 1, { is_read_only: true });
  await expect(warning(page, "Codex")).toBeVisible();
  await expect(card(page, "Claude").getByLabel("Model")).toHaveValue("opus");
  await expect(page.locator("kandev-rule-editor").locator("button, select:enabled, [type=checkbox]:enabled")).toHaveCount(0);
});

test("a failed probe leaves a rule readable and removable, and blocks only a new set", async ({ page }) => {
  await mount(page, twoSteps(codex), 0, { capabilities: { codex: { status: "failed", error: "codex is not on the path" } } });
  await expect(card(page, "Codex")).toContainText("codex is not on the path");
  await expect(card(page, "Codex").getByLabel("Model")).toHaveValue("gpt-6-luna");
  await page.getByRole("button", { name: "Remove rule" }).click();
  expect(await savedRules(page)).toBeUndefined();
  await page.getByRole("button", { name: "Add rule" }).click();
  await expect(page.getByRole("option", { name: "Set new values" })).toHaveAttribute("disabled");
});

test("a saved model that is no longer offered stays, marked", async ({ page }) => {
  await mount(page, twoSteps(setting("codex", "gpt-1")), 0);
  await expect(card(page, "Codex").getByLabel("Model")).toHaveValue("gpt-1");
  await expect(card(page, "Codex").getByLabel("Model")).toHaveAccessibleDescription("Saved, but no longer offered.");
});

test("a new model's options are asked for once, and saving waits", async ({ page }) => {
  const reply = { supports_dynamic_models: true, config_options: [select("model", ["a", "b"]), select("effort", ["max"])] };
  await mount(page, twoSteps({ ...setting("codex", "a"), config_options: { effort: "max" } }), 0, { capabilities: { codex: reply } });
  await card(page, "Codex").getByLabel("Model").selectOption("b");
  await expect(page.getByRole("button", { name: "Save" })).toBeDisabled();
  expect(await page.evaluate(() => globalThis.asked)).toEqual([{ family: "codex-acp", model: "b" }]);
  await page.evaluate((options) => globalThis.editor.provideOptions("codex-acp", "b", options), [select("speed", ["fast"])]);
  await expect(page.getByRole("button", { name: "Save" })).toBeEnabled();
  await expect(card(page, "Codex").getByLabel("speed")).toBeVisible();
  expect(await savedRules(page)).toEqual([setting("codex", "b")]);
});

const dynamic = { capabilities: { codex: { supports_dynamic_models: true, config_options: [select("model", ["a", "b"]), select("effort", ["max"])] } } };
const onMax = (model) => ({ ...setting("codex", model), config_options: { effort: "max" } });

test("the host hears of a late look-up and of an undo on a step that is no longer shown", async ({ page }) => {
  await mount(page, twoSteps(onMax("a")), 0, dynamic);
  await card(page, "Codex").getByLabel("Model").selectOption("b");
  await page.evaluate(() => globalThis.show(1));
  await expect(warning(page, "Codex")).toBeVisible();
  await page.evaluate((options) => globalThis.editor.provideOptions("codex", "b", options), [select("speed", ["fast"])]);
  await expect(page.getByRole("button", { name: "Save" })).toBeEnabled();
  const lastTwo = () => page.evaluate(() => globalThis.saved.slice(-2));
  const asSent = (rule) => twoSteps(rule).slice(0, 2).map((step) => ({ agent_profile_id: "", events: {}, ...step }));
  expect(await lastTwo()).toEqual(asSent(setting("codex", "b")));
  await page.evaluate(() => globalThis.editor.undo());
  expect(await lastTwo()).toEqual(asSent(onMax("a")));
});

test("a failed look-up keeps the saved values, and can be tried again", async ({ page }) => {
  await mount(page, twoSteps(onMax("a")), 0, dynamic);
  await card(page, "Codex").getByLabel("Model").selectOption("b");
  await page.evaluate(() => globalThis.editor.provideOptions("codex", "b", { status: "failed", error: "503" }));
  await expect(page.getByRole("button", { name: "Save" })).toBeEnabled();
  expect(await savedRules(page)).toEqual([onMax("b")]);
  await page.getByRole("button", { name: "Try again" }).click();
  await expect.poll(() => page.evaluate(() => globalThis.asked.length)).toBe(2);
});

test("a step that stopped waiting is reported after a load, or on return to its workflow", async ({ page }) => {
  await mount(page, twoSteps(), 0);
  const heard = await page.evaluate(([document, context, options]) => {
    const [editor, heard] = [new globalThis.Editor({ document, context: { ...globalThis.example, ...context } }), []];
    const choose = () => editor.apply(0, { edit: "set_field", rule: "codex", field: { kind: "model" }, value: "b" });
    editor.subscribe((steps) => heard.push(...steps.map((step) => editor.canSave(step))));
    choose();
    editor.load(document);
    choose();
    editor.showWorkflow(1);
    editor.provideOptions("codex", "b", options);
    editor.showWorkflow(0);
    return heard;
  }, [exportOf(twoSteps(onMax("a")), twoSteps(codex)), dynamic, [select("speed", ["fast"])]]);
  expect(heard).toEqual([false, true, false, true]);
});

test("rules that are set aside follow a renamed step", async ({ page }) => {
  await mount(page, twoSteps(codex), 0);
  await override(page).uncheck();
  await page.evaluate(() => globalThis.editor.load(globalThis.editor.save().document.replace("Implement", "Build")));
  await override(page).check();
  expect(await savedRules(page)).toEqual([codex]);
  await override(page).uncheck();
  await page.evaluate(() => globalThis.editor.load('[{"name": "Other", "position": 0}, {"name": "Board", "position": 1}]'));
  await expect(page.getByText("set aside")).toBeHidden();
});

test("the selector works alone, and shows what its host decides", async ({ page }) => {
  await mount(page, [{ name: "Plan" }], 0);
  const model = page.getByRole("region", { name: "Chat" }).getByLabel("Model");
  await model.selectOption("sonnet");
  await model.selectOption("haiku");
  await expect(model).toHaveValue("sonnet");
});

test("the keyboard alone adds, changes and removes a rule without losing focus", async ({ page }) => {
  await mount(page, [{ name: "Plan" }], 0);
  const press = async (keys, focused) => {
    for (const key of keys.split(" ")) await page.keyboard.press(key);
    await expect(focused).toBeFocused();
  };
  await press("Tab Tab Space", override(page));
  await press("Tab Tab Enter", card(page, "Codex").getByLabel("Agent family"));
  await press("ArrowDown", card(page, "Claude").getByLabel("Agent family"));
  await press("Tab Tab ArrowDown", card(page, "Claude").getByLabel("Model"));
  await press("Tab ArrowDown", card(page, "Claude").getByLabel("Effort"));
  expect(await savedRules(page)).toEqual([{ ...setting("claude-acp", "sonnet"), config_options: { effort: "low" } }]);
  await press("Tab Enter", page.getByRole("button", { name: "Add rule" }));
});

test("markup in a step name, a model name or a probe's error stays text", async ({ page }) => {
  const markup = '<img src=x onerror="globalThis.ran=1">';
  const steps = twoSteps(setting("codex", markup));
  steps[0].name = markup;
  steps[1].events = { on_enter: withRules(setting("claude", markup)) };
  await mount(page, steps, 1, { capabilities: { claude: { status: "failed", error: markup } } });
  await expect(warning(page, "Codex")).toContainText(`model ${markup} from ${markup}`);
  await expect(card(page, "Claude").locator(".error")).toHaveText(markup);
  await expect(page.locator("img")).toHaveCount(0);
});

test("a CSS property themes it", async ({ page }) => {
  await mount(page, twoSteps(codex), 0);
  await page.addStyleTag({ content: "main { --kandev-surface: rgb(1, 2, 3) }" });
  await expect(card(page, "Codex").getByLabel("Model")).toHaveCSS("background-color", "rgb(1, 2, 3)");
});

for (const width of [320, 390]) {
  test.describe(`on a phone of ${width} px`, () => {
    test.use({ viewport: { width, height: 640 }, hasTouch: true, isMobile: true });

    test("Codex and Claude rules are added by touch, with 80-character models", async ({ page }) => {
      const long = "m".repeat(80);
      const list = [select("model", ["short", long]), select("effort", ["low", "max"])];
      await mount(page, twoSteps(setting("gemini", long)), 1, { capabilities: { codex: list, claude: list } });
      await override(page).tap();
      for (const family of ["Codex", "Claude"]) {
        await page.getByRole("button", { name: "Add rule" }).tap();
        await card(page, family).getByLabel("Model").selectOption(long);
        await card(page, family).getByLabel("effort").selectOption("max");
      }
      expect((await savedRules(page)).map((rule) => rule.model)).toEqual([long, long]);
      await expectFitsPhone(page);
      await expectAccessible(page);
    });
  });
}
