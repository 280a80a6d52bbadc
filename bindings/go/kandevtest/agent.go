// Package kandevtest helps to test a host: it checks a store and an agent of your own, and stands in for an agent.
package kandevtest

import (
	"context"
	"maps"
	"slices"

	"kandev-workflow/kandev"
)

// Agent is a [kandev.Agent] that holds its current values, by option id or "model". It offers each
// of those with the choices sol, luna and terra for the model, and low, high and max for an option.
type Agent map[string]string

// Capabilities gives the options in the order of their ids.
func (a Agent) Capabilities(context.Context) ([]kandev.Option, error) {
	var options []kandev.Option
	for _, id := range slices.Sorted(maps.Keys(a)) {
		choices := []kandev.Choice{{Value: "low"}, {Value: "high"}, {Value: "max"}}
		if id == "model" {
			choices = []kandev.Choice{{Value: "sol"}, {Value: "luna"}, {Value: "terra"}}
		}
		options = append(options, kandev.Option{ID: id, CurrentValue: a[id], Options: choices})
	}
	return options, nil
}

// Set takes any value, and replies with the list.
func (a Agent) Set(ctx context.Context, field kandev.Field, value string) ([]kandev.Option, error) {
	a[field.String()] = value
	return a.Capabilities(ctx)
}

// AppliedProfile is empty, as for an agent on its own defaults. Wrap the agent in [kandev.Lagging] to give it a
// profile.
func (Agent) AppliedProfile() kandev.Configuration { return kandev.Configuration{} }
