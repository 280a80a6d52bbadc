// Code generated from the policy's schema by KANDEV_UPDATE=1 cargo test -p kandev-json. DO NOT EDIT.

package kandev

// Policy: What a team says once about all its workflows.
type Policy struct {
	Coverage
	// The only agents that people pick.
	Agents []string `json:"agents,omitzero"`
	// Findings to leave out.
	Allow []Allowance `json:"allow,omitzero"`
	// Files that `kandev-workflow probe` printed, relative to the policy.
	Capabilities []string `json:"capabilities,omitzero"`
	// The names of custom agents.
	Families []string `json:"families,omitzero"`
	// What steps must run with, on every path.
	Require []Requirement `json:"require,omitzero"`
	// How much the findings with each code matter.
	Severity map[string]Severity `json:"severity,omitzero"`
}

// Allowance: An `[[allow]]` entry, which silences one code.
type Allowance struct {
	Reach
	// The code of the findings to leave out.
	Code string `json:"code,omitzero"`
}

// Requirement: A `[[require]]` entry: what steps must run with, on every path.
type Requirement struct {
	Reach
	// By default no prompt that breaks the requirement is sent. With false, such a prompt only warns.
	Enforce *bool `json:"enforce,omitzero"`
	// The models to try, in order, before a prompt is held.
	Fallback []string `json:"fallback,omitzero"`
	// The agents that will do.
	Families []string `json:"families,omitzero"`
	// The step must begin with an empty conversation.
	FreshContext bool `json:"fresh_context,omitzero"`
	// A workflow with no such step is an error.
	InEveryWorkflow bool `json:"in_every_workflow,omitzero"`
	// The models that will do: globs.
	Models []string `json:"models,omitzero"`
	// The permission modes that will do: globs.
	Modes []string `json:"modes,omitzero"`
	// For each option's id, the values that will do: globs.
	Options map[string][]string `json:"options,omitzero"`
	// The model that the task started with will do too.
	Original bool `json:"original,omitzero"`
	// The steps whose turns must be in the step's conversation, wherever the task has been through them: globs.
	Sees []string `json:"sees,omitzero"`
}
