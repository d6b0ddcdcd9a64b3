// Keeping edits, sharing them, and the rest of the page round the editor.

import { expect, type Locator, type Page } from "@playwright/test";
import { choose, link, output, run, test, type } from "./reader";

const FIRST = "Transfers with coro.lua";

async function expectOpen(page: Page, title: string, code: string): Promise<void> {
  await expect(page.locator("#examples option:checked")).toHaveText(title);
  await expect(page.getByLabel("Script")).toContainText(code);
}

test("an edit outlives a reload, another example and its tab", async ({ page, context }) => {
  await type(page, "print 'mine'");
  await page.reload();
  await expectOpen(page, `${FIRST} (edited)`, "print 'mine'");

  await choose(page, "An endless loop");
  await page.getByLabel("Script").press("ControlOrMeta+z");
  await expectOpen(page, "An endless loop", "spinning");
  await choose(page, `${FIRST} (edited)`);
  await expectOpen(page, `${FIRST} (edited)`, "print 'mine'");

  const other = await context.newPage();
  await other.goto("/");
  await expectOpen(other, `${FIRST} (edited)`, "print 'mine'");
  await type(other, "print 'theirs'");
  await page.reload();
  await expectOpen(page, `${FIRST} (edited)`, "print 'mine'");
});

test("the menu and the editor agree after Back and Forward", async ({ page }) => {
  await choose(page, "A lazy task");
  await type(page, "print 'mine'");
  await choose(page, "An endless loop");
  await page.getByRole("link", { name: "Manual" }).click();
  await expect(page.getByRole("link", { name: "Contents" })).toBeVisible();
  await page.goBack();
  await expectOpen(page, "An endless loop", "spinning");
  await page.goBack();
  await expectOpen(page, "A lazy task (edited)", "print 'mine'");
  await page.goBack();
  await expectOpen(page, FIRST, "foo1");
  await page.goForward();
  await expectOpen(page, "A lazy task (edited)", "print 'mine'");
});

test("Reset puts the original back, and can be undone", async ({ page }) => {
  await type(page, "print 'mine'");
  await page.getByRole("button", { name: "Reset" }).click();
  await expectOpen(page, FIRST, "foo1");
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
  await page.getByLabel("Script").press("ControlOrMeta+z");
  await expectOpen(page, `${FIRST} (edited)`, "print 'mine'");
});

test("an edit that cannot be stored says so, and lasts as long as the page", async ({ page }) => {
  await page.evaluate(() => {
    Storage.prototype.setItem = () => {
      throw new DOMException("full", "QuotaExceededError");
    };
  });
  await type(page, "print 'mine'");
  await expect(page.getByRole("alert")).toContainText("did not store the edit");
  await choose(page, "An endless loop");
  await page.goBack();
  await expectOpen(page, `${FIRST} (edited)`, "print 'mine'");
});

test("a link carries code as text, which runs only when asked", async ({ page, browser }) => {
  const text = "</script><img src=x onerror=alert(1)> é 日本 &#%+";
  await type(page, `print "${text}"`);
  await page.getByLabel("Virtual time").check();
  await page.getByRole("button", { name: "Share" }).click();
  await expect(page.getByLabel("Link")).toBeFocused();

  const other = await browser.newPage();
  await other.goto(await page.getByLabel("Link").inputValue());
  await expect(other.getByRole("status")).toHaveText("Ready");
  await expectOpen(other, "Shared script 1", `print "${text}"`);
  await expect(other.getByLabel("Virtual time")).toBeChecked();
  await expect(other.locator("main img")).toHaveCount(0);
  expect(await output(other)).toBe("");
  await run(other, "Finished");
  expect(await output(other)).toBe(`${text}\n`);
  await other.close();
});

test("a shared script replaces no edit, and keeps its own", async ({ page }) => {
  await type(page, "print 'mine'");
  await page.goto(link("print 'theirs'"));
  await expectOpen(page, "Shared script 1", "print 'theirs'");
  await type(page, "print 'ours'");
  await page.reload();
  await expectOpen(page, "Shared script 1 (edited)", "print 'ours'");
  await page.goBack();
  await expectOpen(page, `${FIRST} (edited)`, "print 'mine'");
});

test("a bad link says what is wrong with it", async ({ page }) => {
  for (const [address, cause] of [
    [link("print 'cut short'").slice(0, -4), "damaged"],
    [link(" ".repeat(50_000_000)), "at most 1 MB"],
    ["/#code=!", "damaged"],
    ["/#no-such-thing", "no example"],
  ] as const) {
    await page.goto(address);
    await expect(page.getByRole("alert")).toContainText(cause);
    await expectOpen(page, FIRST, "foo1");
  }
});

/** The contrast of an element's text with what is behind it, as WCAG defines it. */
function contrast(locator: Locator): Promise<number> {
  return locator.evaluate((element) => {
    const layers: CSSStyleDeclaration[] = [];
    for (let e: Element | null = element; e; e = e.parentElement)
      layers.unshift(getComputedStyle(e));
    if (layers.some((layer) => layer.backgroundImage !== "none")) return 0;
    const canvas = new OffscreenCanvas(1, 1).getContext("2d")!;
    const paint = (colours: string[]): number => {
      for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
      const [r = 0, g = 0, b = 0] = [...canvas.getImageData(0, 0, 1, 1).data].map(
        (byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4,
      );
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = paint(layers.map((layer) => layer.backgroundColor));
    const text = paint([getComputedStyle(element).color]);
    return Math.max(text / behind, behind / text);
  });
}

for (const colorScheme of ["dark", "light"] as const) {
  test(`Find is readable in ${colorScheme} mode`, async ({ page }) => {
    await page.emulateMedia({ colorScheme });
    await type(page, "needle = needle");
    await page.keyboard.press("ControlOrMeta+f");
    await page.keyboard.type("needle");
    await page.keyboard.press("Enter");
    await expect(page.locator(".cm-searchMatch")).toHaveCount(2);
    const parts = page.locator(".cm-search :is(button, label, .cm-textfield), .cm-searchMatch");
    for (const part of await parts.all())
      expect(await contrast(part), `${part}`).toBeGreaterThan(4.5);
  });
}

test("the manual is part of the site, and its links hold", async ({ page, baseURL }) => {
  await page.getByRole("link", { name: "Manual" }).click();
  await page.getByRole("link", { name: "Tasks", exact: true }).first().click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Tasks");
  await page.getByRole("link", { name: "Contents" }).click();
  await expect(page.locator("#manual")).toBeInViewport();
  const targets = await page
    .locator("a")
    .evaluateAll((links: HTMLAnchorElement[]) => links.map((a) => a.href));
  for (const target of targets.filter((target) => target.startsWith(`${baseURL}/`))) {
    await expect(await page.request.get(target), target).toBeOK();
  }
});
