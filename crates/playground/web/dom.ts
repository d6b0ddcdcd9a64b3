// Finding and making elements. Text only ever goes in as text nodes.

export function find<T extends HTMLElement>(id: string, type: new () => T): T {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

export function html(
  tag: "button" | "div" | "span",
  className: string,
  ...children: (Node | string)[]
): HTMLElement {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function svg(
  tag: keyof SVGElementTagNameMap,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** The number of the turn that the target of an event belongs to. */
export function turnAt(event: Event): number | undefined {
  const holder = event.target instanceof Element ? event.target.closest("[data-turn]") : null;
  return holder ? Number(holder.getAttribute("data-turn")) : undefined;
}

/** Marks the elements of one turn as chosen, and returns the first. */
export function markTurn(root: Element, turn: number | undefined): Element | undefined {
  for (const element of root.querySelectorAll(".chosen")) element.classList.remove("chosen");
  const elements = root.querySelectorAll(`[data-turn="${turn}"]`);
  for (const element of elements) element.classList.add("chosen");
  return elements[0];
}
