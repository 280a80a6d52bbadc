package kandev_test

import (
	"strings"
	"testing"

	"kandev-workflow/kandev"
)

func TestAPolicyIsReadAndHeld(t *testing.T) {
	policy, err := kandev.ReadPolicy([]byte("[[require]]\nfiles = ['boards']\nsteps = ['Rev*']\nmodels = ['opus']\n"))
	if err != nil {
		t.Fatal(err)
	}
	board := []byte("[{name: Build, position: 0, agent_profile: {agent_name: Claude, model: haiku}}, {name: Review, position: 1}]")
	for file, want := range map[string]int{"boards/a.yml": 1, "other.yml": 0} {
		findings, err := kandev.Check(board, kandev.CheckOptions{File: file, Policy: &policy})
		if err != nil || len(findings) != want || want == 1 && findings[0].Code != "unmet-requirement" {
			t.Errorf("%s: %v, %v", file, findings, err)
		}
	}
	if _, err := kandev.ReadPolicy([]byte("\n[[requir]]")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}

func TestExplainTakesTheFileThatAPolicyNeeds(t *testing.T) {
	policy := must(kandev.ReadPolicy([]byte("[[require]]\nfiles = ['boards']\nmodels = ['opus']\n")))
	for file, isRefused := range map[string]bool{"boards/a.yml": false, "": true} {
		_, err := kandev.Explain([]byte("[{name: Build}]"), kandev.ExplainOptions{Policy: &policy, File: file})
		if (err != nil) != isRefused {
			t.Errorf("%q: %v", file, err)
		}
	}
}
