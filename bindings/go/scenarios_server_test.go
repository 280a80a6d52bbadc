package kandev_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"kandev-workflow/kandev"
)

// A loop that has gone round this often would never end.
const mostRounds = 20

// server is a host of one task, written as docs/go.md says.
type server struct {
	t        *testing.T
	table    table
	scenario tableScenario
	rows     *taskRows
	// session has no ID before the first step.
	session  kandev.Session
	profile  kandev.Descriptor
	process  *process
	agent    kandev.Agent
	step     boardStep
	warnings map[string]bool
}

type boardStep struct {
	Name   string             `json:"name"`
	Pin    *kandev.Descriptor `json:"agent_profile,omitempty"`
	Events map[string][]struct {
		Type   string         `json:"type"`
		Config map[string]any `json:"config,omitempty"`
	} `json:"events"`
}

func newServer(t *testing.T, all table, scenario tableScenario) *server {
	s := &server{t: t, table: all, scenario: scenario, rows: &taskRows{}, warnings: map[string]bool{}}
	s.session = kandev.Session{Store: s.rows, TaskID: "task"}
	s.profile = kandev.Descriptor{AgentName: "Codex", Model: "sol"}
	if scenario.Profile != nil {
		s.profile = *scenario.Profile
	}
	return s
}

func (s *server) post(outcome kandev.Outcome) {
	if outcome.Warning == nil {
		return
	}
	for _, cause := range outcome.Warning.Causes {
		s.warnings[cause.Cause] = true
	}
	for _, failed := range outcome.Warning.Fields {
		s.warnings["field "+failed.Field.String()] = true
	}
}

func (s *server) moveTo(name string) {
	for _, text := range s.table.Board {
		s.step = boardStep{}
		if must(0, json.Unmarshal(text, &s.step)); s.step.Name == name {
			return
		}
	}
	s.t.Fatal("the board has no step", name)
}

func (s *server) startProcess() {
	options := s.table.Options
	if s.scenario.HasModeOption {
		options = append(options[:len(options):len(options)], s.table.ModeOption)
	}
	s.process = &process{defaults: options, list: options}
	for _, habit := range s.scenario.Habits {
		decodeStrictly(habit, &s.process.habits)
	}
}

// initialize gives a process that is on its defaults the profile, and then the stored settings.
func (s *server) initialize(start kandev.Start) {
	applied := kandev.Configuration{Model: s.profile.Model}
	if !offers(s.process.list[0], applied.Model) {
		applied.Model = s.scenario.FallbackModel
	}
	must(0, s.process.take("model", applied.Model))
	if s.profile.Mode != "" {
		s.process.setMode(s.profile.Mode)
	}
	s.agent = kandev.Lagging(s.process, applied)
	s.post(must(s.session.Initialize(s.t.Context(), s.agent, start, s.step)))
}

// enter makes a new session for each pin, since no scenario returns to an earlier one.
func (s *server) enter(name string) {
	s.moveTo(name)
	onEnter := map[string]map[string]any{}
	for _, action := range s.step.Events["on_enter"] {
		onEnter[action.Type] = action.Config
	}
	if s.step.Pin != nil {
		s.profile = *s.step.Pin
	}
	if s.step.Pin != nil || s.session.ID == "" {
		s.session.ID = s.rows.create(s.profile)
		s.post(must(s.session.RecordStep(s.t.Context(), s.step, kandev.FirstStart)))
		s.startProcess()
		s.initialize(kandev.FirstStart)
	} else {
		if _, resets := onEnter["reset_agent_context"]; resets {
			s.process.resetContext()
			s.initialize(kandev.ContextReset)
		}
		s.post(must(s.session.EnterStep(s.t.Context(), s.agent, s.step)))
	}
	if mode, isSet := onEnter["set_session_mode"]["mode"].(string); isSet {
		s.process.setMode(mode)
	}
}

func (s *server) restart() {
	s.startProcess()
	s.process.cents = s.process.ReopensAtCents
	s.initialize(kandev.Resume)
}

