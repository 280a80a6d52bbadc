import { Graph, layout } from "@dagrejs/dagre";
import type { Board } from "kandev-workflow";

export const NODE = { width: 260, height: 104 };
const LABEL = { letter: 7, line: 15 };

export interface Point {
  x: number;
  y: number;
}

export interface Arrow {
  from: number;
  to: number;
  /** Empty for a move by hand. */
  triggers: string[];
  points: Point[];
  label: Point;
}

export interface Drawing {
  width: number;
  height: number;
  centres: Map<number, Point>;
  arrows: Arrow[];
}

let last: { shape: string; drawing: Drawing } | undefined;

/** Edits change no move, so one layout serves until another workflow is opened. */
export function arrange(board: Board): Drawing {
  const shape = JSON.stringify([board.steps.map((step) => step.index), board.moves]);
  if (last?.shape === shape) return last.drawing;
  const graph = new Graph().setGraph({ rankdir: "TB", ranksep: 28, nodesep: 20, edgesep: 12, marginx: 8, marginy: 8 });
  const order = new Map(board.steps.map((step, place) => [step.index, place]));
  const moves = new Map<string, Pick<Arrow, "from" | "to" | "triggers">>();
  for (const step of board.steps) graph.setNode(String(step.index), { ...NODE });
  for (const { from, to, trigger } of board.moves) {
    const key = `${String(from)} ${String(to)}`;
    const name = trigger?.replace(/^on_/, "").replaceAll("_", " ");
    const triggers = [...new Set([...(moves.get(key)?.triggers ?? []), ...(name === undefined ? [] : [name])])];
    moves.set(key, { from, to, triggers });
    graph.setEdge(String(from), String(to), {
      weight: order.get(to) === (order.get(from) ?? 0) + 1 ? 8 : 1,
      width: LABEL.letter * Math.max("by hand".length, ...triggers.map(({ length }) => length)),
      height: LABEL.line * Math.max(1, triggers.length),
      labelpos: "c",
    });
  }
  layout(graph);
  const arrows = [...moves.values()].map((move) => {
    const { points, x, y } = graph.edge(String(move.from), String(move.to)) as Point & { points: Point[] };
    return { ...move, points, label: { x, y } };
  });
  const { width, height } = graph.graph() as { width: number; height: number };
  const centres = new Map(board.steps.map(({ index }) => [index, graph.node(String(index)) as Point]));
  last = { shape, drawing: { width, height, centres, arrows } };
  return last.drawing;
}

/** A line through the points, with its corners rounded. */
export function curve(points: readonly Point[]): string {
  const at = ({ x, y }: Point): string => `${x.toFixed(1)},${y.toFixed(1)}`;
  const segment = (point: Point, index: number): string => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${at(point)}`;
    return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  };
  return points.map(segment).join("");
}
