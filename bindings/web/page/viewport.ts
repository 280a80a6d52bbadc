import { css, type CSSResult, html, LitElement, type PropertyDeclarations, type PropertyValues, type TemplateResult } from "lit";

import { READABLE } from "./layout.js";

/**
 * Pans and zooms its child, by scrolling, dragging, Ctrl and the wheel, or buttons. The child's styles can use `--zoom`, and
 * the attribute `far`, which is set when text is too small to read.
 */
export class Viewport extends LitElement {
  static override properties: PropertyDeclarations = { drawing: { attribute: false }, centre: { attribute: false }, zoom: { state: true } };
  static override styles: CSSResult = css`
    :host { display: flex; flex-direction: column; gap: 8px; min-height: 0; }
    .window { flex: 1; overflow: auto; cursor: grab; user-select: none; border: 1px solid var(--line); border-radius: 8px; }
    .extent { margin: auto; overflow: clip; }
    .scaled { transform-origin: 0 0; }
    .tools { display: flex; gap: 8px; justify-content: end; }
    button { min-width: 44px; min-height: 44px; font: inherit; color: inherit; background: none; border: 1px solid var(--kandev-border); border-radius: 8px; cursor: pointer; }
  `;

  /** The child's size. Setting a new object resets the zoom and the scroll position. */
  declare drawing: { width: number; height: number };
  /** The point to keep in view. */
  declare centre: { x: number; y: number } | undefined;
  declare zoom: number;

  constructor() {
    super();
    this.zoom = 1;
  }

  get #window(): Element | null {
    return this.renderRoot.querySelector(".window");
  }

  protected override render(): TemplateResult {
    const { width, height } = this.drawing;
    const wheel = (event: WheelEvent): void => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      void this.#zoomTo(this.zoom * Math.exp(-event.deltaY / 400));
    };
    const drag = ({ pointerType, buttons, movementX, movementY }: PointerEvent): void => {
      if (pointerType === "mouse" && buttons === 1) this.#window?.scrollBy(-movementX, -movementY);
    };
    return html`<div class="window" @wheel=${wheel} @pointermove=${drag}>
        <div class="extent" style="width: ${width * this.zoom}px; height: ${height * this.zoom}px">
          <div class="scaled" style="width: ${width}px; transform: scale(${this.zoom}); --zoom: ${this.zoom}"><slot></slot></div>
        </div>
      </div>
      <div class="tools">
        <button type="button" aria-label="Zoom out" @click=${(): Promise<void> => this.#zoomTo(this.zoom / 1.25)}>−</button>
        <button type="button" aria-label="Zoom in" @click=${(): Promise<void> => this.#zoomTo(this.zoom * 1.25)}>+</button>
        <button type="button" @click=${(): Promise<void> => this.#zoomTo(this.#fitting("height"))}>Fit</button>
      </div>`;
  }

  protected override updated(changed: PropertyValues<this>): void {
    this.toggleAttribute("far", this.zoom < READABLE);
    if (changed.has("drawing") || changed.has("centre")) void this.#reveal(changed.has("drawing"));
  }

  #fitting(...also: "height"[]): number {
    const room = { width: this.#window?.clientWidth ?? 0, height: this.#window?.clientHeight ?? 0 };
    return Math.min(1, ...(["width", ...also] as const).map((side) => (room[side] - 1) / this.drawing[side]));
  }

  async #zoomTo(zoom: number): Promise<void> {
    const window = this.#window;
    if (!window) return;
    const [halfWidth, halfHeight] = [window.clientWidth / 2, window.clientHeight / 2];
    const [x, y] = [(window.scrollLeft + halfWidth) / this.zoom, (window.scrollTop + halfHeight) / this.zoom];
    this.zoom = Math.min(2, Math.max(0.05, zoom));
    await this.updateComplete;
    window.scrollTo(x * this.zoom - halfWidth, y * this.zoom - halfHeight);
  }

  async #reveal(isNew: boolean): Promise<void> {
    await this.updateComplete;
    if (isNew) await this.#zoomTo(Math.max(READABLE, this.#fitting()));
    const window = this.#window;
    if (!window || !this.centre) return;
    const place = (at: number, start: number, room: number): number => (isNew || at < start + 60 || at > start + room - 60 ? at - room / 2 : start);
    window.scrollTo(place(this.centre.x * this.zoom, window.scrollLeft, window.clientWidth), place(this.centre.y * this.zoom, window.scrollTop, window.clientHeight));
  }
}
