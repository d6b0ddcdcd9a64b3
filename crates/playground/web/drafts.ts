// The reader's edits, kept in the browser for each entry of the menu.
//
// A tab's own storage is read first, so that two tabs on one entry each keep their edit.

import type { Entry, Script } from "./examples";

const STORES = ["sessionStorage", "localStorage"] as const;

/** The edits since the page loaded, which outlive a full or forbidden storage. */
const recent = new Map<Entry, Script>();

function key(entry: Entry): string {
  return `ciranda-draft${entry.fragment}`;
}

function readStored(entry: Entry): Script | undefined {
  try {
    const text = STORES.map((store) => window[store].getItem(key(entry))).find(Boolean);
    const { source, virtualTime } = JSON.parse(text ?? "{}") as Partial<Script>;
    return typeof source === "string" ? { source, virtualTime: virtualTime === true } : undefined;
  } catch {
    return undefined;
  }
}

/** The entry as the reader left it. */
export function readDraft(entry: Entry): Script {
  return recent.get(entry) ?? readStored(entry) ?? entry;
}

export function isEdited(entry: Entry): boolean {
  const { source, virtualTime } = readDraft(entry);
  return source !== entry.source || virtualTime !== entry.virtualTime;
}

/** Returns whether the edit will outlive the page. */
export function writeDraft(entry: Entry, draft: Script): boolean {
  recent.set(entry, draft);
  try {
    for (const store of STORES) {
      if (isEdited(entry)) window[store].setItem(key(entry), JSON.stringify(draft));
      else window[store].removeItem(key(entry));
    }
    return true;
  } catch {
    return false;
  }
}
