// The string that a script keeps with the module `storage`. The Rust half reads and writes it.

import type { Entry } from "./examples";

/** Each entry has its own. A link's fragment is its code, so no link can name another's. */
export function storageKey(entry: Entry): string {
  return `ciranda-storage${entry.fragment}`;
}

export function hasStored(entry: Entry): boolean {
  try {
    return localStorage.getItem(storageKey(entry)) !== null;
  } catch {
    return false;
  }
}

export function forgetStored(entry: Entry): void {
  localStorage.removeItem(storageKey(entry));
}
