import { html, nothing, type TemplateResult } from "lit";

import { filePicker, withNames } from "./controls.js";
import { lacksPath } from "./findings.js";
import type { Session } from "./session.js";
import { familyLabel, missingProbes, namesFiles } from "./setup.js";

/** The panel for the probes and the policy that the file is checked against. */
export function sources(session: Session): TemplateResult {
  const { probes, policy } = session.setup;
  const families = Object.keys(probes);
  const missing = missingProbes(session.setup);
  const idle = session.findings.some(lacksPath) ? [] : session.findings.filter(({ code }) => code === "unused-requirement");
  const removable = (name: string, remove: () => void): TemplateResult =>
    html`<li><span>${name}</span><button type="button" aria-label="Remove ${name}" @click=${remove}>Remove</button></li>`;
  const without = (family: string): void => { session.setUp({ probes: Object.fromEntries(Object.entries(probes).filter(([id]) => id !== family)) }); };
  return html`<section class="panel" aria-label="Probes and policy">
    <h2>Probes and policy</h2>
    ${families.length === 0
      ? html`<p class="hint">The models listed are examples, and the file is not held to them. For your agents' own, load the output of <code>kandev-workflow probe</code>.</p>`
      : nothing}
    ${families.length === 0 && !policy
      ? nothing
      : html`<ul class="findings">
          ${families.map((family) => removable(`${familyLabel(family)} probe`, () => { without(family); }))}
          ${policy ? removable(policy.name, () => { session.setUp({ policy: undefined }); }) : nothing}
        </ul>`}
    ${missing.length > 0 ? html`<p class="hint">The policy names probes, which count only once you load them: ${missing.join(", ")}.</p>` : nothing}
    ${idle.map(({ message }) => html`<p class="hint">In this file, ${withNames(message)}. It may be for the policy's other files.</p>`)}
    <div class="row">${filePicker("Load probe", (files) => session.take(files, "probe"), true)}${filePicker("Load policy", (files) => session.take(files, "policy"))}</div>
  </section>`;
}

/** The field for the workflow's folder. It is shown only for a policy with `files`, which can't be fully applied without it. */
export function folderField(session: Session): TemplateResult | typeof nothing {
  const { folder } = session.setup;
  const setFolder = (event: Event): void => {
    const typed = (event.target as HTMLInputElement).value.trim();
    session.setUp({ folder: typed === "" ? undefined : typed });
  };
  return namesFiles(session.setup)
    ? html`<label>This file's folder or path, from the policy's <input type="text" .value=${folder ?? ""} placeholder="boards, or . for the same" @change=${setFolder} /></label>`
    : nothing;
}
