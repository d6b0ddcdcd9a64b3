// What one run shows: its output, its timeline, and the turn that the reader has chosen in them.

import { find, turnAt } from "./dom";
import type { Editor } from "./editor";
import { colour, History, type Turn } from "./history";
import { Output } from "./output";
import type { Ending, Listener } from "./runner";
import { formatSeconds, Timeline } from "./timeline";

const STEPS: Readonly<Record<string, number>> = { ArrowLeft: -1, ArrowRight: 1 };

export class Results {
  readonly #caption = find("caption", HTMLElement);
  readonly #output: Output;
  readonly #timeline: Timeline;
  readonly #editor: Editor;
  #source = "";
  #pointer = "";
  #history = new History("");
  #chosen: Turn | undefined;
  #isTimelineStale = false;

  constructor(editor: Editor) {
    const [output, timeline] = [find("output", HTMLElement), find("timeline", HTMLElement)];
    this.#output = new Output(output, (line) => editor.goToLine(line));
    this.#timeline = new Timeline(timeline);
    this.#editor = editor;

    for (const pane of [output, timeline]) {
      pane.addEventListener("pointerdown", (event) => this.#choose(turnAt(event)));
      pane.addEventListener("pointermove", (event) => {
        // A pointer that stands still chooses nothing, whatever scrolls under it.
        const pointer = `${event.clientX} ${event.clientY}`;
        if (pointer !== this.#pointer) this.#choose(turnAt(event));
        this.#pointer = pointer;
      });
    }
    timeline.addEventListener("keydown", (event) => {
      const step = STEPS[event.key];
      if (step === undefined) return;
      event.preventDefault();
      this.#choose(this.#chosen ? this.#chosen.index + step : 0, true);
    });
    window.addEventListener("resize", () => this.#drawTimeline());
  }

  /** Empties the panes for a run of `source`, and returns what fills them. */
  begin(source: string): Listener {
    const history = new History(source);
    [this.#source, this.#history, this.#chosen] = [source, history, undefined];
    this.#output.clear();
    this.#editor.unmark();
    this.#editor.rememberLines();
    this.#drawTimeline();
    return {
      output: (bytes) => {
        const turn = history.current;
        this.#output.write(bytes, turn);
        if (turn && !turn.hasOutput) turn.hasOutput = this.#isTimelineStale = true;
      },
      outputFull: () => this.#output.report("note", "The rest of the output is not shown."),
      error: (report) => this.#output.report("error", report),
      turn: (coroutine, seconds) => {
        history.begin(coroutine, seconds);
        this.#isTimelineStale = true;
      },
      origin: (line) => {
        const coroutine = history.current?.coroutine;
        if (!coroutine || coroutine.origin !== undefined) return;
        coroutine.origin = line;
        this.#isTimelineStale = true;
      },
      reached: (line) => {
        if (history.current) history.current.line = line;
      },
      slept: (seconds) => history.sleep(seconds),
      timelineFull: () => {
        history.isFull = this.#isTimelineStale = true;
      },
      closing: () => {
        history.isOver = true;
      },
    };
  }

  draw(): void {
    if (this.#isTimelineStale) this.#drawTimeline();
    this.#output.draw();
  }

  /** Draws the end of a run. `explanation` is for one that printed nothing. */
  end(ending: Ending, explanation = "The script printed nothing."): void {
    if (ending === "Finished" && this.#output.isEmpty) this.#output.report("note", explanation);
    this.draw();
    if (ending === "Failed") this.#output.revealError();
  }

  #drawTimeline(): void {
    this.#isTimelineStale = false;
    this.#timeline.draw(this.#history);
    this.#timeline.choose(this.#chosen?.index);
    this.#caption.textContent = this.#describe();
  }

  #choose(index: number | undefined, reveals = false): void {
    const turn = index === undefined ? undefined : this.#history.turns[index];
    if (!turn || turn === this.#chosen) return;
    this.#chosen = turn;
    for (const element of [this.#output.choose(index), this.#timeline.choose(index)]) {
      if (reveals) element?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    this.#caption.textContent = this.#describe();
    // After an edit, the lines are no longer those that ran.
    if (turn.line && this.#editor.source === this.#source) {
      this.#editor.mark(turn.line, colour(turn.coroutine.lane));
    } else {
      this.#editor.unmark();
    }
  }

  #describe(): string {
    const { turns, isFull } = this.#history;
    if (this.#chosen) {
      const { index, coroutine, seconds, line } = this.#chosen;
      const time = turns.some((turn) => turn.sleep) ? `, at ${formatSeconds(seconds)}` : "";
      const name = this.#history.names()[coroutine.lane];
      return `Turn ${index + 1} of ${turns.length}${time}: ${name}${line ? `, up to line ${line}` : ""}`;
    }
    if (turns.length === 0) return "Run the script to see its turns.";
    const count = `${isFull ? "The first " : ""}${turns.length} turn${turns.length > 1 ? "s" : ""}`;
    return `${count}. A dot marks output. Point at a turn to see where it ended.`;
  }
}
