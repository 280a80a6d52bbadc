/** The parts of a step that the editor owns: its pin, and its `configure_session` action. @module */
import type { Step } from "../generated/api.js";

type Action = Record<string, unknown>;
type Events = Record<string, unknown> & { on_enter?: Action[] | null };

const PINS = ["agent_profile_id", "agent_profile"];
const isRules = (action: Action): boolean => action.type === "configure_session";
const eventsOf = (step: Step): Events => (step.events ?? {}) as Events;

/** A copy of `target` with the pin and the rules of `source`. All else stays, such as a WIP limit or another action. */
export function withAgentSettings(target: Step, source: Step): Step {
  const [targetActions, sourceActions] = [eventsOf(target).on_enter ?? [], eventsOf(source).on_enter ?? []];
  const actions = targetActions.filter((action) => !isRules(action));
  const place = [targetActions.findIndex(isRules), sourceActions.findIndex(isRules), 0].find((index) => index >= 0) ?? 0;
  actions.splice(place, 0, ...sourceActions.filter(isRules));
  const events: Events = { ...eventsOf(target), on_enter: actions };
  if (actions.length === 0) delete events.on_enter;
  const kept = Object.entries(target).filter(([key]) => !PINS.includes(key));
  const pins = Object.entries(source).filter(([key]) => PINS.includes(key));
  return { ...Object.fromEntries([...kept, ...pins]), events };
}
