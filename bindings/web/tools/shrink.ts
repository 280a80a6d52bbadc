// Makes the WebAssembly smaller to download, and changes nothing that it does.
import binaryen from "binaryen";

import { withoutPlaces } from "./places.ts";

/** Rust's ways into a panic, which on this target only traps: no message is ever shown. */
const PANIC = /^(core|alloc)(\[\w+\])?::(panicking::|(option|result)::\w+_failed|(slice|str)::[\w:]+_fail|raw_vec::(handle_error|capacity_overflow))/;

function functionsOf(module: binaryen.Module): binaryen.FunctionInfo[] {
  return Array.from({ length: module.getNumFunctions() }, (_, index) => binaryen.getFunctionInfo(module.getFunctionByIndex(index)));
}

function rewrite(module: binaryen.Module, { name, params, results, vars, body }: binaryen.FunctionInfo): void {
  module.removeFunction(name);
  module.addFunction(name, params, results, vars, body);
}

export function shrunk(bytes: Uint8Array): Uint8Array {
  const module = binaryen.readBinary(withoutPlaces(bytes));
  // Emptying the panic functions turns each caller's message and source location into dead code.
  for (const panicFunction of functionsOf(module).filter(({ name }) => PANIC.test(name))) rewrite(module, { ...panicFunction, vars: [], body: module.unreachable() });

  // Inlining, merging and sharing expressions would leave fewer bytes, but ones that gzip does worse on.
  binaryen.setAlwaysInlineMaxSize(1);
  binaryen.setFlexibleInlineMaxSize(0);
  binaryen.setOneCallerInlineMaxSize(0);
  binaryen.addPassToSkip("merge-similar-functions");
  binaryen.addPassToSkip("memory-packing");
  binaryen.addPassToSkip("local-cse");
  binaryen.setOptimizeLevel(2);
  binaryen.setShrinkLevel(2);
  // A second round finds what the first has uncovered.
  module.optimize();
  module.optimize();
  module.runPasses(["reorder-functions", "strip-debug", "strip-producers", "strip-target-features"]);

  if (!module.validate()) throw new Error("the shrunk WebAssembly is invalid");
  return module.emitBinary();
}
