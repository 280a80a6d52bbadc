import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  globalSetup: "./tests/setup.ts",
  reporter: "list",
  timeout: 120_000,
  expect: { timeout: 15_000 },
  use: { actionTimeout: 15_000, launchOptions: { executablePath: process.env.CHROMIUM } },
});