// enforce gives the hold, if no prompt may be sent.
func (s *server) enforce(prompt tablePrompt, failedOn []string) *kandev.HeldError {
	if s.scenario.Policy == nil {
		return nil
	}
	policy := must(kandev.ReadPolicy([]byte(strings.Join(s.scenario.Policy, "\n"))))
	to := kandev.Enforcement{Policy: policy, Workflow: "Board", Mode: s.process.mode, FailedOn: failedOn}
	for range mostRounds {
		outcome, err := s.session.Enforce(s.t.Context(), s.agent, s.step, to)
		s.post(outcome)
		var held *kandev.HeldError
		if !errors.As(err, &held) {
			must(0, err)
			return nil
		}
		if !held.CanWait || prompt.WithoutWaiting {
			return held
		}
		to.HasWaited = !s.waitForList()
	}
	panic("the wait never ends")
}

// waitForList reports whether the list has changed in time.
func (s *server) waitForList() bool {
	before := must(s.process.Capabilities(s.t.Context()))
	s.process.catchUp()
	return !reflect.DeepEqual(before, must(s.process.Capabilities(s.t.Context())))
}

func (s *server) prompt(prompt tablePrompt) (result promptResult) {
	var failedOn []string
	for range mostRounds {
		if held := s.enforce(prompt, failedOn); held != nil && failedOn == nil {
			return resultOfHold(held)
		} else if held != nil {
			return result
		}
		turn, step, model := bookedTurn{Met: s.process.settings()}, s.step, s.process.model()
		end, hadOutput := s.process.takeTurn()
		if prompt.HostCost != nil {
			end.Cost = &kandev.Cost{Amount: *prompt.HostCost, Currency: "USD"}
		}
		if prompt.MovedTo != "" {
			end.SentTo = model
			s.moveDuringTurn(prompt)
		}
		outcome, booking, err := s.session.EndTurn(s.t.Context(), s.agent, end, step)
		s.post(must(outcome, err))
		if turn.Booked = booking.Model; booking.Cost != nil {
			turn.Cost = &booking.Cost.Amount
		}
		result.Turns, result.End = append(result.Turns, turn), "failed"
		if end.Failure == "" {
			result.End = "answered"
		}
		if end.Failure == "" || hadOutput || s.scenario.Policy == nil {
			return result
		}
		failedOn = append(failedOn, booking.SentTo, booking.Model)
	}
	panic("the prompt is resent without end")
}

func (s *server) moveDuringTurn(prompt tablePrompt) {
	if !prompt.ByRecordStep {
		s.enter(prompt.MovedTo)
		return
	}
	s.moveTo(prompt.MovedTo)
	s.post(must(s.session.RecordStep(s.t.Context(), s.step, kandev.Resume)))
}

func resultOfHold(held *kandev.HeldError) promptResult {
	result := promptResult{End: "held"}
	if held.CanWait {
		result.End = "can_wait"
	}
	for _, shortfall := range held.Shortfalls {
		result.Unmet = append(result.Unmet, shortfall.What)
	}
	return result
}

// taskRows is a store with all sessions of one task. A session's id is its index.
type taskRows struct {
	metadata []*memory
	profiles []string
}

func (r *taskRows) create(profile kandev.Descriptor) string {
	metadata := map[string]any{}
	if len(r.metadata) == 0 {
		metadata["origin"] = "task_initial"
	}
	snapshot := must(json.Marshal(map[string]string{"agent_name": "codex-acp", "model": profile.Model}))
	r.metadata, r.profiles = append(r.metadata, &memory{metadata}), append(r.profiles, string(snapshot))
	return strconv.Itoa(len(r.metadata) - 1)
}

func (r *taskRows) Sessions(context.Context, string) (rows []kandev.SessionRow, _ error) {
	for index, session := range r.metadata {
		metadata := string(must(json.Marshal(session.metadata)))
		rows = append(rows, kandev.SessionRow{ID: strconv.Itoa(index), Metadata: metadata, AgentProfileSnapshot: r.profiles[index]})
	}
	return rows, nil
}

func (r *taskRows) Patch(ctx context.Context, id string, patch json.RawMessage) error {
	return r.metadata[must(strconv.Atoi(id))].Patch(ctx, id, patch)
}

func (r *taskRows) WriteSnapshot(ctx context.Context, id string, snapshot kandev.Configuration) (bool, error) {
	return r.metadata[must(strconv.Atoi(id))].WriteSnapshot(ctx, id, snapshot)
}
