package kandevtest

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"kandev-workflow/kandev"
)

// AgentFixture connects the host's own agent code to a mock agent, for [CheckAgent].
type AgentFixture struct {
	// Start starts a process and applies the profile, as the host does before Initialize. It returns the agent
	// that the host would pass to Initialize, and a function that reads the mock's actual values. Start must not
	// wait for anything that the host doesn't wait for.
	Start func(ctx context.Context, profile kandev.Configuration) (agent kandev.Agent, actual func() kandev.Configuration, err error)
	// Profile and Other each have a model and an option that the mock accepts. Both values must differ between
	// Profile, Other and the mock's defaults.
	Profile, Other kandev.Configuration
}

// starts is how often the check is repeated, to catch a cache that is only sometimes late.
const starts = 20

// CheckAgent checks the promises of [kandev.Agent], and names the first that is broken. Above all, it finds
// a Set that returns a stale list, and an AppliedProfile that is not what the process was given.
func CheckAgent(ctx context.Context, fixture AgentFixture) error {
	if fixture.Profile.Model == "" || fixture.Other.Model == "" || fixture.Profile.Model == fixture.Other.Model {
		return errors.New("the fixture's Profile and Other need different models")
	}
	for range starts {
		if err := checkStart(ctx, fixture); err != nil {
			return err
		}
	}
	return nil
}

func checkStart(ctx context.Context, fixture AgentFixture) error {
	agent, actual, err := fixture.Start(ctx, fixture.Profile)
	if err != nil {
		return fmt.Errorf("the agent starts: %w", err)
	}
	if err := holds(actual(), fixture.Profile); err != nil {
		return fmt.Errorf("the profile is applied: %w", err)
	}
	for _, one := range oneByOne(fixture.Other) {
		reply, err := agent.Set(ctx, one.field, one.value)
		if err == nil {
			err = holds(actual(), one.alone)
		}
		if err != nil {
			return fmt.Errorf("a value is in effect when Set returns: %w", err)
		}
		if err := holds(shown(reply), one.alone); len(reply) > 0 && err != nil {
			return fmt.Errorf("Set returns the reply's list or nil, never a cached one: %w", err)
		}
	}
	applied := agent.AppliedProfile()
	if applied.Model != fixture.Profile.Model || !maps.Equal(applied.ConfigOptions, fixture.Profile.ConfigOptions) {
		return fmt.Errorf("AppliedProfile gives the profile, also after a Set: it is %v, not %v", applied, fixture.Profile)
	}
	if _, err := agent.Set(ctx, kandev.Field{Kind: "model"}, "no-such-model"); err == nil && actual().Model != "no-such-model" {
		return errors.New("a model that the agent refuses is an error: Set gave none")
	}
	return nil
}

type setting struct {
	field kandev.Field
	value string
	alone kandev.Configuration
}

func oneByOne(values kandev.Configuration) []setting {
	settings := []setting{{kandev.Field{Kind: "model"}, values.Model, kandev.Configuration{Model: values.Model}}}
	for id, value := range values.ConfigOptions {
		alone := kandev.Configuration{ConfigOptions: map[string]string{id: value}}
		settings = append(settings, setting{kandev.Field{Kind: "option", ID: id}, value, alone})
	}
	return settings
}

func shown(list []kandev.Option) kandev.Configuration {
	values := kandev.Configuration{ConfigOptions: map[string]string{}}
	for _, option := range list {
		values.ConfigOptions[option.ID] = option.CurrentValue
		if option.ID == "model" || option.Category == "model" && values.Model == "" {
			values.Model = option.CurrentValue
		}
	}
	return values
}

func holds(got, wanted kandev.Configuration) error {
	if wanted.Model != "" && got.Model != wanted.Model {
		return fmt.Errorf("the model is %q, not %q", got.Model, wanted.Model)
	}
	for id, value := range wanted.ConfigOptions {
		if got.ConfigOptions[id] != value {
			return fmt.Errorf("%s is %q, not %q", id, got.ConfigOptions[id], value)
		}
	}
	return nil
}
