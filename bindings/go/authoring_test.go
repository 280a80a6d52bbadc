package kandev_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"kandev-workflow/kandev"
)

var (
	pinned    = must(os.ReadFile("../../examples/pinned-profiles.yml"))
	forgotten = must(os.ReadFile("../../examples/forgotten-restore.yml"))
)

func TestRouteKeepsReusesOrCreates(t *testing.T) {
	steps := []byte(`[{"name": "A", "position": 0, "agent_profile_id": "p"}, {"name": "B", "position": 1, "agent_profile_id": "q"}]`)
	first := kandev.TaskSession{ID: "first", ProfileID: "p", IsOriginal: true, IsActive: true}
	entry := kandev.Entry{Step: 1, Sessions: []kandev.TaskSession{first}}
	equal(t, must(kandev.Route(steps, entry)), kandev.Routing{Arrival: kandev.SessionCreated, ProfileID: "q", RunsOnEnter: true})
	entry.Sessions = append(entry.Sessions, kandev.TaskSession{ID: "parked", ProfileID: "q"})
	entry.Via = kandev.ViaTurnStart
	equal(t, must(kandev.Route(steps, entry)), kandev.Routing{Arrival: kandev.SessionReused, SessionID: "parked"})
	entry.Via = kandev.ViaEvent
	equal(t, must(kandev.Route(steps, entry)), kandev.Routing{Arrival: kandev.SessionKept, SessionID: "first"})
}

func TestAMigrationSavesConversationsAndChangesNoModel(t *testing.T) {
	migrated := must(kandev.Migrate(pinned, kandev.MigrateOptions{}))
	before, after := must(kandev.Explain(pinned, kandev.ExplainOptions{})), must(kandev.Explain([]byte(migrated.Document), kandev.ExplainOptions{}))
	report := migrated.Workflows[0]
	equal(t, []int{report.ConversationsBefore, report.ConversationsAfter}, []int{before.Conversations, after.Conversations})
	equal(t, after.Conversations < before.Conversations, true)
	equal(t, []string{after.Steps[1].MayRunWith[0].Model, after.Steps[1].MayRunWith[0].Basis}, []string{before.Steps[1].MayRunWith[0].Model, "set"})
}

func TestEditsShowInTheDiff(t *testing.T) {
	fixed := must(kandev.Fix(forgotten, kandev.RestoreOriginal, kandev.FixOptions{}))
	equal(t, []any{fixed.Added[0].Step, fixed.Added[0].Rule.Operation}, []string{"Plan", "restore_original"}) // a card can be dragged back
	byHand := forgotten
	for _, added := range fixed.Added {
		byHand = []byte(must(kandev.SetRule(byHand, kandev.StepRef{Step: added.Step}, added.Rule, nil)).Document)
	}
	equal(t, string(byHand), fixed.Document)
	review := kandev.StepRef{Step: "Review"}
	equal(t, must(kandev.RemoveRule([]byte(fixed.Document), review, "codex", nil)).Changed[0].Step, "Review")

	replaced := must(kandev.ReplaceModel(forgotten, "codex", "gpt-6-luna", "next", nil))
	difference := must(kandev.Diff(forgotten, []byte(replaced.Document), nil, nil))
	equal(t, []any{difference.Changes[0].Step, strings.Contains(difference.Markdown, "next")}, []any{"Plan", true})

	var failed *kandev.Error
	if _, err := kandev.Fix(forgotten, kandev.Set, kandev.FixOptions{}); !errors.As(err, &failed) || failed.Code != "invalid_request" {
		t.Error(err)
	}
}

func TestSavingAStepChecksOnlyWhatKandevChecks(t *testing.T) {
	equal(t, kandev.ValidateStep([]byte(`{"wip_limit": -1}`)) == nil, true)
	equal(t, errors.As(kandev.ValidateStep([]byte("{")), new(*kandev.ValidationError)), true)
	equal(t, kandev.ValidateStep(struct{ Name, Events any }{"Untagged", lunaMax.Events}) == nil, false)
}

func TestATieBetweenProfilesIsReported(t *testing.T) {
	export := []byte(`{"version": 1, "type": "kandev_workflow", "workflows": [{"name": "W", "steps": [{"name": "A", "agent_profile": {"agent_name": "Codex"}}]}]}`)
	codex := kandev.Descriptor{AgentName: "Codex"}
	stored := must(kandev.ToStored(export, kandev.Import{StepIDs: []string{"a"}, Profiles: []kandev.Profile{{ID: "p", Descriptor: codex}, {ID: "q", Descriptor: codex}}}))
	equal(t, []string{stored.Problems[0].Code, stored.Problems[0].Message}, []string{"ambiguous-profile", "`A` got profile `p`, but also matches `q`"})
}

func TestCoverageReachesExplainDiffAndFix(t *testing.T) {
	dragged := kandev.Coverage{Moves: "any"}
	plan := must(kandev.Explain(forgotten, kandev.ExplainOptions{Coverage: dragged, Policy: &kandev.Policy{Agents: []string{"codex"}}})).Steps[0]
	equal(t, []string{plan.MayRunWith[0].Family, plan.MayRunWith[1].Model}, []string{"codex-acp", "gpt-6-luna"})
	replaced := []byte(must(kandev.ReplaceModel(forgotten, "codex", "gpt-6-luna", "next", nil)).Document)
	equal(t, must(kandev.DiffWith(forgotten, replaced, kandev.CheckOptions{Coverage: dragged})).Changes[0].Step, "Plan")
	policy := must(kandev.ReadPolicy([]byte(`moves = "any"`)))
	options := kandev.FixOptions{CheckOptions: kandev.CheckOptions{Policy: &policy}}
	equal(t, must(kandev.Fix(forgotten, kandev.Keep, options)).Added[0].Step, "Plan")
}
