// The string that a script keeps across reloads, and the example that keeps a coroutine in it.

import { expect, type Page } from "@playwright/test";
import { choose, link, output, run, runExample, runSource, stop, test } from "./reader";

const EXAMPLE = "A coroutine that outlives the page";
const STORAGE = `local storage = require "storage"`;

async function reloadAndRun(page: Page): Promise<string> {
  await page.reload();
  await run(page, "Finished");
  return output(page);
}

test("a saved coroutine carries on after each reload", async ({ page }) => {
  await runExample(page, EXAMPLE);
  expect(await output(page)).toContain("Day 1: you find a map.");
  expect(await reloadAndRun(page)).toContain("Day 2: you find a lantern.");
  expect(await reloadAndRun(page)).toContain("Day 3: you find a key.");
  expect(await reloadAndRun(page)).toContain("You come home with a map, a lantern, a key.");
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

test("Forget starts afresh, even if the script stores as it stops", async ({ page }) => {
  const forget = page.getByRole("button", { name: "Forget" });
  await expect(forget).toBeDisabled();
  await runSource(
    page,
    `${STORAGE} print(storage.get())
     local _ <close> = setmetatable({}, { __close = function() storage.set "late" end })
     while true do storage.set(("x"):rep(100000)) end`,
    "Running",
  );
  await forget.click();
  await expect(page.getByRole("status")).toHaveText("Stopped");
  await expect(forget).toBeDisabled();
  await run(page, "Running");
  await expect(forget).toBeEnabled();
  await stop(page);
  expect(await output(page)).toBe("nil\n");
});

test("every byte comes back as it was", async ({ page }) => {
  await runSource(
    page,
    `${STORAGE} local bytes = "\\u{FEFF}"
     for i = 0, 255 do bytes = bytes .. string.char(i) end
     print(storage.get() == bytes) storage.set(bytes)`,
  );
  expect(await output(page)).toBe("false\n");
  expect(await reloadAndRun(page)).toBe("true\n");
});

test("a link neither reads nor replaces what another script has stored", async ({ page }) => {
  await runExample(page, EXAMPLE);
  for (const [number, name] of ["one", "two"].entries()) {
    await page.goto(link(`${STORAGE} print(storage.get()) storage.set "${name}"`));
    await expect(page.locator("#examples option:checked")).toHaveText(
      `Shared script ${number + 1}`,
    );
    await run(page, "Finished");
    expect(await output(page)).toBe("nil\n");
  }
  expect(await reloadAndRun(page)).toBe("two\n");
  await choose(page, EXAMPLE);
  await run(page, "Finished");
  expect(await output(page)).toContain("Day 2");
});

test("a storage that is full or refused says so, and loses nothing", async ({ page }) => {
  await runSource(page, `${STORAGE} storage.set "kept"`);
  await page.evaluate(() => {
    for (let size = 2 ** 23; size > 1000; size /= 2) {
      try {
        localStorage.setItem(`filler ${size}`, "x".repeat(size));
      } catch {
        // A smaller piece may still fit.
      }
    }
  });
  await runSource(
    page,
    `${STORAGE} print(pcall(storage.set, ("x"):rep(9000))) print(storage.get())`,
  );
  expect(await output(page)).toMatch(/^false\t.*the browser's storage is full\nkept\n$/);

  await page.evaluate(() => {
    Object.defineProperty(window, "localStorage", {
      get() {
        throw new DOMException("denied", "SecurityError");
      },
    });
  });
  for (const call of ["get()", "set 'x'", "clear()"]) {
    await runSource(page, `${STORAGE} storage.${call}`, "Failed");
    expect(await output(page)).toContain("main.lua:1: the browser does not let this page use");
  }
});
