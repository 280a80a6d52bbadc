import { call, type EditorContext, type Probe, type TeamPolicy } from "kandev-workflow";

import exampleCapabilities from "../../../examples/capabilities.json";

/** What a person has loaded beside the workflow. */
export interface Setup {
  /** By family id. The example's lists stand in while there are none. */
  probes: Readonly<Record<string, Probe>>;
  /** The names of the files that they came from, by family id. */
  probeFiles: Readonly<Record<string, string>>;
  policy?: { name: string; content: TeamPolicy } | undefined;
  /** The name of a policy that could not be read, until another is. */
  unreadPolicy?: string | undefined;
  /** The workflow file's folder, from the policy's. It is unknown until a person says. */
  folder?: string | undefined;
}

export function familyLabel(id: string): string {
  return call("catalogue", {}).families.find((family) => family.id === id)?.display_name ?? id;
}

/** The files that the policy names, and of whose names none is loaded. */
export function missingProbes({ policy, probes, probeFiles }: Setup): string[] {
  const loaded = Object.keys(probes).map((family) => probeFiles[family]);
  return (policy?.content.capabilities ?? []).filter((path) => !loaded.includes(path.split("/").at(-1)));
}

/** Empty while the folder is unknown or absolute, so that a requirement with `files` is reported as unchecked. */
export function pathOf({ folder }: Setup, name: string): string {
  if (folder === undefined || /^(\/|\w:)/.test(folder)) return "";
  const parts = folder.split("/").filter((part) => !["", "."].includes(part.trim()));
  // Pasted text has no name of its own, so the field also takes a whole path.
  return (/\.(ya?ml|json)$/i.test(folder) ? parts : [...parts, name]).join("/");
}

export function namesFiles({ policy }: Setup): boolean {
  return [...(policy?.content.allow ?? []), ...(policy?.content.require ?? [])].some(({ files }) => files !== undefined);
}

/** A page has no configured profiles, so each agent with capabilities stands for one. */
export function contextOf(setup: Setup, name: string): EditorContext {
  const isExample = Object.keys(setup.probes).length === 0;
  const capabilities = isExample ? exampleCapabilities : setup.probes;
  return {
    capabilities,
    profiles: Object.keys(capabilities).map((id) => ({ id, name: `${familyLabel(id)}, on its default model`, agent_name: id })),
    has_stand_in_profiles: true,
    has_example_capabilities: isExample,
    policy: setup.policy?.content ?? null,
    file: pathOf(setup, name),
  };
}
