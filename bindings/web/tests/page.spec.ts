import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { expect, test } from "@playwright/test";

import { card, commandLine, download, drop, expectAccessible, expectFitsPhone, override, setting, twoSteps, upload, warning } from "./support.ts";

const PLAIN = `\ufeff# Our board
version: 1
type: kandev_workflow
workflows:
  - name: Board
    steps:
      - {name: Plan, position: -1, events: {on_enter: [{type: auto_start_agent}]}}
      - name: Work # the long one
        position: 0
        events:
          on_turn_complete:
            - type: move_to_next
      - name: 'Review'
        position: 1
`.replaceAll("\n", "\r\n");

test.beforeEach(async ({ page }) => {
  await page.goto(pathToFileURL("site/index.html").href);
  await expect(override(page)).toBeVisible();
});

for (const width of [320, 390]) {
  test.describe(`on a phone of ${width} px`, () => {
    test.use({ viewport: { width, height: 700 }, hasTouch: true, isMobile: true });

    test("a file gets rules, loses its warnings, and is downloaded with only lines added", async ({ page }) => {
      const requests = [];
      page.on("request", (request) => /^(https?|wss?):/.test(request.url()) && requests.push(request.url()));
      await upload(page, "Open file", "board.yml", PLAIN);
      await expect(page.getByRole("heading", { name: "board.yml" })).toBeVisible();
      await page.getByRole("button", { name: /^Work/ }).tap();
      await override(page).tap();
      for (const [family, model] of [["Codex", "6 Luna"], ["Claude", "Haiku"]]) {
        await page.getByRole("button", { name: "Add rule" }).tap();
        await card(page, family).getByLabel("Model").selectOption(model);
      }
      await page.getByRole("button", { name: /Review.*Warning/ }).tap();
      await expect(page.locator(".move.lit")).toHaveCount(1);
      await warning(page, "Codex").getByRole("button", { name: "Restore original" }).tap();
      await expectFitsPhone(page);
      await expectAccessible(page);
      await warning(page, "Claude").getByRole("button", { name: "Keep" }).tap();

      const text = await download(page);
      expect(commandLine(["check", "-", "--deny-warnings"], text)).toContain("0 errors, 0 warnings");
      const unseen = PLAIN.split("\r\n");
      for (const line of text.split("\r\n")) if (line === unseen[0]) unseen.shift();
      expect(unseen).toEqual([]);
      expect(requests).toEqual([]);
    });
  });
}

test("undo returns to the very text that was opened", async ({ page }) => {
  await override(page).uncheck();
  await page.getByRole("button", { name: "Undo" }).click();
  expect(await download(page)).toBe(readFileSync("../../examples/plan-implement-review.yml", "utf8"));
  await expectAccessible(page);
});

test("the board is coloured for the chosen family", async ({ page }) => {
  await page.getByRole("button", { name: "Paste" }).click();
  const steps = twoSteps(setting("codex", "<b>x</b>"), { agent_name: "claude", operation: "keep" });
  steps[1].name = "<img src=x>";
  await page.getByLabel("Workflow text").fill(JSON.stringify(steps));
  await page.getByRole("button", { name: "Open text" }).click();
  await expect(page.locator(".step")).toHaveClass([/changed/, /changed/, /warned/]);
  await page.getByLabel("Colour the board for").selectOption("Claude");
  await expect(page.locator(".step")).toHaveClass([/original/, /original/, /original/]);
  await expect(page.locator("img, b")).toHaveCount(0);
});

test("every kind of warning is counted, and the next one is a tap away", async ({ page }) => {
  await upload(page, "Open file", "typo.json", JSON.stringify(twoSteps(setting("codx", "luna"))));
  await expect(page.getByRole("status")).toHaveText("2 warnings in this file");
  await expect(page.locator("kandev-rule-editor").getByText("Did you mean codex?")).toBeVisible();
  await page.getByRole("button", { name: "Next warning" }).click();
  await expect(page.locator("kandev-rule-editor").getByText("Review may run codx")).toBeVisible();
  await expect(page.locator("kandev-rule-editor").getByText("Correct the agent's name first")).toBeVisible();
});

test("a dropped file opens, with its errors listed", async ({ page }) => {
  await drop(page, { "dropped.yml": "- {name: A, wip_limit: -1}" });
  await expect(page.getByRole("region", { name: "Errors" })).toContainText("Line 1: wip_limit is negative");
});

test("a file that is no workflow says why, and loses nothing", async ({ page }) => {
  await upload(page, "Open file", "broken.yml", "a: [");
  await expect(page.getByRole("alert")).toContainText("Cannot open broken.yml: line 1");
  await expect(card(page, "Codex")).toBeVisible();
});

test("a probe's output replaces the example models", async ({ page }) => {
  await upload(page, "Load probe", "probe.json", JSON.stringify({ "codex-acp": [{ id: "model", type: "select", currentValue: "new", options: [{ value: "new", name: "Brand new" }] }] }));
  await card(page, "Codex").getByLabel("Model").selectOption("Brand new");
  await page.getByLabel("Examples").selectOption("Forgotten restore");
  // The question whether to discard the edit is answered with no.
  await expect(card(page, "Codex").getByLabel("Model")).toHaveValue("new");
});
