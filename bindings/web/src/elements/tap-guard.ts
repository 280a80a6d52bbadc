/** An edit moves the controls, so the second half of a double tap would press whatever has slid under the finger. @module */

const MILLISECONDS = 500;
const PIXELS = 32;

/** The click that is being handled. */
let current: { event: MouseEvent; control: string } | undefined;
/** The last click that made an edit. */
let guarded: typeof current;

/** Elements are reused for other cards, so a control is known by its name and those of the groups around it. */
function controlOf(event: Event): string {
  const path = event.composedPath().filter((target) => target instanceof Element);
  const name = path.find((element) => element.matches("button, label"))?.textContent;
  return JSON.stringify([name, path.flatMap((element) => element.getAttribute("aria-label") ?? [])]);
}

function hear(event: MouseEvent): void {
  // A key press has no detail.
  if (event.detail === 0) return;
  const control = controlOf(event);
  const isNear = ({ timeStamp, clientX, clientY }: MouseEvent): boolean =>
    event.timeStamp - timeStamp < MILLISECONDS && Math.hypot(event.clientX - clientX, event.clientY - clientY) < PIXELS;
  if (guarded && isNear(guarded.event) && control !== guarded.control) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (event.type === "click") {
    current = { event, control };
    setTimeout(() => { current = undefined; });
  }
}

/** Input that no click caused means that the next tap is not part of a double tap. */
function hearInput(): void {
  if (!current) guarded = undefined;
}

/** Starts watching taps. `mousedown` is watched as well as `click`, because a drop-down list opens at `mousedown`. */
export function watchTaps(): void {
  addEventListener("input", hearInput, true);
  for (const type of ["mousedown", "click"] as const) addEventListener(type, hear, true);
}

/** Call this at each edit. If a tap made the edit, a second tap in the same place is kept from pressing another control. */
export function guardNextTap(): void {
  guarded = current ?? guarded;
}
