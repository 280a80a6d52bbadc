package kandev_test

import (
	"context"
	"errors"
	"fmt"

	"kandev-workflow/kandev"
)

func ExampleValidateStep() {
	rule := kandev.Rule{AgentName: "codex", Operation: "restore"}
	step := kandev.Step{Name: "Review", Events: map[string][]kandev.Action{"on_enter": {kandev.ConfigureSession(rule)}}}

	var invalid *kandev.ValidationError
	if errors.As(kandev.ValidateStep(step), &invalid) {
		fmt.Println(invalid.Problems[0].Code, "-", invalid.Problems[0].Help)
	}
	// Output: invalid-operation - did you mean `restore_original`?
}

func ExampleCheck() {
	findings, err := kandev.Check([]byte(`
- name: Plan
- name: Implement
  position: 1
  events:
    on_enter: [{type: configure_session, config: {rules: [{agent_name: codex, operation: set, model: luna}]}}]
    on_turn_complete: [{type: move_to_next}]
- {name: Review, position: 2}
`), kandev.CheckOptions{})

	fmt.Println(findings[0].Line, findings[0].Message, err)
	// Output: 8 `Review` may run `codex-acp` with model `luna` from `Implement` <nil>
}

func ExampleSession_EnterStep() {
	session, _ := newSession() // With the host's own Store.
	agent := newAgent()        // The host's own Agent.
	ctx := context.Background()
	if _, err := session.Initialize(ctx, agent, kandev.FirstStart, nil); err != nil {
		panic(err)
	}

	rule := kandev.Rule{AgentName: "codex", Operation: kandev.Set, Model: "nova", ConfigOptions: map[string]string{"effort": "max"}}
	outcome, err := session.EnterStep(ctx, agent, stepWith(rule))
	if err != nil {
		panic(err)
	}
	fmt.Println(outcome.Warning.StatusMessage.Content)
	// Output: Session settings for `codex-acp` in step `Implement`: the model is `sol`, not `nova` (the agent does not offer that value, only `sol`, `luna`). As asked, `effort` is `max`.
}

func ExampleSpawn() {
	caller := kandev.Caller{TaskID: "task", SessionID: "session"}
	arguments := map[string]any{"prompt": "Review this", "agent_profile_id": "cheap", "name": "Helper"}

	spawned, err := kandev.Spawn(context.Background(), board{}, caller, arguments)
	fmt.Println(spawned.AgentProfileID, err)
	// Output: reviewer <nil>
}
