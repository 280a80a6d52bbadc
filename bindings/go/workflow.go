package kandev

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// Operation is what a rule does.
type Operation string

// The three operations.
const (
	Set             Operation = "set"
	Keep            Operation = "keep"
	RestoreOriginal Operation = "restore_original"
)

// Rule is one agent family's rule in a configure_session action.
type Rule struct {
	AgentName     string            `json:"agent_name"`
	Operation     Operation         `json:"operation"`
	Model         string            `json:"model,omitempty"`
	ConfigOptions map[string]string `json:"config_options,omitempty"`
}

// Action is one entry under a trigger.
type Action struct {
	Type   string         `json:"type"`
	Config map[string]any `json:"config,omitempty"`
}

// ConfigureSession makes the on_enter action that holds a step's rules.
func ConfigureSession(rules ...Rule) Action {
	return Action{Type: "configure_session", Config: map[string]any{"rules": rules}}
}

// Step holds the fields of a stored step that rules depend on.
type Step struct {
	ID             string              `json:"id,omitempty"`
	Name           string              `json:"name"`
	Position       int                 `json:"position"`
	AgentProfileID string              `json:"agent_profile_id,omitempty"`
	Events         map[string][]Action `json:"events"`
}

// Severity is how much a problem or finding matters.
type Severity string

// Kandev rejects a document with an error, and accepts one with warnings and notes.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityNote    Severity = "note"
)

// Problem is one thing wrong with a document. Line and Column count from 1, and are 0 if there is no source text
// to point into.
type Problem struct {
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Help     string   `json:"help,omitempty"`
	Path     string   `json:"path"`
	Line     int      `json:"line,omitempty"`
	Column   int      `json:"column,omitempty"`
}

func (p Problem) String() string {
	text := p.Message
	if p.Help != "" {
		text += " (" + p.Help + ")"
	}
	if p.Path != "" {
		text = p.Path + ": " + text
	}
	if p.Line != 0 {
		text = fmt.Sprintf("line %d, column %d: %s", p.Line, p.Column, text)
	}
	return text
}

// Outline is what [Validate] found in a document.
type Outline struct {
	// Shape is export, template, stored_steps or events. An import takes only the first.
	Shape     string            `json:"shape"`
	Workflows []WorkflowOutline `json:"workflows"`
	// Problems holds only warnings if the document is valid.
	Problems []Problem `json:"problems"`
}

// WorkflowOutline names a workflow, and its steps in the order written.
type WorkflowOutline struct {
	Name  string   `json:"name"`
	Steps []string `json:"steps"`
}

func verdict(problems []Problem) error {
	for _, problem := range problems {
		if problem.Severity == SeverityError {
			return &ValidationError{Problems: problems}
		}
	}
	return nil
}

// checkEncoding refuses bytes that encoding/json would silently replace.
func checkEncoding(documents ...[]byte) error {
	for _, document := range documents {
		if !utf8.Valid(document) {
			return verdict([]Problem{{Code: "encoding", Severity: SeverityError, Message: "the document is not valid UTF-8", Help: "save it as UTF-8"}})
		}
	}
	return nil
}

func onDocument[T any](method string, document []byte, request object) (T, error) {
	if err := checkEncoding(document); err != nil {
		var none T
		return none, err
	}
	request["document"] = string(document)
	return call[T](method, request)
}

// Validate checks YAML or JSON as Kandev's import does. If the document is invalid, the error is a
// [*ValidationError] with every problem. An import must still apply its own limit of 1 MiB, and require that
// [Outline.Shape] is "export".
func Validate(document []byte) (Outline, error) { return ValidateUpTo(document, 0) }

// ValidateUpTo is [Validate] for a host whose structs hold no later export version than maxVersion.
// With 0, every version that this package reads is accepted.
func ValidateUpTo(document []byte, maxVersion int) (Outline, error) {
	outline, err := onDocument[Outline]("validate", document, object{"max_version": given(maxVersion)})
	if err != nil {
		return outline, err
	}
	return outline, verdict(outline.Problems)
}

// ValidateStep checks one step as Kandev does before saving it. If it is invalid, the error is a [*ValidationError].
func ValidateStep(step any) error {
	if text, isText := asJSON(step).(json.RawMessage); isText {
		if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
			return verdict([]Problem{{Code: "syntax", Severity: SeverityError, Message: "the step is not JSON: " + err.Error()}})
		}
	}
	outline, err := call[Outline]("validate_step", object{"step": asJSON(step)})
	if err != nil {
		return err
	}
	return verdict(outline.Problems)
}

// Schemas holds JSON Schemas, draft 2020-12.
type Schemas struct {
	Action   json.RawMessage `json:"action"`
	Export   json.RawMessage `json:"export"`
	Snapshot json.RawMessage `json:"snapshot"`
}

// JSONSchemas gives the schemas of the configure_session action, the export and the snapshot.
func JSONSchemas() (Schemas, error) { return call[Schemas]("schemas", object{}) }

// Version gives the engine's version. Call it at start-up to have the engine compiled before a user waits.
func Version() (string, error) {
	reply, err := call[struct{ Version string }]("version", object{})
	return reply.Version, err
}
