/** The steps wind through a grid in board order, so that a long board fits a window, and any is laid out at once. @module */
import type { Board } from "kandev-workflow";

export const NODE = { width: 260, height: 104 };
/** Between the steps, for arrows and their labels. */
const GAP = { width: 76, height: 52 };
const CELL = { width: NODE.width + GAP.width, height: NODE.height + GAP.height };
/** About what a desktop has for the board. */
const WINDOW = { width: 680, height: 480 };
const LABEL_LINE = 15;
const LANES = 4;
/** Below this zoom a step's text can't be read. */
export const READABLE = 0.8;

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
  /** Whether the label stands between two columns, where it must wrap. */
  isNarrow: boolean;
}

export interface Drawing {
  width: number;
  height: number;
  centres: Map<number, Point>;
  arrows: Arrow[];
}

type Move = Pick<Arrow, "from" | "to" | "triggers">;

function sizeOf(steps: number, columns: number): Pick<Drawing, "width" | "height"> {
  return { width: columns * CELL.width - GAP.width / 4, height: Math.ceil(steps / columns) * CELL.height + GAP.height / 2 };
}

/** The fewest that are readable in the window; otherwise those that come closest. */
function columnsFor(steps: number): number {
  const zoom = (columns: number): number => {
    const { width, height } = sizeOf(steps, columns);
    return Math.min(READABLE * 0.9, WINDOW.width / width, WINDOW.height / height);
  };
  return Array.from({ length: steps }, (_, index) => index + 1).reduce((best, own) => (zoom(own) > zoom(best) ? own : best));
}

function merged(board: Board): Move[] {
  const moves = new Map<string, Move>();
  for (const { from, to, trigger } of board.moves) {
    const key = `${String(from)} ${String(to)}`;
    const name = trigger?.replace(/^on_/, "").replaceAll("_", " ");
    moves.set(key, { from, to, triggers: [...new Set([...(moves.get(key)?.triggers ?? []), ...(name === undefined ? [] : [name])])] });
  }
  return [...moves.values()];
}

/** Between neighbours. The two directions lie side by side. */
function straight(a: Point, b: Point, isForward: boolean): Omit<Arrow, keyof Move> {
  const [across, down] = [Math.sign(b.x - a.x), Math.sign(b.y - a.y)];
  const aside = down === 0 ? { x: 0, y: isForward ? -22 : 22 } : { x: isForward ? -85 : 0, y: 0 };
  const edge = ({ x, y }: Point, side: number): Point => ({ x: x + aside.x + (side * across * NODE.width) / 2, y: y + aside.y + (side * down * NODE.height) / 2 });
  const label = { x: (a.x + b.x) / 2 + aside.x, y: (a.y + b.y) / 2 + aside.y * 1.9 };
  return { points: [edge(a, 1), edge(b, -1)], label, isNarrow: down === 0 };
}

/** Out below, along the gaps, and in from above. Arrows to one step share a lane. */
function detour(a: Point, b: Point, lane: number, rank: number): Omit<Arrow, keyof Move> {
  const [start, end] = [{ x: a.x + 88, y: a.y + NODE.height / 2 }, { x: b.x + 118, y: b.y - NODE.height / 2 }];
  const [below, above, beside] = [start.y + 12 + (rank % 2) * LABEL_LINE, end.y - 14 - lane * 2, b.x + NODE.width / 2 + 12 + lane * 6];
  const around = b.y - a.y === CELL.height ? [{ x: end.x, y: below }] : [{ x: beside, y: below }, { x: beside, y: above }, { x: end.x, y: above }];
  return { points: [start, { x: start.x, y: below }, ...around, end], label: { x: start.x, y: below }, isNarrow: false };
}

let last: { shape: string; drawing: Drawing } | undefined;

/** Edits change no move, so one drawing serves until another workflow is opened. */
export function arrange(board: Board, hasOneColumn: boolean): Drawing {
  const shape = JSON.stringify([hasOneColumn, board.steps.map((step) => step.index), board.moves]);
  if (last?.shape === shape) return last.drawing;
  const columns = hasOneColumn ? 1 : columnsFor(board.steps.length);
  const centre = (place: number): Point => {
    const row = Math.floor(place / columns);
    const column = row % 2 === 0 ? place % columns : columns - 1 - (place % columns);
    return { x: 8 + column * CELL.width + NODE.width / 2, y: GAP.height / 2 + row * CELL.height + NODE.height / 2 };
  };
  const places = new Map(board.steps.map(({ index }, place) => [index, place]));
  const detours = new Map<number, number>();
  const arrows = merged(board).map((move) => {
    const [from, to] = [places.get(move.from) ?? 0, places.get(move.to) ?? 0];
    if (Math.abs(to - from) === 1) return { ...move, ...straight(centre(from), centre(to), to > from) };
    const rank = detours.get(from) ?? 0;
    detours.set(from, rank + 1);
    return { ...move, ...detour(centre(from), centre(to), to % LANES, rank) };
  });
  const centres = new Map([...places].map(([index, place]) => [index, centre(place)]));
  last = { shape, drawing: { ...sizeOf(board.steps.length, columns), centres, arrows } };
  return last.drawing;
}

export function pathThrough(points: readonly Point[]): string {
  return `M${points.map(({ x, y }) => `${String(x)},${String(y)}`).join(" ")}`;
}
