package kandev

import (
	"encoding/json"
	"slices"
)

// Descriptor is how an export names an agent profile.
type Descriptor struct {
	// AgentName is the agent's display name, such as Codex.
	AgentName string `json:"agent_name"`
	Model     string `json:"model,omitempty"`
	Mode      string `json:"mode,omitempty"`
	// ConfigOptions makes the export version 3, unless it is nil.
	ConfigOptions map[string]string `json:"config_options,omitzero"`
}

// Profile is an agent profile that a conversion can map.
type Profile struct {
	ID         string     `json:"id"`
	Descriptor Descriptor `json:"descriptor"`
}

// Conversion is a converted workflow, with every key of its source.
type Conversion struct {
	JSON json.RawMessage `json:"document"`
	YAML string          `json:"yaml"`
	// Problems holds warnings, such as a profile that has no match and was left out.
	Problems []Problem `json:"problems"`
	// Unmatched holds the descriptors for which [ToStored] found no profile.
	Unmatched []Descriptor `json:"unmatched,omitempty"`
}

func convert(method string, document []byte, request object) (Conversion, error) {
	conversion, err := onDocument[Conversion](method, document, request)
	if err != nil {
		return conversion, err
	}
	return conversion, verdict(conversion.Problems)
}

// ToPortable exports stored steps, a JSON list or {"steps": […]}, as the workflow with this name. Steps that
// [ValidateStep] accepts always give a document. If an import would reject that document, it is returned together
// with a [*ValidationError].
func ToPortable(steps []byte, name string, profiles []Profile) (Conversion, error) {
	return convert("to_portable", steps, object{"name": name, "profiles": profiles})
}

// Import says how [ToStored] names and maps what it makes.
type Import struct {
	// Workflow is the index of the export's workflow to convert.
	Workflow int
	// WorkflowID is the new workflow's id.
	WorkflowID string
	// StepIDs has a different new id for each step; [Validate] tells how many there are.
	StepIDs []string
	// Profiles are tried in order, so list the oldest first. The first exact match is pinned, and a tie is an
	// ambiguous-profile warning.
	Profiles []Profile
	// Match gives the ids of all profiles that a descriptor may stand for, the best first. It is asked
	// once for each descriptor that none of Profiles matches.
	Match func(Descriptor) []string
	// Present and PresentDefault are for Git sync. Present maps each step's name to the id of the profile that it
	// pins now, and PresentDefault is the id of the workflow's default profile. Such a profile is kept as long as
	// it still matches.
	Present        map[string]string
	PresentDefault string
	// MaxVersion is as for [ValidateUpTo].
	MaxVersion int
}

// ToStored turns one workflow of an export or a template into {"name", …, "steps": […]}.
func ToStored(document []byte, to Import) (Conversion, error) {
	request := object{
		"workflow": to.Workflow, "workflow_id": to.WorkflowID, "step_ids": append([]string{}, to.StepIDs...),
		"profiles": to.Profiles, "present": to.Present, "present_default": given(to.PresentDefault),
		"max_version": given(to.MaxVersion),
	}
	conversion, err := convert("to_stored", document, request)
	if to.Match == nil || len(conversion.Unmatched) == 0 {
		return conversion, err
	}
	// The engine can't call Match itself, so add Match's answers to the profiles and convert again.
	profiles := slices.Clone(to.Profiles)
	for _, descriptor := range conversion.Unmatched {
		ids := to.Match(descriptor)
		for at, id := range ids {
			if id != "" && slices.Index(ids, id) == at {
				profiles = append(profiles, Profile{id, descriptor})
			}
		}
	}
	request["profiles"] = profiles
	return convert("to_stored", document, request)
}
