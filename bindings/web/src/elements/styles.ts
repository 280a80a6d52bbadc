import { css, type CSSResult } from "lit";

/** The theme and the controls. Defaults follow the page's `color-scheme`. */
export const controls: CSSResult = css`
  :host {
    --text: var(--kandev-text, light-dark(#1b2130, #e8ebf2));
    --muted: var(--kandev-muted, light-dark(#566074, #a3acbf));
    --surface: var(--kandev-surface, light-dark(#ffffff, #191e29));
    --card: var(--kandev-card, light-dark(#f6f7fa, #212836));
    --border: var(--kandev-border, light-dark(#c9cfdb, #414b60));
    --accent: var(--kandev-accent, light-dark(#4348d0, #a0a7ff));
    --warning: var(--kandev-warning, light-dark(#8a4b00, #f5bd66));
    --danger: var(--kandev-danger, light-dark(#b3261e, #ff9d94));
    --radius: var(--kandev-radius, 8px);
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 16px;
    /* A size container has no width of its own, so a flex parent would give it none. */
    container-type: inline-size;
    width: 100%;
    min-width: 0;
    box-sizing: border-box;
    color: var(--text);
    line-height: 1.45;
    overflow-wrap: anywhere;
  }
  :host([hidden]) { display: none; }
  * { box-sizing: border-box; min-width: 0; }
  p { margin: 0; }
  .columns { display: grid; grid-template-columns: minmax(0, 1fr); gap: 12px; align-items: start; }
  @container (min-width: 440px) {
    .columns { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  }
  .field { display: grid; grid-template-columns: minmax(0, 1fr); gap: 4px; }
  .field > label { font-size: 0.8125em; font-weight: 600; color: var(--muted); }
  select, button {
    min-height: 44px;
    min-width: 44px;
    padding: 0 12px;
    border: 1px solid var(--border);
    border-radius: var(--radius);
    background: var(--surface);
    color: var(--text);
    font: inherit;
  }
  select { width: 100%; text-overflow: ellipsis; }
  button { cursor: pointer; font-weight: 500; }
  button:hover:enabled, select:hover:enabled { border-color: var(--accent); }
  :disabled { cursor: not-allowed; opacity: 0.7; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
  .hint { font-size: 0.875em; color: var(--muted); }
  .missing { font-size: 0.875em; color: var(--warning); }
`;

/** The rule editor's own layout. */
export const editor: CSSResult = css`
  .check { display: flex; align-items: center; gap: 10px; min-height: 44px; font-weight: 600; cursor: pointer; }
  .check input { flex: none; width: 22px; height: 22px; margin: 0; accent-color: var(--accent); }
  @container (min-width: 440px) {
    .check { align-self: end; }
  }
  .stack, .card, .notice { display: grid; grid-template-columns: minmax(0, 1fr); gap: 12px; }
  .card, .notice { padding: 14px; border: 1px solid var(--border); border-radius: var(--radius); background: var(--card); }
  .notice { gap: 8px; border-inline-start: 4px solid var(--muted); }
  .notice.warning { border-inline-start-color: var(--warning); }
  .notice.warning strong { color: var(--warning); }
  .notice.error { border-inline-start-color: var(--danger); font-size: 1em; }
  .actions { display: flex; flex-wrap: wrap; gap: 8px; }
  .remove { justify-self: start; color: var(--danger); }
  .add { border-style: dashed; color: var(--accent); }
  .error { color: var(--danger); font-size: 0.875em; }
  .name { font-weight: 600; }
`;
