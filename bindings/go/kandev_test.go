package kandev_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"kandev-workflow/kandev"
)

// plain is a value's JSON without nulls, which Go's structs leave out.
func plain(value any) any {
	var decoded any
	if err := json.Unmarshal(must(json.Marshal(value)), &decoded); err != nil {
		panic(err)
	}
	var strip func(any)
	strip = func(value any) {
		items, _ := value.([]any)
		for _, item := range items {
			strip(item)
		}
		members, _ := value.(map[string]any)
		for key, member := range members {
			if strip(member); member == nil {
				delete(members, key)
			}
		}
	}
	strip(decoded)
	return decoded
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(plain(got), plain(want)) {
		t.Errorf("got  %s\nwant %s", must(json.Marshal(got)), must(json.Marshal(want)))
	}
}

func TestAnImportCanBeExportedAgain(t *testing.T) {
	export := []byte(`{"version": 1, "type": "kandev_workflow", "workflows": [{"name": "W", "steps": [{"name": "A", "later": 1, "agent_profile": {"agent_name": "Codex"}}]}]}`)
	profiles := []kandev.Profile{{ID: "p", Descriptor: kandev.Descriptor{AgentName: "Codex"}}}
	equal(t, must(kandev.Validate(export)).Workflows[0].Steps, []string{"A"})
	stored := must(kandev.ToStored(export, kandev.Import{WorkflowID: "w", StepIDs: []string{"a"}, Profiles: profiles}))
	equal(t, must(kandev.ToPortable(stored.JSON, "W", profiles)).JSON, json.RawMessage(export))
}

func TestErrorsHaveTheirTypes(t *testing.T) {
	var invalid *kandev.ValidationError
	for document, code := range map[string]string{"[{}]": "missing-value", "\xff": "encoding", "a: [": "syntax", "\x00": "syntax"} {
		if _, err := kandev.Validate([]byte(document)); !errors.As(err, &invalid) || invalid.Problems[0].Code != code {
			t.Errorf("%q: %v", document, err)
		}
	}
	var failed *kandev.Error
	session, _ := newSession()
	if _, err := session.Choose(t.Context(), newAgent(), kandev.Configuration{}); !errors.As(err, &failed) || failed.Code != "invalid_request" {
		t.Error(err)
	}
}

func TestAStepMayBeBytesButNotAnotherShape(t *testing.T) {
	session, _ := newSession()
	equal(t, must(session.EnterStep(t.Context(), newAgent(), must(json.Marshal(lunaMax)))).Effect, kandev.EffectSet)
	if _, err := session.EnterStep(t.Context(), newAgent(), struct{ Name, Events any }{"Untagged", lunaMax.Events}); err == nil {
		t.Error("a struct without JSON tags passed for a step")
	}
}

func TestStatelessCalls(t *testing.T) {
	carry := must(kandev.Analyze(must(os.ReadFile("../../examples/forgotten-restore.yml")), 0, nil)).Carries[0]
	equal(t, []any{carry.Path, carry.Values[0].Field.IsModel(), carry.Resolutions.Restore.Operation}, []any{[]int{1, 2}, true, "restore_original"})

	catalogue := append(must(kandev.BuiltinCatalogue()), kandev.Family{ID: "mine", DisplayName: "Codex"})
	equal(t, must(kandev.ResolveFamily("Codex", nil)).ID, "codex-acp")
	equal(t, must(kandev.ResolveFamily("Codex", catalogue)), kandev.ResolvedFamily{Candidates: []string{"codex-acp", "mine"}})

	rows := []kandev.SessionRow{{ID: "zero"}, {ID: "started", StartedAt: time.Now(), Metadata: `{"runtime_config": {"model": "sol"}}`}}
	equal(t, must(kandev.FindOriginal(rows)).SessionID, "started")
	equal(t, must(kandev.FindOriginal(nil)).Basis, "no_candidate")
	equal(t, must(kandev.EffectiveConfiguration(rows[1])).Model, "sol")
	equal(t, must(kandev.Candidates{Requested: "r", Primary: "p"}.LaunchProfile()).Source, "requested")
	equal(t, must(kandev.SpawnTool()).Name, "spawn_session_kandev")
	equal(t, []bool{json.Valid(must(kandev.JSONSchemas()).Export), must(kandev.Version()) != ""}, []bool{true, true})
}

func TestCancellationStopsCallsAndStillStores(t *testing.T) {
	session, store := newSession()
	ctx, cancel := context.WithCancel(t.Context())
	agent := newAgent()
	agent.onSet = func() error { cancel(); return nil }
	fields := must(session.EnterStep(ctx, agent, lunaMax)).Fields
	equal(t, []any{fields[0].Status, fields[1].Reason, agent.values["effort"]}, []string{"unconfirmed", "not_sent", "high"})
	equal(t, store.metadata["runtime_config_overrides"], kandev.Configuration{Model: "luna"})
}

func TestAgentErrorsAreSortedByWhatTheyWrap(t *testing.T) {
	login := &kandev.AgentError{}
	reasons := map[error]string{errors.New("no"): "refused", context.DeadlineExceeded: "timed_out", context.Canceled: "cancelled", io.EOF: "disconnected", login: "unavailable"}
	for err, reason := range reasons {
		session, _ := newSession()
		agent := newAgent()
		agent.onSet = func() error { return fmt.Errorf("set: %w", err) }
		equal(t, must(session.EnterStep(t.Context(), agent, lunaMax)).Fields[0].Reason, reason)
	}
}

func TestSpawnErrors(t *testing.T) {
	caller, arguments := kandev.Caller{TaskID: "task"}, json.RawMessage(`{"prompt": "Go"}`)
	var failed *kandev.SpawnError
	_, err := kandev.Spawn(t.Context(), board{fmt.Errorf("launch: %w", kandev.WorkspacePreparing)}, caller, arguments)
	if !errors.As(err, &failed) || failed.Code != "CONFLICT" || failed.Details.Reason != kandev.WorkspacePreparing {
		t.Error(err)
	}
	if _, err = kandev.Spawn(t.Context(), board{}, caller, json.RawMessage("{")); !errors.As(err, &failed) || failed.Code != "BAD_REQUEST" {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err = kandev.Spawn(ctx, board{}, caller, arguments); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestOptionsDecodeFromACP(t *testing.T) {
	var options []kandev.Option
	acp := `[{"id": "m", "type": "select", "currentValue": "a", "options": [{"group": "g", "options": [{"value": "a"}]}]}, {"id": "b", "type": "boolean", "currentValue": true}]`
	equal(t, json.Unmarshal([]byte(acp), &options), nil)
	equal(t, options, []kandev.Option{{ID: "m", CurrentValue: "a", Options: []kandev.Choice{{Value: "a"}}}, {ID: "b", Type: "boolean"}})
}

func Test64GoroutinesAtOnce(t *testing.T) {
	restore := stepWith(kandev.Rule{AgentName: "codex", Operation: kandev.RestoreOriginal})
	var group sync.WaitGroup
	for range 64 {
		group.Add(1)
		go func() {
			defer group.Done()
			session, _ := newSession()
			agent := newAgent()
			must(session.Initialize(t.Context(), agent, kandev.FirstStart, nil))
			for range 20 {
				equal(t, kandev.ValidateStep(lunaMax), nil)
				must(session.EnterStep(t.Context(), agent, lunaMax))
				equal(t, agent.values["model"], "luna")
				must(session.EnterStep(t.Context(), agent, restore))
				equal(t, agent.values["model"], "sol")
			}
		}()
	}
	group.Wait()
}
