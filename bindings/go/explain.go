package kandev

// Run is one thing that a step may run with. What is empty is the agent's or the profile's own.
type Run struct {
	// Family is empty for the agent that a person picks, unless another run names it.
	Family string `json:"family"`
	Configuration
	Mode      string `json:"mode"`
	ProfileID string `json:"profile_id"`
	// ProfileName is empty unless the profile has a known name.
	ProfileName string `json:"profile_name"`
	// Session is original, other or either.
	Session string `json:"session"`
	// IsPicked says that a person picked the session's profile.
	IsPicked bool `json:"is_picked"`
	// IsTerminal says that the session is a terminal, to which no rule applies.
	IsTerminal bool `json:"is_terminal"`
	// Cause is the commonest thing that leads to this, such as start_task, drag or other_workflow.
	Cause string `json:"cause"`
	// SkipsRule says that the step's own rule is skipped on that way.
	SkipsRule bool `json:"skips_rule"`
	// Basis is what decided the model: picked, default, pin, target, set or restore.
	Basis string `json:"basis"`
	// Source names the step where it did, and OptionsSource the one that last set options.
	Source        string `json:"source"`
	OptionsSource string `json:"options_source"`
	// SourceWorkflow is the workflow of Source, if that is another.
	SourceWorkflow string `json:"source_workflow"`
	// ComesFrom is the step that the task has just left.
	ComesFrom string `json:"comes_from"`
	// BeginsIn is where the task was created, if none from Kandev's dialog runs with this.
	BeginsIn string `json:"begins_in"`
	// Path is the commonest way here, if one step was asked about.
	Path []string `json:"path"`
	// OnlyOn is "kandev" if only the released Kandev runs with this. Quirk is then the cause.
	OnlyOn string `json:"only_on"`
	Quirk  string `json:"quirk"`
	// IsOnlyOnEngine says that only the engine runs with this, though Kandev is covered too.
	IsOnlyOnEngine bool `json:"is_only_on_engine"`
	// FirstSessionIn is the step that opened the task's first session, if it must have waited until then.
	FirstSessionIn string `json:"first_session_in"`
	// HasPickedPin says that the person must have picked a profile that a step pins.
	HasPickedPin bool `json:"has_picked_pin"`
	// IsUnprompted says that the task must not have been started as it was created.
	IsUnprompted bool `json:"is_unprompted"`
}

// Coverage says which tasks an answer is for. What is empty is the policy's, or the default.
type Coverage struct {
	// Host is "both", or "engine" to leave out what only the released Kandev does.
	Host string `json:"host,omitempty"`
	// Moves is "any", the default, or "board" for only the tasks that Kandev's dialog creates and nobody drags.
	Moves string `json:"moves,omitempty"`
}

// StepRuns is what one step may run with, after its own rule.
type StepRuns struct {
	Step      string `json:"step"`
	StepIndex int    `json:"step_index"`
	// Conversation counts from 1, and is 0 for an idle column that a task waits in first.
	Conversation  int   `json:"conversation"`
	ResetsContext bool  `json:"resets_context"`
	MayRunWith    []Run `json:"may_run_with"`
	// Sees lists the steps that a task can have been in before. It is nil on a board that is too large to tell.
	Sees []SeenStep `json:"sees"`
	// IsExact is false on a board so tangled that the list may hold too much. HasMore means it was cut.
	IsExact bool `json:"is_exact"`
	HasMore bool `json:"has_more"`
}

// SeenStep says whether a step's conversation holds the turns of an earlier one.
type SeenStep struct {
	Step string `json:"step"`
	// When is always, if_entered, sometimes or never.
	When string `json:"when"`
}

// Explanation is what each step of a workflow may run with.
type Explanation struct {
	Steps []StepRuns `json:"steps"`
	// Conversations is how many a task has that goes from the start step through each later one.
	Conversations int `json:"conversations"`
	// HasMore is set if a list was cut, at 100,000 items or 32 MiB of JSON.
	HasMore bool `json:"has_more"`
}

// ExplainOptions adjusts [Explain]. The zero value asks about every step of the first workflow.
type ExplainOptions struct {
	Workflow int
	// Step is the index of the only step to explain, with paths.
	Step *int
	// Family is the agent that a person picks.
	Family string
	// Profiles says what the profile ids of stored steps stand for.
	Profiles  []Profile
	Catalogue []Family
	Coverage
	// Policy is the team's, for its agents, host and moves.
	Policy *Policy
	// File is the document's path from the policy's folder. It is needed if a requirement has Files.
	File string
}

// Explain says what steps may run with on any path, pins included.
func Explain(document []byte, options ExplainOptions) (Explanation, error) {
	request := CheckOptions{Profiles: options.Profiles, Catalogue: options.Catalogue, Coverage: options.Coverage, Policy: options.Policy, File: options.File}.request()
	request["workflow"], request["step"], request["family"] = options.Workflow, options.Step, given(options.Family)
	return onDocument[Explanation]("explain", document, request)
}

// StepChange is a step that runs with something else than before.
type StepChange struct {
	Workflow string `json:"workflow"`
	Step     string `json:"step"`
	Before   []Run  `json:"before"`
	After    []Run  `json:"after"`
	HasMore  bool   `json:"has_more"`
	// ReviewersBefore and ReviewersAfter are the profiles of its run_code_review actions, if those differ.
	ReviewersBefore []Descriptor `json:"reviewers_before"`
	ReviewersAfter  []Descriptor `json:"reviewers_after"`
	// ByPath has the changes that Before and After don't show, since both hold both settings.
	ByPath []PathChange `json:"by_path"`
	// NoLongerSees names the earlier steps whose turns it has lost on some path.
	NoLongerSees []string `json:"no_longer_sees"`
	// NowSees is the opposite, for a step that has lost a context reset or the start policy new.
	NowSees []string `json:"now_sees"`
	// NoLongerPrompts is set if entering it could start its prompt, and no longer can.
	NoLongerPrompts bool `json:"no_longer_prompts"`
}

// PathChange is what one path gave a step, and what it gives now.
type PathChange struct {
	Path   []string `json:"path"`
	Before Run      `json:"before"`
	After  Run      `json:"after"`
}

// Difference is how two versions of a document differ in what steps run with.
type Difference struct {
	Changes []StepChange `json:"changes"`
	// Markdown is the same, for a pull request's comment.
	Markdown string `json:"markdown"`
	HasMore  bool   `json:"has_more"`
}

// Diff compares what steps run with in two versions. Profiles are for stored steps, and may be nil.
func Diff(before, after []byte, profiles []Profile, catalogue []Family) (Difference, error) {
	return DiffWith(before, after, CheckOptions{Profiles: profiles, Catalogue: catalogue})
}

// DiffWith is [Diff] with more options.
func DiffWith(before, after []byte, options CheckOptions) (Difference, error) {
	if err := checkEncoding(before, after); err != nil {
		return Difference{}, err
	}
	request := options.request()
	request["old"], request["new"] = string(before), string(after)
	return call[Difference]("diff", request)
}
