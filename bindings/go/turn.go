package kandev

import "context"

// Enforcement is what [Session.Enforce] needs besides the step: the policy, and facts that only the host knows.
type Enforcement struct {
	Policy Policy
	// Workflow is the workflow's name. File is its path from the policy's folder, which is needed if a
	// requirement has Files.
	Workflow, File string
	// Mode is the permission mode in effect. If it is empty, a requirement with Modes holds the prompt.
	Mode string
	// TakesAcknowledgements lets a value pass once the agent has acknowledged it, without waiting for an option
	// list to show it. An ignored call, or a change between turns, then shows only at [Session.EndTurn].
	TakesAcknowledgements bool
	// HasWaited says that the host has waited after [Held.CanWait], and the option list has not changed. A value
	// that the list doesn't show then counts as ignored by the agent, and the next remedy is tried.
	HasWaited bool
	// FailedOn lists the models on which this prompt has failed before any output or tool call. After such a
	// failure, append the [Booking]'s SentTo and Model. Enforce then passes only a fallback model that is not in
	// this list.
	FailedOn []string
}

// Held is why the policy allows no prompt.
type Held struct {
	// Message says what the agent has, what is wanted, and what became of each try.
	Message    string      `json:"message"`
	Shortfalls []Shortfall `json:"shortfalls"`
	// CanWait is set if the agent has acknowledged settings that meet the policy, but the host's option list
	// doesn't show them yet. Call Enforce again when the list has changed, which sends nothing to the agent. If
	// the list doesn't change in time, call Enforce with HasWaited.
	CanWait bool `json:"can_wait"`
}

// Shortfall is one way in which an agent's settings fail a requirement.
type Shortfall struct {
	// What is agent, model, mode, or an option's id in backticks.
	What string `json:"what"`
	// Value is what the agent has, or nil if that is not confirmed.
	Value *string `json:"value"`
	// Wanted describes the values that would meet the requirement.
	Wanted string `json:"wanted"`
	// IsCertain is false if too little is known to tell, so the settings might meet the requirement.
	IsCertain bool `json:"is_certain"`
}

// HeldError says that no prompt may be sent.
type HeldError struct {
	Held
	// Warning is the same warning as in the [Outcome].
	Warning Warning
}

func (e *HeldError) Error() string { return e.Warning.Message }

// Enforce checks the agent's settings against the policy, and tries to correct them. Call it before each prompt,
// in every step, and send no prompt after an error. If the settings can't be corrected, the error is a
// [*HeldError].
//
// Settings that meet the policy cost no call. Otherwise Enforce sends the step's rule again, or else the stored
// settings or the profile's, and then each fallback model. Only the rule's values are stored, so the next step
// gets the stored settings back.
//
// A host runs each prompt in a loop like this one:
//
//	to := kandev.Enforcement{Policy: policy, Workflow: workflowName, File: path}
//	for {
//		to.Mode = currentMode()
//		outcome, err := session.Enforce(ctx, agent, step, to)
//		post(outcome.Warning)
//		var held *kandev.HeldError
//		if errors.As(err, &held) && held.CanWait {
//			to.HasWaited = !listChangesWithin(2 * time.Second)
//			continue
//		} else if err != nil {
//			return err // held.Shortfalls says what is unmet.
//		}
//
//		turn, hadOutput := sendPrompt(ctx) // A failed turn has Failure, and WasRefused after an error answer.
//		outcome, booking, err := session.EndTurn(ctx, agent, turn, step)
//		post(outcome.Warning)
//		if err != nil || turn.Failure == "" {
//			return err
//		} else if hadOutput {
//			return errors.New(turn.Failure)
//		}
//		to.HasWaited, to.FailedOn = false, append(to.FailedOn, booking.SentTo, booking.Model)
//	}
//
// The loop ends, because no remedy is sent twice and no prompt goes to a model in FailedOn. Run it outside the
// goroutine that updates the option list, or the list can't change while the loop waits.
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
	// Used is the number of tokens in the context, and Size is how many the context can hold.
	Used int `json:"used"`
	Size int `json:"size"`
	// Cost is the conversation's running total in a [TurnEnd], and the turn's share in a [Booking].
	// Nil is unknown.
	Cost *Cost `json:"cost"`
}

// Tokens counts the tokens of one turn.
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
	// Cost is what this turn alone has cost, if the host knows. The amount is booked unchanged. A running total
	// goes in Usage instead.
	Cost *Cost `json:"cost"`
	// ServedBy is the model that answered, if the agent says that it was not the selected one. The policy is then
	// checked against this model until a step is entered, a model is chosen or the agent starts again.
	ServedBy string `json:"served_by,omitempty"`
	// SentTo is the model that the prompt was sent to. Give it only if an operation has run since the prompt, as
	// when the card was moved during the turn.
	SentTo string `json:"sent_to,omitempty"`
	// IsFirst marks a conversation's first turn, also after a context reset: its total counts from zero.
	IsFirst bool `json:"is_first"`
	// Failure is why the turn failed, for the history.
	Failure string `json:"failure,omitempty"`
	// WasRefused says that the agent answered the prompt with an error. Unless Usage has a new total, such a turn
	// is taken to have cost nothing.
	WasRefused bool `json:"was_refused"`
}

// Booking is the model and cost that are recorded for a turn.
type Booking struct {
	// Model is the model that the turn ran on, and SentTo is the model that its prompt was sent to. Each is empty
	// if it is unknown.
	Model  string `json:"model"`
	SentTo string `json:"sent_to"`
	Usage  *Usage `json:"usage"`
	// Cost is the turn's own share, also for a turn without Usage. Nil is unknown.
	Cost *Cost `json:"cost"`
}

// EndTurn records a finished or failed turn, and warns of settings that the agent has changed by itself. Call it
// only after handling the agent's events up to the turn's end, because EndTurn takes the option list to be up to
// date. The step may be nil.
func (s Session) EndTurn(ctx context.Context, agent Agent, turn TurnEnd, step any) (Outcome, Booking, error) {
	end, err := s.operate(ctx, agent, "end_turn", object{"turn": turn, "step": asJSON(step)})
	return end.Outcome, end.Booking, err
}
