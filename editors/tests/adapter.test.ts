import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import type { DebugProtocol as Dap } from "@vscode/debugprotocol";

import { Client, faultsOf } from "./client.js";

const lines = (...source: string[]) => source.join("\n");

const SUMS = lines(
  "local function add(a, b)",
  "  local sum = a + b",
  "  return sum",
  "end",
  "",
  "local total = 0",
  "for i = 1, 6 do",
  "  total = add(total, i)",
  "end",
  "print(total)",
);

test("the schema refuses a wrong message", () => {
  assert.equal(faultsOf({ seq: 1, type: "event", event: "stopped", body: {} }).length, 1);
});

test("the client's own scenario for a breakpoint passes", async (t) => {
  const client = new Client(t, SUMS);
  client.defaultTimeout = 120_000;
  await client.hitBreakpoint({ program: client.program }, { path: client.program, line: 2 });
});

test("launch takes arguments, a folder and variables, and stops on entry", async (t) => {
  const source = "print(arg[0], os.getenv 'A', os.getenv 'HOME', io.open 'main.lua' ~= nil, ...)";
  const client = new Client(t, source);
  const env = { A: "é", HOME: null };
  const launch = {
    program: "main.lua",
    cwd: client.folder,
    args: ["-x", "a b"],
    env,
    stopOnEntry: true,
  };
  await client.begin({ launch });
  assert.equal(await client.stopped(), "entry 1");
  assert.equal((await client.frames())[0].source?.path, client.program);
  assert.equal(await client.finish(), 0);
  assert.equal(client.output.stdout, "main.lua\té\tnil\ttrue\t-x\ta b\n");
  await client.disconnectRequest();
});

test("bad requests get errors that name the cause", async (t) => {
  const client = new Client(t, "x = 1");
  await client.initializeRequest();
  await assert.rejects(client.send("launch", {}), /needs a 'program'/);
  await assert.rejects(client.send("launch", { program: "absent.lua" }), /cannot open absent.lua/);
  await assert.rejects(client.send("launch", { program: 1 }), /bad arguments for 'launch'/);
  await assert.rejects(client.send("attach", {}), /launches scripts/);
  await assert.rejects(client.send("setFunctionBreakpoints", {}), /has not started/);
  // That is how Neovim writes an empty table.
  await client.send("launch", { program: client.program, env: [], stopOnEntry: true });
  await client.configurationDoneRequest();
  await client.stopped();
  await assert.rejects(client.send("disassemble", {}), /not supported/);
  await assert.rejects(client.stackTraceRequest({ threadId: 99 }), /no thread 99/);
  await assert.rejects(client.open(9999), /out of date/);
  assert.equal(await client.finish(), 0);
});

test("no output gets into the protocol, and all of it comes before a stop", async (t) => {
  const client = await Client.stoppedAt(
    t,
    lines(
      "io.write('Content-Length: 2\\r\\n\\r\\n{}', '\\255', tostring(io.read()))",
      "os.execute 'echo child' io.stderr:write 'warning'",
      "io.write(('é'):rep(100000))",
      "os.exit(3)",
    ),
    [4],
  );
  const written = "Content-Length: 2\r\n\r\n{}\ufffdnilchild\n" + "é".repeat(100000);
  assert.ok(client.output.stdout === written, client.output.stdout.slice(0, 60));
  assert.equal(client.output.stderr, "warning");
  assert.equal(await client.finish(), 3);
});

test("a syntax error is shown, and ends the session", async (t) => {
  const client = new Client(t, "x = = 1");
  await client.begin({ breakpoints: [1] });
  assert.equal(await client.exited(), 1);
  assert.match(client.output.stderr, /main.lua:1: unexpected symbol/);
});

test("a breakpoint moves to a line with code, and can be removed", async (t) => {
  const client = new Client(t, SUMS);
  const set = await client.begin({ breakpoints: [5, 8, 99, { line: 2, hitCondition: "often" }] });
  assert.deepEqual(
    set.map((it) => `${it.line} ${it.verified}`),
    ["6 true", "8 true", "99 false", "2 false"],
  );
  assert.equal(await client.stopped(), "breakpoint 6");
  assert.equal(await client.go("continue"), "breakpoint 8");
  assert.equal(await client.go("continue"), "breakpoint 8");
  await client.breakAt([]);
  assert.equal(await client.finish(), 0);
  assert.equal(client.output.stdout, "21\n");
});

