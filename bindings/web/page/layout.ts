/**
 * Lays the steps out in board order, in rows of alternating direction. A long board then fits a window, and layout is fast at
 * any size.
 *
 * @module
 */
import type { BoardGraph } from "kandev-workflow";

export const NODE = { width: 260, height: 104 };
/** The space between steps, for arrows and their labels. Rows move further apart if their labels need more. */
const GAP = { width: 76, leastHeight: 52 };
const COLUMN_WIDTH = NODE.width + GAP.width;
/** Roughly the space that the board gets on a desktop screen. */
const WINDOW = { width: 640, height: 440 };
/** A board with more steps has to be panned anyway, so it may be wider than the window. */
const MOST_STEPS_WITHOUT_PANNING = 30;
const LABEL_LINE = 15;
/** The space between a step and the labels below it. */
const LABEL_MARGIN = 10;
/** How far an arrow between two columns runs above or below their middle. */
const OFF_MIDDLE = 22;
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
  /** Where the label sits relative to `label`. A label above or below is between two columns, and has one word on each line. */
  stands: "on" | "above" | "below";
}

export interface Drawing {
  width: number;
  height: number;
  centres: Map<number, Point>;
  arrows: Arrow[];
}

/** A move between two places of the board's order. */
interface Move extends Pick<Arrow, "from" | "to" | "triggers"> {
  places: [from: number, to: number];
}

/** Where a move's label sits below a step: the step's place in board order, and the distance down to the label's middle. */
interface Shelf {
  place: number;
  depth: number;
}

/** The fewest columns with which the board is readable in the window, or else the number that comes closest. */
function columnsFor(steps: number): number {
  const zoom = (columns: number): number =>
    Math.min(READABLE * 0.9, WINDOW.width / (columns * COLUMN_WIDTH), WINDOW.height / (Math.ceil(steps / columns) * (NODE.height + GAP.leastHeight)));
  const most = steps > MOST_STEPS_WITHOUT_PANNING ? steps : Math.floor(WINDOW.width / READABLE / COLUMN_WIDTH);
  return Array.from({ length: most }, (_, index) => index + 1).reduce((best, columns) => (zoom(columns) > zoom(best) ? columns : best));
}

/** The board's moves, merged into one for each pair of steps, with all of that pair's triggers. */
function movesOf(board: BoardGraph): Move[] {
  const [moves, places] = [new Map<string, Move>(), new Map(board.steps.map(({ index }, place) => [index, place]))];
  for (const { from, to, trigger } of board.moves) {
    const key = `${String(from)} ${String(to)}`;
    const name = trigger?.replace(/^on_/, "").replaceAll("_", " ");
    const triggers = [...new Set([...(moves.get(key)?.triggers ?? []), ...(name === undefined ? [] : [name])])];
    moves.set(key, { from, to, triggers, places: [places.get(from) ?? 0, places.get(to) ?? 0] });
  }
  return [...moves.values()];
}

const joinsNeighbours = ({ places: [from, to] }: Move): boolean => Math.abs(to - from) === 1;

/** Gives each label below a step lines of its own, so that none covers another. Also gives the gap that the rows then need. */
function shelve(moves: readonly Move[], columns: number): { shelves: Map<Move, Shelf>; gap: number } {
  const [shelves, linesBelow] = [new Map<Move, Shelf>(), new Map<number, number>()];
  let gap = GAP.leastHeight;
  for (const move of moves) {
    const [from, to] = move.places;
    if (joinsNeighbours(move) && Math.floor(from / columns) === Math.floor(to / columns)) {
      const overhang = OFF_MIDDLE + 4 + Math.max(2, move.triggers.join(" ").split(" ").length) * LABEL_LINE - NODE.height / 2;
      gap = Math.max(gap, 2 * overhang);
      continue;
    }
    const place = joinsNeighbours(move) ? Math.min(from, to) : from;
    const [taken, lines] = [linesBelow.get(place) ?? 0, Math.max(1, move.triggers.length)];
    linesBelow.set(place, taken + lines);
    shelves.set(move, { place, depth: LABEL_MARGIN + (taken + lines / 2) * LABEL_LINE });
    gap = Math.max(gap, 2 * LABEL_MARGIN + (taken + lines) * LABEL_LINE);
  }
  return { shelves, gap };
}

