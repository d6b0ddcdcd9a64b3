// VS Code's own test client, with each message from the adapter checked against the schema.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { TestContext } from "node:test";

import { DebugClient } from "@vscode/debugadapter-testsupport";
import type { DebugProtocol as Dap } from "@vscode/debugprotocol";
import Ajv from "ajv-draft-04";

function variable(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set: run .ci/debugger`);
}

export const COMMAND = variable("CIRANDA");

const schema = new Ajv({ strict: false, validateFormats: false });
schema.addSchema(JSON.parse(fs.readFileSync(variable("DAP_SCHEMA"), "utf8")), "dap");

/** What is wrong with a message from the adapter. */
export function faultsOf(message: Dap.Response | Dap.Event): string[] {
  const capitalised = (word: string) => word[0].toUpperCase() + word.slice(1);
  const definition =
    "event" in message
      ? `${capitalised(message.event)}Event`
      : `${message.success ? capitalised(message.command) : "Error"}Response`;
  const isValid = schema.validate(`dap#/definitions/${definition}`, message);
  return isValid ? [] : [`${schema.errorsText()} in ${JSON.stringify(message)}`];
}

export interface Start {
  breakpoints?: (number | Dap.SourceBreakpoint)[];
  errors?: string[];
  launch?: Record<string, unknown>;
}

/** A session with `ciranda --dap`, in a folder of its own. */
export class Client extends DebugClient {
  readonly folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "ciranda-")));
  readonly program = path.join(this.folder, "main.lua");
  readonly adapter: ChildProcessWithoutNullStreams;
  readonly output: Record<string, string> = { stdout: "", stderr: "", console: "" };
  /** The thread of the latest stop. */
  threadId = 0;
  private readonly events: Dap.Event[] = [];

  constructor(test: TestContext, source: string, options = ["--dap"]) {
    super(COMMAND, "--dap", "ciranda");
    fs.writeFileSync(this.program, source);
    this.adapter = spawn(COMMAND, options);
    const [faults, ended] = [[] as string[], once(this.adapter, "close")];
    let [unread, count] = [Buffer.alloc(0), 0];
    this.adapter.stdout.on("data", (bytes: Buffer) => {
      unread = Buffer.concat([unread, bytes]);
      for (
        let header;
        (header = /^Content-Length: (\d+)\r\n\r\n/.exec(unread.toString("latin1", 0, 40)));
      ) {
        const end = header[0].length + Number(header[1]);
        if (unread.length < end) return;
        const message = JSON.parse(unread.toString("utf8", header[0].length, end));
        unread = unread.subarray(end);
        faults.push(...faultsOf(message), ...(message.seq === ++count ? [] : ["out of sequence"]));
        if (message.event === "output") this.output[message.body.category] += message.body.output;
        else if (message.event) this.events.push(message);
      }
      this.emit("heard");
    });
    this.connect(this.adapter.stdout, this.adapter.stdin);
    test.after(async () => {
      this.adapter.stdin.end();
      await ended;
      fs.rmSync(this.folder, { recursive: true });
      assert.deepEqual([faults, unread.toString()], [[], ""]);
    });
  }

  /** A session that has run to the first of these breakpoints. */
  static async stoppedAt(test: TestContext, source: string, breakpoints: number[]) {
    const client = new Client(test, source);
    await client.begin({ breakpoints });
    await client.stopped();
    return client;
  }

  /** Launches the program in the order that VS Code does. */
  async begin({ breakpoints = [], errors = [], launch = {} }: Start = {}) {
    await this.initializeRequest();
    await this.launchRequest({ program: this.program, ...launch } as Dap.LaunchRequestArguments);
    await this.event("initialized");
    const set = await this.breakAt(breakpoints);
    await this.setExceptionBreakpointsRequest({ filters: errors });
    await this.configurationDoneRequest();
    return set;
  }

  async breakAt(lines: (number | Dap.SourceBreakpoint)[], file = this.program) {
    const breakpoints = lines.map((line) => (typeof line === "number" ? { line } : line));
    return (await this.setBreakpointsRequest({ source: { path: file }, breakpoints })).body
      .breakpoints;
  }

  /** Takes the first event with one of these names that has not been taken. */
  async event(...names: string[]): Promise<Dap.Event> {
    for (;;) {
      const index = this.events.findIndex(({ event }) => names.includes(event));
      if (index >= 0) return this.events.splice(index, 1)[0];
      await once(this, "heard", { signal: AbortSignal.timeout(120_000) });
    }
  }

  /** Waits for a stop, and gives its reason and its line. */
  async stopped(): Promise<string> {
    const { event, body } = await this.event("stopped", "exited");
    assert.equal(event, "stopped", JSON.stringify(this.output));
    this.threadId = body.threadId;
    return `${body.reason} ${(await this.frames())[0].line}`;
  }

  /** Waits for the end, and gives the exit status. */
  async exited(): Promise<number> {
    const { event, body } = await this.event("stopped", "exited");
    assert.equal(event, "exited", JSON.stringify(body));
    await this.event("terminated");
    return body.exitCode;
  }

  async go(command: "continue" | "next" | "stepIn" | "stepOut"): Promise<string> {
    await this.send(command, { threadId: this.threadId });
    return this.stopped();
  }

  async finish(): Promise<number> {
    await this.continueRequest({ threadId: this.threadId });
    return this.exited();
  }

  async frames(threadId = this.threadId) {
    return (await this.stackTraceRequest({ threadId })).body.stackFrames;
  }

  async stack(threadId = this.threadId): Promise<string[]> {
    return (await this.frames(threadId)).map(({ name, line }) => `${name} ${line}`);
  }

  async scope(name: string, level = 0): Promise<number> {
    const { body } = await this.scopesRequest({ frameId: (await this.frames())[level].id });
    return body.scopes.find((scope) => scope.name === name)!.variablesReference;
  }

  async open(variablesReference: number, page: Partial<Dap.VariablesArguments> = {}) {
    return (await this.variablesRequest({ variablesReference, ...page })).body.variables;
  }

  async values(reference: number, page: Partial<Dap.VariablesArguments> = {}) {
    return Object.fromEntries((await this.open(reference, page)).map((it) => [it.name, it.value]));
  }

  async evaluate(expression: string, level = 0, context = "repl") {
    const frameId = (await this.frames())[level].id;
    return (await this.evaluateRequest({ expression, frameId, context })).body;
  }
}
