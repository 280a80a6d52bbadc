import type { Api, ErrorCode } from "./generated/api.js";

/** A call that the engine could not carry out, or an edit that it refused. */
export class KandevError extends Error {
  override readonly name = "KandevError";

  constructor(
    /** Stable, such as `unreadable` or `refused`. */
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** Returns a reply's value, or throws its error. */
export function unwrap(reply: string): unknown {
  const { ok, error } = JSON.parse(reply) as { ok?: unknown; error?: Api["error"] };
  if (error) throw new KandevError(error.code, error.message);
  return ok;
}

/** The action's result, or the engine's error in its place. */
export function attempt<T>(action: () => T): T | KandevError {
  try {
    return action();
  } catch (error) {
    if (error instanceof KandevError) return error;
    throw error;
  }
}

let isLoaded = false;

export function markLoaded(): void {
  isLoaded = true;
}

export function ensureLoaded(): void {
  if (!isLoaded) throw new Error("kandev-workflow is not loaded yet: `await load()` first");
}
