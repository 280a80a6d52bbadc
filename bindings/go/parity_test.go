package kandev_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"kandev-workflow/kandev"
)

// scenario is a task that the Rust engine has played.
type scenario struct {
	FaultyCall int `json:"faulty_call"`
	Moment     string
	Operations []struct {
		Method                      string
		Start                       kandev.Start
		Calls                       []recordedCall
		Argument, Outcome, Metadata json.RawMessage
	}
}

type recordedCall struct {
	Call    string
	Options []kandev.Option
	Error   *struct{ Kind, Detail string }
}

// replay is an agent that must be asked exactly what Rust's was, and answers the same.
type replay struct {
	t     *testing.T
	calls []recordedCall
}

func (*replay) AppliedProfile() kandev.Configuration { return kandev.Configuration{} }

func (r *replay) next(call string) ([]kandev.Option, error) {
	if len(r.calls) == 0 || r.calls[0].Call != call {
		r.t.Fatalf("called %s, but Rust's next calls were %v", call, r.calls)
	}
	recorded := r.calls[0]
	r.calls = r.calls[1:]
	if recorded.Error != nil {
		return nil, &kandev.AgentError{Kind: kandev.AgentErrorKind(recorded.Error.Kind), Err: errors.New(recorded.Error.Detail)}
	}
	return recorded.Options, nil
}

func (r *replay) Capabilities(context.Context) ([]kandev.Option, error) {
	return r.next("capabilities")
}

func (r *replay) Set(_ context.Context, field kandev.Field, value string) ([]kandev.Option, error) {
	return r.next(field.String() + "=" + value)
}

// faulty fails the same store call as the scenario did.
type faulty struct {
	*memory
	scenario
	calls int
}

func (f *faulty) pass(call func() error) error {
	f.calls++
	if f.calls-1 != f.FaultyCall {
		return call()
	}
	if f.Moment == "after" {
		_ = call()
	}
	return fmt.Errorf("injected failure of call %d", f.FaultyCall)
}

func (f *faulty) Sessions(ctx context.Context, id string) (rows []kandev.SessionRow, err error) {
	err = f.pass(func() (err error) { rows, err = f.memory.Sessions(ctx, id); return })
	return
}

func (f *faulty) Patch(ctx context.Context, id string, patch json.RawMessage) error {
	return f.pass(func() error { return f.memory.Patch(ctx, id, patch) })
}

func (f *faulty) WriteSnapshot(ctx context.Context, id string, snapshot kandev.Configuration) (isWritten bool, err error) {
	err = f.pass(func() (err error) { isWritten, err = f.memory.WriteSnapshot(ctx, id, snapshot); return })
	return
}

func TestOutcomesAreThoseOfRust(t *testing.T) {
	generate := exec.Command("cargo", "run", "--quiet", "--locked", "--package", "kandev-json", "--example", "scenarios")
	generate.Stderr = os.Stderr
	operations, warnings := 0, 0
	for line := range bytes.Lines(must(generate.Output())) {
		session, memory := newSession()
		store := &faulty{memory: memory}
		equal(t, json.Unmarshal(line, &store.scenario), nil)
		session.Store = store
		for _, operation := range store.Operations {
			var choice kandev.Configuration
			_ = json.Unmarshal(operation.Argument, &choice)
			ctx, agent := t.Context(), &replay{t, operation.Calls}
			outcome := must(map[string]func() (kandev.Outcome, error){
				"initialize":    func() (kandev.Outcome, error) { return session.Initialize(ctx, agent, operation.Start, nil) },
				"enter_step":    func() (kandev.Outcome, error) { return session.EnterStep(ctx, agent, operation.Argument) },
				"record_step":   func() (kandev.Outcome, error) { return session.RecordStep(ctx, operation.Argument, operation.Start) },
				"choose":        func() (kandev.Outcome, error) { return session.Choose(ctx, agent, choice) },
				"record_choice": func() (kandev.Outcome, error) { return session.RecordChoice(ctx, choice) },
			}[operation.Method]())
			equal(t, []any{outcome, memory.metadata, len(agent.calls)}, []any{operation.Outcome, operation.Metadata, 0})
			if operations++; outcome.Warning != nil {
				warnings++
			}
		}
	}
	t.Logf("%d operations, %d with a warning", operations, warnings)
	if warnings < 100 || operations-warnings < 100 {
		t.Error("too few scenarios of one kind")
	}
}