test("a breakpoint works in a module, and under the script's own hook", async (t) => {
  const client = new Client(
    t,
    "n = 0 debug.sethook(function() n = n + 1 end, 'l')\nrequire 'm'\nprint(n)",
  );
  const module = path.join(client.folder, "m.lua");
  fs.writeFileSync(module, "local x = 1\nreturn x");
  await client.begin({ launch: { cwd: client.folder, stopOnEntry: true } });
  await client.stopped();
  await client.breakAt([2], module);
  assert.equal(await client.go("continue"), "breakpoint 2");
  assert.equal((await client.frames())[0].source?.path, module);
  assert.equal(await client.finish(), 0);
  assert.equal(client.output.stdout, "4\n");
});

test("conditions, hit counts and log messages", async (t) => {
  const client = new Client(t, SUMS);
  const breakpoints = [
    { line: 2, condition: "b == 5" },
    { line: 3, logMessage: "{a} + {b} = {sum}, {#{1, 2}}", hitCondition: "% 3" },
    { line: 8, hitCondition: "2" },
  ];
  await client.begin({ breakpoints });
  assert.equal(await client.stopped(), "breakpoint 8");
  assert.equal((await client.evaluate("i")).result, "2");
  assert.equal(await client.go("continue"), "breakpoint 2");
  assert.equal((await client.evaluate("a")).result, "10");
  assert.equal(await client.finish(), 0);
  assert.equal(client.output.console, "3 + 3 = 6, 2\n15 + 6 = 21, 2\n");
});

test("a count of hits outlasts a change to another breakpoint", async (t) => {
  const client = new Client(t, SUMS);
  const second = { line: 2, hitCondition: "2" };
  await client.begin({ breakpoints: [second] });
  assert.equal(await client.stopped(), "breakpoint 2");
  await client.breakAt([second, 10]);
  assert.equal(await client.go("continue"), "breakpoint 10");
});

test("a log point does not stop when its condition fails", async (t) => {
  const client = new Client(t, SUMS);
  await client.begin({ breakpoints: [{ line: 10, logMessage: "end", condition: "no.such" }] });
  assert.equal(await client.exited(), 0);
  assert.match(client.output.console, /the condition of a breakpoint has failed/);
});

test("breakpoints go by a file as it was loaded", async (t) => {
  const client = new Client(t, "require 'm' collectgarbage()\nx = 1");
  const module = path.join(client.folder, "m.lua");
  fs.writeFileSync(module, "return 1");
  await client.begin({ breakpoints: [2], launch: { cwd: client.folder } });
  await client.stopped();
  fs.writeFileSync(module, "\n\nreturn 1");
  assert.equal((await client.breakAt([3], module))[0].verified, false);
});

test("steps go in, over and out", async (t) => {
  const client = await Client.stoppedAt(t, SUMS, [6]);
  const stops = [];
  for (const step of [
    "next",
    "next",
    "next",
    "next",
    "stepIn",
    "next",
    "stepOut",
    "next",
  ] as const) {
    stops.push(await client.go(step));
  }
  assert.deepEqual(
    stops,
    [7, 8, 7, 8, 2, 3, 8, 7].map((line) => `step ${line}`),
  );
});

test("a step over recursion or a tail call stays at its depth", async (t) => {
  const source = lines(
    "local function last() return 0 end",
    "local function down(n)",
    "  if n > 0 then down(n - 1) end",
    "  return last()",
    "end",
    "down(3)",
  );
  const client = new Client(t, source);
  await client.begin({ breakpoints: [{ line: 3, hitCondition: "1" }] });
  await client.stopped();
  assert.equal(await client.go("next"), "step 4");
  assert.equal((await client.evaluate("n")).result, "3");
  assert.equal(await client.go("next"), "step 6");
});

const GENERATOR = lines(
  "local function numbers(limit)",
  "  coroutine.yield(1)",
  "  local second = 2",
  "end",
  "local co = coroutine.create(numbers)",
  "coroutine.resume(co, 10)",
  "local between = true",
  "coroutine.resume(co)",
  "print 'done'",
);

test("a step follows a resume, stays in its coroutine over a yield, and comes back", async (t) => {
  const client = await Client.stoppedAt(t, GENERATOR, [6]);
  assert.equal(await client.go("stepIn"), "step 2");
  assert.deepEqual(await client.stack(), [
    "numbers 2",
    "resumed by 0",
    "coroutine.resume 0",
    "main chunk 6",
  ]);
  assert.equal(await client.go("next"), "step 3");
  assert.equal((await client.evaluate("between", 3)).result, "true");
  assert.equal(await client.go("stepOut"), "step 9");
});

