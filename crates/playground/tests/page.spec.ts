// The page, used as a reader would use it.

import { readFileSync } from "node:fs";
import { test as base, expect, type Page } from "@playwright/test";

/** Opens the page, and fails a test in which it throws or asks another host for anything. */
const test = base.extend({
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

async function run(page: Page, status: string): Promise<void> {
  await page.getByRole("button", { name: "Run" }).click();
  await expect(page.getByRole("status")).toHaveText(status);
}

async function runExample(page: Page, label: string, status = "Finished"): Promise<void> {
  await page.getByLabel("Example").selectOption({ label });
  await run(page, status);
}

async function runSource(page: Page, source: string, status = "Finished"): Promise<void> {
  await page.getByLabel("Script").press("ControlOrMeta+a");
  await page.keyboard.insertText(source);
  await run(page, status);
}

async function stop(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Stop" }).click();
  await expect(page.getByRole("status")).toHaveText("Stopped");
}

async function output(page: Page): Promise<string> {
  return (await page.getByLabel("Output").textContent()) ?? "";
}

/** The name of the lane in which each bar is drawn, from left to right. */
function turns(page: Page): Promise<string> {
  return page.locator("#timeline").evaluate((timeline) => {
    const names = [...timeline.querySelectorAll(".names div")];
    const laneOf = (bar: Element) =>
      names.findLast((name) => name.getBoundingClientRect().top < bar.getBoundingClientRect().top);
    return [...timeline.querySelectorAll(".bar")].map((bar) => laneOf(bar)?.textContent).join(" ");
  });
}

/** What the command prints for a script of `lua-tests/articles/`. */
function snapshot(name: string): string {
  const path = new URL(`../../../lua-tests/articles/snapshots/${name}.snap`, import.meta.url);
  return readFileSync(path, "utf8").replace(/^---\n.*?\n---\n/s, "");
}

const SNAPSHOTS = {
  "Transfers with coro.lua": "symmetric_transfer",
  "Transfers with ciranda.coro": "symmetric_transfer",
  "A ring with coro.lua": "ring",
  "A ring with ciranda.coro": "ring",
  "The rules of coro.lua": "symmetric_rules",
  "Separate state": "separate_state",
  "A stack overflow is contained": "overflow_is_contained",
  "Dependent tasks, with callbacks": "dependent_tasks_with_callbacks",
  "Dependent tasks, in a straight line": "dependent_tasks",
  "A lazy task": "lazy_task",
  "A cancelled task": "cancelled_task",
  "Hundreds waiting at once": "hundreds_waiting",
  "A producer and consumers": "producer_and_consumers",
};

test("each example prints what it does under the command", async ({ page }) => {
  const withoutPlaces = (text: string) => text.replace(/[\w.]+:\d+:/g, "");
  for (const [label, name] of Object.entries(SNAPSHOTS)) {
    await runExample(page, label);
    expect(withoutPlaces(await output(page)), label).toBe(withoutPlaces(snapshot(name)));
  }
});

test("the timeline shows the dispatch loop that ciranda.coro does without", async ({ page }) => {
  await runExample(page, "Transfers with coro.lua");
  expect(await turns(page)).toBe("main foo1 main foo2 main foo2 main foo1 main foo1 main");
  await runExample(page, "Transfers with ciranda.coro");
  expect(await turns(page)).toBe("main foo1 foo2 main foo2 foo1 main foo1 main");
});

test("choosing a turn marks its output and the line where it ended", async ({ page }) => {
  await runExample(page, "Transfers with ciranda.coro");
  await page.locator(".bar").nth(1).hover();
  await expect(page.locator("#output .chosen")).toHaveText("1: foo1 received value 0");
  await expect(page.locator("#editor .marked")).toHaveText(
    "value = coro.transfer(foo2, value + 10)",
  );
  await page.locator("#timeline").press("ArrowRight");
  await expect(page.locator("#caption")).toHaveText(/^Turn 3 of 9: foo2, up to line \d+$/);
});

test("tasks sleep in real time, and the timeline says when", async ({ page }) => {
  await runSource(
    page,
    `local task = require "ciranda.task"
     local function nap() task.sleep(0.2) return task.now() >= 0.2 end
     print(task.spawn(nap):await())`,
  );
  expect(await output(page)).toBe("true\n");
  expect(await turns(page)).toBe("main nap nap main");
  await expect(page.locator(".sleep")).toHaveCount(1);
});

test("Stop ends an endless loop, and lets it clean up", async ({ page }) => {
  await runExample(page, "An endless loop", "Running");
  await expect(page.getByLabel("Output")).toHaveText("spinning");
  await stop(page);
  expect(await output(page)).toBe("spinning\ncleaned up\n");
  expect(await turns(page)).toBe("main");
});

test("Stop ends whatever else has no end", async ({ page }) => {
  for (const source of [
    `require("ciranda.task").sleep(1e9)`,
    `while true do print(coroutine.wrap(os.clock)()) end`,
    `while true do pcall(table.sort, { 1, 2 }, function() while true do end end) end`,
    `local text = ("a"):rep(100); text:find(("a*"):rep(20) .. "b")`,
    `keep = setmetatable({}, { __gc = function() while true do end end }) while true do end`,
  ]) {
    await runSource(page, source, "Running");
    await stop(page);
  }
  await runSource(page, "print(6 * 7)");
  expect(await output(page)).toBe("42\n");
});

test("a failure says what caused it", async ({ page }) => {
  for (const [source, cause] of Object.entries({
    "local x = = 1": "main.lua:1: unexpected symbol near '='",
    "local x\nreturn x.y": "main.lua:2: attempt to index a nil value (local 'x')\nstack traceback:",
    'require("ciranda.task").channel():recv()': "main task waits to receive at main.lua:1",
    "local s = 'x' while true do s = s .. s end": "not enough memory",
    "setmetatable({}, { __gc = function() while true do end end }) collectgarbage()":
      "cannot be paused",
    'require "ciranda.net"': "module 'ciranda.net' not found",
  })) {
    await runSource(page, source, "Failed");
    expect(await output(page), source).toContain(cause);
  }
});

test("what needs a system fails as it would without permission", async ({ page }) => {
  await runSource(
    page,
    `for _, f in ipairs { io.open, io.lines, io.popen, io.tmpfile, io.input, io.output } do
       local ok, file = pcall(f, "name")
       io.write(ok and file and "opened" or "no", " ")
     end
     io.stderr:write(tostring(io.read()), " ", os.date("%Y", 0), " ", tostring(os.time() > 1e9))`,
  );
  expect(await output(page)).toBe("no no no no no no nil 1970 true");
});

test("a script's text stays text", async ({ page }) => {
  const markup = "<img src=x onerror=alert(1)><b>é&amp;</b>";
  await runSource(
    page,
    `print "${markup}" io.write("\\xC3") io.write("\\xA9\\n") error "${markup}"`,
    "Failed",
  );
  expect(await output(page)).toContain(`${markup}\né\nmain.lua:1: ${markup}`);
  await expect(page.locator("#output").locator("img, b")).toHaveCount(0);
});
