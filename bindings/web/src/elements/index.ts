/** Importing this defines `<kandev-rule-editor>` and `<kandev-model-selector>`. @module */
import { ModelSelector } from "./model-selector.js";
import { RuleEditor } from "./rule-editor.js";

export { type FieldChange, ModelSelector } from "./model-selector.js";
export type { OptionsNeeded, StepChange } from "./messenger.js";
export { RuleEditor } from "./rule-editor.js";

declare global {
  interface HTMLElementTagNameMap {
    "kandev-model-selector": ModelSelector;
    "kandev-rule-editor": RuleEditor;
  }
}

for (const [name, element] of [
  ["kandev-model-selector", ModelSelector],
  ["kandev-rule-editor", RuleEditor],
] as const) {
  if (!customElements.get(name)) customElements.define(name, element);
}
