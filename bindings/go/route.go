package kandev

// Via is how a task came to a step, which decides how much of the entry happens.
type Via string

const (
	// ViaMove is a new task, or a move by hand, an approval, a feeder, on_turn_complete or
	// on_children_completed. It is the default.
	ViaMove Via = "move"
	// ViaTurnStart may switch the session, but runs no on_enter.
	ViaTurnStart Via = "turn_start"
	// ViaEvent is a trigger such as on_comment. The task only changes column.
	ViaEvent Via = "event"
)

// Entry is a task's arrival in a step. A step is its index in the order written.
type Entry struct {
	Workflow int
	Step     int
	// From is the step that the task was in, or nil for a new task.
	From *int
	Via  Via
	// FromVia is how the task had come to From. It matters only if From is the same as Step: after ViaEvent, a
	// move may still switch the session.
	FromVia Via
	// Sessions lists all of the task's sessions, oldest first.
	Sessions  []TaskSession
	Catalogue []Family
}

// TaskSession is what [Route] needs to know about a session.
type TaskSession struct {
	ID string `json:"id"`
	// ProfileID or Profile names the profile that the session was launched with. Use ProfileID if the document is
	// stored steps, and Profile if it is an export.
	ProfileID string      `json:"profile_id,omitempty"`
	Profile   *Descriptor `json:"profile,omitempty"`
	// IsActive is Kandev's is_primary.
	IsActive   bool `json:"is_active"`
	IsOriginal bool `json:"is_original"`
	// IsFinished marks a session that the host will never revive, so that no step returns to it.
	//
	// The Kandev of August 2026 leaves a session COMPLETED at a switch and revives it later, so there only
	// CANCELLED is finished. On a server with session policies, COMPLETED, FAILED and CANCELLED are all finished,
	// which is how the Rust stores read them.
	IsFinished bool `json:"is_finished"`
	// IsPassthrough marks a terminal session, which no step takes the task out of.
	IsPassthrough bool `json:"is_passthrough"`
	// LastRan lists the steps that last ran in this session. A session_target finds its session by this list.
	LastRan []int `json:"last_ran,omitempty"`
}

// SessionArrival is how a step gets its session.
type SessionArrival string

// A step stays in the active session, returns to a parked one, or needs a new one.
const (
	SessionKept    SessionArrival = "kept"
	SessionReused  SessionArrival = "reused"
	SessionCreated SessionArrival = "created"
)

// Routing is which session runs a step, and what follows.
type Routing struct {
	Arrival SessionArrival `json:"arrival"`
	// SessionID is empty if the session is to be created.
	SessionID string `json:"session_id"`
	// ProfileID or Profile names the profile to launch the session with. If neither is set, use the profile that
	// the person chose.
	ProfileID string      `json:"profile_id"`
	Profile   *Descriptor `json:"profile"`
	// Finishes is the session that the switch ends for good, if any.
	Finishes string `json:"finishes"`
	// RunsOnEnter says whether the step's context reset, rule and mode follow.
	RunsOnEnter  bool `json:"runs_on_enter"`
	StartsPrompt bool `json:"starts_prompt"`
	// ResetsContext is false where a repeated entry has done the reset already.
	ResetsContext bool `json:"resets_context"`
}

// Route says which session runs a step of a document. It changes nothing: the host keeps, reuses or creates the
// session that it names.
func Route(document []byte, entry Entry) (Routing, error) {
	request := object{
		"workflow": entry.Workflow, "step": entry.Step, "from": entry.From, "from_via": given(string(entry.FromVia)),
		"sessions": append([]TaskSession{}, entry.Sessions...), "catalogue": entry.Catalogue,
	}
	if entry.Via != "" {
		request["via"] = entry.Via
	}
	return onDocument[Routing]("route", document, request)
}
