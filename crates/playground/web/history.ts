// The turns of one run: which coroutine had control, in order.

export interface Coroutine {
  /** Counts from 0, in order of first turns. */
  readonly lane: number;
  /** The line at which its function is defined. */
  origin?: number;
}

export interface Turn {
  readonly index: number;
  readonly coroutine: Coroutine;
  readonly seconds: number;
  /** For how many seconds every task was asleep just before, if they all were. */
  readonly sleep: number | undefined;
  /** The line at which it gave up control. */
  line: number | undefined;
  hasOutput: boolean;
}

const COLOURS = 6;

/** The ways in which a line names the function that it defines, best first. */
const NAMES = [
  /\bfunction\s+([\w.:]+)\s*\(/,
  /^\s*(?:local\s+)?([\w.]+)(?:\s*<\w+>)?\s*=.*\bfunction\b/,
];
/** How much of a line is searched for a name. */
const MAX_LINE_LENGTH = 200;

export class History {
  readonly turns: Turn[] = [];
  isFull = false;
  isOver = false;
  readonly #coroutines = new Map<bigint, Coroutine>();
  readonly #lines: readonly string[];
  #sleep: number | undefined;

  constructor(source: string) {
    this.#lines = source.split("\n");
  }

  /** The turn that is going on, if it is recorded. */
  get current(): Turn | undefined {
    return this.isFull || this.isOver ? undefined : this.turns.at(-1);
  }

  begin(identity: bigint, seconds: number): void {
    const coroutine = this.#coroutines.get(identity) ?? { lane: this.#coroutines.size };
    this.#coroutines.set(identity, coroutine);
    const [index, sleep] = [this.turns.length, this.#sleep];
    this.turns.push({ index, coroutine, seconds, sleep, line: undefined, hasOutput: false });
    this.#sleep = undefined;
  }

  sleep(seconds: number): void {
    this.#sleep = seconds;
  }

  /** A name for each lane. Those that run the same function are numbered. */
  names(): string[] {
    const names = [...this.#coroutines.values()].map((coroutine) => this.#name(coroutine));
    const seen = new Map<string, number>();
    return names.map((name) => {
      const count = (seen.get(name) ?? 0) + 1;
      seen.set(name, count);
      return names.indexOf(name) === names.lastIndexOf(name) ? name : `${name} #${count}`;
    });
  }

  #name({ lane, origin }: Coroutine): string {
    if (lane === 0) return "main";
    if (!origin) return "coroutine";
    const line = this.#lines[origin - 1]?.slice(0, MAX_LINE_LENGTH) ?? "";
    return NAMES.map((pattern) => pattern.exec(line)?.[1]).find(Boolean) ?? `line ${origin}`;
  }
}

/** The class that gives an element the colour of a lane. The main program's is its own. */
export function colour(lane: number): string {
  return `colour-${lane === 0 ? 0 : 1 + ((lane - 1) % COLOURS)}`;
}
