/** Reads the files that a person hands to the page. A file that can't be used throws an error that says why. @module */
import { call, type Probe, type TeamPolicy } from "kandev-workflow";
import { parse, TomlError } from "smol-toml";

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

/** Throws if the text holds no workflow at all. A workflow with errors passes, because the editor shows those. */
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

function probesIn(text: string): [string, Probe][] {
  const value = asJson(text);
  return typeof value === "object" && value !== null && !Array.isArray(value) ? Object.entries(value as Record<string, Probe>) : [];
}

/** Reads the output of `kandev-workflow probe`, and returns the probes by family id. */
export function readProbes(text: string): Record<string, Probe> {
  const entries = probesIn(text);
  if (!entries.some(([, probe]) => offersAnything(probe))) throw new Error("it lists no agent's models, as the output of kandev-workflow probe does");
  return Object.fromEntries(entries.map(([name, probe]) => [call("resolve_family", { name }).id ?? name, probe]));
}

export type Kind = "workflow" | "probe" | "policy";

export function kindOf(name: string, text: string): Kind {
  if (/\.toml$/i.test(name)) return "policy";
  return call("validate", { document: text }).workflows.length === 0 && probesIn(text).some(([, probe]) => offersAnything(probe)) ? "probe" : "workflow";
}

/** The engine's error message for a policy, or `undefined` if the policy is valid. */
function objection(policy: TeamPolicy): string | undefined {
  try {
    call("check", { document: "", policy });
    return undefined;
  } catch (error) {
    // Drop the line and column, which point into the JSON request and not into the file.
    return String(error).replace(/^.*?request: | at line \d+ column \d+$/g, "");
  }
}

/** The engine sees no TOML, so the mistake's line is found by leaving out lines from the end until it is gone. */
function lineOf(mistake: string, lines: readonly string[]): number {
  const isWithoutIt = (_: string, last: number): boolean => {
    try {
      return objection(parse(lines.slice(0, last + 1).join("\n"))) !== mistake;
    } catch {
      return false;
    }
  };
  return lines.findLastIndex(isWithoutIt) + 2;
}

export function readPolicy(text: string): TeamPolicy {
  const lines = text.replace(/^\ufeff/, "").split(/\r?\n/);
  let policy: TeamPolicy;
  try {
    policy = parse(lines.join("\n"));
  } catch (error) {
    throw error instanceof TomlError ? new Error(`line ${String(error.line)}: ${error.message.split("\n", 1).join()}`) : error;
  }
  const mistake = objection(policy);
  if (mistake !== undefined) throw new Error(`line ${String(lineOf(mistake, lines))}: ${mistake}`);
  return policy;
}

export function download(name: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
