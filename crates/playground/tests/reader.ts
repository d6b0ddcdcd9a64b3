// What a reader does with the page, and sees on it.

import { deflateSync } from "node:zlib";
import { test as base, expect, type Page } from "@playwright/test";

/** Opens the page, and fails a test in which it throws or asks another host for anything. */
export const test = base.extend({
  page: async ({ page, baseURL }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on(
      "request",
      (request) => request.url().startsWith(`${baseURL}/`) || faults.push(request.url()),
    );
    await page.goto("/");
    await expect(page.getByRole("status")).toHaveText("Ready");
    await use(page);
    expect(faults).toEqual([]);
  },
});

/** The address that shares `source`. */
export function link(source: string): string {
  return `/#code=${deflateSync(source).toString("base64url")}`;
}

export async function run(page: Page, status: string): Promise<void> {
  await page.getByRole("button", { name: "Run" }).click();
  await expect(page.getByRole("status")).toHaveText(status);
}

/** Opens an entry of the menu, and waits until the page has done so. */
export async function choose(page: Page, label: string): Promise<void> {
  const opened = await page.evaluateHandle(() => ({
    promise: new Promise((done) => addEventListener("hashchange", () => setTimeout(done))),
  }));
  await page.getByLabel("Example").selectOption({ label });
  await opened.evaluate(({ promise }) => promise);
}

export async function type(page: Page, source: string): Promise<void> {
  await page.getByLabel("Script").press("ControlOrMeta+a");
  await page.keyboard.insertText(source);
}

export async function runExample(page: Page, label: string, status = "Finished"): Promise<void> {
  await choose(page, label);
  await run(page, status);
}

export async function runSource(page: Page, source: string, status = "Finished"): Promise<void> {
  await type(page, source);
  await run(page, status);
}

export async function stop(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Stop" }).click();
  await expect(page.getByRole("status")).toHaveText("Stopped");
}

export async function output(page: Page): Promise<string> {
  return (await page.getByLabel("Output").textContent()) ?? "";
}

/** The name of the lane in which each bar is drawn, from left to right. */
export function turns(page: Page): Promise<string> {
  return page.locator("#timeline").evaluate((timeline) => {
    const names = [...timeline.querySelectorAll(".names div")];
    const laneOf = (bar: Element) =>
      names.findLast((name) => name.getBoundingClientRect().top < bar.getBoundingClientRect().top);
    return [...timeline.querySelectorAll(".bar")].map((bar) => laneOf(bar)?.textContent).join(" ");
  });
}
