import { html, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";

export function list(label: string, value: string, entries: readonly (readonly [value: string, label: string])[], choose: (value: string) => void): TemplateResult {
  return html`<select aria-label=${label} @change=${(event: Event): void => { choose((event.target as HTMLSelectElement).value); }}>
    ${entries.map(([entry, text]) => html`<option value=${entry} .selected=${live(entry === value)}>${text}</option>`)}
  </select>`;
}

export function filePicker(label: string, open: (files: File[]) => Promise<void>, takesSeveral = false): TemplateResult {
  const picked = async (event: Event): Promise<void> => {
    const input = event.target as HTMLInputElement;
    const files = [...(input.files ?? [])];
    input.value = "";
    await open(files);
  };
  return html`<label class="button">${label}<input type="file" ?multiple=${takesSeveral} @change=${picked} /></label>`;
}

export function revealSettings(): void {
  document.querySelector(".settings h2")?.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

/** Moves focus to the step's settings. Call this from a button that disappears when pressed, or that shows another step. */
export function focusSettings(): void {
  document.querySelector<HTMLElement>(".settings select")?.focus({ preventScroll: true });
}

export function counted(count: number, noun: string): string {
  return `${String(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Highlights the names that the engine puts in backticks. They are never read as markup. */
export function withNames(message: string): (TemplateResult | string)[] {
  return message.split("`").map((part, index) => (index % 2 === 1 ? html`<span class="name">${part}</span>` : part));
}
