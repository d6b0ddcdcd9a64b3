// CodeMirror, set up for Lua, with ways to mark a line and to go to one.

import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import {
  ChangeSet,
  EditorState,
  type Extension,
  Prec,
  StateEffect,
  StateField,
  Text,
} from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, class: "keyword" },
  { tag: tags.string, class: "string" },
  { tag: tags.number, class: "number" },
  { tag: tags.comment, class: "comment" },
  { tag: tags.standard(tags.variableName), class: "builtin" },
]);

const setMark = StateEffect.define<DecorationSet>();

const mark = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (old, { effects, docChanged }) =>
    effects.find((effect) => effect.is(setMark))?.value ?? (docChanged ? Decoration.none : old),
  provide: (field) => EditorView.decorations.from(field),
});

export class Editor {
  readonly #view: EditorView;
  readonly #extensions: Extension;
  /** The text that was last run, and the edits since. */
  #ran = Text.empty;
  #edits = ChangeSet.empty(0);

  constructor(parent: HTMLElement, on: { run(): void; edit(): void }) {
    this.#view = new EditorView({ parent });
    this.#extensions = [
      basicSetup,
      StreamLanguage.define(lua),
      syntaxHighlighting(highlighting),
      Prec.high(keymap.of([{ key: "Mod-Enter", run: () => (on.run(), true) }])),
      EditorView.contentAttributes.of({ "aria-label": "Script" }),
      EditorView.updateListener.of(({ docChanged, changes }) => {
        if (!docChanged) return;
        this.#edits = this.#edits.compose(changes);
        on.edit();
      }),
      mark,
    ];
  }

  get source(): string {
    return this.#view.state.doc.toString();
  }

  /** Starts on another script. Undo does not lead back to the one before. */
  open(doc: string): void {
    this.#view.setState(EditorState.create({ doc, extensions: this.#extensions }));
    this.#view.dispatch({ effects: EditorView.scrollIntoView(0) });
    this.rememberLines();
  }

  /** Replaces the text. Undo brings the old one back. */
  replace(insert: string): void {
    this.#view.dispatch({
      changes: { from: 0, to: this.#view.state.doc.length, insert },
      selection: { anchor: 0 },
      scrollIntoView: true,
      userEvent: "reset",
    });
  }

  /** Takes the present text as the one whose lines `goToLine` counts. */
  rememberLines(): void {
    this.#ran = this.#view.state.doc;
    this.#edits = ChangeSet.empty(this.#ran.length);
  }

  /** Puts the cursor on a line, wherever edits have moved it. */
  goToLine(line: number): void {
    const { from } = this.#ran.line(Math.min(Math.max(line, 1), this.#ran.lines));
    const now = this.#view.state.doc.lineAt(this.#edits.mapPos(from, 1));
    this.#view.dispatch({ selection: { anchor: now.from } });
    this.mark(now.number, "failed");
    this.#view.focus();
  }

  /** Marks a line in a colour, and brings it into view. */
  mark(line: number, colour: string): void {
    const { from } = this.#view.state.doc.line(line);
    const decoration = Decoration.line({ class: `marked ${colour}` }).range(from);
    this.#view.dispatch({
      effects: [setMark.of(Decoration.set(decoration)), EditorView.scrollIntoView(from)],
    });
  }

  unmark(): void {
    this.#view.dispatch({ effects: setMark.of(Decoration.none) });
  }
}
