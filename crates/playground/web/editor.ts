// CodeMirror, set up for Lua, with a way to mark one line.

import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import { Prec, StateEffect, StateField, Transaction } from "@codemirror/state";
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

  constructor(parent: HTMLElement, run: () => void) {
    this.#view = new EditorView({
      parent,
      extensions: [
        basicSetup,
        StreamLanguage.define(lua),
        syntaxHighlighting(highlighting),
        Prec.high(keymap.of([{ key: "Mod-Enter", run: () => (run(), true) }])),
        EditorView.contentAttributes.of({ "aria-label": "Script" }),
        mark,
      ],
    });
  }

  get source(): string {
    return this.#view.state.doc.toString();
  }

  /** Replaces the text. Undo brings the old one back. */
  set source(insert: string) {
    const { length } = this.#view.state.doc;
    this.#view.dispatch({
      changes: { from: 0, to: length, insert },
      selection: { anchor: 0 },
      scrollIntoView: true,
      annotations: Transaction.addToHistory.of(length > 0),
    });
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
