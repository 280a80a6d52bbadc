package kandev_test

import (
	"context"
	"encoding/json"
	"testing"

	"kandev-workflow/kandev"
)

type memoryWithHistory struct {
	*memory
	events []kandev.Event
}

func (m *memoryWithHistory) PatchWithEvents(ctx context.Context, id string, patch json.RawMessage, events []kandev.Event) error {
	m.events = append(m.events, events...)
	return m.Patch(ctx, id, patch)
}

func TestATurnsOwnCostReachesTheHistory(t *testing.T) {
	session, memory := newSession()
	store, cost := &memoryWithHistory{memory: memory}, &kandev.Cost{Amount: 0.25, Currency: "USD"}
	session.Store = store
	if _, _, err := session.EndTurn(t.Context(), newAgent(), kandev.TurnEnd{Cost: cost}, nil); err != nil {
		t.Fatal(err)
	}
	equal(t, store.events[len(store.events)-1].Cost, cost)
}
