package kandev

// Family is a kind of agent, whatever profile it runs with.
type Family struct {
	ID          string `json:"id"`
	DisplayName string `json:"display_name"`
	LongName    string `json:"long_name"`
}

// BuiltinCatalogue gives Kandev's built-in agents, to append custom ones to.
func BuiltinCatalogue() ([]Family, error) {
	reply, err := call[struct{ Families []Family }]("catalogue", object{})
	return reply.Families, err
}

// ResolvedFamily is what a typed name stands for.
type ResolvedFamily struct {
	// ID is the family's: the trimmed name if it is unknown, and empty if it is ambiguous.
	ID string `json:"id"`
	// Candidates are the ids of the known families that have the name.
	Candidates []string `json:"candidates"`
}

// ResolveFamily resolves an agent's name as the runtime does.
func ResolveFamily(name string, catalogue []Family) (ResolvedFamily, error) {
	return call[ResolvedFamily]("resolve_family", object{"name": name, "catalogue": catalogue})
}
