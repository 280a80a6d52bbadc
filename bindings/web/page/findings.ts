import type { FindingView } from "kandev-workflow";
import { html, nothing, type TemplateResult } from "lit";

import { counted, focusSettings, revealSettings, withNames } from "./controls.js";
import type { Session } from "./session.js";
import { missingProbes, namesFiles } from "./setup.js";

const MOST_SHOWN = 50;

/** Whether a finding means that the file's folder is unknown. The status asks for the folder, so the error list omits it. */
export const lacksPath = ({ code }: FindingView): boolean => code === "unchecked-requirement";

/**
 * The status badge for the whole file, whichever workflow or family is shown. The badge counts every finding, whereas the text
 * output of `check` counts each cause once.
 */
export function status({ findings, setup }: Session): TemplateResult {
  const counts = (["error", "warning"] as const).map((kind) => [findings.filter(({ severity }) => severity === kind).length, kind] as const);
  const text = counts.filter(([count]) => count > 0).map(([count, kind]) => counted(count, kind)).join(", ");
  if (findings.some(lacksPath)) {
    return html`<span class="badge warned" role="status">Policy not applied: enter this file's folder</span>`;
  }
  if (text === "" && setup.unreadPolicy !== undefined) {
    return html`<span class="badge warned" role="status">Policy not applied: ${setup.unreadPolicy} can't be read</span>`;
  }
  if (text === "" && namesFiles(setup) && findings.some(({ code }) => code === "unused-requirement")) {
    return html`<span class="badge changed" role="status">A requirement matches nothing here: check this file's path</span>`;
  }
  if (text === "" && missingProbes(setup).length > 0) return html`<span class="badge changed" role="status">Models unchecked: load the policy's probes</span>`;
  return html`<span class="badge ${text === "" ? "original" : "warned"}" role="status">${text === "" ? "No warnings" : `${text} in this file`}</span>`;
}

function items(session: Session, findings: readonly FindingView[]): TemplateResult {
  const item = ({ line, message, help, workflow, step }: FindingView): TemplateResult => {
    const place = line === null ? "" : `Line ${String(line)}: `;
    const show = (): void => {
      session.show(workflow ?? 0, step ?? undefined);
      revealSettings();
      focusSettings();
    };
    return html`<li>
      <span>${place}${withNames(message)}${help === null ? nothing : html` (${withNames(help)})`}</span>
      ${workflow === null || step === null ? nothing : html`<button type="button" @click=${show}>Show</button>`}
    </li>`;
  };
  return html`<ul class="findings">${findings.slice(0, MOST_SHOWN).map(item)}</ul>
    ${findings.length > MOST_SHOWN ? html`<p>And ${findings.length - MOST_SHOWN} more, which show as these are resolved.</p>` : nothing}`;
}

export function errors(session: Session): TemplateResult | typeof nothing {
  const all = session.findings.filter((finding) => finding.severity === "error" && !lacksPath(finding));
  return all.length === 0
    ? nothing
    : html`<section class="panel problem" aria-label="Errors">
        <h2>${all.some((finding) => finding.is_rejected) ? "Kandev would reject this file" : "This file breaks the policy"}</h2>
        ${items(session, all)}
      </section>`;
}

export function warnings(session: Session): TemplateResult | typeof nothing {
  const all = session.findings.filter(({ severity }) => severity === "warning");
  return all.length === 0 ? nothing : html`<section class="panel" aria-label="Warnings"><h2>Warnings in this file</h2>${items(session, all)}</section>`;
}
