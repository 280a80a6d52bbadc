package kandev

// Edited is a document's new text. Comments and layout that an edit doesn't concern stay as they were.
type Edited struct {
	Document string  `json:"document"`
	Changed  []Place `json:"changed"`
}

// Place is a rule, a pin or a default that an edit changed.
type Place struct {
	Workflow string `json:"workflow"`
	// Step is empty for the workflow's default.
	Step      string `json:"step"`
	IsProfile bool   `json:"is_profile"`
}

// StepRef names the step to edit.
type StepRef struct {
	// Step is its name or id.
	Step string
	// Workflow is the workflow's index. It is needed only if several workflows have such a step.
	Workflow *int
}

// SetRule writes a rule in place of any that the step has for its family.
func SetRule(document []byte, at StepRef, rule Rule, catalogue []Family) (Edited, error) {
	return onDocument[Edited]("set", document, object{"step": at.Step, "workflow": at.Workflow, "rule": rule, "catalogue": catalogue})
}

// RemoveRule removes the step's rule for a family.
func RemoveRule(document []byte, at StepRef, family string, catalogue []Family) (Edited, error) {
	return onDocument[Edited]("set", document, object{"step": at.Step, "workflow": at.Workflow, "remove": family, "catalogue": catalogue})
}

// ReplaceModel replaces one model with another in all of a family's rules, pins and defaults.
func ReplaceModel(document []byte, family, model, with string, catalogue []Family) (Edited, error) {
	return onDocument[Edited]("replace", document, object{"family": family, "model": model, "with": with, "catalogue": catalogue})
}

// Fixed is a document with a rule wherever settings carried forward.
type Fixed struct {
	Document string     `json:"document"`
	Added    []Addition `json:"added"`
	Left     []Unfixed  `json:"left"`
	// Unmended lists what Kandev still gets wrong after the fix. Only the author can correct these.
	Unmended []Unfixed `json:"unmended"`
}

// Addition is a rule that [Fix] added.
type Addition struct {
	Workflow  string `json:"workflow"`
	Step      string `json:"step"`
	StepIndex int    `json:"step_index"`
	Rule      Rule   `json:"rule"`
	// Replaces is the rule that the new one replaced, because Kandev would have got it wrong.
	Replaces *Rule `json:"replaces,omitempty"`
}

// Unfixed is a warning that no rule can resolve.
type Unfixed struct {
	Workflow string `json:"workflow"`
	Step     string `json:"step"`
	Family   string `json:"family"`
	Reason   string `json:"reason"`
}

// FixOptions adjusts [Fix]. An empty Step means every step, and an empty Family every family.
type FixOptions struct {
	CheckOptions
	Step   string
	Family string
}

// Fix resolves carry-forward warnings with [Keep] or [RestoreOriginal].
func Fix(document []byte, with Operation, options FixOptions) (Fixed, error) {
	request := options.request()
	request["with"], request["step"], request["family"] = with, given(options.Step), given(options.Family)
	if with == RestoreOriginal {
		request["with"] = "restore"
	}
	return onDocument[Fixed]("fix", document, request)
}

// Migrated is a document whose pins have become rules, wherever the step then runs as it did before.
type Migrated struct {
	Document  string      `json:"document"`
	Workflows []Migration `json:"workflows"`
}

// Migration is what became of one workflow.
type Migration struct {
	Workflow            string `json:"workflow"`
	ConversationsBefore int    `json:"conversations_before"`
	ConversationsAfter  int    `json:"conversations_after"`
	// Warning says what may differ between the merged profiles, though a file can't show it. It is empty if
	// nothing changed.
	Warning string `json:"warning"`
	// Summary names the default profile, and the steps that may now run on it instead of their old profile. It is
	// empty if nothing changed.
	Summary string `json:"summary"`
	// Converted names the steps whose pins are gone.
	Converted []string     `json:"converted"`
	Staying   []StayingPin `json:"staying"`
	// Default is the workflow's default profile, if it is new.
	Default *Descriptor `json:"default"`
	// Notes say what else has changed.
	Notes []string `json:"notes"`
}

// StayingPin is a pin that no rule can stand for.
type StayingPin struct {
	Step string `json:"step"`
	// Reason is a stable name, such as other-agent.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Path is a way through the steps on which a task shows why the pin must stay. It is empty if every task does.
	Path []string `json:"path"`
	// Help says what the author could change.
	Help string `json:"help"`
}

// MigrateOptions adjusts [Migrate].
type MigrateOptions struct {
	CheckOptions
	// Workflow is the index of the only workflow to migrate.
	Workflow *int
	// KeepPins names the steps whose pins stay.
	KeepPins []string
	// AcceptedModes lists the permission modes that any step may inherit from the default profile.
	AcceptedModes []string
}

// Migrate turns pins of one agent into rules, so that a task stays in one conversation.
func Migrate(document []byte, options MigrateOptions) (Migrated, error) {
	request := options.request()
	request["workflow"], request["keep_pins"] = options.Workflow, options.KeepPins
	request["accepted_modes"] = options.AcceptedModes
	return onDocument[Migrated]("migrate", document, request)
}
