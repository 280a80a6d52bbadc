import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  // A test of the released Kandev runs this one, once it has that server's replies.
  testIgnore: process.env.KANDEV_TEST_REPLIES ? [] : "kandev.spec.ts",
  globalSetup: "./tests/setup.ts",
  reporter: "list",
  timeout: 120_000,
  expect: { timeout: 15_000 },
  use: { actionTimeout: 15_000, launchOptions: { executablePath: process.env.CHROMIUM } },
});
