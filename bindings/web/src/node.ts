/** The entry point in Node, whose `fetch` reads no files. @module */
import { readFile } from "node:fs/promises";

import { load as loadFrom } from "./index.js";

export * from "./index.js";

/** Loads the module, once. */
export const load: typeof loadFrom = (source) => loadFrom(source ?? readFile(new URL("./kandev.wasm", import.meta.url)));
