package kandev_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"kandev-workflow/kandev"
	"kandev-workflow/kandev/kandevtest"
)

// cached is Kandev's transport. Set only acknowledges, and a goroutine fills the cache from events.
// It is busy during an automatic move, so it handles only as many as it is let.
type cached struct {
	actual kandevtest.Agent
	events chan kandevtest.Agent
	unread int
	handle chan *sync.WaitGroup
	mutex  sync.Mutex
	cache  kandevtest.Agent
}

func newCached(t *testing.T) *cached {
	c := &cached{events: make(chan kandevtest.Agent, 100), handle: make(chan *sync.WaitGroup, 100)}
	t.Cleanup(func() { close(c.handle) })
	go func() {
		for done := range c.handle {
			list := <-c.events
			c.mutex.Lock()
			c.cache = list
			c.mutex.Unlock()
			done.Done()
		}
	}()
	return c
}

func (c *cached) announce() {
	c.events <- maps.Clone(c.actual)
	c.unread++
}

func (c *cached) let(events int) *sync.WaitGroup {
	done := new(sync.WaitGroup)
	for range min(events, c.unread) {
		c.unread--
		done.Add(1)
		c.handle <- done
	}
	return done
}

// start is a new process on its defaults, which is then given the profile.
func (c *cached) start(profile kandev.Configuration) kandev.Agent {
	c.actual = kandevtest.Agent{"model": "sol", "effort": "high"}
	c.announce()
	must(c.Set(context.Background(), kandev.Field{Kind: "model"}, profile.Model))
	must(c.Set(context.Background(), kandev.Field{Kind: "option", ID: "effort"}, profile.ConfigOptions["effort"]))
	return kandev.Lagging(c, profile)
}

func (c *cached) Capabilities(ctx context.Context) ([]kandev.Option, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.cache.Capabilities(ctx)
}

func (c *cached) Set(_ context.Context, field kandev.Field, value string) ([]kandev.Option, error) {
	if field.IsModel() {
		if !slices.Contains([]string{"sol", "luna", "terra"}, value) {
			return nil, errors.New("no such model")
		}
		c.actual["effort"] = "high"
	}
	c.actual[field.String()] = value
	c.announce()
	return nil, nil
}

func settings(model, effort string) kandev.Configuration {
	return kandev.Configuration{Model: model, ConfigOptions: map[string]string{"effort": effort}}
}

// moveThrough gives what each of set, set, reset and restore has prompted on.
func moveThrough(t *testing.T, eventsPerStep int) string {
	session, _ := newSession()
	host, prompts := newCached(t), []string{}
	quiet := func(outcome kandev.Outcome, err error) {
		if err != nil || outcome.Warning != nil {
			t.Fatal(err, outcome.Warning)
		}
	}
	start := func(which kandev.Start) kandev.Agent {
		agent := host.start(settings("terra", "low"))
		host.let(eventsPerStep)
		quiet(session.Initialize(t.Context(), agent, which, nil))
		return agent
	}
	agent := start(kandev.FirstStart)
	for index, rule := range []kandev.Rule{
		{Operation: kandev.Set, Model: "luna"},
		{Operation: kandev.Set, ConfigOptions: map[string]string{"effort": "max"}},
		{Operation: kandev.Keep},
		{Operation: kandev.RestoreOriginal},
	} {
		if rule.AgentName = "codex"; index == 2 {
			agent = start(kandev.ContextReset)
		}
		host.let(eventsPerStep)
		quiet(session.EnterStep(t.Context(), agent, stepWith(rule)))
		prompts = append(prompts, host.actual["model"]+"/"+host.actual["effort"])
	}
	return strings.Join(prompts, " ")
}

func TestAnAutomaticMovePromptsOnTheRightSettingsThoughTheListLags(t *testing.T) {
	const wanted = "luna/low luna/max luna/max terra/low"
	for run := range 100 {
		if got := moveThrough(t, run%5); got != wanted {
			t.Fatalf("run %d prompted on %s", run, got)
		}
	}
}

// stale answers a Set with its cache.
type stale struct{ kandev.Agent }

func (s stale) Set(ctx context.Context, field kandev.Field, value string) ([]kandev.Option, error) {
	if _, err := s.Agent.Set(ctx, field, value); err != nil {
		return nil, err
	}
	return s.Capabilities(ctx)
}

func TestCheckAgentFindsWrongWiring(t *testing.T) {
	for complaint, wire := range map[string]func(*cached, kandev.Agent) kandev.Agent{
		"<nil>":              func(_ *cached, agent kandev.Agent) kandev.Agent { return agent },
		"never a cached one": func(c *cached, agent kandev.Agent) kandev.Agent { c.let(9).Wait(); return stale{agent} },
		"AppliedProfile":     func(c *cached, _ kandev.Agent) kandev.Agent { return kandev.Lagging(c, kandev.Configuration{}) },
	} {
		err := kandevtest.CheckAgent(t.Context(), kandevtest.AgentFixture{
			Profile: settings("terra", "low"), Other: settings("luna", "max"),
			Start: func(_ context.Context, profile kandev.Configuration) (kandev.Agent, func() kandev.Configuration, error) {
				host := newCached(t)
				actual := func() kandev.Configuration { return settings(host.actual["model"], host.actual["effort"]) }
				return wire(host, host.start(profile)), actual, nil
			},
		})
		if !strings.Contains(fmt.Sprint(err), complaint) {
			t.Errorf("wanted %q, got %v", complaint, err)
		}
	}
}

func TestAPolicyIsEnforcedAndATurnBooked(t *testing.T) {
	session, _ := newSession()
	host, ctx := newCached(t), t.Context()
	agent := host.start(settings("terra", "low"))
	must(session.Initialize(ctx, agent, kandev.FirstStart, nil))
	must(session.EnterStep(ctx, agent, lunaMax))
	to := kandev.Enforcement{Policy: kandev.Policy{Require: []kandev.Requirement{{Models: []string{"luna"}}}}}

	if _, err := session.Enforce(ctx, agent, lunaMax, to); !errors.As(err, new(*kandev.Error)) {
		t.Fatal("without the workflow's name:", err)
	}
	to.Workflow = "Board"
	var held *kandev.HeldError
	if _, err := session.Enforce(ctx, agent, lunaMax, to); !errors.As(err, &held) || !held.CanWait || !strings.Contains(held.Warning.StatusMessage.Content, "unconfirmed model") {
		t.Fatal(err)
	}
	to.TakesAcknowledgements = true
	if outcome := must(session.Enforce(ctx, agent, lunaMax, to)); outcome.Warning != nil {
		t.Fatal(outcome.Warning)
	}

	host.actual["model"] = "sol"
	host.announce()
	host.let(100).Wait()
	turn := kandev.TurnEnd{IsFirst: true, Usage: &kandev.Usage{Used: 1, Size: 9, Cost: &kandev.Cost{Amount: 0.25, Currency: "USD"}}}
	outcome, booking, err := session.EndTurn(ctx, agent, turn, lunaMax)
	if err != nil || outcome.Warning.Causes[0].Cause != "drifted" || booking.Model != "sol" || booking.Usage.Cost.Amount != 0.25 {
		t.Fatal(outcome, booking, err)
	}
	causes := must(session.Enforce(ctx, agent, lunaMax, to)).Warning.Causes
	equal(t, []any{len(causes), causes[0].Cause, causes[len(causes)-1].Cause, host.actual["model"]}, []any{2, "drifted", "corrected", "luna"})
}
