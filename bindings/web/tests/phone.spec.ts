import { expect, test } from "@playwright/test";

import { card, download, exportOf, openPage, override, setting, twoSteps, warning, withRules } from "./support.ts";

test.use({ viewport: { width: 390, height: 700 }, hasTouch: true, isMobile: true });

const luna = setting("codex", "gpt-6-luna");
const boardWithOneRule = exportOf([{ name: "Work", position: 0, events: { on_enter: withRules(luna) } }]);
const button = (within, name) => within.getByRole("button", { name }).first();
const rulesIn = async (page) => JSON.parse(await download(page)).workflows[0].steps[0].events?.on_enter?.[0].config.rules;

/** Taps `control` twice. Before the second tap, `otherButton` is put under the finger, as some layout would. */
async function doubleTap(page, control, otherButton, betweenTaps = async () => {}) {
  await control.scrollIntoViewIfNeeded();
  const box = await control.boundingBox();
  const point = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  const client = await page.context().newCDPSession(page);
  const start = Date.now() / 1000;
  // The taps carry their own times, so that a slow machine doesn't part them.
  const tap = async (timestamp) => {
    for (const type of ["mousePressed", "mouseReleased"]) await client.send("Input.dispatchMouseEvent", { type, ...point, timestamp, button: "left", clickCount: 1 });
  };
  await tap(start);
  await betweenTaps();
  await otherButton.evaluate((element, { x, y }) => {
    element.style.cssText = "position: fixed; left: 0; top: 0; z-index: 9";
    const now = element.getBoundingClientRect();
    element.style.translate = `${x - 20 - now.x}px ${y - 20 - now.y}px`;
  }, point);
  await tap(start + 0.2);
}

test("a double tap on Bring it back removes nothing", async ({ page }) => {
  await openPage(page, boardWithOneRule);
  await override(page).uncheck();
  await doubleTap(page, button(page, "Bring it back"), button(page, "Remove rule"));
  expect(await rulesIn(page)).toEqual([luna]);
});

test("a double tap on Remove rule adds nothing", async ({ page }) => {
  await openPage(page, boardWithOneRule);
  await doubleTap(page, button(page, "Remove rule"), button(page, "Add rule"));
  expect(await rulesIn(page)).toBeUndefined();
});

test("a double tap on Keep resolves one family", async ({ page }) => {
  await openPage(page, exportOf(twoSteps(luna, setting("claude", "haiku"))));
  await doubleTap(page, button(warning(page, "Claude"), "Keep"), button(warning(page, "Codex"), "Keep"));
  await expect(page.getByRole("button", { name: "Keep", exact: true })).toHaveCount(1);
});

test("a double tap on the checkbox presses no other control", async ({ page }) => {
  await openPage(page, boardWithOneRule);
  await doubleTap(page, override(page), button(page, "Bring it back"));
  expect(await rulesIn(page)).toBeUndefined();
});

test("a tap after a choice from a list counts, however late the browser's timers are", async ({ page }) => {
  await openPage(page, exportOf(twoSteps(luna)));
  await page.getByLabel("Step", { exact: true }).selectOption("Implement");
  // From here on, no timer ever fires.
  await page.evaluate(() => { globalThis.setTimeout = () => 0; });
  const chooseModel = () => card(page, "Claude").getByLabel("Model").selectOption("Haiku");
  await doubleTap(page, button(page, "Add rule"), button(page, "Remove rule for Codex"), chooseModel);
  await expect(card(page, "Codex")).toHaveCount(0);
});

test("Show brings the step into view, and so does a refusal its reason", async ({ page }) => {
  await openPage(page, exportOf(twoSteps(luna, setting("claude", "haiku"), setting("gemini", "pro"))));
  await page.getByRole("button", { name: "Show" }).last().tap();
  await expect(page.getByRole("heading", { name: "Step settings" })).toBeInViewport();
  await page.getByLabel("Step", { exact: true }).selectOption("Implement");
  const family = card(page, "Gemini").getByLabel("Agent family");
  await family.evaluate((list) => {
    list.scrollIntoView();
    list.add(new Option("Unknown", "unknown"));
  });
  await family.selectOption("unknown");
  await expect(page.getByRole("alert")).toBeInViewport();
});
