package kandev

import "context"

// Enforcement is the policy that [Session.Enforce] holds a step to.
type Enforcement struct {
	Policy Policy
	// Workflow is the workflow's name. File is its path, which is needed if the policy enforces by files.
	Workflow, File string
	// TakesAcknowledgements lets a value pass once a [LaggingAgent] has acknowledged it. Otherwise its
	// list must show the value too, so the prompt is held until that has caught up.
	TakesAcknowledgements bool
}

// HeldError says that no prompt may be sent.
type HeldError struct{ Warning Warning }

func (e *HeldError) Error() string { return e.Warning.Message }

// Enforce holds the agent to the policy's requirements that have Enforce. Call it before each prompt,
// in every step, and send none after an error. For settings that can't be mended that is a [*HeldError].
//
// Settings that pass cost no call. Otherwise it sends the step's rule again, the stored settings, and
// each fallback. A fallback is not stored: the next call in another step takes it back.
func (s Session) Enforce(ctx context.Context, agent Agent, step any, to Enforcement) (Outcome, error) {
	end, err := s.operate(ctx, agent, "enforce", object{
		"step": asJSON(step), "policy": to.Policy, "workflow": to.Workflow, "file": to.File,
		"takes_acknowledgements": to.TakesAcknowledgements,
	})
	if end.IsHeld {
		err = &HeldError{*end.Outcome.Warning}
	}
	return end.Outcome, err
}

// Cost is an amount in an agent's own unit.
type Cost struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

// Usage is ACP's usage_update.
type Usage struct {
	// Used is the tokens in the context, and Size those that it can hold.
	Used int `json:"used"`
	Size int `json:"size"`
	// Cost is the conversation's running total in a [TurnEnd], and the turn's share in a [Booking].
	// Nil is unknown.
	Cost *Cost `json:"cost"`
}

// Tokens are those of one turn.
type Tokens struct {
	Input      int `json:"input"`
	Output     int `json:"output"`
	CacheRead  int `json:"cache_read"`
	CacheWrite int `json:"cache_write"`
}

// TurnEnd is what the host has heard of a turn. Any part may be missing.
type TurnEnd struct {
	StopReason string  `json:"stop_reason,omitempty"`
	Usage      *Usage  `json:"usage"`
	Tokens     *Tokens `json:"tokens"`
	// ServedBy is the model that answered, if the agent says that it was another than the selected one.
	ServedBy string `json:"served_by,omitempty"`
	// SentTo is the model that it was sent to. It is needed only where an operation may have changed
	// the model since, as in an automatic move.
	SentTo string `json:"sent_to,omitempty"`
	// IsFirst marks a conversation's first turn, also after a context reset: its total counts from zero.
	IsFirst bool `json:"is_first"`
}

// Booking is the model that a turn ran on, and its own usage.
type Booking struct {
	Model string `json:"model"`
	Usage *Usage `json:"usage"`
}

// EndTurn books a turn, and warns of what the agent has changed by itself. Call it once the agent's events
// up to the turn's end are handled: here even a list that lags counts as up to date. The step may be nil.
func (s Session) EndTurn(ctx context.Context, agent Agent, turn TurnEnd, step any) (Outcome, Booking, error) {
	end, err := s.operate(ctx, agent, "end_turn", object{"turn": turn, "step": asJSON(step)})
	return end.Outcome, end.Booking, err
}
