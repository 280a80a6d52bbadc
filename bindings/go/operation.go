package kandev

import (
	"context"
	"encoding/json"
)

// message is what the engine needs next, or how its operation ended.
type message struct {
	Kind string `json:"kind"`

	TaskID    string          `json:"task_id"`
	SessionID string          `json:"session_id"`
	Patch     json.RawMessage `json:"patch"`
	Snapshot  Configuration   `json:"snapshot"`
	Field     Field           `json:"field"`
	Value     string          `json:"value"`
	Launch    Launch          `json:"launch"`
	Name      string          `json:"name"`

	Outcome       Outcome        `json:"outcome"`
	StatusMessage *StatusMessage `json:"status_message"`
	Spawned       Spawned        `json:"spawned"`
	Error         *SpawnError    `json:"error"`
}

func (m *message) isEnd() bool {
	return m.Kind == "outcome" || m.Kind == "spawned" || m.Kind == "spawn_failed"
}

// run drives one operation. perform gives each request's result, or its failure in the engine's terms.
// The host's code runs on the caller's goroutine, and never under a C frame.
func run(ctx context.Context, method string, request any, perform func(*message) (result, failure any)) (message, error) {
	operation, err := start(method, request)
	if err != nil {
		return message{}, err
	}
	defer operation.drop()
	next, err := operation.next()
	for err == nil && !next.isEnd() {
		result, failure := perform(&next)
		answer := object{"kind": next.Kind, "ok": result}
		if failure != nil {
			answer = object{"kind": next.Kind, "error": failure}
		}
		if ctx.Err() != nil {
			operation.cancel()
		}
		next, err = operation.answer(answer)
	}
	return next, err
}
