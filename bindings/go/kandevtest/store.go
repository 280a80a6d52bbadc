package kandevtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"kandev-workflow/kandev"
)

// Fixture is a store on an empty database, with functions that reach the database directly. The store and the
// functions are called from several goroutines.
type Fixture struct {
	Store kandev.Store
	// Insert adds a session with exactly this text as its metadata, started after all earlier ones, and
	// with {"agent_name": "codex-acp"} as its profile snapshot.
	Insert func(taskID, sessionID, metadata string) error
	// Metadata gives the text of a session's metadata.
	Metadata func(sessionID string) (string, error)
}

// CheckStore checks the promises of [kandev.Store], and names each that is broken.
func CheckStore(ctx context.Context, fixture Fixture) error {
	var broken []error
	for _, promise := range []struct {
		text  string
		check func(*trial)
	}{
		{"a task's sessions are read, and no others", (*trial).reads},
		{"a patch sets and removes only the fields it names", (*trial).patches},
		{"other keys of the metadata stay as they are", (*trial).keepsOtherKeys},
		{"empty and null metadata count as an empty object", (*trial).takesEmptyMetadata},
		{"ids, option names and values are data", (*trial).takesAwkwardNames},
		{"the snapshot is written once", (*trial).writesSnapshotOnce},
		{"concurrent patches lose no update", (*trial).losesNoUpdate},
		{"one of several racing snapshots is kept", (*trial).settlesSnapshotRace},
		{"an unknown session is an error", (*trial).refusesUnknownSession},
		{"unreadable metadata is an error, and is never overwritten", (*trial).keepsUnreadable},
	} {
		attempt := &trial{Fixture: fixture, ctx: ctx}
		if promise.check(attempt); attempt.failure != nil {
			broken = append(broken, fmt.Errorf("%s: %w", promise.text, attempt.failure))
		}
	}
	return errors.Join(broken...)
}

const writers, rounds = 8, 25

// trial keeps the first failure of one check.
type trial struct {
	Fixture
	ctx     context.Context
	once    sync.Once
	failure error
}

func (t *trial) must(err error) {
	if err != nil {
		t.once.Do(func() { t.failure = err })
	}
}

func (t *trial) expect(what string, got, want any) {
	if !reflect.DeepEqual(got, want) {
		t.must(fmt.Errorf("%s: got %v, want %v", what, got, want))
	}
}

// add makes a session in a task of the same name.
func (t *trial) add(id, metadata string) { t.must(t.Insert(id, id, metadata)) }

func (t *trial) patch(id, patch string) { t.must(t.Store.Patch(t.ctx, id, json.RawMessage(patch))) }

func (t *trial) snapshot(id, model string) bool {
	isWritten, err := t.Store.WriteSnapshot(t.ctx, id, kandev.Configuration{Model: model})
	t.must(err)
	return isWritten
}

func (t *trial) sessions(taskID string) []kandev.SessionRow {
	rows, err := t.Store.Sessions(t.ctx, taskID)
	t.must(err)
	return rows
}

func (t *trial) parse(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	t.must(decoder.Decode(&value))
	return value
}

func (t *trial) holds(id, want string) {
	text, err := t.Metadata(id)
	t.must(err)
	t.expect("the metadata", t.parse(text), t.parse(want))
}

func race(work func(writer int)) {
	var group sync.WaitGroup
	start := make(chan struct{})
	for writer := range writers {
		group.Add(1)
		go func() {
			defer group.Done()
			<-start
			work(writer)
		}()
	}
	close(start)
	group.Wait()
}

func options(members string) string {
	return `{"runtime_config_overrides": {"config_options": {` + members + `}}}`
}

func (t *trial) reads() {
	t.must(t.Insert("read", "read-b", `{"runtime_config_overrides": {"model": "luna"}}`))
	t.must(t.Insert("read", "read-a", "{}"))
	t.add("read-other", "{}")
	rows := t.sessions("read")
	t.expect("the numbers of sessions", []int{len(rows), len(t.sessions("none"))}, []int{2, 0})
	original, err := kandev.FindOriginal(rows)
	t.must(err)
	t.expect("the session that started first", original.SessionID, "read-b")
	for _, row := range rows {
		effective, err := kandev.EffectiveConfiguration(row)
		t.must(err)
		t.expect("whether "+row.ID+" is on luna", effective.Model == "luna", row.ID == "read-b")
		t.expect("its profile", t.parse(row.AgentProfileSnapshot), t.parse(`{"agent_name": "codex-acp"}`))
	}
}

