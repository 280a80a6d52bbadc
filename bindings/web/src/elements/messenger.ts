import type { Editor } from "../editor.js";
import type { Step } from "../generated/api.js";
import { attempt, KandevError } from "../reply.js";
import { withAgentSettings } from "./agent-settings.js";
import { guardNextTap } from "./tap-guard.js";

/** The detail of `stepchange`. */
export interface StepChange {
  /** The step's index in its workflow. After an undo or a late look-up it may be another than the one shown, whose own event then follows. */
  index: number;
  /** The index of that workflow, which an undo may have changed. */
  workflow: number;
  /** The whole step as the editor has it, in Kandev's JSON. */
  step: Step;
  /** Gives the host's own copy of the step with the new pin and rules, so that the host's other edits stay. */
  applyTo: (step: Step) => Step;
  /** False while a new model's options are awaited; another event follows. */
  canSave: boolean;
}

/** The detail of `optionsneeded`, to be answered with {@link Editor.provideOptions}. */
export interface OptionsNeeded {
  family: string;
  model: string;
}

interface Speaker extends EventTarget {
  step: number;
  editorChanged: () => void;
}

const messengers = new WeakMap<Editor, Messenger>();

/** Tells the host all that happens in one editor, through that editor's elements. */
export class Messenger {
  readonly #editor: Editor;
  readonly #connected = new Set<Speaker>();
  /** While no element is in the page, the last one goes on telling its own listeners. */
  #closed: Speaker | undefined;
  /** By workflow, the steps that only such an element has told of. The next one repeats them, for listeners further up. */
  readonly #missed = new Map<number, number[]>();
  #asked = new Set<string>();

  static of(editor: Editor): Messenger {
    const messenger = messengers.get(editor) ?? new Messenger(editor);
    messengers.set(editor, messenger);
    return messenger;
  }

  private constructor(editor: Editor) {
    this.#editor = editor;
    editor.subscribe((steps) => { this.#changed(steps); });
  }

  get #speakers(): Speaker[] {
    return this.#closed ? [this.#closed] : [...this.#connected];
  }

  connect(element: Speaker): void {
    if (this.#connected.size === 0) this.#asked.clear();
    this.#connected.add(element);
    this.#closed = undefined;
  }

  disconnect(element: Speaker): void {
    if (this.#connected.delete(element) && this.#connected.size === 0) this.#closed = element;
  }

  /** For an element that has been given another editor. */
  forget(element: Speaker): void {
    this.#connected.delete(element);
    if (this.#closed === element) this.#closed = undefined;
  }

  /** Tells what the host may have missed, and asks for each look-up that is still to be made. */
  catchUp(): void {
    if (this.#connected.size > 0) {
      const missed = this.#missed.get(this.#editor.workflow) ?? [];
      this.#missed.delete(this.#editor.workflow);
      this.#tell(missed);
    }
    for (const [key, [speaker, detail]] of this.#wanted()) {
      if (this.#asked.has(key)) continue;
      this.#asked.add(key);
      emit(speaker, "optionsneeded", detail);
    }
  }

  #changed(steps: readonly number[]): void {
    guardNextTap();
    const [wanted, { workflow }] = [this.#wanted(), this.#editor];
    this.#asked = new Set([...this.#asked].filter((key) => wanted.has(key)));
    if (this.#connected.size === 0) this.#missed.set(workflow, [...new Set([...(this.#missed.get(workflow) ?? []), ...steps])]);
    for (const speaker of this.#speakers) speaker.editorChanged();
    this.#tell(steps);
  }

  #wanted(): Map<string, readonly [Speaker, OptionsNeeded]> {
    const shown = this.#speakers.flatMap((speaker) => {
      const view = attempt(() => this.#editor.view(speaker.step));
      const rules = view instanceof KandevError ? [] : view.rules;
      return rules.flatMap(({ family, pending_model: model }) => (model === null ? [] : [[speaker, { family, model }] as const]));
    });
    const hidden = this.#speakers.slice(0, 1).flatMap((speaker) => this.#editor.awaitedOptions().map((needed) => [speaker, { ...needed }] as const));
    return new Map([...hidden, ...shown].map((entry) => [JSON.stringify([entry[1].family, entry[1].model]), entry]));
  }

  /** The first element also tells of the steps that none shows. An element's last event is always of the step that it shows. */
  #tell(steps: readonly number[]): void {
    const [editor, speakers] = [this.#editor, this.#speakers];
    const hidden = steps.filter((index) => speakers.every(({ step }) => step !== index));
    for (const speaker of speakers) {
      const others = speaker === speakers[0] ? hidden : [];
      for (const index of others.length > 0 || steps.includes(speaker.step) ? [...others, speaker.step] : []) {
        const step = attempt(() => editor.step(index));
        if (step instanceof KandevError) continue;
        const applyTo = (hostsStep: Step): Step => withAgentSettings(hostsStep, step);
        emit(speaker, "stepchange", { workflow: editor.workflow, index, step, applyTo, canSave: editor.canSave(index) });
      }
    }
  }
}

function emit(speaker: Speaker, name: "stepchange" | "optionsneeded", detail: StepChange | OptionsNeeded): void {
  speaker.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
}
