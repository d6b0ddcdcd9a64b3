// The menu: the articles' examples that need no sockets, files or threads, and the page's own.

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
import savedCoroutine from "./saved_coroutine.lua";

/** What a reader can edit and share. */
export interface Script {
  readonly source: string;
  readonly virtualTime: boolean;
}

/** A line of the menu. */
export interface Entry extends Script {
  readonly title: string;
  /** The part of the page's address that opens it, from the `#`. */
  readonly fragment: string;
  /** Why it prints nothing. */
  readonly explanation?: string;
}

/** Lines that are there for the command and its tests: directives, and where modules are found. */
const FOR_THE_COMMAND =
  /^(-- (flags|heavy): |-- Every variable is global|package\.path = ).*\r?\n/gm;

/** Links, stored edits and stored strings depend on the title, so it must not change. */
function example(title: string, file: string): Entry {
  const fragment = `#${title.toLowerCase().replace(/\W+/g, "-")}`;
  const virtualTime = file.includes("--virtual-time");
  return { title, fragment, source: file.replace(FOR_THE_COMMAND, ""), virtualTime };
}

function module(name: string, file: string): Entry {
  const explanation = `This is a module, so it only defines functions. The other examples load it with require "${name}", and do not see edits made here.`;
  return { ...example(`${name}.lua`, file), explanation };
}

function native(file: string): string {
  return file.replace('require "coro"', 'coro = require "ciranda.coro"');
}

export const EXAMPLES: Readonly<Record<string, readonly Entry[]>> = {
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
  Saves: [example("A coroutine that outlives the page", savedCoroutine)],
  "The modules that they require": [module("coro", coro), module("round_robin", roundRobin)],
};
