package main

import (
	"context"

	"kandev-workflow/kandev"
)

// agent stands for Kandev's connection to an ACP agent.
type agent struct{ model, effort string }

func (a *agent) Capabilities(context.Context) ([]kandev.Option, error) {
	return []kandev.Option{
		{ID: "model", CurrentValue: a.model, Options: []kandev.Choice{{Value: "sol"}, {Value: "luna"}, {Value: "terra"}}},
		{ID: "effort", CurrentValue: a.effort, Options: []kandev.Choice{{Value: "low"}, {Value: "high"}, {Value: "max"}}},
	}, nil
}

// Set acknowledges without a list, as Kandev's transport does.
func (a *agent) Set(_ context.Context, field kandev.Field, value string) ([]kandev.Option, error) {
	if field.IsModel() {
		a.model = value
	} else {
		a.effort = value
	}
	return nil, nil
}