test("a suspended coroutine can be opened and changed", async (t) => {
  const client = await Client.stoppedAt(t, GENERATOR, [7, 3]);
  const coroutine = await client.evaluate("co");
  assert.match(coroutine.result, /^thread \(suspended at .*main.lua:2\)$/);
  const [yielding, body] = await client.open(coroutine.variablesReference);
  assert.deepEqual([yielding.name, body.name], ["#1 coroutine.yield", "#2 numbers"]);
  const { variablesReference } = body;
  assert.deepEqual(await client.values(variablesReference), { limit: "10" });
  await client.setVariableRequest({ variablesReference, name: "limit", value: "limit + 1" });
  assert.equal(await client.go("continue"), "breakpoint 3");
  assert.equal((await client.evaluate("limit")).result, "11");
});

test("a hot generator stops each time that it reaches a breakpoint", async (t) => {
  const source = lines(
    "local generator = coroutine.wrap(function()",
    "  for i = 1, math.huge do",
    "    if coroutine.yield(i) then",
    "      rare = i",
    "    end",
    "  end",
    "end)",
    "for i = 1, 150000 do generator(i % 50000 == 0) end",
  );
  const client = new Client(t, source);
  await client.begin({ breakpoints: [4] });
  for (const i of [49999, 99999, 149999]) {
    assert.equal(await client.stopped(), "breakpoint 4");
    assert.equal((await client.evaluate("i")).result, `${i}`);
    await client.continueRequest({ threadId: client.threadId });
  }
  assert.equal(await client.exited(), 0);
});

test("a stack overflow stops, and its stack comes a page at a time", async (t) => {
  const client = new Client(t, "local function f(n)\n  return 1 + f(n + 1)\nend\nf(1)");
  await client.begin({ errors: ["uncaught"] });
  const { threadId } = (await client.event("stopped")).body;
  const { body } = await client.stackTraceRequest({ threadId, startFrame: 10, levels: 5 });
  assert.deepEqual([body.stackFrames.length, body.totalFrames! > 100000], [5, true]);
  await client.continueRequest({ threadId });
  assert.equal(await client.exited(), 1);
  assert.match(client.output.stderr, /stack overflow/);
});

const TASKS = lines(
  "local task = require 'ciranda.task'",
  "turns = 0",
  "task.spawn(function() while not done do turns = turns + 1 task.sleep(0.001) end end)",
  "task.spawn(function() task.sleep(1000) end)",
  "task.sleep(0.01)",
  "task.sleep(0.01)",
  "os.exit(0)",
);

test("tasks are threads, which go on while one is stopped", async (t) => {
  const client = await Client.stoppedAt(t, TASKS, [6]);
  const { threads } = (await client.threadsRequest()).body;
  const names = threads.map(({ name }) => name.replace(/ at .*main.lua/, ""));
  assert.deepEqual(names, ["main task", "task 1 (spawned:3)", "task 2 (spawned:4)"]);
  assert.equal((await client.stack(threads[2].id))[0], "waits for a timer 4");
  const before = (await client.evaluate("turns")).result;
  while ((await client.evaluate("turns")).result === before);

  const main = client.threadId;
  assert.equal(await client.go("next"), "step 7");
  assert.equal(client.threadId, main);
  await client.pauseRequest({ threadId: threads[2].id });
  assert.equal(await client.stopped(), "pause 4");
});

test("a stopped task that is cancelled goes on, and the client is told", async (t) => {
  const source = lines(
    "local task = require 'ciranda.task'",
    "local child = task.spawn(function()",
    "  print 'never'",
    "end)",
    "repeat task.sleep(0.001) until go",
    "child:cancel() task.sleep(1000)",
  );
  const client = await Client.stoppedAt(t, source, [3]);
  assert.equal((await client.event("thread")).body.reason, "started");
  await client.evaluate("go = true");
  assert.equal((await client.event("continued", "thread")).body.threadId, client.threadId);
  assert.equal(client.output.stdout, "");
});

test("pause stops a loop, and disconnect ends one", async (t) => {
  const client = await Client.stoppedAt(t, "local n = 0\nwhile true do n = n + 1 end", [1]);
  await client.continueRequest({ threadId: client.threadId });
  await client.threadsRequest();
  await client.pauseRequest({ threadId: client.threadId });
  assert.equal(await client.stopped(), "pause 2");
  await client.continueRequest({ threadId: client.threadId });
  await client.disconnectRequest();
  await client.event("terminated");
});

