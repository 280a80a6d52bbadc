import { type CSSResultGroup, html, LitElement, nothing, type PropertyDeclarations, type PropertyValues, type TemplateResult } from "lit";
import { live } from "lit/directives/live.js";

import type { Editor } from "../editor.js";
import type { StepView } from "../generated/api.js";
import { attempt, KandevError } from "../reply.js";
import { type Apply, NEW_CARD, noticeCard, ruleCard } from "./cards.js";
import { dropDown } from "./drop-down.js";
import { Messenger } from "./messenger.js";
import { controls, editor } from "./styles.js";
import { watchTaps } from "./tap-guard.js";

/**
 * Edits one step's agent settings. The element shows the step of `editor` whose index is `step`, and emits `stepchange` and
 * `optionsneeded`. Its children, such as the host's WIP controls, appear between the header and the rules.
 *
 * When an editor's last element leaves the page, listeners on that element still get events, so a form with a closed panel
 * stays up to date. Listeners on its ancestors get those events once an element is back in the page.
 *
 * After a tap has made an edit, a second tap in the same place within half a second presses no other control, not even one of
 * the host's.
 *
 * Colours follow the page's `color-scheme`. To theme the elements, set `--kandev-text`, `--kandev-muted`, `--kandev-surface`,
 * `--kandev-card`, `--kandev-border`, `--kandev-accent`, `--kandev-warning`, `--kandev-danger` and `--kandev-radius`.
 */
export class RuleEditor extends LitElement {
  static override styles: CSSResultGroup = [controls, editor];
  static override properties: PropertyDeclarations = { editor: { attribute: false }, step: { type: Number } };

  declare editor: Editor | undefined;
  declare step: number;

  #view: StepView | undefined;
  #error: string | undefined;
  #focus: string | undefined;
  #messenger: Messenger | undefined;
  #hasNewRefusal = false;

  constructor() {
    super();
    this.step = 0;
  }

  override connectedCallback(): void {
    super.connectedCallback();
    watchTaps();
    this.#join();
    this.requestUpdate();
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    this.#messenger?.disconnect(this);
  }

  /** Called when any view may have changed. The message of an earlier refused edit no longer applies. */
  editorChanged(): void {
    this.#error = undefined;
    this.requestUpdate();
  }

  protected override willUpdate(changed: PropertyValues<this>): void {
    if (changed.has("editor")) this.#join();
    if (changed.has("editor") || changed.has("step")) this.#error = undefined;
    this.#view = this.#attempt(() => this.editor?.view(this.step));
  }

  protected override updated(): void {
    if (this.#focus !== undefined) {
      const found = this.#focus.split(", ").map((selector) => this.renderRoot.querySelector<HTMLElement>(selector));
      found.find((element) => element !== null)?.focus();
      this.#focus = undefined;
    }
    if (this.#hasNewRefusal) this.renderRoot.querySelector("[role=alert]")?.scrollIntoView({ block: "center" });
    this.#hasNewRefusal = false;
    this.#messenger?.catchUp();
  }

  protected override render(): TemplateResult {
    const view = this.#view;
    const error = this.#error ?? view?.error ?? undefined;
    return html`${view ? this.#header(view) : nothing}
      <slot></slot>
      ${error === undefined ? nothing : html`<p class="error" role="alert">${error}</p>`}
      ${view?.notices.map((notice) => noticeCard(view, notice, this.#apply))}
      ${view?.behaviour === "override" ? this.#rules(view) : nothing}`;
  }

  #header(view: StepView): TemplateResult {
    const toggle = (event: Event): void => { this.#apply({ edit: "override", enabled: (event.target as HTMLInputElement).checked }); };
    const bringBack = (): void => { this.#apply({ edit: "bring_back" }, NEW_CARD); };
    const aside = view.rules_set_aside;
    return html`<div class="stack">
      <div class="columns">
        ${dropDown({
          id: "profile",
          label: "Agent profile",
          value: view.profile,
          choices: view.profiles,
          none: "Keep the current agent",
          missing: "Pinned in the workflow, but not among the profiles known here.",
          disabled: view.is_read_only,
          choose: (profile) => { this.#apply({ edit: "pin_profile", profile }); },
        })}
        <label class="check">
          <input id="override" type="checkbox" aria-describedby="help" .checked=${live(view.behaviour === "override")}
            ?disabled=${view.is_read_only || view.behaviour === "profile"} @change=${toggle} />
          Override original session options
        </label>
      </div>
      <p class="hint" id="help">
        Overriding keeps the original conversation tab, and lets this step change its session settings. For example,
        start with model 5.6 Sol and switch to 5.6 Luna for implementation work.
        ${view.behaviour === "profile" ? "To override, choose “Keep the current agent” first." : nothing}
      </p>
      ${aside === 0
        ? nothing
        : html`<p class="missing" role="status">${aside === 1 ? "1 rule is" : `${String(aside)} rules are`} set aside, and will not be saved.</p>
            ${view.is_read_only ? nothing : html`<div class="actions"><button type="button" @click=${bringBack}>Bring ${aside === 1 ? "it" : "them"} back</button></div>`}`}
    </div>`;
  }

  #rules(view: StepView): TemplateResult {
    const family = view.is_read_only ? undefined : view.free_families[0];
    const add = (): void => { this.#apply({ edit: "add_rule", family: family?.id ?? "" }, NEW_CARD); };
    const empty = family ? "No rules yet. Each rule is for the tasks that one agent family started." : "No rules can be added here.";
    return html`<div class="stack" role="group" aria-label="Session rules">
      ${view.rules.map((rule, index) => ruleCard(view, rule, index, this.#apply, (model) => { this.editor?.retryOptions(rule.family, model); }))}
      ${view.rules.length === 0 ? html`<p class="hint">${empty}</p>` : nothing}
      ${family ? html`<button type="button" class="add" @click=${add}>Add rule</button>` : nothing}
    </div>`;
  }

  readonly #apply: Apply = (edit, focus) => {
    this.#error = undefined;
    if (this.#attempt(() => this.editor?.apply(this.step, edit))) this.#focus = focus;
    else this.#hasNewRefusal = true;
    this.requestUpdate();
  };

  #attempt(action: () => StepView | undefined): StepView | undefined {
    const result = attempt(action);
    if (!(result instanceof KandevError)) return result;
    this.#error = result.message;
    return undefined;
  }

  #join(): void {
    const messenger = this.editor && Messenger.of(this.editor);
    if (messenger !== this.#messenger) this.#messenger?.forget(this);
    this.#messenger = messenger;
    if (this.isConnected) messenger?.connect(this);
  }
}
