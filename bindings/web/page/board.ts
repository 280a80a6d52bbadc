import type { Board, BoardStep, RunsView, Severity } from "kandev-workflow";
import { html, nothing, svg, type TemplateResult } from "lit";

import { fitted, widthOf } from "./fitting.js";
import { type Arrow, arrange, NODE, pathThrough } from "./layout.js";
import { Viewport } from "./viewport.js";

customElements.define("board-viewport", Viewport);

const MOST_STEPS = 200;
/** Inside a step's padding. */
const TEXT_WIDTH = NODE.width - 24;
/** As in the style sheet. */
const FONTS = { title: "600 15px", run: "13.5px", state: "12.5px" };
export const isWide: MediaQueryList = matchMedia("(min-width: 900px)");

export interface BoardView {
  board: Board;
  runs: readonly RunsView[];
  /** The worst finding of each step that has one. */
  worst: ReadonlyMap<number, Severity>;
  selected: number;
  /** The steps to light up, in order. */
  path: readonly number[];
  select: (step: number) => void;
}

function describe(step: BoardStep, worst: Severity | undefined): [kind: string, text: string] {
  if (worst) return ["warned", worst === "error" ? "Error" : "Warning"];
  if (step.is_pinned) return ["pinned", "Pinned"];
  const operations = [...new Set(step.operations)].map((operation) => operation.replace("_original", ""));
  return [step.state, operations.length > 2 ? "3 kinds" : operations.join(", ")];
}

function line(kind: keyof typeof FONTS, text: string, width = TEXT_WIDTH): TemplateResult {
  return html`<span class="spoken">${text}</span><span class="line ${kind}" aria-hidden="true">${fitted(text, FONTS[kind], width)}</span>`;
}

/** There is room for two lines: one run's model and its options, or two runs. */
function runLines([first, ...others]: readonly string[]): TemplateResult[] {
  if (first === undefined) return [];
  if (others.length > 0) return [line("run", first), line("run", `or ${others.length === 1 ? others.join() : `${String(others.length)} others`}`)];
  const parts = first.split(" · ");
  return [line("run", parts.slice(0, 2).join(" · ")), line("run", parts.slice(2).join(" · "))];
}

export function conversationTag({ conversation, resets_context }: RunsView): TemplateResult {
  return html`${conversation === null ? nothing : html`<span class="tag" style="--hue: ${(conversation * 137 + 110) % 360}">Conversation ${conversation}</span>`}
  ${resets_context ? html`<span class="reset">↺ Context reset</span>` : nothing}`;
}

/** The board as a graph. */
export function boardGraph({ board, runs, worst, selected, path, select }: BoardView): TemplateResult {
  if (board.steps.length === 0 || board.steps.length > MOST_STEPS) {
    return html`<p class="hint">${board.steps.length === 0 ? "The workflow has no steps." : "The workflow has too many steps to draw."}</p>`;
  }
  const drawing = arrange(board, !isWide.matches);
  const { width, height, centres, arrows } = drawing;
  const arrow = ({ from, to, triggers, points }: Arrow): TemplateResult => {
    const isLit = path.some((step, index) => step === from && path[index + 1] === to);
    return svg`<path class="move ${triggers.length === 0 ? "by-hand" : ""} ${isLit ? "lit" : ""}" d=${pathThrough(points)} marker-end="url(#${isLit ? "lit" : "plain"}-tip)"></path>`;
  };
  const label = ({ triggers, label: { x, y }, isNarrow }: Arrow): TemplateResult =>
    html`<span class="trigger ${isNarrow ? "narrow" : ""}" style="left: ${x}px; top: ${y}px">${triggers.join("\n") || "by hand"}</span>`;
  const node = (step: BoardStep): TemplateResult => {
    const { x, y } = centres.get(step.index) ?? { x: 0, y: 0 };
    const [kind, state] = describe(step, worst.get(step.index));
    const own = runs.find((run) => run.step === step.index);
    const all = own?.runs ?? [];
    return html`<button type="button" class="step ${kind} ${path.includes(step.index) ? "lit" : ""}" aria-pressed=${step.index === selected} title=${[step.name, ...all].join("\n")} data-name=${step.name}
        style="left: ${x - NODE.width / 2}px; top: ${y - NODE.height / 2}px; width: ${NODE.width}px; height: ${NODE.height}px" @click=${(): void => { select(step.index); }}>
      <span class="top">${line("title", step.name, TEXT_WIDTH - 8 - widthOf(state, FONTS.state))}<span class="state">${state}</span></span>
      ${runLines(all)}
      <span class="tags">${own ? conversationTag(own) : nothing}</span>
    </button>`;
  };
  const tip = (kind: string): TemplateResult =>
    svg`<marker id="${kind}-tip" class=${kind} viewBox="0 0 10 10" refX="9" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0 10,5 0,10z"></path></marker>`;
  return html`<board-viewport .drawing=${drawing} .centre=${centres.get(selected)}>
    <div class="graph" role="group" aria-label="Steps and moves">
      <svg aria-hidden="true" width=${width} height=${height}><defs>${tip("plain")}${tip("lit")}</defs>${arrows.map(arrow)}</svg>
      ${arrows.map(label)}${board.steps.map(node)}
    </div>
  </board-viewport>`;
}