test("a client hears of a thread to pause without asking", async (t) => {
  const client = new Client(t, "while true do end");
  await client.begin();
  const { reason, threadId } = (await client.event("thread")).body;
  await client.pauseRequest({ threadId });
  assert.equal(await client.stopped(), "pause 1");
  assert.deepEqual([reason, threadId], ["started", client.threadId]);
});

test("tasks that outlive the script are not all announced", async (t) => {
  const client = new Client(t, "for _ = 1, 500 do require('ciranda.task').spawn(os.time) end");
  let announced = 0;
  client.on("thread", ({ body }: Dap.ThreadEvent) => (announced += +(body.reason === "started")));
  await client.begin();
  assert.equal(await client.exited(), 0);
  assert.ok(announced >= 1 && announced <= 16, `${announced}`);
});

test("a step past the end of a task says that it has ended", async (t) => {
  const source = lines(
    "local task = require 'ciranda.task'",
    "task.spawn(function()",
    "  return math.abs(1)",
    "end)",
    "task.sleep(1000)",
  );
  const client = await Client.stoppedAt(t, source, [3]);
  await client.event("thread");
  await client.nextRequest({ threadId: client.threadId });
  const { body } = await client.event("thread");
  assert.deepEqual(body, { reason: "exited", threadId: client.threadId });
});

test("disconnect ends the script's child processes", async (t) => {
  const client = new Client(t, "os.execute 'exec sleep 1000 > pipe'");
  const pipe = path.join(client.folder, "pipe");
  execFileSync("mkfifo", [pipe]);
  await client.begin({ launch: { cwd: client.folder } });
  const reader = await fs.promises.open(pipe);
  await client.disconnectRequest();
  // The pipe ends when its one writer does.
  assert.equal(await reader.readFile("utf8"), "");
  await reader.close();
});

const FAILING = lines(
  "pcall(error, 'caught')",
  "local function fail(culprit)",
  "  local guard <close> = setmetatable({}, { __close = function() closed = true end })",
  "  return culprit.field",
  "end",
  "coroutine.wrap(fail)(42)",
);

test("an uncaught error stops once, with the stack intact", async (t) => {
  const client = new Client(t, FAILING);
  await client.begin({ errors: ["uncaught"] });
  assert.equal(await client.stopped(), "exception 4");
  assert.equal((await client.evaluate("culprit, closed")).result, "42, nil");
  const { body } = await client.exceptionInfoRequest({ threadId: client.threadId });
  assert.match(body.description!, /main.lua:4: attempt to index a number value/);
  assert.equal(await client.finish(), 1);
  assert.match(client.output.stderr, /main.lua:4: attempt to index a number value/);
});

test("any error can stop", async (t) => {
  const client = new Client(t, FAILING);
  await client.begin({ errors: ["all"] });
  assert.equal(await client.stopped(), "exception 1");
  assert.equal(await client.go("continue"), "exception 4");
  assert.equal(await client.finish(), 1);
});

const VARIABLES = lines(
  "local up = 'a\\n\\255' shared = 1.0",
  "local function f(x, ...)",
  "  local x, list = x + 1, { 10, 20, key = true }",
  "  print(x, up, list[2], list.key, shared, ...)",
  "end",
  "local outer = 5",
  "f(1, 'extra')",
  "print(outer)",
);

test("variables of each kind are shown and changed, in any frame", async (t) => {
  const client = await Client.stoppedAt(t, VARIABLES, [4]);
  const locals = { "x (hidden)": "1", x: "2", list: "{10, 20, key = true}" };
  assert.deepEqual(await client.values(await client.scope("Locals")), locals);
  assert.deepEqual(await client.values(await client.scope("Varargs")), { "[1]": '"extra"' });
  assert.equal((await client.values(await client.scope("Upvalues"))).up, '"a\\n\\xFF"');
  assert.equal((await client.values(await client.scope("Globals"))).shared, "1.0");

  const list = (await client.evaluate("list")).variablesReference;
  const changes: [number, string, string][] = [
    [await client.scope("Locals"), "x", "x * 10"],
    [await client.scope("Upvalues"), "up", "'b'"],
    [await client.scope("Varargs"), "[1]", "... .. '!'"],
    [await client.scope("Globals"), "shared", "#list"],
    [list, "[2]", "x"],
    [list, "key", "false"],
  ];
  for (const [variablesReference, name, value] of changes) {
    await client.setVariableRequest({ variablesReference, name, value });
  }
  const nothing = { variablesReference: list, name: "key", value: "" };
  await assert.rejects(client.setVariableRequest(nothing), /gives no value/);
  await client.evaluate("outer = outer + 1", 1);
  await assert.rejects(client.evaluate("x.y.z"), /attempt to index/);
  assert.equal(await client.finish(), 0);
  assert.equal(client.output.stdout, "20\tb\t20\tfalse\t2\textra!\n6\n");
});

