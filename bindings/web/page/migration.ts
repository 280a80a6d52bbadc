import { structuredPatch, type StructuredPatchHunk } from "diff";
import type { Migration } from "kandev-workflow";
import { html, nothing, type TemplateResult } from "lit";
import { ref } from "lit/directives/ref.js";

import { counted, focusSettings, withNames } from "./controls.js";
import type { Proposal, Session } from "./session.js";

/** A hunk's heading, such as "Line 12, in Build". An added line belongs to the step of the line before it. */
function heading({ oldStart, lines }: StructuredPatchHunk, steps: Proposal["steps"]): string {
  const names = new Set<string>();
  let lastOldLine = oldStart - 1;
  for (const text of lines) {
    if (!text.startsWith("+")) lastOldLine += 1;
    if (/^[+-]/.test(text)) names.add(steps.findLast(({ line }) => line <= lastOldLine)?.name ?? "the workflow");
  }
  return `Line ${String(oldStart)}, in ${[...names].join(", ")}`;
}

function difference({ before, after, steps }: Proposal): TemplateResult {
  const lines = structuredPatch("", "", before, after, "", "", { context: 2 }).hunks.flatMap((hunk) => [heading(hunk, steps), ...hunk.lines]);
  const row = (text: string): TemplateResult => html`<div class=${{ "+": "original", "-": "problem" }[text.charAt(0)] ?? ""}>${text.trimEnd()}</div>`;
  return html`<div class="difference" role="group" aria-label="Changed lines">${lines.map(row)}</div>`;
}

function whyItStays({ step, message, path, help }: Migration["staying"][number]): string {
  const way = path.length === 0 ? "" : ` (${path.join(" → ")})`;
  return `The pin of \`${step}\` stays: ${message}${way}. To change that, ${help}.`;
}

function openOnce(dialog: Element | undefined): void {
  // The dialog isn't in the page yet, so open it after this render.
  queueMicrotask(() => {
    if (dialog instanceof HTMLDialogElement && !dialog.open) dialog.showModal();
  });
}

/** Shows what a migration would change, before it does. */
export function migrationDialog(session: Session, proposal: Proposal): TemplateResult {
  const { report } = proposal;
  const hasChanges = proposal.before !== proposal.after;
  const close = (): void => { session.change({ proposal: undefined }); };
  const remarks = [report?.warning, report?.summary, ...(report?.staying ?? []).map(whyItStays), ...(report?.notes ?? [])].filter((remark) => typeof remark === "string");
  return html`<dialog aria-labelledby="migration" ${ref(openOnce)} @close=${close}>
    <div class="panel">
      <h2 id="migration" tabindex="-1" autofocus>
        ${report && hasChanges ? `From ${counted(report.conversations_before, "conversation")} to ${String(report.conversations_after)}` : "No pin can become a rule"}
      </h2>
      ${remarks.length === 0 ? nothing : html`<ul>${remarks.map((remark) => html`<li>${withNames(remark)}</li>`)}</ul>`}
      ${hasChanges ? difference(proposal) : nothing}
      <div class="row choice">
        ${hasChanges ? html`<button type="button" class="primary" @click=${(): void => { session.migrate(proposal); focusSettings(); }}>Apply</button>` : nothing}
        <button type="button" @click=${close}>${hasChanges ? "Cancel" : "Close"}</button>
      </div>
    </div>
  </dialog>`;
}
