// Package bench compares validation with merely decoding the same document in Go.
package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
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

// judge reports a ratio, and fails if it is above its target.
func judge(b *testing.B, unit string, ratio, target float64) {
	b.ReportMetric(ratio, fmt.Sprintf("%s(target-%g)", unit, target))
	if ratio > target {
		b.Errorf("MISSED: %s is %.2f", unit, ratio)
	}
}

// workload also has the engine compiled, which is measured apart.
func workload(b *testing.B, format string) []byte {
	document, err := exec.Command("../../../scripts/bench", "workload", format, "100").Output()
	check(b, err)
	_, err = kandev.Validate(document)
	check(b, err)
	return document
}

// compare lets the two take turns, so that a busy moment slows them alike.
func compare(b *testing.B, format string, decode func([]byte, any) error, target float64) {
	document := workload(b, format)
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
	b.ReportMetric(float64(validating.Microseconds())/float64(b.N), "µs/validate")
	judge(b, "validate/decode", float64(validating)/float64(decoding), target)
}

func BenchmarkJSON(b *testing.B) { compare(b, "json", json.Unmarshal, jsonGoal) }

func BenchmarkYAML(b *testing.B) { compare(b, "yaml", yaml.Unmarshal, yamlGoal) }

func BenchmarkEveryCore(b *testing.B) {
	document := workload(b, "json")
	took := func(goroutines int) time.Duration {
		var group sync.WaitGroup
		start := time.Now()
		for range goroutines {
			group.Add(1)
			go func() {
				defer group.Done()
				for range 50 {
					if _, err := kandev.Validate(document); err != nil {
						b.Error(err)
					}
				}
			}()
		}
		group.Wait()
		return time.Since(start)
	}
	var alone, together time.Duration
	for b.Loop() {
		alone += took(1)
		together += took(runtime.GOMAXPROCS(0))
	}
	judge(b, "all-cores-busy/one", float64(together)/float64(alone), 1.5)
}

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

func (idle) AppliedProfile() kandev.Configuration { return kandev.Configuration{} }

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
