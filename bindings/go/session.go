package kandev

import "context"

// Start says which start of a session's agent process this is.
type Start string

const (
	// FirstStart is the first start in the session's life.
	FirstStart Start = "first"
	// Resume is any later start.
	Resume Start = "resume"
	// ContextReset is a later start with a new conversation, whose cost counts from zero.
	ContextReset Start = "context_reset"
)

// Session is one session of a task. It holds no state, so make one wherever it is needed.
//
// The host runs one operation at a time for each session. An error means a wrong argument, or a prompt that
// [Session.Enforce] holds. Trouble with the agent or the store is reported in the [Outcome] instead: post its
// warning's StatusMessage to the conversation.
//
// Cancelling the context stops further agent calls, and what succeeded is still stored. Repeating an operation is
// harmless.
type Session struct {
	Store     Store
	TaskID    string
	ID        string
	Catalogue []Family
}

// Initialize prepares a new agent process or a reset context. On the original session's first start it captures
// the snapshot, which is the settings that a restore returns to. Then it replays the stored settings. The step may
// be nil, and is only named in a warning.
//
// Call Initialize after applying the profile's model, mode and options, and before any prompt. Don't apply stored
// models or options yourself, because the snapshot must be taken first. The host still applies the stored
// permission mode.
func (s Session) Initialize(ctx context.Context, agent Agent, start Start, step any) (Outcome, error) {
	return s.run(ctx, agent, "initialize", object{"start": start, "step": asJSON(step)})
}

// EnterStep applies a step's rule to the running agent. Call it after any profile switch or context reset.
// Afterwards go on to plan mode, set_session_mode and the step's prompt, whatever the outcome.
//
// Call it also when a card is moved during a turn, although Kandev calls that agent "not ready". Then give that
// turn's [Session.EndTurn] the step that the turn began in, and set [TurnEnd.SentTo].
func (s Session) EnterStep(ctx context.Context, agent Agent, step any) (Outcome, error) {
	return s.run(ctx, agent, "enter_step", object{"step": asJSON(step)})
}

// RecordStep stores a step's rule while the agent isn't running, for Initialize to apply at nextStart. Pass
// [FirstStart] when a launch creates a session or starts a prepared one, and [Resume] otherwise. If the agent is
// running after all, the next operation that takes an agent applies the rule.
func (s Session) RecordStep(ctx context.Context, step any, nextStart Start) (Outcome, error) {
	return s.run(ctx, noAgent{}, "record_step", object{"step": asJSON(step), "start": nextStart})
}

// Choose applies what a person chose in the chat selector, in the same way as a set rule. The model may be given
// as an option. Permission modes are left to the host.
//
// If a message carries a model, call Choose before [Session.Enforce]. A model that the host sets directly is lost
// at a restart, and is reported as a change that the agent made by itself.
func (s Session) Choose(ctx context.Context, agent Agent, choice Configuration) (Outcome, error) {
	return s.run(ctx, agent, "choose", object{"choice": choice})
}

// RecordChoice stores what a person chose while the agent isn't running.
func (s Session) RecordChoice(ctx context.Context, choice Configuration) (Outcome, error) {
	return s.run(ctx, noAgent{}, "record_choice", object{"choice": choice})
}

// noAgent stands in for the agent in operations that never call one.
type noAgent struct{ Transport }

func (noAgent) AppliedProfile() Configuration { return Configuration{} }

func (s Session) run(ctx context.Context, agent Agent, method string, request object) (Outcome, error) {
	end, err := s.operate(ctx, agent, method, request)
	return end.Outcome, err
}

func (s Session) operate(ctx context.Context, agent Agent, method string, request object) (message, error) {
	if s.Store == nil || agent == nil {
		return message{}, &Error{Code: "invalid_argument", Message: "the store or the agent is nil"}
	}
	history, keepsHistory := s.Store.(HistoryStore)
	request["session"] = object{
		"task_id": s.TaskID, "id": s.ID, "catalogue": s.Catalogue, "keeps_history": keepsHistory,
		"applied_profile": agent.AppliedProfile(),
	}
	end, err := run(ctx, method, request, func(need *message) (any, any) {
		switch need.Kind {
		case "sessions":
			rows, err := s.Store.Sessions(ctx, need.TaskID)
			return append([]SessionRow{}, rows...), storeFailure(err)
		case "patch":
			if len(need.Events) > 0 {
				return nil, storeFailure(history.PatchWithEvents(context.WithoutCancel(ctx), need.SessionID, need.Patch, need.Events))
			}
			return nil, storeFailure(s.Store.Patch(context.WithoutCancel(ctx), need.SessionID, need.Patch))
		case "write_snapshot":
			isWritten, err := s.Store.WriteSnapshot(context.WithoutCancel(ctx), need.SessionID, need.Snapshot)
			return isWritten, storeFailure(err)
		case "capabilities":
			options, err := agent.Capabilities(ctx)
			return options, agentFailure(err)
		case "set":
			options, err := agent.Set(ctx, need.Field, need.Value)
			return options, agentFailure(err)
		}
		return nil, unknownRequest
	})
	if end.StatusMessage != nil {
		end.Outcome.Warning.StatusMessage = *end.StatusMessage
	}
	return end, err
}

func storeFailure(err error) any {
	if err == nil {
		return nil
	}
	return err.Error()
}
