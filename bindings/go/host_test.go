package kandev_test

import (
	"context"
	"encoding/json"
	"maps"

	"kandev-workflow/kandev"
)

// memory is a store with one Codex session.
type memory struct{ metadata map[string]any }

func newSession() (kandev.Session, *memory) {
	store := &memory{map[string]any{"origin": "task_initial"}}
	return kandev.Session{Store: store, TaskID: "task", ID: "session"}, store
}

func (m *memory) Sessions(context.Context, string) ([]kandev.SessionRow, error) {
	text, err := json.Marshal(m.metadata)
	return []kandev.SessionRow{{ID: "session", Metadata: string(text), AgentProfileSnapshot: `{"agent_name": "codex-acp"}`}}, err
}

func (m *memory) Patch(ctx context.Context, _ string, patch json.RawMessage) error {
	var changes map[string]any
	if err := json.Unmarshal(patch, &changes); err != nil || ctx.Err() != nil {
		return err
	}
	m.metadata = merged(m.metadata, changes)
	return nil
}

func merged(target any, changes map[string]any) map[string]any {
	result := map[string]any{}
	old, _ := target.(map[string]any)
	maps.Copy(result, old)
	for key, change := range changes {
		if inner, isMap := change.(map[string]any); isMap {
			result[key] = merged(result[key], inner)
		} else if result[key] = change; change == nil {
			delete(result, key)
		}
	}
	return result
}

func (m *memory) WriteSnapshot(_ context.Context, _ string, snapshot kandev.Configuration) (bool, error) {
	_, exists := m.metadata["original_effective_config"]
	if !exists {
		m.metadata["original_effective_config"] = snapshot
	}
	return !exists, nil
}

// agent acknowledges without a list, as Kandev's transport does.
type agent struct {
	values map[string]string
	onSet  func() error
}

func newAgent() *agent { return &agent{values: map[string]string{"model": "sol", "effort": "high"}} }

func (a *agent) Capabilities(context.Context) ([]kandev.Option, error) {
	return []kandev.Option{
		{ID: "model", CurrentValue: a.values["model"], Options: []kandev.Choice{{Value: "sol"}, {Value: "luna"}}},
		{ID: "effort", CurrentValue: a.values["effort"], Options: []kandev.Choice{{Value: "high"}, {Value: "max"}}},
	}, nil
}

func (*agent) AppliedProfile() kandev.Configuration { return kandev.Configuration{} }

func (a *agent) Set(_ context.Context, field kandev.Field, value string) ([]kandev.Option, error) {
	if a.onSet != nil {
		if err := a.onSet(); err != nil {
			return nil, err
		}
	}
	a.values[field.String()] = value
	return nil, nil
}

// board is a launcher whose one task is on a step that pins the profile "reviewer".
type board struct{ failure error }

func (board) Task(context.Context, string) (*kandev.Task, error) {
	return &kandev.Task{Step: &kandev.StepProfiles{Pinned: "reviewer"}}, nil
}

func (board) Session(context.Context, string) (*kandev.SessionProfile, error) { return nil, nil }

func (b board) Launch(_ context.Context, launch kandev.Launch) (kandev.Spawned, error) {
	return kandev.Spawned{TaskID: launch.TaskID, SessionID: "new", State: "STARTING", AgentProfileID: launch.Profile.ID}, b.failure
}

func (board) Rename(context.Context, string, string) error { return context.DeadlineExceeded }

func stepWith(rule kandev.Rule) kandev.Step {
	return kandev.Step{ID: "step-1", Name: "Implement", Events: map[string][]kandev.Action{"on_enter": {kandev.ConfigureSession(rule)}}}
}

var lunaMax = stepWith(kandev.Rule{AgentName: "codex", Operation: kandev.Set, Model: "luna", ConfigOptions: map[string]string{"effort": "max"}})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
