import { Graph, layout } from "@dagrejs/dagre";
import type { Board, BoardStep, Overview } from "kandev-workflow";
import { html, svg, type TemplateResult } from "lit";

const NODE = { width: 200, height: 60 };
const MOST_STEPS = 200;
const NAME_LENGTH = 21;

interface Point {
  x: number;
  y: number;
}

interface Drawing {
  width: number;
  height: number;
  centres: Map<number, Point>;
  arrows: { from: number; to: number; triggers: string[]; points: Point[] }[];
}

let last: { shape: string; drawing: Drawing } | undefined;

/** Edits change no move, so one layout serves until another workflow is opened. */
function arrange(board: Board): Drawing {
  const shape = JSON.stringify([board.steps.map((step) => step.index), board.moves]);
  if (last?.shape === shape) return last.drawing;
  const graph = new Graph().setGraph({ rankdir: "TB", ranksep: 36, nodesep: 24, edgesep: 18, marginx: 8, marginy: 8 });
  const order = new Map(board.steps.map((step, place) => [step.index, place]));
  const arrows = new Map<string, Drawing["arrows"][number]>();
  for (const step of board.steps) graph.setNode(String(step.index), { ...NODE });
  for (const { from, to, trigger } of board.moves) {
    const key = `${String(from)} ${String(to)}`;
    arrows.set(key, { from, to, points: [], triggers: [...(arrows.get(key)?.triggers ?? []), ...(trigger === null ? [] : [trigger])] });
    graph.setEdge(String(from), String(to), { weight: order.get(to) === (order.get(from) ?? 0) + 1 ? 8 : 1 });
  }
  layout(graph);
  for (const arrow of arrows.values()) {
    arrow.points = (graph.edge(String(arrow.from), String(arrow.to)) as { points: Point[] }).points;
  }
  const { width, height } = graph.graph() as { width: number; height: number };
  const centres = new Map(board.steps.map(({ index }) => [index, graph.node(String(index)) as Point]));
  last = { shape, drawing: { width, height, centres, arrows: [...arrows.values()] } };
  return last.drawing;
}

/** A line through the points, with its corners rounded. */
function curve(points: readonly Point[]): string {
  const at = ({ x, y }: Point): string => `${x.toFixed(1)},${y.toFixed(1)}`;
  const segment = (point: Point, index: number): string => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${at(point)}`;
    return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  };
  return points.map(segment).join("");
}

function describe(step: BoardStep, isWarned: boolean): [kind: string, text: string] {
  if (isWarned) return ["warned", step.has_warning ? "Warning: carried forward" : "Warning"];
  if (step.is_pinned) return ["pinned", "Fixed profile"];
  const rules = step.operations.map((operation) => operation.replace("_original", "")).join(", ");
  const changed = step.operations.includes("set") ? "Changed" : "May be changed";
  return [step.state, `${step.state === "changed" ? changed : "Original"}${rules ? ` · ${rules}` : ""}`];
}

/** The board as a graph, with `path` lit up. */
export function boardGraph({ board, warned_steps }: Overview, selected: number, path: readonly number[], select: (step: number) => void): TemplateResult {
  if (board.steps.length === 0 || board.steps.length > MOST_STEPS) {
    return html`<p class="hint">${board.steps.length === 0 ? "The workflow has no steps." : "The workflow has too many steps to draw."}</p>`;
  }
  const { width, height, centres, arrows } = arrange(board);
  const arrow = ({ from, to, triggers, points }: Drawing["arrows"][number]): TemplateResult => {
    const isLit = path.some((step, index) => step === from && path[index + 1] === to);
    return svg`<path class="move ${triggers.length === 0 ? "by-hand" : ""} ${isLit ? "lit" : ""}" d=${curve(points)} marker-end="url(#${isLit ? "lit" : "plain"}-tip)">
      <title>${triggers.join(", ") || "by hand"}</title></path>`;
  };
  const node = (step: BoardStep): TemplateResult => {
    const { x, y } = centres.get(step.index) ?? { x: 0, y: 0 };
    const [kind, text] = describe(step, warned_steps.includes(step.index));
    const letters = Array.from(step.name);
    const pressed = (event: KeyboardEvent): void => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      select(step.index);
    };
    return svg`<g class="step ${kind} ${path.includes(step.index) ? "lit" : ""}" role="button" tabindex="0" aria-pressed=${step.index === selected}
        transform="translate(${x - NODE.width / 2} ${y - NODE.height / 2})" @click=${(): void => { select(step.index); }} @keydown=${pressed}>
      <rect width=${NODE.width} height=${NODE.height} rx="10"></rect>
      <text x="14" y="26" class="title">${letters.length > NAME_LENGTH ? `${letters.slice(0, NAME_LENGTH - 1).join("")}…` : step.name}</text>
      <text x="14" y="45" class="state">${text}</text>
    </g>`;
  };
  const tip = (kind: string): TemplateResult =>
    svg`<marker id="${kind}-tip" class=${kind} viewBox="0 0 10 10" refX="9" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0 10,5 0,10z"></path></marker>`;
  return html`<svg class="graph" role="group" aria-label="Steps and moves" viewBox="0 0 ${width} ${height}" width=${width}>
    <defs>${tip("plain")}${tip("lit")}</defs>
    ${arrows.map(arrow)}${board.steps.map(node)}
  </svg>`;
}
