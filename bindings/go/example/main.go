// A Kandev server in miniature. It takes one task through set, a restart and restore, in SQLite.
//
//	example DATABASE
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"

	"kandev-workflow/kandev"
)

func step(name string, rule kandev.Rule) kandev.Step {
	return kandev.Step{ID: name, Name: name, Events: map[string][]kandev.Action{"on_enter": {kandev.ConfigureSession(rule)}}}
}

var (
	implement = step("Implement", kandev.Rule{AgentName: "codex", Operation: kandev.Set, Model: "luna", ConfigOptions: map[string]string{"effort": "max"}})
	review    = step("Review", kandev.Rule{AgentName: "codex", Operation: kandev.RestoreOriginal})
)

// conversation is one session with its agent.
type conversation struct {
	// lock lets one operation run at a time: a start, a step entry, or a person's choice.
	lock    sync.Mutex
	session kandev.Session
	agent   *agent
}

// start stands for launching an agent process and applying its profile.
func (c *conversation) start(ctx context.Context, start kandev.Start, model, effort string) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.agent = &agent{model: model, effort: effort}
	outcome, err := c.session.Initialize(ctx, c.agent, start, nil)
	return c.show(string(start), outcome, err)
}

func (c *conversation) enter(ctx context.Context, step kandev.Step) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	outcome, err := c.session.EnterStep(ctx, c.agent, step)
	return c.show(step.Name, outcome, err)
}

func (c *conversation) show(what string, outcome kandev.Outcome, err error) error {
	if err != nil {
		return err
	}
	fmt.Printf("%-10s model=%s effort=%s\n", what, c.agent.model, c.agent.effort)
	if outcome.Warning != nil {
		fmt.Println("  warning:", outcome.Warning.StatusMessage.Content)
	}
	return nil
}

func run(ctx context.Context, path string) error {
	store, err := open(ctx, path)
	if err != nil {
		return err
	}
	defer store.db.Close()
	if err := store.createSession(ctx, "task", "session", "codex-acp"); err != nil {
		return err
	}
	task := &conversation{session: kandev.Session{Store: store, TaskID: "task", ID: "session"}}
	if err := task.start(ctx, kandev.FirstStart, "sol", "high"); err != nil {
		return err
	}
	if err := task.enter(ctx, implement); err != nil {
		return err
	}
	// The agent restarts, and its defaults have changed meanwhile.
	if err := task.start(ctx, kandev.Resume, "terra", "low"); err != nil {
		return err
	}
	return task.enter(ctx, review)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: example DATABASE")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
