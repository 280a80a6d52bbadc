import type { Editor, Overview } from "kandev-workflow";
import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";

import { boardGraph } from "./board.js";
import { EXAMPLES, type Session } from "./session.js";

const ERRORS_SHOWN = 20;

function list(label: string, value: string, entries: readonly (readonly [value: string, label: string])[], choose: (value: string) => void): TemplateResult {
  return html`<select aria-label=${label} @change=${(event: Event): void => { choose((event.target as HTMLSelectElement).value); }}>
    ${entries.map(([entry, text]) => html`<option value=${entry} .selected=${live(entry === value)}>${text}</option>`)}
  </select>`;
}

function filePicker(label: string, open: (file: File | undefined) => Promise<void>): TemplateResult {
  const picked = (event: Event): void => {
    const input = event.target as HTMLInputElement;
    void open(input.files?.[0]);
    input.value = "";
  };
  return html`<label class="button">${label}<input type="file" @change=${picked} /></label>`;
}

function toolbar(session: Session, overview: Overview | undefined): TemplateResult {
  const examples = EXAMPLES.map(({ label }, index) => [String(index), label] as const);
  return html`<header>
    <h1>Kandev workflow editor <small>Nothing leaves your browser</small></h1>
    <div class="tools">
      ${filePicker("Open file", (file) => session.openFile(file))}
      <button type="button" aria-expanded=${session.isPasting} @click=${(): void => { session.change({ isPasting: !session.isPasting }); }}>Paste</button>
      ${list("Examples", "", [["", "Examples"], ...examples], (index) => { session.openExample(Number(index)); })}
      ${filePicker("Load probe", (file) => session.loadProbe(file))}
      <button type="button" aria-disabled=${overview?.can_undo !== true} @click=${(): void => { session.undo(); }}>Undo</button>
      <button type="button" class="primary" @click=${(): void => { session.download(); }}>Download</button>
    </div>
  </header>`;
}

function pasteForm(session: Session): TemplateResult {
  const open = (): void => { session.open("pasted.yml", document.querySelector("textarea")?.value ?? ""); };
  return html`<div class="panel wide">
    <textarea aria-label="Workflow text" rows="8" spellcheck="false" placeholder="Paste a workflow as YAML or JSON"></textarea>
    <button type="button" class="primary" @click=${open}>Open text</button>
  </div>`;
}

function errors(session: Session): TemplateResult {
  const shown = session.errors.slice(0, ERRORS_SHOWN);
  return html`<section class="panel wide problem" aria-label="Errors">
    <h2>Kandev would reject this file</h2>
    <ul>${shown.map((error) => html`<li>Line ${error.line}: ${error.message}${error.help === null ? "" : ` (${error.help})`}</li>`)}</ul>
  </section>`;
}

function workspace(session: Session, editor: Editor, overview: Overview): TemplateResult {
  const { workflows, families, board, warned_steps } = overview;
  const hasSteps = board.steps.length > 0;
  const notices = hasSteps ? editor.view(session.step).notices : [];
  const path = notices.find(({ path, resolves }) => path.length > 0 && (session.family === undefined || resolves?.id === session.family))?.path ?? [];
  const warned = warned_steps.length;
  const nextWarned = warned_steps[(warned_steps.indexOf(session.step) + 1) % warned];
  const select = (step: number): void => {
    session.change({ step });
    document.querySelector(".settings")?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const probed = Object.keys(session.probed);
  return html`<section class="panel" aria-label="Board">
      <div class="heading">
        <h2>${workflows[session.workflow] === "" ? session.name : workflows[session.workflow]} <small>${session.name}</small></h2>
        <span class="badge ${warned > 0 ? "warned" : "original"}" role="status">${warned === 0 ? "No warnings" : `${String(warned)} to resolve`}</span>
      </div>
      ${workflows.length > 1
        ? list("Workflow", String(session.workflow), workflows.map((name, index) => [String(index), name]), (index) => { session.showWorkflow(Number(index)); })
        : nothing}
      ${list("Colour the board for", session.family ?? "", [["", "All agent families"], ...families.map(({ id, label }) => [id, label] as const)], (family) => {
        session.change({ family: family === "" ? undefined : family });
      })}
      ${boardGraph(overview, session.step, path, select)}
      <p class="hint">Dotted arrows are moves by hand. A thick line is the way that changed settings reach the chosen step.</p>
    </section>
    ${hasSteps
      ? html`<section class="panel settings" aria-label="Step settings">
          <h2>Step settings</h2>
          ${list("Step", String(session.step), board.steps.map(({ index, name }) => [String(index), warned_steps.includes(index) ? `${name} ⚠` : name]), (step) => { session.change({ step: Number(step) }); })}
          <kandev-rule-editor .editor=${editor} .step=${session.step}></kandev-rule-editor>
          ${nextWarned === undefined || nextWarned === session.step
            ? nothing
            : html`<button type="button" @click=${(): void => { select(nextWarned); }}>Next warning</button>`}
          <p class="hint">
            ${probed.length > 0
              ? `Models and options are those probed for ${probed.join(", ")}.`
              : html`The models listed are examples. For your agents' own, load the output of <code>kandev-workflow probe</code>.`}
          </p>
        </section>`
      : nothing}`;
}

export function page(session: Session): TemplateResult {
  const { editor } = session;
  const overview = editor?.overview(session.family);
  return html`${toolbar(session, overview)}
    <main>
      ${session.message === undefined ? nothing : html`<p class="panel wide problem" role="alert">${session.message}</p>`}
      ${session.isPasting ? pasteForm(session) : nothing}
      ${session.errors.length > 0 ? errors(session) : nothing}
      ${editor && overview ? workspace(session, editor, overview) : nothing}
    </main>`;
}
