package kandev

import (
	"context"
	"encoding/json"
)

// HistoryStore is a [Store] that also keeps what happened to a session. No other store is given events.
type HistoryStore interface {
	Store

	// PatchWithEvents applies a patch as Patch does, and appends the events in the same transaction. The patch may
	// be {}.
	PatchWithEvents(ctx context.Context, sessionID string, patch json.RawMessage, events []Event) error
}

// Event is one thing that happened to a session. A store keeps its JSON.
type Event struct {
	// Cause is start, rule, choice, replay, enforce, held, prompt or drift. Rust's engine also writes switch.
	Cause string `json:"cause"`
	// Occasion is the kind of start or switch, such as first or resume.
	Occasion string `json:"occasion,omitempty"`
	// Step is the step's name, or nil if there is none.
	Step    *string       `json:"step"`
	Changes []Change      `json:"changes"`
	Warning *EventWarning `json:"warning"`
	// Model, Usage and Tokens are those of a prompt.
	Model  string          `json:"model,omitempty"`
	Usage  json.RawMessage `json:"usage,omitempty"`
	Tokens *Tokens         `json:"tokens,omitempty"`
	// Cost is that of a prompt without Usage.
	Cost *Cost `json:"cost,omitempty"`
	// Workflow is the name of a prompt's workflow, if that is known.
	Workflow string `json:"workflow,omitempty"`
}

// Change is one field's old and new value. Nil is unknown, or absent.
type Change struct {
	// Field is model, or an option's id.
	Field string  `json:"field"`
	From  *string `json:"from"`
	To    *string `json:"to"`
}

// EventWarning is the sentence that was shown.
type EventWarning struct {
	Message string `json:"message"`
}
