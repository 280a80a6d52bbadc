import { html, nothing, type TemplateResult } from "lit";

import type { Edit, NoticeView, OperationKind, RuleView, StepView } from "../generated/api.js";
import { dropDown } from "./drop-down.js";
import type { FieldChange } from "./model-selector.js";

/** Applies an edit. If the edit removes the control that made it, `focus` lists selectors for the element to focus instead. */
export type Apply = (edit: Edit, focus?: string) => void;

/** Where focus goes once a new rule's card is there. */
export const NEW_CARD = ".card:last-of-type select";

const OPERATIONS: readonly (readonly [OperationKind, string])[] = [
  ["set", "Set new values"],
  ["keep", "Keep current values"],
  ["restore_original", "Restore the original"],
];

export function ruleCard(view: StepView, rule: RuleView, index: number, apply: Apply, retry: (model: string) => void): TemplateResult {
  const name = rule.agent_name;
  const failed = rule.failed_model;
  const disabled = view.is_read_only;
  const family = dropDown({
    id: `family-${String(index)}`,
    label: "Agent family",
    value: rule.family,
    choices: [{ id: rule.family, label: rule.label }, ...view.free_families].map(({ id, label }) => ({ value: id, label })),
    disabled,
    choose: (family) => { apply({ edit: "set_family", rule: name, family: family ?? "" }); },
  });
  const operation = dropDown({
    id: `operation-${String(index)}`,
    label: "Operation",
    value: rule.operation,
    choices: OPERATIONS.map(([value, label]) => ({ value, label, disabled: value === "set" && !rule.can_set })),
    disabled,
    choose: (operation) => { apply({ edit: "set_operation", rule: name, operation: operation as OperationKind }); },
  });
  const setField = ({ detail }: CustomEvent<FieldChange>): void => { apply({ edit: "set_field", rule: name, ...detail }); };
  const remove = (): void => { apply({ edit: "remove_rule", rule: name }, ".add, #override"); };
  return html`<div class="card" role="group" aria-label="${rule.label} rule">
    <div class="columns">${family}${operation}</div>
    ${rule.fields.length === 0
      ? nothing
      : html`<kandev-model-selector .fields=${rule.fields} .disabled=${disabled} @fieldchange=${setField}></kandev-model-selector>`}
    ${rule.pending_model === null ? nothing : html`<p class="hint" role="status">Loading this model's options…</p>`}
    ${failed === null
      ? nothing
      : html`<p role="status">This model's options could not be looked up. The saved values stay as they are.</p>`}
    ${rule.error === null ? nothing : html`<p class="error">${rule.error}</p>`}
    ${failed === null ? nothing : html`<div class="actions"><button type="button" @click=${(): void => { retry(failed); }}>Try again</button></div>`}
    ${disabled ? nothing : html`<button type="button" class="remove" aria-label="Remove rule for ${rule.label}" @click=${remove}>Remove rule</button>`}
  </div>`;
}

/** Formats the engine's message as a sentence. Names in backticks are highlighted, and never read as markup. */
function sentence(message: string): (TemplateResult | string)[] {
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}${message.endsWith("?") ? "" : "."}`.split("`").map((part, index) => (index % 2 === 1 ? html`<span class="name">${part}</span>` : part));
}

export function noticeCard(view: StepView, notice: NoticeView, apply: Apply): TemplateResult {
  const family = notice.resolves;
  const title = family ? `${family.label} settings may carry forward` : { note: "Note", warning: "Warning", error: "Error" }[notice.severity];
  const button = (operation: OperationKind, label: string): TemplateResult => {
    const resolve = (): void => { apply({ edit: "resolve", family: family?.id ?? "", operation }, NEW_CARD); };
    const isOffered = { keep: true, restore_original: notice.can_restore, set: notice.can_set }[operation];
    return html`<button type="button" ?disabled=${!isOffered} @click=${resolve}>${label}</button>`;
  };
  return html`<div class="notice ${notice.severity}" role="group" aria-label=${title}>
    <strong>${title}</strong>
    <p>${sentence(notice.message)}</p>
    ${notice.help === null ? nothing : html`<p class="hint">${sentence(notice.help)}</p>`}
    ${family && !view.is_read_only
      ? html`<div class="actions">${button("keep", "Keep")}${button("restore_original", "Restore original")}${button("set", "Choose new")}</div>`
      : nothing}
  </div>`;
}
