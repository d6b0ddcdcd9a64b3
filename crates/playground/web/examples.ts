// The menu: the articles' examples that need no sockets, files or threads.

import cancelledTask from "../../../lua-tests/articles/cancelled_task.lua";
import coro from "../../../lua-tests/articles/coro.lua";
import dependentTasks from "../../../lua-tests/articles/dependent_tasks.lua";
import callbacks from "../../../lua-tests/articles/dependent_tasks_with_callbacks.lua";
import hundredsWaiting from "../../../lua-tests/articles/hundreds_waiting.lua";
import lazyTask from "../../../lua-tests/articles/lazy_task.lua";
import overflow from "../../../lua-tests/articles/overflow_is_contained.lua";
import producer from "../../../lua-tests/articles/producer_and_consumers.lua";
import ring from "../../../lua-tests/articles/ring.lua";
import roundRobin from "../../../lua-tests/articles/round_robin.lua";
import separateState from "../../../lua-tests/articles/separate_state.lua";
import rules from "../../../lua-tests/articles/symmetric_rules.lua";
import transfer from "../../../lua-tests/articles/symmetric_transfer.lua";
import endlessLoop from "./endless_loop.lua";

export interface Example {
  readonly title: string;
  readonly source: string;
  readonly virtualTime: boolean;
}

/** Lines that are there for the command and its tests: directives, and where modules are found. */
const FOR_THE_COMMAND =
  /^(-- (flags|heavy): |-- Every variable is global|package\.path = ).*\r?\n/gm;

function example(title: string, file: string): Example {
  const virtualTime = file.includes("--virtual-time");
  return { title, source: file.replace(FOR_THE_COMMAND, ""), virtualTime };
}

function native(file: string): string {
  return file.replace('require "coro"', 'coro = require "ciranda.coro"');
}

export const EXAMPLES: Readonly<Record<string, readonly Example[]>> = {
  "Symmetric coroutines": [
    example("Transfers with coro.lua", transfer),
    example("Transfers with ciranda.coro", native(transfer)),
    example("A ring with coro.lua", ring),
    example("A ring with ciranda.coro", native(ring)),
    example("The rules of coro.lua", rules),
  ],
  "A round-robin scheduler": [
    example("Separate state", separateState),
    example("A stack overflow is contained", overflow),
  ],
  Tasks: [
    example("Dependent tasks, with callbacks", callbacks),
    example("Dependent tasks, in a straight line", dependentTasks),
    example("A lazy task", lazyTask),
    example("A cancelled task", cancelledTask),
    example("Hundreds waiting at once", hundredsWaiting),
    example("A producer and consumers", producer),
    example("An endless loop", endlessLoop),
  ],
  "The modules that they require": [
    example("coro.lua", coro),
    example("round_robin.lua", roundRobin),
  ],
};
