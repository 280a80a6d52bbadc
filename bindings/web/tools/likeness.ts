// Orders a module's functions so that like code lies close together, which is the only place where gzip finds it.

/** A little less than gzip can look back. */
const WINDOW = 24_000;
const RUN = 7;
/** A run of bytes that more functions have says nothing about which are alike. */
const MOST_SHARING = 60;

interface Body {
  index: number;
  length: number;
  runs: Run[];
  /** How many of its runs are in the window. */
  seen: number;
}

interface Run {
  owners: Body[];
  inWindow: number;
}

/** The indices, each next one that of the function with the largest share of its bytes in the window. */
export function byLikeness(functions: readonly Buffer[]): number[] {
  const runs = new Map<string, Run>();
  const bodies = functions.map((bytes, index) => {
    const body: Body = { index, length: bytes.length, runs: [], seen: 0 };
    for (const text of new Set(Array.from(bytes, (_, at) => bytes.toString("latin1", at, at + RUN)))) {
      const run = runs.get(text) ?? { owners: [], inWindow: 0 };
      runs.set(text, run);
      run.owners.push(body);
      body.runs.push(run);
    }
    return body;
  });
  const count = (body: Body, change: 1 | -1): void => {
    for (const run of body.runs.filter(({ owners }) => owners.length <= MOST_SHARING)) {
      run.inWindow += change;
      if (run.inWindow === Math.max(change, 0)) for (const owner of run.owners) owner.seen += change;
    }
  };
  const share = (body: Body): number => body.seen / (body.runs.length + 30);
  const [left, window, order] = [new Set(bodies), new Array<Body>(), new Array<number>()];
  while (left.size > 0) {
    const next = [...left].reduce((best, own) => (share(own) > share(best) ? own : best));
    left.delete(next);
    order.push(next.index);
    window.push(next);
    count(next, 1);
    while (window.length > 1 && window.reduce((sum, { length }) => sum + length, 0) > WINDOW) for (const oldest of window.splice(0, 1)) count(oldest, -1);
  }
  return order;
}
