import { call, type EditorContext, type Probe, type TeamPolicy } from "kandev-workflow";

import exampleCapabilities from "../../../examples/capabilities.json";

/** What a person has loaded beside the workflow. */
export interface Setup {
  /** By family id. The example's lists stand in while there are none. */
  probes: Readonly<Record<string, Probe>>;
  policy?: { name: string; content: TeamPolicy } | undefined;
  /** The workflow file's folder, from the policy's. */
  folder: string;
}

export function familyLabel(id: string): string {
  return call("catalogue", {}).families.find((family) => family.id === id)?.display_name ?? id;
}

export function pathOf({ folder }: Setup, name: string): string {
  return [...folder.split("/").filter((part) => part.trim() !== ""), name].join("/");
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
