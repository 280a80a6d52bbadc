import type { Api, Edit, EditorContext, FindingView, Overview, Probe, RunsView, Saved, Step, StepView } from "./generated/api.js";
import { Editor as Engine } from "./generated/kandev.js";
import { ensureLoaded, KandevError, unwrap } from "./reply.js";

type Methods = Api["editor"]["methods"];

/**
 * The document that an {@link Editor} opens, and its context. The context's `capabilities` takes Kandev's `model_config` or
 * ACP's `configOptions`, by family. Set `is_read_only` for a synced workflow.
 */
export type EditorOptions = Api["editor"]["open"];

/**
 * A document that is being edited. The editor shows one of its workflows at a time, and a step is named by its index in that
 * workflow, in the order written.
 *
 * A refused edit throws a `KandevError` and changes nothing. Call {@link Editor.close} when the form is cancelled or saved.
 */
export class Editor {
  #engine: Engine | undefined;
  readonly #listeners = new Set<(changedSteps: readonly number[]) => void>();
  /** An edit answers with its step's view, so drawing it needs no second analysis. */
  #lastView: { step: number; view: StepView } | undefined;
  /** For each workflow, the steps that a look-up may still change, each in the state that listeners were last told of. */
  readonly #unchecked = new Map<number, ReadonlyMap<number, string>>();
  #waiting: Methods["waiting_steps"]["reply"] | undefined;
  #workflow: number;

  /** Opens YAML or JSON text, errors or not, as long as it can be read as a workflow. */
  constructor(options: EditorOptions) {
    ensureLoaded();
    this.#workflow = options.workflow ?? 0;
    try {
      this.#engine = new Engine(JSON.stringify(options));
    } catch (reply) {
      if (typeof reply === "string") unwrap(reply);
      throw reply;
    }
  }

  /** The index of the workflow that is shown. */
  get workflow(): number {
    return this.#workflow;
  }

  /** What a step's editor shows. */
  view(step: number): StepView {
    if (this.#lastView?.step !== step) this.#lastView = { step, view: this.#call("view", { step }) };
    return this.#lastView.view;
  }

  /** Applies an edit, analyses again, and gives the step's new view. */
  apply(step: number, edit: Edit): StepView {
    const view = this.#call("apply", { step, edit });
    this.#changed([step], { step, view });
    return view;
  }

  /** Undoes the last edit, shows its workflow, and returns the index of its step, if any. All workflows share one history. */
  undo(): number | undefined {
    return this.#go("undo");
  }

  /** Repeats the last edit that was undone, and returns as {@link Editor.undo} does. */
  redo(): number | undefined {
    return this.#go("redo");
  }

  /** Shows another of the document's workflows. The undo history and the rules that were set aside are kept. */
  showWorkflow(workflow: number): void {
    this.#call("show_workflow", { workflow });
    this.#changed([]);
  }

  /**
   * Replaces the document, for example with the result of `migrate`, as one edit that can be undone. Only the new text's data
   * is taken, not its comments.
   */
  replaceDocument(document: string): void {
    this.#changed(this.#call("replace_document", { document }).steps);
  }

  /** What each step may run with, in words: for tasks that one family starts, or for all. */
  runs(family?: string): RunsView[] {
    return this.#call("runs", { family: family ?? null }).steps;
  }

  /** What `check` finds in the whole document as it would be saved. */
  check(): FindingView[] {
    return this.#call("check", {}).findings;
  }

  /** Whether a step can be saved. A step can't be saved while the options of its new model are being looked up. */
  canSave(step: number): boolean {
    return this.#waiting?.steps.includes(step) !== true;
  }

  /** The look-ups that any step waits for, to be answered with {@link Editor.provideOptions}. */
  awaitedOptions(): readonly { family: string; model: string }[] {
    return this.#waiting?.awaited ?? [];
  }

  /**
   * A step in Kandev's JSON, ready to save. A stored step always has `agent_profile_id` and `events`, because Kandev keeps the
   * old value of a field that is left out.
   */
  step(step: number): Step {
    return this.#call("step", { step });
  }

  /** The line on which each step begins in the saved text, in the order written. */
  stepLines(): number[] {
    return this.#call("step_lines", {}).lines;
  }

  /** The board, for one family's id or for all. */
  overview(family?: string): Overview {
    return this.#call("overview", { family: family ?? null });
  }

  /** The whole document: the text that was opened, with the edits written into it. */
  save(): Saved {
    return this.#call("save", {});
  }

  /**
   * Loads a document that the host has changed, and clears the undo history. To change workflow, use {@link
   * Editor.showWorkflow}. A step keeps the rules that were set aside, unless the host has changed its pin or rules.
   */
  load(document: string, workflow = 0): void {
    this.#call("load", { document, workflow });
    this.#changed([]);
  }

  /** Replaces the whole context, for example when profiles or capabilities arrive. Edits are kept. */
  setContext(context: EditorContext): void {
    this.#call("set_context", context);
    this.#changed([]);
  }

  /**
   * Answers a request for one model's options. Anything but an option list or a reply with the status `ok` counts as a failed
   * look-up. A failed look-up removes no saved value, and the rule's card offers to try again.
   */
  provideOptions(family: string, model: string, options: Probe | null | undefined): void {
    if (!this.#engine) return;
    this.#changed(this.#call("provide_options", { family, model, options: options ?? null }).steps);
  }

  /** Forgets a failed look-up, so that the element asks for that model's options again. */
  retryOptions(family: string, model: string): void {
    this.#call("retry_options", { family, model });
    this.#changed([]);
  }

  /**
   * Calls `listener` whenever a view may have changed. The listener gets the steps whose content or `canSave` has changed.
   * Returns a function that unsubscribes.
   */
  subscribe(listener: (changedSteps: readonly number[]) => void): () => void {
    this.#listeners.add(listener);
    return () => {
      this.#listeners.delete(listener);
    };
  }

  /** Ends the editor and frees its memory. No event follows, a look-up's late answer is ignored, and any other call throws. */
  close(): void {
    this.#listeners.clear();
    this.#lastView = this.#waiting = undefined;
    this.#engine?.free();
    this.#engine = undefined;
  }

  #go(direction: "undo" | "redo"): number | undefined {
    const { steps } = this.#call(direction, {});
    this.#changed(steps);
    return steps[0];
  }

  #call<M extends keyof Methods>(method: M, request: Methods[M]["request"]): Methods[M]["reply"] {
    if (!this.#engine) throw new KandevError("invalid_argument", "the editor has been closed");
    return unwrap(this.#engine.call(method, JSON.stringify(request))) as Methods[M]["reply"];
  }

  #changed(steps: readonly number[], view?: { step: number; view: StepView }): void {
    this.#lastView = view;
    this.#waiting = this.#call("waiting_steps", {});
    const { workflow, step_count, unchecked } = this.#waiting;
    const before = this.#unchecked.get(workflow) ?? new Map<number, string>();
    const now = new Map(unchecked.map((step) => [step, JSON.stringify([this.canSave(step), this.step(step)])]));
    this.#workflow = workflow;
    this.#unchecked.set(workflow, now);
    const settled = [...before.keys(), ...now.keys()].filter((step) => step < step_count && before.get(step) !== now.get(step));
    const all = [...new Set([...steps, ...settled])];
    for (const listener of [...this.#listeners]) listener(all);
  }
}
