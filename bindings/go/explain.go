package kandev

// Run is one set of settings that a step may run with. An empty setting is left to the profile or the agent.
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
	// Cause is the commonest thing that leads to this run, such as start_task, drag or other_workflow.
	Cause string `json:"cause"`
	// SkipsRule says that the step's own rule is skipped when a task arrives this way.
	SkipsRule bool `json:"skips_rule"`
	// Basis is what decided the model: picked, default, pin, target, set or restore.
	Basis string `json:"basis"`
	// Source names the step that decided the model, and OptionsSource the step that last set options.
	Source        string `json:"source"`
	OptionsSource string `json:"options_source"`
	// SourceWorkflow names the workflow that Source is in, if that is not the one being explained.
	SourceWorkflow string `json:"source_workflow"`
	// ComesFrom is the step that the task has just left.
	ComesFrom string `json:"comes_from"`
	// BeginsIn is the step that the task was created in. It is set only if no task from Kandev's dialog gets this
	// run.
	BeginsIn string `json:"begins_in"`
	// Path is the commonest way to this run. It is set only if [ExplainOptions.Step] is.
	Path []string `json:"path"`
	// OnlyOn is "kandev" if this run happens only on the released Kandev. Quirk then names the behaviour of Kandev
	// that causes it.
	OnlyOn string `json:"only_on"`
	Quirk  string `json:"quirk"`
	// IsOnlyOnEngine says that this run happens only on this engine, in an answer that covers Kandev too.
	IsOnlyOnEngine bool `json:"is_only_on_engine"`
	// FirstSessionIn is the step that opened the task's first session, if the run needs a task that had no session
	// before that step.
	FirstSessionIn string `json:"first_session_in"`
	// HasPickedPin says that the person must have picked a profile that a step pins.
	HasPickedPin bool `json:"has_picked_pin"`
	// IsUnprompted says that the run needs a task that was created without being started.
	IsUnprompted bool `json:"is_unprompted"`
}

// Coverage says which tasks an answer covers. An empty field takes the policy's value, or else the default.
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
	// IsExact is false if the board is so tangled that MayRunWith may list runs that can't happen. HasMore is set
	// if that list was cut.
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
	// Conversations counts the conversations of a task that goes from the start step through each later step.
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
	// Policy is the team's policy, which supplies the agents, the host and the moves.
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

// StepChange is a step that runs with other settings than before.
type StepChange struct {
	Workflow string `json:"workflow"`
	Step     string `json:"step"`
	Before   []Run  `json:"before"`
	After    []Run  `json:"after"`
	HasMore  bool   `json:"has_more"`
	// ReviewersBefore and ReviewersAfter are the profiles of the step's run_code_review actions, if those have
	// changed.
	ReviewersBefore []Descriptor `json:"reviewers_before"`
	ReviewersAfter  []Descriptor `json:"reviewers_after"`
	// ByPath lists the changes that Before and After hide: a path now gets other settings, but both lists hold the
	// old and the new ones.
	ByPath []PathChange `json:"by_path"`
	// NoLongerSees names the earlier steps whose turns are, on some path, no longer in this step's conversation.
	NoLongerSees []string `json:"no_longer_sees"`
	// NowSees names the earlier steps whose turns are newly in this step's conversation, because the step has lost
	// a context reset or the start policy "new".
	NowSees []string `json:"now_sees"`
	// NoLongerPrompts is set if entering the step used to be able to start its prompt, and no longer can.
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
	// Markdown describes the changes for a pull request's comment.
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
