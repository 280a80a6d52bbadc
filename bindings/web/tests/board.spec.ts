import { expect, test } from "@playwright/test";

import { commandLine, expectAccessible, exportOf, openPage, press } from "./support.ts";

test("a step shows what it runs with, its conversation and its reset; an arrow its trigger", async ({ page }) => {
  const pin = (agent_name, model) => ({ agent_profile: { agent_name, model } });
  await openPage(page, exportOf([
    { name: "Plan", position: 0, ...pin("Claude", "haiku"), events: { on_turn_complete: [{ type: "move_to_next" }] } },
    { name: "Build", position: 1, ...pin("Codex", "gpt-6-luna") },
    { name: "Review", position: 2, events: { on_enter: [{ type: "reset_agent_context" }] } },
  ]));
  await expect(page.locator(".step")).toHaveText([/Claude · Haiku.*Conversation 1/s, /Codex · 6 Luna.*Conversation 2/s, /Codex · 6 Luna.*Conversation 3.*Context reset/s]);
  await expect(page.locator(".trigger")).toHaveText(["turn complete", "by hand"]);
  await expectAccessible(page);
});

test("60 branching steps stay readable, pan and zoom, and stay beside the settings", async ({ page }) => {
  const jump = (step_position) => [{ type: "move_to_step", config: { step_position } }];
  await openPage(page, exportOf(Array.from({ length: 60 }, (_, position) => ({
    name: `WWWW implementation of a feature with a long name ${position}`, position, events: { on_turn_complete: jump((position + 2 + (position % 3)) % 60) },
  }))));
  await page.getByLabel("Step", { exact: true }).selectOption("41");
  const chosen = page.locator(".step[aria-pressed=true]");
  await expect(chosen).toBeInViewport({ ratio: 1 });
  await expect(page.getByLabel("Agent profile")).toBeInViewport();
  const [box, title] = [await chosen.boundingBox(), chosen.locator(".title")];
  await expect(title).toHaveText(/^WWWW (implementation )?… (long )?(name )?41$/);
  expect([box.width >= 200, await title.evaluate((element) => element.scrollWidth <= element.clientWidth)]).toEqual([true, true]);

  await page.mouse.move(box.x + 20, box.y - 8);
  await page.mouse.down();
  await page.mouse.move(box.x + 20, box.y - 108, { steps: 4 });
  await page.mouse.up();
  await expect.poll(async () => Math.round(box.y - (await chosen.boundingBox()).y)).toBe(100);
  await press(page, "Zoom in");
  await expect.poll(async () => (await chosen.boundingBox()).width / box.width).toBeCloseTo(1.25);
  await press(page, "Fit");
  for (const step of [page.locator(".step").first(), page.locator(".step").last()]) await expect(step).toBeInViewport();
});

test("11 steps can be read when they are fitted, and 200 that move back to one are drawn apart", async ({ page }) => {
  const back = { on_turn_complete: [{ type: "move_to_step", config: { step_position: 0 } }] };
  const board = (length) => exportOf(Array.from({ length }, (_, position) => ({ name: `Step ${position}`, position, events: back })));
  await openPage(page, board(11));
  await press(page, "Fit");
  for (const step of await page.locator(".step").all()) await expect(step).toBeInViewport({ ratio: 1 });
  const letters = (step) => (parseFloat(getComputedStyle(step, "::after").fontSize) * step.getBoundingClientRect().width) / step.offsetWidth;
  await expect.poll(() => page.locator(".step").first().evaluate(letters)).toBeGreaterThan(12);

  await openPage(page, board(200), "large.json");
  expect(await page.locator(".step").evaluateAll((all) => new Set(all.map(({ style }) => style.left + style.top)).size)).toBe(200);
});

test("no label covers another, however many moves leave a step", async ({ page }) => {
  const triggers = ["turn_complete", "turn_start", "children_completed", "agent_error", "comment", "heartbeat"];
  const to = (step_position) => [{ type: "move_to_step", config: { step_position } }];
  const events = (position) => Object.fromEntries(triggers.map((trigger, number) => [`on_${trigger}`, to((position + 6 + number * (position % 3)) % 7)]));
  await openPage(page, exportOf(Array.from({ length: 7 }, (_, position) => ({ name: `Step ${position}`, position, events: events(position) }))));
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 800 });
    const covered = () => page.locator(".trigger, .step").evaluateAll((all) => {
      const boxes = all.map((element) => [element.textContent, element.getBoundingClientRect()]);
      const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
      return boxes.filter(([, box], at) => boxes.slice(0, at).some(([, other]) => meet(box, other))).map(([text]) => text);
    });
    await expect.poll(covered).toEqual([]);
  }
});

test("11 steps open with no column cut off, long ids keep what differs, and the colours are the graph's", async ({ page }) => {
  const id = (position) => `example/DeepInfra/deepseek-ai/DeepSeek-V3.${position}-Terminus`;
  const steps = Array.from({ length: 11 }, (_, position) => ({ name: `Step ${position}`, position, events: { on_enter: [{ type: "auto_start_agent" }] } }));
  for (const step of steps.slice(1, 9)) step.agent_profile = { agent_name: "OpenCode", model: id(step.position) };
  await page.setViewportSize({ width: 1280, height: 800 });
  await openPage(page, exportOf(steps));
  await expect.poll(() => page.locator(".window").evaluate((window) => window.scrollWidth - window.clientWidth)).toBe(0);
  const lines = await page.locator(".step .top + .spoken + .line").allTextContents();
  expect(new Set(lines.slice(1, 9).filter((line) => line.startsWith("OpenCode · "))).size).toBe(8);
  const inGraph = [...commandLine(["graph", "-", "--no-config"], exportOf(steps)).matchAll(/:::(\w+)/g)].map(([, colour]) => colour);
  expect(await page.locator(".step").evaluateAll((all) => all.map(({ classList }) => classList[1]))).toEqual(inGraph);
  await expect(page.getByRole("list", { name: "Colours" }).getByRole("listitem")).toHaveCount(4);
});
