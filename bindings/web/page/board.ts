import type { BoardGraph, BoardStep, RunsView, Severity } from "kandev-workflow";
import { html, nothing, svg, type TemplateResult } from "lit";

import { counted } from "./controls.js";
import { fitted, fittedId, widthOf } from "./fitting.js";
import { type Arrow, arrange, NODE, pathThrough } from "./layout.js";
import { Viewport } from "./viewport.js";

customElements.define("board-viewport", Viewport);

/** A board with more steps is not drawn, but can still be edited. */
const MOST_STEPS = 200;
/** The width left for text inside a step's padding. */
const TEXT_WIDTH = NODE.width - 24;
/** These fonts must match `styles.css`. */
const FONTS = { title: "600 15px", run: "13.5px", state: "12.5px" };
export const isWide: MediaQueryList = matchMedia("(min-width: 900px)");

export interface BoardView {
  board: BoardGraph;
  runs: readonly RunsView[];
  /** The worst finding of each step that has one. */
  worst: ReadonlyMap<number, Severity>;
  selected: number;
  /** The steps to light up, in order. */
  path: readonly number[];
  select: (step: number) => void;
}

const LEGEND = { original: "Original settings", changed: "Changed by a rule", pinned: "On a pinned profile", warned: "Warning or error" };

function stateOf(step: BoardStep, worst: Severity | undefined): string {
  if (worst) return worst === "error" ? "Error" : "Warning";
  if (step.is_pinned) return "Pinned";
  const operations = [...new Set(step.operations)].map((operation) => operation.replace("_original", ""));
  return operations.length > 2 ? "3 kinds" : operations.join(", ");
}

function line(kind: keyof typeof FONTS, text: string, shown: string): TemplateResult {
  return html`<span class="spoken">${text}</span><span class="line ${kind}" aria-hidden="true">${shown}</span>`;
}

/**
 * A step's two lines of settings: its usual model, then its options and the number of other runs. `models` lists the models of
 * the whole board.
 */
function runLines({ runs: [first, ...moreRuns], other_models }: RunsView, models: readonly string[]): TemplateResult[] {
  if (first === undefined) return [];
  const [agent = "", model, ...options] = first.split(" · ");
  const others = moreRuns.length + other_models.length;
  const second = [...options, ...(others > 0 ? [`or ${counted(others, "other")}`] : [])].join(" · ");
  const [whole, room] = [model === undefined ? agent : `${agent} · ${model}`, TEXT_WIDTH - widthOf(`${agent} · `, FONTS.run)];
  const shown = model === undefined ? agent : `${agent} · ${fittedId(model, models, FONTS.run, room)}`;
  return [line("run", whole, shown), line("run", second, fitted(second, FONTS.run, TEXT_WIDTH))];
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
  const label = ({ triggers, label: { x, y }, stands }: Arrow): TemplateResult =>
    html`<span class="trigger ${stands}" style="left: ${x}px; top: ${y}px">${triggers.join("\n") || "by hand"}</span>`;
  const models = runs.flatMap((answer) => answer.runs[0]?.split(" · ")[1] ?? []);
  const node = (step: BoardStep): TemplateResult => {
    const { x, y } = centres.get(step.index) ?? { x: 0, y: 0 };
    const answer = runs.find((run) => run.step === step.index);
    const [kind, state] = [worst.has(step.index) ? "warned" : answer?.colour, stateOf(step, worst.get(step.index))];
    const all = answer ? [...answer.runs, ...answer.other_models] : [];
    return html`<button type="button" class="step ${kind} ${path.includes(step.index) ? "lit" : ""}" aria-pressed=${step.index === selected} title=${[step.name, ...all].join("\n")} data-name=${step.name}
        style="left: ${x - NODE.width / 2}px; top: ${y - NODE.height / 2}px; width: ${NODE.width}px; height: ${NODE.height}px" @click=${(): void => { select(step.index); }}>
      <span class="top">${line("title", step.name, fitted(step.name, FONTS.title, TEXT_WIDTH - 8 - widthOf(state, FONTS.state)))}<span class="state">${state}</span></span>
      ${answer ? runLines(answer, models) : nothing}
      <span class="tags">${answer ? conversationTag(answer) : nothing}</span>
    </button>`;
  };
  const tip = (kind: string): TemplateResult =>
    svg`<marker id="${kind}-tip" class=${kind} viewBox="0 0 10 10" refX="9" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0 10,5 0,10z"></path></marker>`;
  return html`<board-viewport .drawing=${drawing} .centre=${centres.get(selected)}>
    <div class="graph" role="group" aria-label="Steps and moves">
      <svg aria-hidden="true" width=${width} height=${height}><defs>${tip("plain")}${tip("lit")}</defs>${arrows.map(arrow)}</svg>
      ${arrows.map(label)}${board.steps.map(node)}
    </div>
  </board-viewport>
  <ul class="legend" aria-label="Colours">${Object.entries(LEGEND).map(([kind, meaning]) => html`<li class=${kind}>${meaning}</li>`)}</ul>`;
}
