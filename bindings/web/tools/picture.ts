// Takes the README's picture of the built page.
import { pathToFileURL } from "node:url";

import { chromium } from "@playwright/test";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "" });
const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
await page.goto(pathToFileURL("site/index.html").href);
await page.getByLabel("Examples").selectOption("Forgotten restore");
await page.locator(".move.lit").first().waitFor({ state: "attached" });
await page.screenshot({ path: "../../docs/editor.png" });
await browser.close();