func (t *trial) patches() {
	const layer = `{"model": "sol", "mode": "plan", "config_options": {"a": "1", "b": "2"}}`
	const before = `{"runtime_config": ` + layer + `, "runtime_config_overrides": ` + layer + `}`
	t.add("patch", before)
	t.add("patch-other", before)
	t.patch("patch", `{"runtime_config": {"model": null, "config_options": {"absent": null}},
		"runtime_config_overrides": {"model": "luna", "config_options": {"a": "9", "b": null}}}`)
	t.patch("patch", "{}")
	t.holds("patch", `{"runtime_config": {"mode": "plan", "config_options": {"a": "1", "b": "2"}},
		"runtime_config_overrides": {"model": "luna", "mode": "plan", "config_options": {"a": "9"}}}`)
	t.holds("patch-other", before)
}

func (t *trial) keepsOtherKeys() {
	const others = `{"nothing": null, "large": 18446744073709551615, "nested": {"list": [1.5, {"x": null}]},
		"runtime_config_overrides": {"later": {"x": null}, "config_options": {"odd": null`
	t.add("keys", others+`}}}`)
	t.patch("keys", options(`"effort": "max"`))
	t.snapshot("keys", "sol")
	t.holds("keys", others+`, "effort": "max"}}, "original_effective_config": {"model": "sol"}}`)
}

func (t *trial) takesEmptyMetadata() {
	for _, text := range []string{"", "null", "{}", `{"runtime_config_overrides": null}`, `{"runtime_config_overrides": {"config_options": null}}`} {
		id := "empty " + text
		t.add(id, text)
		t.expect("sessions", len(t.sessions(id)), 1)
		t.patch(id, options(`"a": "1"`))
		t.holds(id, options(`"a": "1"`))
	}
}

func (t *trial) takesAwkwardNames() {
	for _, name := range []string{"a.b", "$.x[0]", "it's", `say "hi"`, `back\slash`, "{a,b}", "模型 🙂", "<&>", "'); DROP TABLE task_sessions; --"} {
		// Go writes <, & and > as escapes, and the engine doesn't.
		escaped, err := json.Marshal(name)
		t.must(err)
		t.add(name, fmt.Sprintf(`{"runtime_config": {"config_options": {%s: "old"}}}`, escaped))
		const layers = `"runtime_config_overrides": {"config_options": {%[1]q: %[1]q}}, "runtime_config": {"config_options": {`
		t.patch(name, fmt.Sprintf(`{`+layers+`%[1]q: null}}}`, name))
		t.snapshot(name, name)
		t.holds(name, fmt.Sprintf(`{`+layers+`}}, "original_effective_config": {"model": %[1]q}}`, name))
		t.expect("sessions", len(t.sessions(name)), 1)
	}
}

func (t *trial) writesSnapshotOnce() {
	t.add("once", "{}")
	t.add("once-null", `{"original_effective_config": null}`)
	answers := []bool{t.snapshot("once", "sol"), t.snapshot("once", "luna"), t.snapshot("once-null", "sol")}
	t.expect("the answers", answers, []bool{true, false, false})
	t.holds("once", `{"original_effective_config": {"model": "sol"}}`)
	t.holds("once-null", `{"original_effective_config": null}`)
}

func (t *trial) losesNoUpdate() {
	t.add("lost", "{}")
	members := make([]string, writers*rounds)
	for round := range rounds {
		race(func(writer int) {
			at := round*writers + writer
			members[at] = fmt.Sprintf(`"%d": "set"`, at)
			t.patch("lost", options(members[at]))
		})
	}
	text, err := t.Metadata("lost")
	t.must(err)
	t.expect("stored options", strings.Count(text, `"set"`), len(members))
}

func (t *trial) settlesSnapshotRace() {
	for round := range rounds {
		id, winners := fmt.Sprint("race-", round), make(chan int, writers)
		t.add(id, "{}")
		race(func(writer int) {
			if t.snapshot(id, strconv.Itoa(writer)) {
				winners <- writer
			}
		})
		close(winners)
		t.expect("the writers told that they won", len(winners), 1)
		t.holds(id, fmt.Sprintf(`{"original_effective_config": {"model": "%d"}}`, <-winners))
	}
}

func (t *trial) refusesWrites(id string) {
	patched := t.Store.Patch(t.ctx, id, json.RawMessage(options(`"a": "1"`)))
	_, written := t.Store.WriteSnapshot(t.ctx, id, kandev.Configuration{Model: "sol"})
	t.expect("whether a patch and a snapshot of "+id+" fail", []bool{patched != nil, written != nil}, []bool{true, true})
}

func (t *trial) refusesUnknownSession() { t.refusesWrites("none") }

func (t *trial) keepsUnreadable() {
	for _, text := range []string{`{"cut": `, "[1]", "7", "{unquoted: 1}"} {
		id := "unreadable " + text
		t.add(id, text)
		t.refusesWrites(id)
		stored, err := t.Metadata(id)
		t.must(err)
		t.expect("the metadata", stored, text)
	}
}