type Route = Pick<Arrow, "points" | "label" | "stands">;

/** Routes an arrow between neighbours in one row. The forward arrow runs above the backward one. */
function across(a: Point, b: Point, isForward: boolean): Route {
  const [edge, side] = [(Math.sign(b.x - a.x) * NODE.width) / 2, isForward ? -1 : 1];
  const y = a.y + side * OFF_MIDDLE;
  return { points: [{ x: a.x + edge, y }, { x: b.x - edge, y }], label: { x: (a.x + b.x) / 2, y: y + side * 4 }, stands: isForward ? "above" : "below" };
}

/** Routes an arrow between neighbours in one column. The forward arrow runs left of the backward one. */
function upOrDown(a: Point, b: Point, isForward: boolean, labelY: number): Route {
  const [edge, x] = [(Math.sign(b.y - a.y) * NODE.height) / 2, a.x - (isForward ? 70 : 10)];
  return { points: [{ x, y: a.y + edge }, { x, y: b.y - edge }], label: { x, y: labelY }, stands: "on" };
}

/** Routes an arrow out of the bottom of one step, along the gaps, and into the top of another. Arrows to one step share a lane. */
function detour(a: Point, b: Point, lane: number, labelY: number, isNextRow: boolean): Route {
  const [start, end] = [{ x: a.x + 60, y: a.y + NODE.height / 2 }, { x: b.x + 122, y: b.y - NODE.height / 2 }];
  const [above, beside] = [end.y - 12 - lane * 2, b.x + NODE.width / 2 + 12 + lane * 6];
  const around = isNextRow ? [{ x: end.x, y: labelY }] : [{ x: beside, y: labelY }, { x: beside, y: above }, { x: end.x, y: above }];
  return { points: [start, { x: start.x, y: labelY }, ...around, end], label: { x: start.x, y: labelY }, stands: "on" };
}

let last: { shape: string; drawing: Drawing } | undefined;

/** Lays out the board. Edits never change a move, so the last drawing is reused until the steps or moves differ. */
export function arrange(board: BoardGraph, hasOneColumn: boolean): Drawing {
  const shape = JSON.stringify([hasOneColumn, board.steps.map((step) => step.index), board.moves]);
  if (last?.shape === shape) return last.drawing;
  const [columns, moves] = [hasOneColumn ? 1 : columnsFor(board.steps.length), movesOf(board)];
  const { shelves, gap } = shelve(moves, columns);
  const rowOf = (place: number): number => Math.floor(place / columns);
  const centre = (place: number): Point => {
    const column = rowOf(place) % 2 === 0 ? place % columns : columns - 1 - (place % columns);
    return { x: 8 + column * COLUMN_WIDTH + NODE.width / 2, y: gap / 2 + rowOf(place) * (NODE.height + gap) + NODE.height / 2 };
  };
  const route = (move: Move): Route => {
    const [[from, to], shelf] = [move.places, shelves.get(move)];
    if (!shelf) return across(centre(from), centre(to), to > from);
    const labelY = centre(shelf.place).y + NODE.height / 2 + shelf.depth;
    if (joinsNeighbours(move)) return upOrDown(centre(from), centre(to), to > from, labelY);
    return detour(centre(from), centre(to), to % LANES, labelY, rowOf(to) === rowOf(from) + 1);
  };
  const drawing = {
    width: columns * COLUMN_WIDTH - GAP.width / 4,
    height: Math.ceil(board.steps.length / columns) * (NODE.height + gap) + gap / 2,
    centres: new Map(board.steps.map(({ index }, place) => [index, centre(place)])),
    arrows: moves.map((move) => ({ from: move.from, to: move.to, triggers: move.triggers, ...route(move) })),
  };
  last = { shape, drawing };
  return drawing;
}

export function pathThrough(points: readonly Point[]): string {
  return `M${points.map(({ x, y }) => `${String(x)},${String(y)}`).join(" ")}`;
}
