/** An edit moves the controls, so the second half of a double tap would press whatever has slid under the finger. @module */

const MILLISECONDS = 500;
const PIXELS = 32;

/** The last tap, and whether an edit has moved the controls since. */
let lastTap: { event: MouseEvent; control: string; hasEditSince: boolean } | undefined;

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
  if (lastTap?.hasEditSince && isNear(lastTap.event) && control !== lastTap.control) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (event.type === "click") {
    lastTap = { event, control, hasEditSince: false };
  }
}

/** After typing or a choice from a list, the next tap is not part of a double tap. A checkbox's input comes from the tap itself. */
function hearInput(event: Event): void {
  const [target] = event.composedPath();
  const isCheckbox = target instanceof HTMLInputElement && target.type === "checkbox";
  if (!isCheckbox) lastTap = undefined;
}

/** Starts watching taps. `mousedown` is watched as well as `click`, because a drop-down list opens at `mousedown`. */
export function watchTaps(): void {
  addEventListener("input", hearInput, true);
  for (const type of ["mousedown", "click"] as const) addEventListener(type, hear, true);
}

/** Call this at each edit. If the next tap comes quickly and in the same place, it is ignored unless it is on the same control. */
export function guardNextTap(): void {
  if (lastTap) lastTap.hasEditSince = true;
}
