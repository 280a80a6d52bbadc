import { call, type EditorContext, type Probe, type TeamPolicy } from "kandev-workflow";

import exampleCapabilities from "../../../examples/capabilities.json";

/** What a person has loaded beside the workflow. */
export interface Setup {
  /** The loaded probes, by family id. Example lists are used while there are none. */
  probes: Readonly<Record<string, Probe>>;
  /** The name of the file that each probe came from, by family id. */
  probeFiles: Readonly<Record<string, string>>;
  policy?: { name: string; content: TeamPolicy } | undefined;
  /** The name of a policy file that could not be read. Loading a valid policy clears it. */
  unreadPolicy?: string | undefined;
  /** The workflow file's folder, relative to the policy's folder. It is unknown until a person enters it. */
  folder?: string | undefined;
}

export function familyLabel(id: string): string {
  return call("catalogue", {}).families.find((family) => family.id === id)?.display_name ?? id;
}

/** The probe files that the policy names but that are not loaded, judged by file name. */
export function missingProbes({ policy, probes, probeFiles }: Setup): string[] {
  const loaded = Object.keys(probes).map((family) => probeFiles[family]);
  return (policy?.content.capabilities ?? []).filter((path) => !loaded.includes(path.split("/").at(-1)));
}

/**
 * The workflow's path from the policy's folder. The path is empty while the folder is unknown or absolute, so that a
 * requirement with `files` is reported as unchecked.
 */
export function pathOf({ folder }: Setup, name: string): string {
  if (folder === undefined || /^(\/|\w:)/.test(folder)) return "";
  const parts = folder.split("/").filter((part) => !["", "."].includes(part.trim()));
  // Pasted text has no name of its own, so the field also takes a whole path.
  return (/\.(ya?ml|json)$/i.test(folder) ? parts : [...parts, name]).join("/");
}

export function namesFiles({ policy }: Setup): boolean {
  return [...(policy?.content.allow ?? []), ...(policy?.content.require ?? [])].some(({ files }) => files !== undefined);
}

/**
 * The editor's context. The page knows no configured profiles, so it makes up one for each agent with capabilities. Only an
 * export can pin a made-up profile. A template or stored steps can only return to a pin that the step has had.
 */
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
