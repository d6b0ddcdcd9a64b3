// The page's controls. Its address says which entry of the menu is open.

import { find } from "./dom";
import { isEdited, readDraft, writeDraft } from "./drafts";
import { Editor } from "./editor";
import type { Entry, Script } from "./examples";
import { toFragment } from "./links";
import { Menu } from "./menu";
import { Results } from "./results";
import { type Ending, load, Runner } from "./runner";
import { forgetStored, hasStored, storageKey } from "./storage";
import "./style.css";

const virtualTime = find("virtual-time", HTMLInputElement);
const runButton = find("run", HTMLButtonElement);
const stopButton = find("stop", HTMLButtonElement);
const resetButton = find("reset", HTMLButtonElement);
const forgetButton = find("forget", HTMLButtonElement);
const status = find("status", HTMLElement);
const notice = find("notice", HTMLElement);
const sharing = find("sharing", HTMLDialogElement);
const link = find("link", HTMLInputElement);

const menu = new Menu(find("examples", HTMLSelectElement));
const editor = new Editor(find("editor", HTMLElement), { run: () => runButton.click(), edit });
const results = new Results(editor);
let entry = menu.first;
let runner: Runner | undefined;

function show(state: "Ready" | "Running" | Ending): void {
  status.textContent = status.dataset.state = state;
  stopButton.disabled = state !== "Running";
}

function complain(error: unknown): void {
  notice.textContent = error instanceof Error ? error.message : `${error}`;
}

function script(): Script {
  return { source: editor.source, virtualTime: virtualTime.checked };
}

function run(): void {
  runner?.stop();
  const { source } = editor;
  runner = new Runner(source, virtualTime.checked, storageKey(entry), {
    ...results.begin(source),
    paused(ending) {
      showStored();
      if (!ending) return results.draw();
      results.end(ending, entry.explanation);
      show(ending);
    },
  });
  show("Running");
}

function showStored(): void {
  forgetButton.disabled = !hasStored(entry);
}

function showEntry(): void {
  menu.show(entry);
  resetButton.disabled = !isEdited(entry);
}

function edit(): void {
  const isStored = writeDraft(entry, script());
  notice.textContent = isStored ? "" : "This browser did not store the edit. Use Share to keep it.";
  showEntry();
}

function reset(): void {
  virtualTime.checked = entry.virtualTime;
  editor.replace(entry.source);
  edit();
}

function forget(): void {
  // A script may store something as it cleans up.
  runner?.stop();
  forgetStored(entry);
  showStored();
}

/** Opens an entry as the reader left it, and does not run it. */
function open(chosen: Entry): void {
  runner?.stop();
  entry = chosen;
  const draft = readDraft(entry);
  editor.open(draft.source);
  virtualTime.checked = draft.virtualTime;
  results.begin(draft.source);
  notice.textContent = "";
  showEntry();
  showStored();
  if (!runButton.disabled) show("Ready");
}

async function openAddress(): Promise<void> {
  const { hash } = location;
  try {
    const found = await menu.find(hash);
    if (hash === location.hash) open(found);
  } catch (error) {
    if (hash !== location.hash) return;
    open(menu.first);
    complain(error);
  }
}

async function share(): Promise<void> {
  link.value = new URL(await toFragment(script()), location.href).href;
  sharing.showModal();
  link.select();
}

window.addEventListener("hashchange", openAddress);
window.addEventListener("storage", showStored);
virtualTime.addEventListener("change", edit);
runButton.addEventListener("click", run);
stopButton.addEventListener("click", () => runner?.stop());
resetButton.addEventListener("click", reset);
forgetButton.addEventListener("click", forget);
find("share", HTMLButtonElement).addEventListener("click", () => share().catch(complain));
await openAddress();

try {
  await load();
  runButton.disabled = false;
  show("Ready");
} catch (error) {
  results.begin("").error(`The interpreter did not load: ${error}`);
  results.draw();
  show("Failed");
}
