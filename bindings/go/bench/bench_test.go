// Package bench compares validation through cgo with merely decoding the same document in Go.
package bench

import (
	"context"
	"encoding/json"
	"os/exec"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"kandev-workflow/kandev"
)

type export struct {
	Version   int
	Type      string
	Workflows []struct {
		Name  string
		Steps []struct {
			Name, Color     string
			Position        int
			IsStartStep     bool `json:"is_start_step" yaml:"is_start_step"`
			AllowManualMove bool `json:"allow_manual_move" yaml:"allow_manual_move"`
			Events          map[string][]kandev.Action
		}
	}
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

// compare lets the two take turns, so that a busy moment slows them alike.
func compare(b *testing.B, format string, decode func([]byte, any) error) {
	document, err := exec.Command("../../../scripts/bench", "workload", format, "100").Output()
	check(b, err)
	var validating, decoding time.Duration
	for b.Loop() {
		start := time.Now()
		_, err := kandev.Validate(document)
		check(b, err)
		middle := time.Now()
		check(b, decode(document, &export{}))
		validating += middle.Sub(start)
		decoding += time.Since(middle)
	}
	ratio := float64(validating) / float64(decoding)
	b.ReportMetric(float64(validating.Microseconds())/float64(b.N), "µs/validate")
	b.ReportMetric(ratio, "validate/decode(target-1)")
	if ratio > 1 {
		b.Errorf("MISSED: validating takes %.2f times as long as decoding", ratio)
	}
}

func BenchmarkJSON(b *testing.B) { compare(b, "json", json.Unmarshal) }

func BenchmarkYAML(b *testing.B) { compare(b, "yaml", yaml.Unmarshal) }

func BenchmarkFixedCostOfACall(b *testing.B) {
	for b.Loop() {
		_, err := kandev.Version()
		check(b, err)
	}
}

// idle is a store and an agent that take no time.
type idle struct{ kandev.Store }

func (idle) Sessions(context.Context, string) ([]kandev.SessionRow, error) {
	return []kandev.SessionRow{{ID: "session", AgentProfileSnapshot: `{"agent_name": "codex-acp"}`}}, nil
}

func (idle) Patch(context.Context, string, json.RawMessage) error { return nil }

func (idle) Capabilities(context.Context) ([]kandev.Option, error) { return nil, nil }

func (idle) Set(context.Context, kandev.Field, string) ([]kandev.Option, error) { return nil, nil }

func BenchmarkStepEntryOfTwoFields(b *testing.B) {
	rule := kandev.Rule{AgentName: "codex", Operation: kandev.Set, Model: "luna", ConfigOptions: map[string]string{"effort": "max"}}
	step := kandev.Step{Name: "Implement", Events: map[string][]kandev.Action{"on_enter": {kandev.ConfigureSession(rule)}}}
	session := kandev.Session{Store: idle{}, TaskID: "task", ID: "session"}
	for b.Loop() {
		if outcome, err := session.EnterStep(b.Context(), idle{}, step); err != nil || len(outcome.Fields) != 2 {
			b.Fatal(outcome, err)
		}
	}
}
