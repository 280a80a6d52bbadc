package kandev

import "context"

// Enforcement is the policy that [Session.Enforce] holds a step to, and what only the host knows.
type Enforcement struct {
	Policy Policy
	// Workflow is the workflow's name. File is its path from the policy's folder, which is needed if a
	// requirement has Files.
	Workflow, File string
	// Mode is the permission mode in effect. Without it, a requirement's Modes holds the prompt.
	Mode string
	// TakesAcknowledgements lets a value pass once the agent has acknowledged it. Otherwise a list must
	// show the value too.
	TakesAcknowledgements bool
	// HasWaited says that the last hold had CanWait, and that the list has not changed in time. The list
	// then counts as up to date, so a value that it doesn't show was ignored by the agent.
	HasWaited bool
	// FailedOn has the models on which this prompt has failed before any output or tool call: each
	// [Booking]'s SentTo and Model. Only another fallback passes then.
	FailedOn []string
}

// Held is why the policy allows no prompt.
type Held struct {
	// Message says what the agent has, what is wanted, and what became of each try.
	Message    string      `json:"message"`
	Shortfalls []Shortfall `json:"shortfalls"`
	// CanWait is set if the agent has acknowledged settings that pass, and only the host's list has yet to
	// show them. Ask again when the list has changed, which sends nothing; or with HasWaited, if it doesn't.
	CanWait bool `json:"can_wait"`
}

// Shortfall is one way in which an agent's settings fail a requirement.
type Shortfall struct {
	// What is agent, model, mode, or an option's id in backticks.
	What string `json:"what"`
	// Value is what the agent has, or nil if that is not confirmed.
	Value *string `json:"value"`
	// Wanted is what would do, in words.
	Wanted string `json:"wanted"`
	// IsCertain is false if it might pass with more known.
	IsCertain bool `json:"is_certain"`
}

// HeldError says that no prompt may be sent.
type HeldError struct {
	Held
	// Warning is the outcome's.
	Warning Warning
}

func (e *HeldError) Error() string { return e.Warning.Message }

// Enforce holds the agent to the policy. Call it before each prompt, in every step, and send none after an
// error. For settings that don't pass, that is a [*HeldError].
//
// Settings that pass cost no call. Otherwise it sends the step's rule again, else the stored settings or the
// profile's, and then each fallback. Only the rule's values are stored: the next step gets the stored ones back.
func (s Session) Enforce(ctx context.Context, agent Agent, step any, to Enforcement) (Outcome, error) {
	outcome, err := s.run(ctx, agent, "enforce", object{
		"step": asJSON(step), "policy": to.Policy, "workflow": to.Workflow, "file": to.File, "mode": given(to.Mode),
		"takes_acknowledgements": to.TakesAcknowledgements,
		"retry":                  object{"has_waited": to.HasWaited, "failed_on": append([]string{}, to.FailedOn...)},
	})
	if outcome.Held != nil {
		err = &HeldError{*outcome.Held, *outcome.Warning}
	}
	return outcome, err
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
	Thought    int `json:"thought"`
	CacheRead  int `json:"cache_read"`
	CacheWrite int `json:"cache_write"`
}

// TurnEnd is what the host has heard of a turn. Any part may be missing.
type TurnEnd struct {
	StopReason string  `json:"stop_reason,omitempty"`
	Usage      *Usage  `json:"usage"`
	Tokens     *Tokens `json:"tokens"`
	// Cost is what this turn alone has cost, for a host that knows. It is booked as it is.
	Cost *Cost `json:"cost"`
	// ServedBy is the model that answered, if the agent says that it was another than the selected one.
	// It then counts for the step's policy, until the next entry, choice of a model or start of the agent.
	ServedBy string `json:"served_by,omitempty"`
	// SentTo is the model that it was sent to. Give it only if an operation has run since, as when
	// the card was moved during the turn.
	SentTo string `json:"sent_to,omitempty"`
	// IsFirst marks a conversation's first turn, also after a context reset: its total counts from zero.
	IsFirst bool `json:"is_first"`
	// Failure is why the turn failed, for the history.
	Failure string `json:"failure,omitempty"`
	// WasRefused says that the failure was an error from the agent. Without a new total, such a turn is
	// taken to have spent nothing.
	WasRefused bool `json:"was_refused"`
}

// Booking is what a turn is booked as.
type Booking struct {
	// Model is the one that it ran on, and SentTo the one that it was sent to. Empty is unknown.
	Model  string `json:"model"`
	SentTo string `json:"sent_to"`
	Usage  *Usage `json:"usage"`
	// Cost is the turn's own share, also for a turn without Usage. Nil is unknown.
	Cost *Cost `json:"cost"`
}

// EndTurn books a turn, and warns of what the agent has changed by itself. Call it once the agent's events
// up to the turn's end are handled: here even a list that lags counts as up to date. The step may be nil.
func (s Session) EndTurn(ctx context.Context, agent Agent, turn TurnEnd, step any) (Outcome, Booking, error) {
	end, err := s.operate(ctx, agent, "end_turn", object{"turn": turn, "step": asJSON(step)})
	return end.Outcome, end.Booking, err
}
