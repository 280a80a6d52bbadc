package kandev

// Finding is one thing to tell a workflow's author, as kandev-workflow check prints it.
type Finding struct {
	Problem
	File     string `json:"file"`
	Workflow string `json:"workflow,omitempty"`
	Step     string `json:"step,omitempty"`
	Family   string `json:"family,omitempty"`
	// Sources names up to ten steps from which a value can arrive.
	Sources []string `json:"sources"`
	Notes   []string `json:"notes"`
	// Suggestion is text to paste, as Help describes.
	Suggestion string `json:"suggestion,omitempty"`
}

// CheckOptions is what a check knows besides the document. The zero value is the command line's default.
type CheckOptions struct {
	// File is the name to put in findings: the document's path from the policy's folder, if there is one.
	File      string
	Catalogue []Family
	// Capabilities lists what each family's agent offers. Rules are checked against these lists.
	Capabilities map[string][]Option
	// Allow lists the codes of warnings and notes to leave out.
	Allow []string
	// Policy is the team's, if it has one. Its file globs are matched with File.
	Policy *Policy
	// Profiles says what the profile ids of stored steps stand for.
	Profiles []Profile
	Coverage
}

func (o CheckOptions) request() object {
	return object{
		"catalogue": o.Catalogue, "profiles": o.Profiles, "capabilities": o.Capabilities, "allow": o.Allow,
		"policy": o.Policy, "file": given(o.File), "host": given(o.Host), "moves": given(o.Moves),
	}
}

// Check gives a document's errors, warnings and notes.
func Check(document []byte, options CheckOptions) ([]Finding, error) {
	reply, err := onDocument[struct{ Findings []Finding }]("check", document, options.request())
	return reply.Findings, err
}

// Analysis says where changed settings carry forward in one workflow.
type Analysis struct {
	// Steps holds the steps' names. The other fields refer to a step by its index in this list.
	Steps    []string `json:"steps"`
	Families []string `json:"families"`
	Carries  []Carry  `json:"carries"`
	// HasMore is set if Carries was cut, at 100,000 items or 32 MiB of JSON.
	HasMore bool `json:"has_more"`
}

// Carry is a step that an agent family may enter with changed settings, and that has no rule for that family.
type Carry struct {
	Step   int    `json:"step"`
	Family string `json:"family"`
	// Policy is "configured" if the workflow's own moves lead here, which is a warning. It is "board" if only
	// moves by hand do.
	Policy string `json:"policy"`
	// Values and Sources hold up to ten each.
	Values  []Arrival `json:"values"`
	Sources []int     `json:"sources"`
	// Path is a shortest way from Sources[0] to the step. It is given only if Moves is at most ten.
	Path        []int       `json:"path"`
	Moves       int         `json:"moves"`
	Resolutions Resolutions `json:"resolutions"`
}

// Arrival is a value that may be in effect on entry, with the step that sets it.
type Arrival struct {
	Field  Field  `json:"field"`
	Value  string `json:"value"`
	Source int    `json:"source"`
}

// Resolutions are the three rules that settle a [Carry]. Set holds the nearest source's values.
type Resolutions struct {
	Keep    Rule `json:"keep"`
	Restore Rule `json:"restore"`
	Set     Rule `json:"set"`
}

// Analyze follows settings through the document's workflow with this index, despite any errors in it.
func Analyze(document []byte, workflow int, catalogue []Family) (Analysis, error) {
	return onDocument[Analysis]("analyze", document, object{"workflow": workflow, "catalogue": catalogue})
}
