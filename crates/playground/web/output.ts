// The output pane. Each piece of text has the colour of the coroutine that wrote it.

import { html, markTurn } from "./dom";
import { colour, type Turn } from "./history";

export class Output {
  readonly #pane: HTMLElement;
  #decoder = new TextDecoder();
  /** The line that has not ended yet. */
  #line: HTMLElement | undefined;
  #unseen = document.createDocumentFragment();

  constructor(pane: HTMLElement) {
    this.#pane = pane;
  }

  clear(): void {
    this.#pane.replaceChildren();
    this.#unseen.replaceChildren();
    this.#decoder = new TextDecoder();
    this.#line = undefined;
  }

  write(bytes: Uint8Array, turn: Turn | undefined): void {
    for (const piece of this.#decoder.decode(bytes, { stream: true }).split(/(?<=\n)/)) {
      this.#line ??= this.#addLine(turn);
      this.#line.append(piece);
      if (piece.endsWith("\n")) this.#line = undefined;
    }
  }

  /** Adds text that is not the script's own. */
  report(kind: "error" | "note", text: string): void {
    this.#line = undefined;
    this.#unseen.append(html("span", kind, text, "\n"));
  }

  /** Shows what has been added, and follows it unless the reader has scrolled back. */
  draw(): void {
    if (!this.#unseen.hasChildNodes()) return;
    const pane = this.#pane;
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 4;
    pane.append(this.#unseen);
    if (isAtEnd) pane.scrollTop = pane.scrollHeight;
  }

  choose(turn: number | undefined): Element | undefined {
    return markTurn(this.#pane, turn);
  }

  #addLine(turn: Turn | undefined): HTMLElement {
    const line = html("span", turn ? colour(turn.coroutine.lane) : "");
    if (turn) line.dataset.turn = `${turn.index}`;
    this.#unseen.append(line);
    return line;
  }
}
