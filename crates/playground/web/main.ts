// The page's controls: the menu, Run and Stop.

import { find } from "./dom";
import { Editor } from "./editor";
import { type Example, EXAMPLES } from "./examples";
import { Results } from "./results";
import { type Ending, load, Runner } from "./runner";
import "./style.css";

const menu = find("examples", HTMLSelectElement);
const virtualTime = find("virtual-time", HTMLInputElement);
const runButton = find("run", HTMLButtonElement);
const stopButton = find("stop", HTMLButtonElement);
const status = find("status", HTMLElement);

const editor = new Editor(find("editor", HTMLElement), () => runButton.click());
const results = new Results(editor);
const examples: readonly Example[] = Object.values(EXAMPLES).flat();
let runner: Runner | undefined;

function show(state: "Ready" | "Running" | Ending): void {
  status.textContent = status.dataset.state = state;
  stopButton.disabled = state !== "Running";
}

function run(): void {
  runner?.stop();
  const { source } = editor;
  runner = new Runner(source, virtualTime.checked, {
    ...results.begin(source),
    paused(ending) {
      results.draw();
      if (ending) show(ending);
    },
  });
  show("Running");
}

function openExample(): void {
  const example = examples[menu.selectedIndex];
  if (!example) return;
  editor.source = example.source;
  virtualTime.checked = example.virtualTime;
  runner?.stop();
  results.begin(example.source);
  if (!runButton.disabled) show("Ready");
}

for (const [label, members] of Object.entries(EXAMPLES)) {
  const group = Object.assign(document.createElement("optgroup"), { label });
  group.append(...members.map(({ title }) => new Option(title)));
  menu.append(group);
}
menu.addEventListener("change", openExample);
runButton.addEventListener("click", run);
stopButton.addEventListener("click", () => runner?.stop());
openExample();

try {
  await load();
  runButton.disabled = false;
  show("Ready");
} catch (error) {
  results.begin("").error(`The interpreter did not load: ${error}`);
  results.draw();
  show("Failed");
}
