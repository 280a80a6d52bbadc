import { call, Editor, type EditorContext, type InFile, type Probe } from "kandev-workflow";

import exampleCapabilities from "../../../examples/capabilities.json";
import escalate from "../../../examples/escalate-on-rework.yml?raw";
import forgotten from "../../../examples/forgotten-restore.yml?raw";
import plan from "../../../examples/plan-implement-review.yml?raw";

export const EXAMPLES: readonly { label: string; name: string; text: string }[] = [
  { label: "Plan, implement, review", name: "plan-implement-review.yml", text: plan },
  { label: "Forgotten restore", name: "forgotten-restore.yml", text: forgotten },
  { label: "Escalate on rework", name: "escalate-on-rework.yml", text: escalate },
];

/** A byte order mark is kept, so that a download has it too. */
async function textOf(file: File): Promise<string> {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await file.arrayBuffer());
  } catch {
    throw new Error("it is not UTF-8 text; save it as UTF-8");
  }
}

/** A page has no configured profiles, so each agent with capabilities stands for one. */
function contextOf(capabilities: Record<string, Probe>): EditorContext {
  const { families } = call("catalogue", {});
  const label = (id: string): string => families.find((family) => family.id === id)?.display_name ?? id;
  return { capabilities, profiles: Object.keys(capabilities).map((id) => ({ id, name: label(id), agent_name: id })) };
}

/** What the page has open. Every change ends in a redraw. */
export class Session {
  editor: Editor | undefined;
  name = "";
  workflow = 0;
  step = 0;
  family: string | undefined;
  /** The errors of the file as it was opened. */
  errors: InFile[] = [];
  message: string | undefined;
  isPasting = false;
  /** What was loaded from `probe`; the example's lists stand in until then. */
  probed: Record<string, Probe> = {};

  #savedText = "";

  constructor(readonly redraw: () => void) {}

  get hasUnsavedEdits(): boolean {
    return this.editor !== undefined && this.editor.save().document !== this.#savedText;
  }

  change(values: Partial<Pick<Session, "step" | "family" | "isPasting">>): void {
    Object.assign(this, values);
    this.redraw();
  }

  open(name: string, text: string): void {
    this.#attempt(`Cannot open ${name}`, () => {
      const editor = new Editor({ document: text, context: this.#context(this.probed) });
      if (this.hasUnsavedEdits && !confirm(`Discard your edits to ${this.name}?`)) return;
      editor.subscribe(this.redraw);
      this.errors = call("check", { document: text }).findings.filter((finding) => finding.severity === "error");
      Object.assign(this, { editor, name, workflow: 0, isPasting: false });
      this.#savedText = text;
      this.#showFirstOfInterest();
    });
  }

  openExample(index: number): void {
    const example = EXAMPLES[index];
    if (example) this.open(example.name, example.text);
  }

  async openFile(file: File | undefined): Promise<void> {
    await this.#withText(file, (name, text) => { this.open(name, text); });
  }

  async loadProbe(file: File | undefined): Promise<void> {
    await this.#withText(file, (name, text) => {
      this.#attempt(`${name} is not the output of kandev-workflow probe`, () => {
        const probed = { ...this.probed, ...(JSON.parse(text.trim()) as Record<string, Probe>) };
        this.editor?.setContext(this.#context(probed));
        this.probed = probed;
      });
    });
  }

  showWorkflow(workflow: number): void {
    this.#attempt("Cannot switch workflow", () => {
      const saved = this.editor?.save();
      if (!saved || !this.#mayReformat(saved.reformatted)) return;
      this.step = 0;
      this.editor?.load(saved.document, workflow);
      this.workflow = workflow;
      this.#showFirstOfInterest();
    });
  }

  undo(): void {
    this.change({ step: this.editor?.undo() ?? this.step });
  }

  download(): void {
    const saved = this.editor?.save();
    if (!saved || !this.#mayReformat(saved.reformatted)) return;
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([saved.document]));
    link.download = saved.reformatted === null ? this.name : this.name.replace(/\.json$/i, ".yml");
    link.click();
    URL.revokeObjectURL(link.href);
    this.#savedText = saved.document;
  }

  #mayReformat(reason: string | null): boolean {
    return reason === null || confirm(`The file's comments and layout cannot be kept: ${reason}. Write it anew?`);
  }

  #context(probed: Record<string, Probe>): EditorContext {
    return contextOf(Object.keys(probed).length > 0 ? probed : exampleCapabilities);
  }

  #showFirstOfInterest(): void {
    const overview = this.editor?.overview();
    const steps = overview?.board.steps ?? [];
    this.step = overview?.warned_steps[0] ?? (steps.find((step) => step.operations.length > 0) ?? steps[0])?.index ?? 0;
    this.family = undefined;
  }

  async #withText(file: File | undefined, use: (name: string, text: string) => void): Promise<void> {
    if (!file) return;
    try {
      use(file.name, await textOf(file));
    } catch (error) {
      this.#attempt(`Cannot open ${file.name}`, () => { throw error; });
    }
  }

  #attempt(failure: string, action: () => void): void {
    try {
      this.message = undefined;
      action();
    } catch (error) {
      this.message = `${failure}: ${error instanceof Error ? error.message : String(error)}`;
    }
    this.redraw();
  }
}
