package kandev

import "encoding/json"

// Effect is what kind of thing an operation did.
type Effect string

// The effects. After EffectSkipped, the warning says why nothing was tried.
const (
	EffectNoRule   Effect = "no_rule"
	EffectKept     Effect = "kept"
	EffectSet      Effect = "set"
	EffectRestored Effect = "restored"
	EffectReplayed Effect = "replayed"
	EffectSkipped  Effect = "skipped"
)

// Status is whether a field got its value.
type Status string

const (
	// StatusApplied means that the agent's last reply shows the value.
	StatusApplied Status = "applied"
	// StatusUnconfirmed means that the agent acknowledged the value without sending an option list.
	StatusUnconfirmed Status = "unconfirmed"
	// StatusRecorded means that the value is stored for the agent's next start.
	StatusRecorded Status = "recorded"
	// StatusFailed means that the field did not get the value, or that the result is unknown.
	StatusFailed Status = "failed"
)

// Outcome is the result of an operation. Only Held is a reason to hold back the step's prompt.
type Outcome struct {
	TaskID    string `json:"task_id"`
	SessionID string `json:"session_id"`
	// Step is the step's name, or nil if there is none.
	Step   *string `json:"step"`
	Effect Effect  `json:"effect"`
	// Fields holds the fields that were asked for, the model first, and then any that changed unasked.
	Fields []FieldOutcome `json:"fields"`
	// Warning is what to show in the conversation, or nil.
	Warning *Warning `json:"warning"`
	// Held is why [Session.Enforce] allows no prompt, or nil. The warning says that too.
	Held *Held `json:"held"`
}

// FieldOutcome is what became of one field.
type FieldOutcome struct {
	Field Field `json:"field"`
	// Requested is nil if the field changed without being named.
	Requested *string `json:"requested"`
	// Previous is the value before, or nil if that is unknown.
	Previous *string `json:"previous"`
	// InEffect is nil if the value is unknown, or the agent has no such field.
	InEffect *string `json:"in_effect"`
	// Offered is what the agent offers instead, if it lacks the value or the option.
	Offered []string `json:"offered,omitempty"`
	Status  Status   `json:"status"`
	// Reason says why the field failed, such as value_not_offered or timed_out.
	Reason string `json:"reason,omitempty"`
	// Detail is the provider's text, without secrets and paths.
	Detail string `json:"detail,omitempty"`
}

// Warning is what went wrong, as a sentence and as data.
type Warning struct {
	Message   string         `json:"message"`
	TaskID    string         `json:"task_id"`
	SessionID string         `json:"session_id"`
	Step      string         `json:"step,omitempty"`
	StepID    string         `json:"step_id,omitempty"`
	Family    string         `json:"family,omitempty"`
	Causes    []Cause        `json:"causes"`
	Fields    []FieldOutcome `json:"fields"`

	// StatusMessage is the warning as a row to post to the conversation.
	StatusMessage StatusMessage `json:"-"`
}

// Cause is trouble with an operation as a whole, such as not_original or not_stored.
type Cause struct {
	Cause  string          `json:"cause"`
	Detail json.RawMessage `json:"detail,omitempty"`
}

// StatusMessage is a row of task_session_messages, apart from the ids and times that the host adds.
type StatusMessage struct {
	Type          string         `json:"type"`
	AuthorType    string         `json:"author_type"`
	RequestsInput bool           `json:"requests_input"`
	TaskID        string         `json:"task_id"`
	TaskSessionID string         `json:"task_session_id"`
	Content       string         `json:"content"`
	Metadata      map[string]any `json:"metadata"`
}
