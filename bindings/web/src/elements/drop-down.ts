import { html, nothing, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";

import type { ChoiceView } from "../generated/api.js";

export interface DropDown {
  id: string;
  label: string;
  /** `null` is the entry named by `none`. */
  value: string | null;
  choices: readonly (ChoiceView & { disabled?: boolean })[];
  none?: string | undefined;
  /** What to say of a chosen entry that isn't offered. */
  missing?: string;
  disabled: boolean;
  choose: (value: string | null) => void;
}

/** A closed list may cut off a label longer than this, so such a label is repeated below the list. */
const LONGEST_UNCUT = 26;

/** A labelled native list, which phones and screen readers already know how to work. */
export function dropDown({ id, label, value, choices, none, missing, disabled, choose }: DropDown): TemplateResult {
  const option = (choice: DropDown["choices"][number]): TemplateResult =>
    html`<option value=${choice.value} ?disabled=${choice.disabled} .selected=${live(choice.value === value)}>${choice.label}${choice.is_missing ? " (not offered)" : ""}</option>`;
  const groups = new Map<string | undefined, TemplateResult[]>();
  for (const choice of choices) {
    const group = choice.group ?? undefined;
    groups.set(group, [...(groups.get(group) ?? []), option(choice)]);
  }
  const isMissing = choices.some((choice) => choice.is_missing && choice.value === value);
  const chosenLabel = choices.find((choice) => choice.value === value)?.label ?? "";
  const changed = (event: Event): void => {
    const chosen = (event.target as HTMLSelectElement).value;
    choose(chosen === "" ? null : chosen);
  };
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <select id=${id} ?disabled=${disabled} aria-describedby=${isMissing ? `${id}-missing` : nothing} @change=${changed}>
      ${none === undefined ? nothing : html`<option value="" .selected=${live(value === null)}>${none}</option>`}
      ${[...groups].map(([group, options]) => (group === undefined ? options : html`<optgroup label=${group}>${options}</optgroup>`))}
    </select>
    ${chosenLabel.length > LONGEST_UNCUT ? html`<p class="hint whole-label" aria-hidden="true">${chosenLabel}</p>` : nothing}
    ${isMissing ? html`<p class="missing" id="${id}-missing">${missing ?? "Saved, but no longer offered."}</p>` : nothing}
  </div>`;
}
