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
	Events    []Event         `json:"events"`
	Snapshot  Configuration   `json:"snapshot"`
	Field     Field           `json:"field"`
	Value     string          `json:"value"`
	Launch    Launch          `json:"launch"`
	Name      string          `json:"name"`

	Outcome       Outcome        `json:"outcome"`
	StatusMessage *StatusMessage `json:"status_message"`
	Booking       Booking        `json:"booking"`
	Spawned       Spawned        `json:"spawned"`
	Error         *SpawnError    `json:"error"`
}

func (m *message) isEnd() bool {
	return m.Kind == "outcome" || m.Kind == "spawned" || m.Kind == "spawn_failed"
}

// unknownRequest answers a request that this package doesn't know. The engine accepts no such failure, so the
// operation ends with an error.
var unknownRequest = object{"kind": "unknown_request"}

// run drives one operation. perform gives each request's result, or its failure in the engine's terms.
// The host's code runs on the caller's goroutine, and never inside the engine or under a lock.
func run(ctx context.Context, method string, request any, perform func(*message) (result, failure any)) (message, error) {
	text, err := encode(request)
	if err != nil {
		return message{}, err
	}
	operation, err := startOperation(method, text)
	if err != nil {
		return message{}, crashed(err)
	}
	defer operation.Drop()
	next, err := decode[message](operation.Next())
	for err == nil && !next.isEnd() {
		result, failure := perform(&next)
		answer := object{"kind": next.Kind, "ok": result}
		if failure != nil {
			answer = object{"kind": next.Kind, "error": failure}
		}
		if ctx.Err() != nil {
			operation.Cancel()
		}
		if text, err = encode(answer); err == nil {
			next, err = decode[message](operation.Answer(text))
		}
	}
	return next, err
}
