import type { Api, Edit, EditorContext, FindingView, Overview, Probe, RunsView, Saved, Step, StepView } from "./generated/api.js";
import { Editor as Engine } from "./generated/kandev.js";
import { ensureLoaded, KandevError, unwrap } from "./reply.js";

type Methods = Api["editor"]["methods"];

/** What an {@link Editor} opens. */
export type EditorOptions = Api["editor"]["open"];

/**
 * A document under edit, which stays inside the module. One of its workflows is shown, and steps are named
 * by their index in that.
 *
 * A refused edit throws a `KandevError` and changes nothing. Call {@link Editor.close} when its form is cancelled.
 */
export class Editor {
  #engine: Engine | undefined;
  readonly #listeners = new Set<(changedSteps: readonly number[]) => void>();
  /** An edit answers with its step's view, so drawing it needs no second analysis. */
  #lastView: { step: number; view: StepView } | undefined;
  /** By workflow, what listeners last heard of each step that a look-up may still change. */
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

  /** Takes back the last edit, and gives its step if there was one. Its workflow is then shown. */
  undo(): number | undefined {
    return this.#go("undo");
  }

  /** Makes the last edit that was taken back again, as {@link Editor.undo} does the reverse. */
  redo(): number | undefined {
    return this.#go("redo");
  }

  /** Goes on in another of the document's workflows, with the history and all that is set aside. */
  showWorkflow(workflow: number): void {
    this.#call("show_workflow", { workflow });
    this.#changed([]);
  }

  /** Takes the data of a new version of the saved text, such as the method `migrate` gives, as one edit that can be undone. */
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

  /** Whether a step can be saved, which it can't while a new model's options are awaited. */
  canSave(step: number): boolean {
    return this.#waiting?.steps.includes(step) !== true;
  }

  /** The look-ups that any step waits for, to be answered with {@link Editor.provideOptions}. */
  awaitedOptions(): readonly { family: string; model: string }[] {
    return this.#waiting?.awaited ?? [];
  }

  /** A step in Kandev's JSON, ready to save. A stored one always has `agent_profile_id` and `events`, since Kandev keeps what is left out. */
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

  /** Goes on in a document that the host has changed. Rules that were set aside are kept, unless the host has changed that step's pin or rules. */
  load(document: string, workflow = 0): void {
    this.#call("load", { document, workflow });
    this.#changed([]);
  }

  /** Replaces the profiles, capabilities and read-only flag. */
  setContext(context: EditorContext): void {
    this.#call("set_context", context);
    this.#changed([]);
  }

  /** Answers a request for one model's options. What is neither a list nor a reply with the status `ok` is a failed look-up. */
  provideOptions(family: string, model: string, options: Probe | null | undefined): void {
    if (!this.#engine) return;
    this.#changed(this.#call("provide_options", { family, model, options: options ?? null }).steps);
  }

  /** Forgets a failed look-up, so that the element asks for that model's options again. */
  retryOptions(family: string, model: string): void {
    this.#call("retry_options", { family, model });
    this.#changed([]);
  }

  /** Calls `listener` whenever a view may have changed, with the steps that have changed, or whose `canSave` has. Returns how to stop. */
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
