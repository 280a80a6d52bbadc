package kandev_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"kandev-workflow/kandev"
)

// table is bindings/scenarios.json, whose "about" says what each key means.
type table struct {
	About      []string
	Options    []kandev.Option
	ModeOption kandev.Option `json:"mode_option"`
	Board      []json.RawMessage
	Scenarios  []tableScenario
}

type tableScenario struct {
	Name          string
	NotIn         map[string]string `json:"not_in"`
	Policy        []string
	Profile       *kandev.Descriptor
	FallbackModel string `json:"fallback_model"`
	HasModeOption bool   `json:"has_mode_option"`
	Habits        []json.RawMessage
	Events        []json.RawMessage
}

type tablePrompt struct {
	WithoutWaiting bool     `json:"without_waiting"`
	MovedTo        string   `json:"moved_to"`
	ByRecordStep   bool     `json:"by_record_step"`
	HostCost       *float64 `json:"host_cost"`
	promptResult
}

type promptResult struct {
	Turns []bookedTurn
	End   string
	Unmet []string
	Calls *int
	Warns []string
}

type bookedTurn struct {
	Met, Booked string
	Cost        *float64
}

// decodeStrictly refuses a key that the Go driver would pass over.
func decodeStrictly(text []byte, into any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	must(0, decoder.Decode(into))
}

func TestGoPlaysEveryScenario(t *testing.T) {
	var all table
	decodeStrictly(must(os.ReadFile("../scenarios.json")), &all)
	for _, scenario := range all.Scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			if reason, isLeftOut := scenario.NotIn["go"]; isLeftOut {
				t.Skip(reason)
			}
			host := newServer(t, all, scenario)
			for _, event := range scenario.Events {
				play(t, host, event)
			}
		})
	}
}

func play(t *testing.T, host *server, text json.RawMessage) {
	if string(text) == `"restart"` {
		host.restart()
		return
	}
	var event struct {
		Enter  string
		Choose *kandev.Configuration
		Prompt *tablePrompt
	}
	decodeStrictly(text, &event)
	switch {
	case event.Choose != nil:
		host.post(must(host.session.Choose(t.Context(), host.agent, *event.Choose)))
	case event.Prompt != nil:
		wanted, callsBefore := event.Prompt.promptResult, host.process.calls
		wanted.End = cmp.Or(wanted.End, "answered")
		got := host.prompt(*event.Prompt)
		if calls := host.process.calls - callsBefore; wanted.Calls != nil {
			got.Calls = &calls
		}
		if len(got.Turns) > 0 {
			delete(host.warnings, "held")
			got.Warns = slices.Sorted(maps.Keys(host.warnings))
			clear(host.warnings)
		}
		equal(t, got, wanted)
	default:
		host.enter(event.Enter)
	}
}
