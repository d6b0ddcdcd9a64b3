// Runs the extension against a stand-in for the few parts of VS Code that it uses.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { runInThisContext } from "node:vm";

import type * as VsCode from "vscode";

import { COMMAND, Client } from "./client.js";

let configurations!: VsCode.DebugConfigurationProvider;
let adapters!: VsCode.DebugAdapterDescriptorFactory;

const vscode = {
  DebugAdapterExecutable: class {
    constructor(
      readonly command: string,
      readonly args: string[],
    ) {}
  },
  DebugAdapterServer: class {
    constructor(
      readonly port: number,
      readonly host: string,
    ) {}
  },
  workspace: { getConfiguration: () => ({ get: () => COMMAND }) },
  debug: {
    registerDebugConfigurationProvider: (_: string, it: typeof configurations) =>
      (configurations = it),
    registerDebugAdapterDescriptorFactory: (_: string, it: typeof adapters) => (adapters = it),
  },
};
const extension: { activate?: (context: object) => void } = {};
const source = fs.readFileSync("vscode/extension.js", "utf8");
runInThisContext(`(require, exports) => {${source}}`)(() => vscode, extension);
extension.activate!({ subscriptions: [] });

function adapterFor(configuration: unknown) {
  return adapters.createDebugAdapterDescriptor({ configuration } as VsCode.DebugSession, undefined);
}

test("with no launch.json, the open file is run", async (t) => {
  const chosen = await configurations.resolveDebugConfiguration!(
    undefined,
    {} as VsCode.DebugConfiguration,
  );
  const { command, args } = adapterFor(chosen) as VsCode.DebugAdapterExecutable;
  assert.equal(command, COMMAND);
  const client = new Client(t, "print 'hello'", args);
  const text = JSON.stringify(chosen).replace("${file}", client.program);
  await client.begin({ launch: JSON.parse(text.replace("${fileDirname}", client.folder)) });
  assert.equal(await client.exited(), 0);
  assert.equal(client.output.stdout, "hello\n");
});

test("attach goes to the loopback interface", () => {
  assert.deepEqual(
    { ...adapterFor({ request: "attach", port: 4711 }) },
    { port: 4711, host: "127.0.0.1" },
  );
});
