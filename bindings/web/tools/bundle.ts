import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

import { build } from "vite";

/** Builds a folder's `index.html` into one file that needs no server, WebAssembly included. */
export async function bundle(root: string, target: string): Promise<void> {
  const result = await build({ root, configFile: false, logLevel: "error", build: { write: false, assetsInlineLimit: Infinity, modulePreload: false } });
  const files = "output" in result ? result.output : [];
  const script = files.map((file) => (file.type === "chunk" ? file.code : "")).join("");
  const page = files.map((file) => (file.type === "asset" && file.fileName === "index.html" ? String(file.source) : "")).join("");
  const inline = `<script type="module">${script.replace(/<(\/script|!--)/gi, "\\x3C$1")}</script>`;
  mkdirSync(dirname(target), { recursive: true });
  writeFileSync(target, page.replace(/<script type="module"[^>]*><\/script>/, () => inline));
}
