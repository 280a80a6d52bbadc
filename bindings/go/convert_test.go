package kandev_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"kandev-workflow/kandev"
)

const twoProfiles = `
version: 2
type: kandev_workflow
workflows:
  - name: Board
    agent_profile: {agent_name: Codex, model: sol}
    steps:
      - {name: Plan, position: 0, complete_task_on_enter: false, agent_profile: {agent_name: Codex, model: sol}}
      - {name: Build, position: 1, complete_task_on_enter: false, agent_profile: {agent_name: Codex, model: luna}}
`

func TestAnEmptyIDIsNoMatchAndARepeatedOneNoTie(t *testing.T) {
	conversion := must(kandev.ToStored([]byte(twoProfiles), kandev.Import{
		WorkflowID: "w", StepIDs: []string{"a", "b"},
		Match: func(wanted kandev.Descriptor) []string {
			return map[string][]string{"sol": {"sol-1", "sol-1"}, "luna": {""}}[wanted.Model]
		},
	}))
	if len(conversion.Problems) != 1 || len(conversion.Unmatched) != 1 || conversion.Unmatched[0].Model != "luna" {
		t.Fatal(conversion.Problems, conversion.Unmatched)
	}
}

func TestAPresentProfileStaysWhileTheMatcherFindsIt(t *testing.T) {
	asked := 0
	conversion := must(kandev.ToStored([]byte(twoProfiles), kandev.Import{
		WorkflowID: "w", StepIDs: []string{"a", "b"},
		Present: map[string]string{"Plan": "sol-2", "Build": "sol-2"}, PresentDefault: "sol-3",
		Match: func(wanted kandev.Descriptor) []string {
			asked++
			return map[string][]string{"sol": {"sol-1", "sol-2", "sol-3"}, "luna": {"luna-1"}}[wanted.Model]
		},
	}))
	var stored struct {
		Default string `json:"agent_profile_id"`
		Steps   []kandev.Step
	}
	must(0, json.Unmarshal(conversion.JSON, &stored))
	got := [...]string{stored.Default, stored.Steps[0].AgentProfileID, stored.Steps[1].AgentProfileID}
	if got != [...]string{"sol-3", "sol-2", "luna-1"} || asked != 2 || len(conversion.Problems) != 0 {
		t.Fatal(got, asked, conversion.Problems)
	}
}

func TestAVersionThatTheHostCannotHoldIsRefused(t *testing.T) {
	must(kandev.ValidateUpTo([]byte(twoProfiles), 2))
	_, validating := kandev.ValidateUpTo([]byte(twoProfiles), 1)
	_, storing := kandev.ToStored([]byte(twoProfiles), kandev.Import{StepIDs: []string{"a", "b"}, MaxVersion: 1})
	for _, err := range []error{validating, storing} {
		var invalid *kandev.ValidationError
		if !errors.As(err, &invalid) || invalid.Problems[0].Code != "unsupported-version" || invalid.Problems[0].Line != 2 {
			t.Error(err)
		}
	}
}

func TestAStepThatCanBeSavedCanBeExported(t *testing.T) {
	nameless := lunaMax
	nameless.Name = ""
	must(0, kandev.ValidateStep(nameless))
	conversion, err := kandev.ToPortable(must(json.Marshal([]kandev.Step{nameless})), "Board", nil)
	if !errors.As(err, new(*kandev.ValidationError)) || !strings.Contains(conversion.YAML, "luna") {
		t.Fatal(conversion, err)
	}
}
