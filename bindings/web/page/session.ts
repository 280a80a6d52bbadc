import { call, Editor, type FindingView, type Migration } from "kandev-workflow";

import escalate from "../../../examples/escalate-on-rework.yml?raw";
import forgotten from "../../../examples/forgotten-restore.yml?raw";
import pinned from "../../../examples/pinned-profiles.yml?raw";
import plan from "../../../examples/plan-implement-review.yml?raw";
import { download, type Kind, kindOf, pastedName, readPolicy, readProbes, requireWorkflow, textOf } from "./files.js";
import { contextOf, pathOf, type Setup } from "./setup.js";

export const EXAMPLES: readonly { label: string; name: string; text: string }[] = [
  { label: "Plan, implement, review", name: "plan-implement-review.yml", text: plan },
  { label: "Forgotten restore", name: "forgotten-restore.yml", text: forgotten },
  { label: "Escalate on rework", name: "escalate-on-rework.yml", text: escalate },
  { label: "Pinned profiles", name: "pinned-profiles.yml", text: pinned },
];

/** A migration that the person has yet to confirm. */
export interface Proposal {
  before: string;
  after: string;
  report: Migration | undefined;
  /** Each step's name and first line in `before`, in the order written. */
  steps: { name: string; line: number }[];
}

function failed(what: string, error: unknown): string {
  return `${what}: ${error instanceof Error ? error.message : String(error)}`;
}

/** What the page has open. Every change ends in a redraw. */
export class Session {
  editor: Editor | undefined;
  name = "";
  step = 0;
  family: string | undefined;
  setup: Setup = { probes: {}, probeFiles: {} };
  /** The findings for the whole file, with every edit so far. */
  findings: FindingView[] = [];
  proposal: Proposal | undefined;
  message: string | undefined;
  isPasting = false;
  /** What stands in the paste box, also while that is hidden. */
  pastedText = "";

  #savedText = "";

  constructor(readonly redraw: () => void) {}

  get hasUnsavedEdits(): boolean {
    return this.editor !== undefined && this.editor.save().document !== this.#savedText;
  }

  /** Whether leaving the page would lose anything: edits, pasted text, or files that were loaded beside the workflow. */
  get hasAnythingToLose(): boolean {
    return this.hasUnsavedEdits || this.pastedText.trim() !== "" || this.setup.policy !== undefined || Object.keys(this.setup.probes).length > 0;
  }

  change(values: Partial<Pick<Session, "step" | "family" | "isPasting" | "proposal" | "message">>): void {
    Object.assign(this, values);
    this.redraw();
  }