test("a variable has the expression that gives it, unless it is hidden", async (t) => {
  const source = "x = 0 local x = 1\nlocal x = { 1, k = {}, ['a b'] = 2, [0.5] = 3 }\nprint(x)";
  const client = await Client.stoppedAt(t, source, [3]);
  const locals = await client.open(await client.scope("Locals"));
  const fields = await client.open(locals[1].variablesReference);
  const globals = await client.open(await client.scope("Globals"));
  const rows = [...locals, ...fields, ...globals.filter(({ name }) => /^(x|print)$/.test(name))];
  assert.deepEqual(
    rows.flatMap((it) => it.evaluateName ?? []).sort(),
    ["x", "x[1]", "x.k", 'x["a b"]', "print"].sort(),
  );
  for (const { evaluateName, value } of rows.filter((it) => it.evaluateName)) {
    assert.equal((await client.evaluate(evaluateName!, 0, "clipboard")).result, value);
  }
});

test("big tables are paged", async (t) => {
  const client = await Client.stoppedAt(
    t,
    "t = {} for i = 1, 20000 do t[i] = i end for i = 1, 600 do t['k' .. i] = i end\nx = 1",
    [2],
  );
  const { variablesReference, indexedVariables, namedVariables } = await client.evaluate("t");
  assert.deepEqual([indexedVariables, namedVariables], [20000, 600]);
  const page: Partial<Dap.VariablesArguments> = { filter: "indexed", start: 19998, count: 5 };
  assert.deepEqual(await client.values(variablesReference, page), {
    "[19999]": "19999",
    "[20000]": "20000",
  });
  assert.equal((await client.open(variablesReference)).length, 501);
  const named = await client.open(variablesReference, { filter: "named" });
  const rest = await client.open(named[500].variablesReference);
  assert.deepEqual([named[0].name, rest[0].name, rest.length], ["k1", "k501", 100]);
});

test("looking runs no metamethod, and an evaluation that loops is stopped", async (t) => {
  const source = lines(
    "local function trap() print 'ran' end",
    "local t = setmetatable({ a = 1 }, { __index = trap, __len = trap, __pairs = trap, __tostring = trap })",
    "print 'end'",
  );
  const client = await Client.stoppedAt(t, source, [3]);
  const [, table] = await client.open(await client.scope("Locals"));
  assert.deepEqual(Object.keys(await client.values(table.variablesReference)), [
    "a",
    "(metatable)",
  ]);
  assert.equal((await client.evaluate("t.a", 0, "hover")).result, "1");
  await assert.rejects(client.evaluate("t.b", 0, "hover"), /without running code/);
  await assert.rejects(
    client.evaluate("while true do pcall(function() while true do end end) end"),
    /ran too long/,
  );
  assert.equal(await client.finish(), 0);
  assert.equal(client.output.stdout, "end\n");
});

test("a finaliser can be stopped in, and so can a chunk from a string", async (t) => {
  const source = lines(
    "setmetatable({}, { __gc = function()",
    "  load 'x = 1'()",
    "end })",
    "collectgarbage() collectgarbage()",
  );
  const client = new Client(t, source);
  await client.begin({ breakpoints: [2] });
  assert.equal(await client.stopped(), "breakpoint 2");
  assert.equal(await client.go("stepIn"), "step 1");
  const sourceReference = (await client.frames())[0].source!.sourceReference!;
  assert.equal((await client.sourceRequest({ sourceReference })).body.content, "x = 1");
  assert.equal(await client.finish(), 0);
});

test("the name of a chunk is not given as its text", async (t) => {
  const client = await Client.stoppedAt(t, "load('x = 1', 'config')()", [1]);
  await client.go("stepIn");
  const { source } = (await client.frames())[0];
  assert.deepEqual([source?.name, source?.sourceReference], ['[string "config"]', undefined]);
});

test("noDebug refuses to pause", async (t) => {
  const client = new Client(t, "while true do end");
  await client.begin({ launch: { noDebug: true } });
  await assert.rejects(client.pauseRequest({ threadId: 1 }), /without debugging/);
});

test("noDebug passes breakpoints and errors by", async (t) => {
  const client = new Client(t, "error 'oh'");
  await client.begin({ breakpoints: [1], errors: ["all"], launch: { noDebug: true } });
  assert.equal(await client.exited(), 1);
});
