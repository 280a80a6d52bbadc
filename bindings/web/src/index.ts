/**
 * The Kandev workflow engine as WebAssembly. Call {@link load} once, then {@link call} or {@link Editor}.
 *
 * ```ts
 * await load();
 * const { findings } = call("check", { document: yaml });
 * ```
 * @module
 */
import type { Api } from "./generated/api.js";
import init, { call as callEngine, type InitInput } from "./generated/kandev.js";
import { ensureLoaded, markLoaded, unwrap } from "./reply.js";

export type * from "./generated/api.js";
export { Editor, type EditorOptions } from "./editor.js";
export { KandevError } from "./reply.js";

/** Each stateless method, with its request and reply. */
export type Methods = Api["methods"];

let loading: Promise<void> | undefined;

/** Loads the module, once. Pass its URL or bytes if your bundler doesn't find it. */
export function load(source?: InitInput | Promise<InitInput>): Promise<void> {
  loading ??= init({ module_or_path: source ?? new URL("./kandev.wasm", import.meta.url) }).then(
    markLoaded,
    (error: unknown) => {
      loading = undefined;
      throw error;
    },
  );
  return loading;
}

/** Runs a stateless method, such as `check`. It throws a {@link KandevError} for a bad request. */
export function call<M extends keyof Methods>(method: M, request: Methods[M]["request"]): Methods[M]["reply"] {
  ensureLoaded();
  return unwrap(callEngine(method, JSON.stringify({ ...request }))) as Methods[M]["reply"];
}
