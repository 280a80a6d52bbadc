import type { Editor } from "../editor.js";
import type { Step } from "../generated/api.js";
import { attempt, KandevError } from "../reply.js";
import { withAgentSettings } from "./agent-settings.js";
import { guardNextTap } from "./tap-guard.js";

/**
 * The detail of `stepchange`. Events are about the workflow that is shown. Changes to another workflow are reported when that
 * workflow is shown again.
 */
export interface StepChange {
  /**
   * The step's index in its workflow. After an undo or a late look-up this may not be the step on screen. An event for the
   * step on screen then follows.
   */
  index: number;
  /** The index of that workflow, which an undo may have changed. */
  workflow: number;
  /** The whole step as the editor has it, ready for Kandev's `PUT`. */
  step: Step;
  /** Gives the host's own copy of the step with the new pin and rules, so that the host's other edits stay. */
  applyTo: (step: Step) => Step;
  /** False while a new model's options are awaited; another event follows. */
  canSave: boolean;
}

/**
 * The detail of `optionsneeded`, to be answered with {@link Editor.provideOptions}. The event comes only for a `model_config`
 * with `supports_dynamic_models: true`.
 */
export interface OptionsNeeded {
  family: string;
  model: string;
}

interface Speaker extends EventTarget {
  step: number;
  editorChanged: () => void;
}

const messengers = new WeakMap<Editor, Messenger>();

/** Turns one editor's changes into events, and dispatches them on that editor's elements. */
export class Messenger {
  readonly #editor: Editor;
  readonly #connected = new Set<Speaker>();
  /** The last element to leave the page. Events go to its listeners until an element is connected again. */
  #closed: Speaker | undefined;
  /**
   * For each workflow, the steps that changed while no element was in the page. Those events could not bubble up to the host,
   * so the next element repeats them.
   */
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

  /** Stops using an element that has been given another editor. */
  forget(element: Speaker): void {
    this.#connected.delete(element);
    if (this.#closed === element) this.#closed = undefined;
  }

  /** Repeats the events that the host may have missed, and asks for each look-up that has not been asked for yet. */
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

  /**
   * Emits `stepchange` for these steps. The first element also emits it for steps that no element shows. An element's last
   * event is always about the step that it shows.
   */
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
