import { type CSSResultGroup, html, LitElement, type PropertyDeclarations, type TemplateResult } from "lit";
import { repeat } from "lit/directives/repeat.js";

import type { Field, FieldView } from "../generated/api.js";
import { dropDown } from "./drop-down.js";
import { controls } from "./styles.js";

/** The detail of `fieldchange`. A `null` value leaves the field as it is. */
export interface FieldChange {
  field: Field;
  value: string | null;
}

/**
 * Drop-down lists for a model and its options. Set `fields` from a rule's view, or from `call("selector", { capabilities,
 * values })`. The element emits `fieldchange`, and the host answers with new `fields`.
 */
export class ModelSelector extends LitElement {
  static override styles: CSSResultGroup = controls;
  static override properties: PropertyDeclarations = { fields: { attribute: false }, disabled: { type: Boolean } };

  declare fields: readonly FieldView[];
  declare disabled: boolean;

  constructor() {
    super();
    this.fields = [];
    this.disabled = false;
  }

  protected override render(): TemplateResult {
    const list = ({ field, label, value, choices, can_clear }: FieldView, index: number): TemplateResult =>
      dropDown({
        id: `field-${String(index)}`,
        label,
        value,
        choices,
        none: can_clear ? "Leave as it is" : undefined,
        disabled: this.disabled,
        choose: (value) => {
          this.dispatchEvent(new CustomEvent<FieldChange>("fieldchange", { detail: { field, value }, bubbles: true }));
          // If the host declines, the list goes back to what `fields` says.
          this.requestUpdate();
        },
      });
    return html`<div class="columns">${repeat(this.fields, ({ field }) => JSON.stringify(field), list)}</div>`;
  }
}
