import "./viewport.js";

import type { Board, BoardStep, RunsView } from "kandev-workflow";
import { html, nothing, svg, type TemplateResult } from "lit";

import { type Arrow, arrange, curve, NODE } from "./layout.js";

const MOST_STEPS = 200;
const RUNS_SHOWN = 2;
const END_LETTERS = 8;

export interface BoardView {
  board: Board;
  runs: readonly RunsView[];
  warned: readonly number[];
  selected: number;
  /** The steps to light up, in order. */
  path: readonly number[];
  select: (step: number) => void;
}

function describe(step: BoardStep, isWarned: boolean): [kind: string, text: string] {
  if (isWarned) return ["warned", "Warning"];
  if (step.is_pinned) return ["pinned", "Pinned"];
  return [step.state, step.operations.map((operation) => operation.replace("_original", "")).join(", ")];
}

/** One line that gives way in its middle, because names and models tend to differ at their ends. */
function line(kind: string, text: string): TemplateResult {
  const letters = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
  const cut = Math.max(0, letters.length - END_LETTERS);
  return html`<span class="line ${kind}"><span>${letters.slice(0, cut).join("")}</span><span>${letters.slice(cut).join("")}</span></span>`;
}

export function conversationTag({ conversation, resets_context }: RunsView): TemplateResult {
  return html`${conversation === null ? nothing : html`<span class="tag" style="--hue: ${(conversation * 137 + 110) % 360}">Conversation ${conversation}</span>`}
  ${resets_context ? html`<span class="reset">↺ Context reset</span>` : nothing}`;
}

/** The board as a graph. */
export function boardGraph({ board, runs, warned, selected, path, select }: BoardView): TemplateResult {
  if (board.steps.length === 0 || board.steps.length > MOST_STEPS) {
    return html`<p class="hint">${board.steps.length === 0 ? "The workflow has no steps." : "The workflow has too many steps to draw."}</p>`;
  }
  const drawing = arrange(board);
  const { width, height, centres, arrows } = drawing;
  const arrow = ({ from, to, triggers, points }: Arrow): TemplateResult => {
    const isLit = path.some((step, index) => step === from && path[index + 1] === to);
    return svg`<path class="move ${triggers.length === 0 ? "by-hand" : ""} ${isLit ? "lit" : ""}" d=${curve(points)} marker-end="url(#${isLit ? "lit" : "plain"}-tip)"></path>`;
  };
  const label = ({ triggers, label: { x, y } }: Arrow): TemplateResult =>
    html`<span class="trigger" style="left: ${x}px; top: ${y}px">${triggers.join("\n") || "by hand"}</span>`;
  const node = (step: BoardStep): TemplateResult => {
    const { x, y } = centres.get(step.index) ?? { x: 0, y: 0 };
    const [kind, state] = describe(step, warned.includes(step.index));
    const own = runs.find((run) => run.step === step.index);
    const all = own?.runs ?? [];
    const shown = all.length > RUNS_SHOWN ? [...all.slice(0, RUNS_SHOWN - 1), `or ${String(all.length - RUNS_SHOWN + 1)} others`] : all.map((run, at) => (at === 0 ? run : `or ${run}`));
    return html`<button type="button" class="step ${kind} ${path.includes(step.index) ? "lit" : ""}" aria-pressed=${step.index === selected} title=${[step.name, ...all].join("\n")}
        style="left: ${x - NODE.width / 2}px; top: ${y - NODE.height / 2}px; width: ${NODE.width}px; height: ${NODE.height}px" @click=${(): void => { select(step.index); }}>
      <span class="top">${line("title", step.name)}<span class="state">${state}</span></span>
      ${shown.length === 1 ? html`<span class="run whole">${shown[0]}</span>` : shown.map((run) => line("run", run))}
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
