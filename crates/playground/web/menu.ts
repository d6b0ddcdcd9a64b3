// The menu of examples and shared scripts. Choosing one only changes the page's address.

import { isEdited } from "./drafts";
import { type Entry, EXAMPLES } from "./examples";
import { fromFragment, holdsScript } from "./links";

export class Menu {
  readonly #select: HTMLSelectElement;
  readonly #options = new Map<Entry, HTMLOptionElement>();
  #shared: HTMLOptGroupElement | undefined;

  constructor(select: HTMLSelectElement) {
    this.#select = select;
    for (const [label, entries] of Object.entries(EXAMPLES)) {
      const group = this.#addGroup(label);
      for (const entry of entries) this.#add(group, entry);
    }
    select.addEventListener("change", () => (location.hash = select.value));
  }

  get first(): Entry {
    const [entry] = this.#options.keys();
    if (!entry) throw new Error("the menu is empty");
    return entry;
  }

  /** The entry that an address names. A shared script joins the menu. */
  async find(fragment: string): Promise<Entry> {
    if (fragment === "") return this.first;
    const known = [...this.#options.keys()].find((entry) => entry.fragment === fragment);
    if (known) return known;
    if (!holdsScript(fragment)) throw new Error("The link names no example.");
    const script = await fromFragment(fragment);
    const group = (this.#shared ??= this.#addGroup("From links"));
    const entry = { ...script, fragment, title: `Shared script ${group.children.length + 1}` };
    this.#add(group, entry);
    return entry;
  }

  /** Shows `entry` as the chosen one, and whether it has been edited. */
  show(entry: Entry): void {
    this.#label(entry);
    this.#select.value = entry.fragment;
  }

  #addGroup(label: string): HTMLOptGroupElement {
    return this.#select.appendChild(Object.assign(document.createElement("optgroup"), { label }));
  }

  #add(group: HTMLOptGroupElement, entry: Entry): void {
    this.#options.set(entry, group.appendChild(new Option("", entry.fragment)));
    this.#label(entry);
  }

  #label(entry: Entry): void {
    this.#options.get(entry)?.replaceChildren(entry.title, isEdited(entry) ? " (edited)" : "");
  }
}