  open(name: string, text: string): void {
    this.#attempt(`Cannot open ${name}`, () => {
      requireWorkflow(text);
      if (this.#mayDiscardEdits()) this.#open(name, text);
    });
  }

  paste(text: string): void {
    const { editor } = this;
    this.open(pastedName(text), text);
    if (this.editor !== editor && text === this.pastedText) this.pastedText = "";
  }

  openExample(index: number): void {
    const example = EXAMPLES[index];
    if (example) this.open(example.name, example.text);
  }

  /** Loads a workflow, probes and a policy, in any mix unless `only` says what they are. `message` names each file that failed. */
  async take(files: readonly File[], only?: Kind): Promise<void> {
    const [failures, usable] = [new Array<string>(), new Array<{ kind: Kind; name: string; text: string }>()];
    const fail = (kind: Kind, name: string, error: unknown): number => failures.push(failed(`Cannot ${kind === "workflow" ? "open" : "use"} ${name}`, error));
    for (const file of files) {
      let kind = only ?? "workflow";
      try {
        const text = await textOf(file);
        kind = only ?? kindOf(file.name, text);
        if (kind !== "probe" && usable.some((other) => other.kind === kind)) throw new Error(`the page holds one ${kind} file at a time`);
        if (kind === "workflow") requireWorkflow(text);
        usable.push({ kind, name: file.name, text });
      } catch (error) {
        fail(kind, file.name, error);
      }
    }
    // A person who declines to discard their edits cancels the whole drop.
    if (usable.some(({ kind }) => kind === "workflow") && !this.#mayDiscardEdits()) return;
    for (const { kind, name, text } of usable) {
      try {
        this.#use(kind, name, text);
      } catch (error) {
        fail(kind, name, error);
      }
    }
    this.change({ message: failures.length > 0 ? failures.join(". ") : undefined });
  }

  setUp(changes: Partial<Setup>): void {
    const setup = { ...this.setup, ...changes };
    this.editor?.setContext(contextOf(setup, this.name));
    this.setup = setup;
    this.redraw();
  }

  show(workflow: number, step?: number): void {
    this.editor?.showWorkflow(workflow);
    if (step === undefined) this.#showFirstOfInterest();
    this.change({ step: step ?? this.step });
  }

  go(direction: "undo" | "redo"): void {
    this.change({ step: this.editor?.[direction]() ?? this.step });
  }

  proposeMigration(): void {
    this.#attempt("Cannot migrate", () => {
      if (!this.editor) return;
      const before = this.editor.save().document;
      const { probes: capabilities, policy } = this.setup;
      const request = { capabilities, policy: policy?.content ?? null, file: pathOf(this.setup, this.name) };
      const { document: after, workflows } = call("migrate", { ...request, document: before, workflow: this.editor.workflow });
      const onBoard = this.editor.overview().board.steps;
      const steps = this.editor.stepLines().map((line, index) => ({ line, name: onBoard.find((step) => step.index === index)?.name ?? "" }));
      this.proposal = { before, after, report: workflows[0], steps };
    });
  }

  migrate({ after }: Proposal): void {
    this.#attempt("Cannot migrate", () => { this.editor?.replaceDocument(after); });
  }

  download(): void {
    this.#attempt("Cannot write the file", () => {
      if (!this.editor) return;
      const { document, reformatted } = this.editor.save();
      if (reformatted !== null && !confirm(`The file's comments and layout cannot be kept: ${reformatted}. Write it anew?`)) return;
      download(reformatted === null ? this.name : this.name.replace(/\.json$/i, ".yml"), document);
      this.#savedText = document;
    });
  }

  /** Brings the selection and the findings up to date with the document, and drops any proposed migration. */
  #refresh(): void {
    if (!this.editor) return;
    const { board, families } = this.editor.overview();
    if (this.step >= board.steps.length) this.step = 0;
    if (!families.some(({ id }) => id === this.family)) this.family = undefined;
    this.findings = this.editor.check();
    this.proposal = undefined;
    this.redraw();
  }

  #showFirstOfInterest(): void {
    const overview = this.editor?.overview();
    const steps = overview?.board.steps ?? [];
    const warned = this.findings.find(({ workflow, step, severity }) => workflow === overview?.workflow && step !== null && severity !== "note");
    this.step = warned?.step ?? (steps.find((step) => step.operations.length > 0) ?? steps[0])?.index ?? 0;
  }

  #mayDiscardEdits(): boolean {
    return !this.hasUnsavedEdits || confirm(`Discard your edits to ${this.name}?`);
  }

  #open(name: string, text: string): void {
    // Another file may be in another folder.
    const setup = { ...this.setup, folder: undefined };
    const editor = new Editor({ document: text, context: contextOf(setup, name) });
    editor.subscribe(() => { this.#refresh(); });
    Object.assign(this, { editor, name, setup, isPasting: false, family: undefined });
    this.#savedText = editor.save().document;
    this.#refresh();
    this.#showFirstOfInterest();
  }

  #use(kind: Kind, name: string, text: string): void {
    if (kind === "workflow") {
      this.#open(name, text);
    } else if (kind === "policy") {
      this.setup = { ...this.setup, unreadPolicy: name };
      this.setUp({ policy: { name, content: readPolicy(text) }, unreadPolicy: undefined });
    } else {
      const probes = readProbes(text);
      const files = Object.fromEntries(Object.keys(probes).map((family) => [family, name]));
      this.setUp({ probes: { ...this.setup.probes, ...probes }, probeFiles: { ...this.setup.probeFiles, ...files } });
    }
  }

  #attempt(failure: string, action: () => void): void {
    try {
      this.message = undefined;
      action();
    } catch (error) {
      this.message = failed(failure, error);
    }
    this.redraw();
  }
}
