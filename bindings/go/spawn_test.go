package kandev_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"kandev-workflow/kandev"
)

// senders is a launcher whose sessions are named after their tasks.
type senders struct {
	board
	launched *kandev.Launch
}

func (senders) Task(context.Context, string) (*kandev.Task, error) {
	return &kandev.Task{PrimaryProfileID: "primary"}, nil
}

func (senders) Session(_ context.Context, id string) (*kandev.SessionProfile, error) {
	return &kandev.SessionProfile{TaskID: id, AgentProfileID: "sender"}, nil
}

func (s senders) Launch(ctx context.Context, launch kandev.Launch) (kandev.Spawned, error) {
	*s.launched = launch
	return s.board.Launch(ctx, launch)
}

func TestTheHandlersPayloadNamesASenderWhoseSessionIsVerified(t *testing.T) {
	launcher := senders{launched: &kandev.Launch{}}
	payload := func(session string) []byte {
		return fmt.Appendf(nil, `{"prompt": "Go", "task_id": "own", "sender_task_id": "own", "sender_session_id": %q}`, session)
	}
	for session, want := range map[string][]string{"own": {"sender", "own"}, "foreign": {"primary", ""}} {
		spawned := must(kandev.Spawn(t.Context(), launcher, kandev.Caller{}, payload(session)))
		equal(t, []string{spawned.AgentProfileID, launcher.launched.Caller.SessionID}, want)
	}
	var failed *kandev.SpawnError
	if _, err := kandev.Spawn(t.Context(), launcher, kandev.Caller{TaskID: "other"}, payload("own")); !errors.As(err, &failed) || failed.Code != "BAD_REQUEST" {
		t.Error(err)
	}
}
