// Running scripts, and what the output and the timeline show of it.

import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { choose, output, run, runExample, runSource, stop, test, turns } from "./reader";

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

test("tasks sleep in real time, and the timeline says for how long", async ({ page }) => {
  await runSource(
    page,
    `local task = require "ciranda.task"
     local function nap() task.sleep(0.2) return task.now() >= 0.2 end
     print(task.spawn(nap):await())`,
  );
  expect(await output(page)).toBe("true\n");
  expect(await turns(page)).toBe("main nap nap main");
  await expect(page.locator(".sleep")).toHaveText(["200 ms"]);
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

const MANY_LINES = `for i = 1, 3000 do
  if i % 200 == 0 then coroutine.wrap(print)(i) require("ciranda.task").sleep(0.01) else print(i) end
end
`;

test("the output follows while the timeline takes its room", async ({ page }) => {
  await runSource(page, MANY_LINES);
  await expect(page.locator("#output > span").last()).toBeInViewport();
});

test("the first line of an error is in view, however much came before or after", async ({
  page,
}) => {
  await runSource(page, `${MANY_LINES} error("at last" .. ("\\nmore"):rep(100))`, "Failed");
  await expect(page.locator(".error .place").first()).toBeInViewport();
});

test("the output stays where the reader has scrolled to", async ({ page }) => {
  await runSource(
    page,
    `for i = 1, 4000 do print(i) if i > 200 then require("ciranda.task").sleep(0.05) end end`,
    "Running",
  );
  const [pane, lines] = [page.getByLabel("Output"), page.locator("#output > span")];
  await expect(lines.nth(200)).toBeAttached();
  await pane.evaluate((pane) => pane.scrollTo(0, 0));
  await expect(lines.nth((await lines.count()) + 3)).toBeAttached();
  await expect(lines.first()).toBeInViewport();
});

test("a click on an error goes to its line, even after an edit", async ({ page }) => {
  const filler = "-- filler\n".repeat(100);
  await runSource(
    page,
    `local function f()\nerror("here")\nend\n${filler}f()\n${filler}`,
    "Failed",
  );
  await page.locator(".error").click({ position: { x: 300, y: 8 } });
  await expect(page.locator("#editor .marked")).toHaveText('error("here")');
  await expect(page.locator("#editor .marked")).toBeInViewport();
  await expect(page.getByLabel("Script")).toBeFocused();

  await page.keyboard.insertText("-- two\n-- more\n");
  await page.getByRole("button", { name: "main.lua:104" }).click();
  await expect(page.locator("#editor .cm-activeLine")).toHaveText("f()");
  await expect(page.locator("#editor .cm-activeLine")).toBeInViewport();
});

test("the timeline ends at a deadlock", async ({ page }) => {
  await runSource(
    page,
    `local task = require "ciranda.task"
     local function stuck()
       local _ <close> = setmetatable({}, { __close = function() print "cleaned up" end })
       task.channel():recv()
     end
     task.spawn(stuck):await()`,
    "Failed",
  );
  expect(await output(page)).toMatch(/^deadlock.*cleaned up\n$/s);
  expect(await turns(page)).toBe("main stuck");
  await expect(page.locator("#timeline circle")).toHaveCount(0);
});

test("a sleep is as long as the script asked, in a unit that suits it", async ({ page }) => {
  for (const isVirtual of [false, true]) {
    await page.getByLabel("Virtual time").setChecked(isVirtual);
    await runSource(
      page,
      `for _, s in ipairs { 0.005, 0.00025, 0.0125, 1.5 } do require("ciranda.task").sleep(s) end`,
    );
    await expect(page.locator(".sleep")).toHaveText(["5 ms", "250 µs", "12.5 ms", "1.5 s"]);
  }
});

test("the arrow keys step on while the timeline scrolls under the pointer", async ({ page }) => {
  await runSource(
    page,
    "local f = coroutine.wrap(function() while true do coroutine.yield() end end) for _ = 1, 100 do f() end",
  );
  await page.locator(".bar").nth(60).click();
  for (let turn = 62; turn <= 85; turn++) {
    await page.keyboard.press("ArrowRight");
    // The browser tells what is now under the pointer once it has drawn.
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
    expect(await page.locator("#caption").textContent()).toContain(`Turn ${turn} of 201`);
  }
  expect(await page.locator("#timeline").evaluate((pane) => pane.scrollLeft)).toBeGreaterThan(0);
});

test("a module, a warning and a silent script each show something", async ({ page }) => {
  await choose(page, "round_robin.lua");
  await run(page, "Finished");
  expect(await output(page)).toContain('require "round_robin"');
  await choose(page, "A lazy task");
  await runSource(page, 'warn("look ", "out")');
  expect(await output(page)).toBe("Lua warning: look out\n");
  await runSource(page, "local x = 1");
  expect(await output(page)).toBe("The script printed nothing.\n");
});
