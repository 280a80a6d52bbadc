// Playwright drives only its own build of Firefox, so the system's gets another driver.
import { pathToFileURL } from "node:url";

import { expect, test } from "@playwright/test";
import { launch } from "puppeteer-core";

import { commandLine } from "./support.ts";

test("in Firefox a warning is resolved, undone and redone, pins are migrated, and both download", async () => {
  const browser = await launch({ browser: "firefox", executablePath: process.env.FIREFOX, defaultViewport: { width: 1280, height: 900 } });
  try {
    const page = await browser.newPage();
    await page.goto(pathToFileURL("site/index.html").href);
    const press = (text) => page.locator(`body >>> button::-p-text(${text})`).click();
    const status = () => page.$eval(".badge", (badge) => badge.textContent);
    const open = async (name) => {
      await (await page.waitForSelector("header [type=file]")).uploadFile(`../../examples/${name}`);
      await page.waitForSelector(`h2 ::-p-text(${name})`);
    };
    const downloaded = async () => {
      await page.evaluate(() => {
        URL.createObjectURL = (blob) => ((globalThis.blob = blob), "#");
        HTMLAnchorElement.prototype.click = () => {};
      });
      await press("Download");
      return page.evaluate(() => globalThis.blob.text());
    };

    await open("forgotten-restore.yml");
    for (const [button, expected] of [["Restore original", "No warnings"], ["Undo", "1 warning in this file"], ["Redo", "No warnings"]]) {
      await press(button);
      await expect.poll(status).toBe(expected);
    }
    expect(commandLine(["check", "-", "--deny-warnings"], await downloaded())).toContain("0 warnings");
    await open("pinned-profiles.yml");
    await press("Migrate pins");
    await press("Apply");
    expect(await downloaded()).toContain("configure_session");
  } finally {
    await browser.close();
  }
});
