package kandev

// Policy is a team's requirements and settings for all its workflows: the content of a kandev-workflow.toml.
type Policy struct {
	// Capabilities names files with the output of kandev-workflow probe. The host reads them into [CheckOptions].
	Capabilities []string `json:"capabilities,omitempty"`
	// Families names custom agents.
	Families []string `json:"families,omitempty"`
	// Agents names the only agents that people pick for a task.
	Agents []string `json:"agents,omitempty"`
	Coverage
	// Severity overrides the severity of findings, by their code. [SeverityOff] silences a code.
	Severity map[string]Severity `json:"severity,omitempty"`
	Allow    []Allowance         `json:"allow,omitempty"`
	Require  []Requirement       `json:"require,omitempty"`
}

// SeverityOff is for [Policy] only: no finding has it.
const SeverityOff Severity = "off"

// Reach holds globs for the files, workflows and steps that a policy's entry applies to. A nil list matches
// everything.
type Reach struct {
	Files     []string `json:"files,omitzero"`
	Workflows []string `json:"workflows,omitzero"`
	Steps     []string `json:"steps,omitzero"`
}

// Allowance silences one code.
type Allowance struct {
	Reach
	Code string `json:"code"`
}

// Requirement is what steps must run with on every path. Each list holds globs, of which one must match.
type Requirement struct {
	Reach
	Families []string `json:"families,omitzero"`
	Models   []string `json:"models,omitzero"`
	// Original also accepts the model that the task started with.
	Original bool                `json:"original,omitempty"`
	Options  map[string][]string `json:"options,omitempty"`
	Modes    []string            `json:"modes,omitzero"`
	// Sees names earlier steps. If the task has been through one of them, its turns must be in this step's
	// conversation.
	Sees []string `json:"sees,omitzero"`
	// FreshContext requires that the step begins with an empty conversation.
	FreshContext bool `json:"fresh_context,omitempty"`
	// InEveryWorkflow makes a workflow with no such step an error.
	InEveryWorkflow bool `json:"in_every_workflow,omitempty"`
	// Enforce is nil or true to hold a prompt that would break the requirement. With false, such a prompt only
	// warns.
	Enforce *bool `json:"enforce,omitempty"`
	// Fallback has the models to try, in order, before a prompt is held.
	Fallback []string `json:"fallback,omitzero"`
}

// ReadPolicy reads the text of a kandev-workflow.toml. An error names the line, and what was likely meant.
func ReadPolicy(text []byte) (Policy, error) {
	reply, err := call[struct{ Policy Policy }]("read_policy", object{"text": string(text)})
	return reply.Policy, err
}
