// The output pane. Each piece of text has the colour of the coroutine that wrote it.

import { html, markTurn } from "./dom";
import { colour, type Turn } from "./history";

/** A place in the script, as errors and tracebacks write it. */
const PLACE = /((?<![\w./-])main\.lua:\d+)/;

function link(place: string): HTMLElement {
  const button = html("button", "place", place);
  button.dataset.line = place.slice(place.indexOf(":") + 1);
  return button;
}

/** The line that a click in an error asks for: the one clicked, or else the first named. */
function lineAt({ target }: Event): number | undefined {
  if (!(target instanceof Element)) return undefined;
  const place = target.closest(".place") ?? target.closest(".error")?.querySelector(".place");
  return place ? Number(place.getAttribute("data-line")) : undefined;
}

export class Output {
  readonly #pane: HTMLElement;
  #decoder = new TextDecoder();
  /** The line that has not ended yet. */
  #line: HTMLElement | undefined;
  #unseen = document.createDocumentFragment();
  /** Where the pane was last scrolled to, while it follows the output. */
  #followedTo: number | undefined;

  constructor(pane: HTMLElement, goToLine: (line: number) => void) {
    this.#pane = pane;
    pane.addEventListener("click", (event) => {
      const line = lineAt(event);
      const isSelecting =
        getSelection()?.type === "Range" && event.target instanceof HTMLSpanElement;
      if (line !== undefined && !isSelecting) goToLine(line);
    });
    // The timeline takes room from the pane as it grows.
    new ResizeObserver(() => this.#follow()).observe(pane);
  }

  get isEmpty(): boolean {
    return !this.#pane.hasChildNodes() && !this.#unseen.hasChildNodes();
  }

  clear(): void {
    this.#pane.replaceChildren();
    this.#unseen.replaceChildren();
    this.#decoder = new TextDecoder();
    this.#line = undefined;
    this.#followedTo = 0;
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
    const pieces = text.split(PLACE).map((piece, index) => (index % 2 ? link(piece) : piece));
    this.#unseen.append(html("span", kind, ...pieces, "\n"));
  }

  /** Shows what has been added. */
  draw(): void {
    if (this.#unseen.hasChildNodes()) this.#follow(() => this.#pane.append(this.#unseen));
  }

  /** Scrolls to the first line of the last error. */
  revealError(): void {
    const error = [...this.#pane.querySelectorAll<HTMLElement>(".error")].at(-1);
    if (error) this.#pane.scrollTop = error.offsetTop;
  }

  choose(turn: number | undefined): Element | undefined {
    return markTurn(this.#pane, turn);
  }

  /** Does `change`, and scrolls to the end unless the reader has scrolled back from it. */
  #follow(change?: () => void): void {
    const pane = this.#pane;
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 4;
    const follows = isAtEnd || pane.scrollTop >= (this.#followedTo ?? Infinity);
    change?.();
    if (follows) pane.scrollTop = pane.scrollHeight;
    this.#followedTo = follows ? pane.scrollTop : undefined;
  }

  #addLine(turn: Turn | undefined): HTMLElement {
    const line = html("span", turn ? colour(turn.coroutine.lane) : "");
    if (turn) line.dataset.turn = `${turn.index}`;
    this.#unseen.append(line);
    return line;
  }
}
