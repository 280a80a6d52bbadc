import type { Editor, Overview, Severity } from "kandev-workflow";
import type { OptionsNeeded } from "kandev-workflow/elements";
import { html, nothing, type TemplateResult } from "lit";

import { boardGraph, conversationTag } from "./board.js";
import { filePicker, focusSettings, list, revealSettings, withNames } from "./controls.js";
import { errors, status, warnings } from "./findings.js";
import { migrationDialog } from "./migration.js";
import { EXAMPLES, type Session } from "./session.js";
import { folderField, sources } from "./sources.js";

function toolbar(session: Session, overview: Overview | undefined): TemplateResult {
  const examples = EXAMPLES.map(({ label }, index) => [String(index), label] as const);
  const togglePasting = (): void => {
    session.change({ isPasting: !session.isPasting });
    document.querySelector("textarea")?.focus();
  };
  return html`<header>
    <h1>Kandev workflow editor <small>Nothing leaves your browser</small></h1>
    <div class="tools">
      ${filePicker("Open file", (files) => session.take(files), true)}
      <button type="button" aria-expanded=${session.isPasting} @click=${togglePasting}>Paste</button>
      ${list("Examples", "", [["", "Examples"], ...examples], (index) => { session.openExample(Number(index)); })}
      <button type="button" aria-disabled=${overview?.can_undo !== true} @click=${(): void => { session.go("undo"); }}>Undo</button>
      <button type="button" aria-disabled=${overview?.can_redo !== true} @click=${(): void => { session.go("redo"); }}>Redo</button>
      <button type="button" class="primary" @click=${(): void => { session.download(); }}>Download</button>
    </div>
  </header>`;
}

function pasteForm(session: Session): TemplateResult {
  const open = (): void => {
    session.paste(session.pastedText);
    if (!session.isPasting) focusSettings();
  };
  const keep = (event: Event): void => { session.pastedText = (event.target as HTMLTextAreaElement).value; };
  return html`<div class="panel wide">
    <textarea aria-label="Workflow text" rows="8" spellcheck="false" placeholder="Paste a workflow as YAML or JSON" .value=${session.pastedText} @input=${keep}></textarea>
    <button type="button" class="primary" @click=${open}>Open text</button>
  </div>`;
}

function alert(session: Session, message: string): TemplateResult {
  return html`<div class="panel problem alert">
    <p role="alert">${withNames(message)}</p>
    <button type="button" @click=${(): void => { session.change({ message: undefined }); }}>Dismiss</button>
  </div>`;
}

function workspace(session: Session, editor: Editor, { workflows, workflow, families, board }: Overview): TemplateResult {
  const { family, findings, step: selected } = session;
  const hasSteps = board.steps.length > 0;
  const notices = hasSteps ? editor.view(selected).notices : [];
  const lit = notices.filter(({ path, resolves }) => path.length > 0 && (family === undefined || (resolves?.id ?? family) === family));
  const path = (lit.find(({ severity }) => severity === "error") ?? lit[0])?.path ?? [];
  const shown = findings.filter((finding) => finding.workflow === workflow && finding.severity !== "note" && (family === undefined || (finding.family ?? family) === family));
  const worst = new Map<number, Severity>();
  for (const { step, severity } of shown) if (step !== null && worst.get(step) !== "error") worst.set(step, severity);
  const warned = board.steps.map(({ index }) => index).filter((index) => worst.has(index));
  const nextWarned = warned[(warned.indexOf(selected) + 1) % warned.length];
  const runs = editor.runs(family);
  const answer = runs.find(({ step }) => step === selected);
  const select = (step: number): void => {
    session.change({ step });
    revealSettings();
  };
  // Only a running agent could list a model's options, so the page reports the look-up as failed.
  const lookUp = ({ detail }: CustomEvent<OptionsNeeded>): void => {
    editor.provideOptions(detail.family, detail.model, { status: "failed", error: "The loaded probe lacks them. Load the output of kandev-workflow probe, which has each model's." });
  };
  return html`<section class="panel board" aria-label="Board">
      <div class="heading">
        <h2>${workflows[workflow] === "" ? session.name : workflows[workflow]} <small>${session.name}</small></h2>
        ${status(session)}
      </div>
      <div class="row">
        ${workflows.length > 1 ? list("Workflow", String(workflow), workflows.map((name, index) => [String(index), name]), (index) => { session.show(Number(index)); }) : nothing}
        ${families.length > 0
          ? list("Colour the board for", family ?? "", [["", "All agent families"], ...families.map(({ id, label }) => [id, label] as const)], (id) => {
              session.change({ family: id === "" ? undefined : id });
            })
          : nothing}
        ${board.steps.some((step) => step.is_pinned) ? html`<button type="button" @click=${(): void => { session.proposeMigration(); }}>Migrate pins to rules…</button>` : nothing}
      </div>
      ${folderField(session)}
      ${boardGraph({ board, runs, worst, selected, path, select })}
    </section>
    <div class="column">
      ${errors(session)}
      ${hasSteps
        ? html`<section class="panel settings" aria-label="Step settings">
            <h2>Step settings</h2>
            ${list("Step", String(selected), board.steps.map(({ index, name }) => [String(index), warned.includes(index) ? `${name} ⚠` : name]), (step) => { session.change({ step: Number(step) }); })}
            ${answer
              ? html`<div class="answer" role="group" aria-label="Runs with">
                  <p class="tags">${conversationTag(answer)}</p>
                  ${answer.runs.map((run, at) => html`<p>${at === 0 ? "Runs with:" : "or:"} <span class="name">${run}</span></p>`)}
                  ${answer.other_models.length === 0 ? nothing : html`<p>Other models: <span class="name">${answer.other_models.join("; ")}</span></p>`}
                  ${answer.has_seen === null ? nothing : html`<p>Has seen: <span class="name">${answer.has_seen}</span></p>`}
                </div>`
              : nothing}
            <kandev-rule-editor .editor=${editor} .step=${selected} @optionsneeded=${lookUp}></kandev-rule-editor>
            ${nextWarned === undefined || nextWarned === selected ? nothing : html`<button type="button" @click=${(): void => { select(nextWarned); focusSettings(); }}>Next warning</button>`}
          </section>`
        : nothing}
      ${warnings(session)}${sources(session)}
    </div>`;
}

export function page(session: Session): TemplateResult {
  const { editor, message, proposal } = session;
  const overview = editor?.overview(session.family);
  return html`${toolbar(session, overview)}
    <main>
      ${message === undefined ? nothing : alert(session, message)}
      ${session.isPasting ? pasteForm(session) : nothing}
      ${editor && overview ? workspace(session, editor, overview) : nothing}
      ${proposal ? migrationDialog(session, proposal) : nothing}
    </main>`;
}
