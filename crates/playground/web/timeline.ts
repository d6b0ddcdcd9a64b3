// Draws a history: a lane for each coroutine, and a column for each turn.
//
// A turn takes microseconds and a sleep takes seconds, so the axis is order and not time.

import { html, markTurn, svg } from "./dom";
import { colour, type History, type Turn } from "./history";

// In pixels.
const LANE_HEIGHT = 32;
const BAR_HEIGHT = 18;
const AXIS_HEIGHT = 20;
const NAMES_WIDTH = 132;
const SLEEP_WIDTH = 56;
const MARGIN = 16;
const TURN_WIDTH = { least: 16, most: 96 };

export function formatSeconds(seconds: number): string {
  const rounded = Number(seconds.toPrecision(3));
  if (rounded === 0 || rounded >= 1) return `${Number(seconds.toFixed(2))} s`;
  const [count, unit] = rounded < 1e-3 ? [rounded * 1e6, "µs"] : [rounded * 1e3, "ms"];
  return `${Number(count.toPrecision(3))} ${unit}`;
}

function middle(lane: number): number {
  return AXIS_HEIGHT + (lane + 0.5) * LANE_HEIGHT;
}

function drawTurn(turn: Turn, x: number, width: number, height: number): SVGElement {
  const [y, inset] = [middle(turn.coroutine.lane), width / 8];
  return svg(
    "g",
    { class: `turn ${colour(turn.coroutine.lane)}`, "data-turn": turn.index },
    svg("rect", { class: "column", x, y: 0, width, height }),
    svg("rect", {
      class: "bar",
      x: x + inset,
      y: y - BAR_HEIGHT / 2,
      width: width - 2 * inset,
      height: BAR_HEIGHT,
      rx: 5,
    }),
    ...(turn.hasOutput ? [svg("circle", { cx: x + width / 2, cy: y, r: 3 })] : []),
  );
}

/** The curve along which control passes, across the border of two columns. */
function handOver(from: Turn, to: Turn, x: number, width: number): string {
  const [start, end, reach] = [middle(from.coroutine.lane), middle(to.coroutine.lane), width / 8];
  return `M${x - reach} ${start}C${x + reach / 2} ${start} ${x - reach / 2} ${end} ${x + reach} ${end}`;
}

function drawSleep(seconds: number, x: number, height: number): SVGElement {
  return svg(
    "g",
    { class: "sleep" },
    svg("rect", { x: x + 2, y: 0, width: SLEEP_WIDTH - 4, height, rx: 5 }),
    svg("text", { x: x + SLEEP_WIDTH / 2, y: AXIS_HEIGHT - 5 }, formatSeconds(seconds)),
  );
}

function drawChart(turns: readonly Turn[], lanes: number, room: number): SVGElement {
  const sleeps = turns.filter((turn) => turn.sleep !== undefined).length;
  const share = Math.floor((room - sleeps * SLEEP_WIDTH) / turns.length);
  const width = Math.min(Math.max(share, TURN_WIDTH.least), TURN_WIDTH.most);
  const height = AXIS_HEIGHT + lanes * LANE_HEIGHT;

  const shapes: SVGElement[] = [];
  let [x, curves] = [0, ""];
  for (const turn of turns) {
    const previous = turns[turn.index - 1];
    if (turn.sleep !== undefined) {
      shapes.push(drawSleep(turn.sleep, x, height));
      x += SLEEP_WIDTH;
    } else if (previous) {
      curves += handOver(previous, turn, x, width);
    }
    shapes.push(drawTurn(turn, x, width, height));
    x += width;
  }
  const length = Math.max(x, room);
  const rails = Array.from({ length: lanes }, (_, lane) => `M0 ${middle(lane)}h${length}`);
  return svg(
    "svg",
    { width: length + MARGIN, height },
    svg("path", { class: "rails", d: rails.join("") }),
    svg("path", { class: "curves", d: curves }),
    ...shapes,
  );
}

export class Timeline {
  readonly #pane: HTMLElement;

  constructor(pane: HTMLElement) {
    this.#pane = pane;
    pane.style.setProperty("--lane-height", `${LANE_HEIGHT}px`);
    pane.style.setProperty("--axis-height", `${AXIS_HEIGHT}px`);
    pane.style.setProperty("--names-width", `${NAMES_WIDTH}px`);
  }

  draw(history: History): void {
    if (history.turns.length === 0) return this.#pane.replaceChildren();
    const names = history.names().map((name, lane) => html("div", colour(lane), name));
    const room = this.#pane.clientWidth - NAMES_WIDTH - MARGIN;
    const chart = drawChart(history.turns, names.length, room);
    this.#pane.replaceChildren(html("div", "chart", html("div", "names", ...names), chart));
  }

  /** Returns the bar of the turn. */
  choose(turn: number | undefined): Element | undefined {
    return markTurn(this.#pane, turn)?.querySelector(".bar") ?? undefined;
  }
}
