// Steps a script between the page's own work, so that the page stays alive.

import init, { type Listener, Next, Script } from "../build/wasm/ciranda_playground.js";
import moduleUrl from "../build/wasm/ciranda_playground_bg.wasm";

export type { Listener };

export type Ending = "Finished" | "Failed" | "Stopped";

export interface Observer extends Listener {
  /** A burst of steps is over, and with it the run if there is an ending. */
  paused(ending?: Ending): void;
}

/** How long a burst of steps may keep the page waiting, in milliseconds. */
const BURST = 12;
/** A browser takes a longer timeout for none at all. */
const MAX_TIMEOUT = 2 ** 31 - 1;

export async function load(): Promise<void> {
  await init({ module_or_path: moduleUrl });
}

export class Runner {
  readonly #observer: Observer;
  #script: Script | undefined;
  #timer: number;

  constructor(source: string, virtualTime: boolean, storageKey: string, observer: Observer) {
    this.#observer = observer;
    this.#script = new Script(source, virtualTime, Math.random() * 2 ** 32, storageKey, observer);
    this.#timer = this.#schedule(0);
  }

  stop(): void {
    window.clearTimeout(this.#timer);
    this.#advance((script) => (script.stop(), "Stopped"));
  }

  #schedule(delay: number): number {
    const burst = () => this.#advance((script) => this.#burst(script));
    return window.setTimeout(burst, Math.min(Math.ceil(delay), MAX_TIMEOUT));
  }

  #burst(script: Script): Ending | undefined {
    const deadline = performance.now() + BURST;
    let next = script.step();
    while (next === Next.Step && performance.now() < deadline) next = script.step();
    if (next === Next.Finished) return "Finished";
    if (next === Next.Failed) return "Failed";
    this.#timer = this.#schedule(next === Next.Sleep ? script.delay : 0);
    return undefined;
  }

  #advance(work: (script: Script) => Ending | undefined): void {
    if (!this.#script) return;
    let ending: Ending | undefined;
    try {
      ending = work(this.#script);
      if (ending) this.#script.free();
    } catch (error) {
      this.#observer.error(`The interpreter has crashed (${error}). Reload the page.`);
      ending = "Failed";
    }
    if (ending) this.#script = undefined;
    this.#observer.paused(ending);
  }
}
