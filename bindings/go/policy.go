package kandev

// SeverityOff is for [Policy] only: no finding has it.
const SeverityOff Severity = "off"

// Reach holds globs for the files, workflows and steps that a policy's entry applies to. A nil list matches
// everything.
type Reach struct {
	Files     []string `json:"files,omitzero"`
	Workflows []string `json:"workflows,omitzero"`
	Steps     []string `json:"steps,omitzero"`
}

// ReadPolicy reads the text of a kandev-workflow.toml. An error names the line, and what was likely meant.
func ReadPolicy(text []byte) (Policy, error) {
	reply, err := call[struct{ Policy Policy }]("read_policy", object{"text": string(text)})
	return reply.Policy, err
}
