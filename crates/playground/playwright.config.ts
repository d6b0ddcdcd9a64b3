// The browser tests, which run in the system's Chromium against `build/site`.

import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const ADDRESS = "127.0.0.1:8055";

function findChromium(): string {
  return execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
}

export default defineConfig({
  testDir: "tests",
  outputDir: "build/test-results",
  forbidOnly: true,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    baseURL: `http://${ADDRESS}`,
    actionTimeout: 30_000,
    launchOptions: { executablePath: process.env.CHROMIUM ?? findChromium() },
  },
  webServer: {
    command: `esbuild --servedir=build/site --serve=${ADDRESS} --watch=forever --log-level=warning`,
    url: `http://${ADDRESS}`,
  },
});
