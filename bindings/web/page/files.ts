/** Reads what a person hands to the page. Each function throws what is wrong with it. @module */
import { call, type Probe, type TeamPolicy } from "kandev-workflow";
import { parse } from "smol-toml";

const BY_MARK: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be" };

/** A byte order mark is kept, so that a download has one too. */
export async function textOf(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    return new TextDecoder(BY_MARK[bytes.subarray(0, 2).join()], { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error("it is neither UTF-8 nor UTF-16 text; save it as UTF-8");
  }
}

function asJson(text: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch {
    return undefined;
  }
}

export function pastedName(text: string): string {
  return asJson(text) === undefined ? "pasted.yml" : "pasted.json";
}

/** Errors in a workflow are the editor's to show; this is about text that holds none. */
export function requireWorkflow(text: string): void {
  const { workflows, problems, shape } = call("validate", { document: text });
  if (workflows.some(({ steps }) => steps.length > 0 || shape === "export")) return;
  const problem = problems.find(({ severity }) => severity === "error");
  if (!problem) throw new Error("it holds no workflow");
  const line = typeof problem.line === "number" ? `line ${String(problem.line)}: ` : "";
  throw new Error(`${line}${problem.message}${problem.help === null ? "" : ` (${problem.help})`}`);
}

function offersAnything(probe: Probe): boolean {
  try {
    return call("selector", { capabilities: probe }).fields.length > 0;
  } catch {
    return false;
  }
}

/** By family id. */
export function readProbes(text: string): Record<string, Probe> {
  const value = asJson(text);
  const entries = typeof value === "object" && value !== null && !Array.isArray(value) ? Object.entries(value as Record<string, Probe>) : [];
  if (!entries.some(([, probe]) => offersAnything(probe))) throw new Error("it lists no agent's models, as the output of kandev-workflow probe does");
  return Object.fromEntries(entries.map(([name, probe]) => [call("resolve_family", { name }).id ?? name, probe]));
}

export function readPolicy(text: string): TeamPolicy {
  const policy = parse(text.replace(/^\ufeff/, "")) as TeamPolicy;
  try {
    call("check", { document: "", policy });
  } catch (error) {
    // The place is in the request, and not in the file.
    throw new Error(String(error).replace(/^.*?request: | at line \d+ column \d+$/g, ""), { cause: error });
  }
  return policy;
}

export function download(name: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
