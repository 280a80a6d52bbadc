// Builds the package into dist, and the page into site. The WebAssembly must be in src/generated already.
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";

import { compile, type JSONSchema } from "json-schema-to-typescript";

import { bundle } from "./bundle.ts";
import { shrunk } from "./shrink.ts";

/** A description beside `$ref` would make the compiler repeat the type under a new name. */
function withoutSiblings(_key: string, value: unknown): unknown {
  const isLone = typeof value === "object" && value !== null && "$ref" in value && !("properties" in value);
  if (isLone) return { $ref: value.$ref };
  const isOpen = typeof value === "object" && value !== null && "type" in value && value.type === "object";
  return isOpen && !("properties" in value || "oneOf" in value || "additionalProperties" in value) ? { ...value, additionalProperties: true } : value;
}

const schema = JSON.parse(readFileSync("../json/schema.json", "utf8"), withoutSiblings) as JSONSchema;
// Operations need a store and an agent, which this package has no use for.
delete schema.properties?.operations;
const options = { additionalProperties: false, bannerComment: "// Generated from the JSON API's schema." };
writeFileSync("src/generated/api.ts", await compile(schema, "Api", options));

rmSync("dist", { recursive: true, force: true });
execFileSync("tsc", { stdio: "inherit" });
cpSync("src/generated/kandev.js", "dist/generated/kandev.js");
// The glue's types use `Symbol.dispose`, which a host's `lib` setting may lack.
writeFileSync("dist/generated/kandev.d.ts", `/// <reference lib="esnext.disposable" />\n${readFileSync("src/generated/kandev.d.ts", "utf8")}`);
writeFileSync("dist/kandev.wasm", shrunk(readFileSync("src/generated/kandev_bg.wasm")));

await bundle("page", "site/index.html");
