//! Reads one way of a search as a [`Run`]: what the task has at its end, and which steps decided that.
//!
//! A task in the search holds its settings, but not where they came from, since that would make many more states. So the
//! way is replayed from the task's creation, and a [`Story`] notes each step that chose the profile or applied a rule.

use kandev_acp_model::Field;

use super::columns::{Change, Column, Columns, Launch, Routing};
use super::search::Search;
use super::task::{Effect, RuleFate};
use super::{Basis, NamedStep, RuleValue, Run, RunCause};

/// Where the followed session's settings have come from, on the part of a way that has been replayed.
struct Story<'a> {
    /// What chose the session's profile, or restored its settings.
    basis: Basis,
    /// The step where that happened.
    source: Option<NamedStep<'a>>,
    /// The values that rules have set, and that are still in force.
    rule_values: Vec<RuleValue<'a>>,
    /// The rule values that Kandev's snapshot holds; `None` until Kandev takes a late snapshot.
    snapshot: Option<Vec<RuleValue<'a>>>,
}

impl<'a> Story<'a> {
    /// Notes what has put the task into the followed session in this column.
    fn note_routing(
        &mut self,
        column: &Column<'a>,
        routing: &Routing,
        launch: &Launch,
        effect: Effect,
    ) {
        let is_asked_for =
            routing.demand.profile == launch.profile || routing.demand.target.is_some();
        let may_switch = effect.via.is_some_and(|via| via.may_switch());
        let step_basis = if is_asked_for && may_switch { routing.basis } else { None };
        let opens_on_default =
            effect.opens_task && launch.profile.is_some() && launch.profile == routing.default;
        match step_basis {
            Some(Basis::Default) if self.basis == Basis::Restore => {}
            Some(Basis::Default) => self.decide(Basis::Default, None),
            Some(basis) => self.decide(basis, Some(column.named)),
            None if opens_on_default => self.decide(Basis::Default, None),
            None => {}
        }
    }

    /// Notes what became of this column's rule, and any snapshot that was taken after it.
    fn note_rule(
        &mut self,
        columns: &'a Columns<'a>,
        column: &Column<'a>,
        launch: &Launch,
        effect: Effect,
    ) {
        match (effect.rule, column.change_for(launch)) {
            (RuleFate::Applied, Some(Change::Set(values))) => {
                for (field, value) in columns.values[values].fields() {
                    self.rule_values.retain(|earlier| earlier.field != field);
                    self.rule_values.push(RuleValue { field, value, source: column.named });
                }
            }
            (RuleFate::Applied, _) => {
                self.decide(Basis::Restore, Some(column.named));
                self.rule_values.clear();
            }
            (RuleFate::Missed, _) => {
                // Before Kandev has a snapshot, a restore changes nothing.
                if let Some(snapshot) = &self.snapshot {
                    self.rule_values.clone_from(snapshot);
                }
            }
            _ => {}
        }
        if effect.takes_snapshot {
            let models = self.rule_values.iter().filter(|set| set.field == Field::Model);
            self.snapshot = Some(models.cloned().collect());
        }
    }

    fn decide(&mut self, basis: Basis, source: Option<NamedStep<'a>>) {
        self.basis = basis;
        self.source = source;
    }
}

impl Search<'_, 1> {
    /// The run after the entry with this number; `None` if no session is followed by then.
    /// The caller fills in the fields that compare the hosts.
    pub(super) fn run(&self, last: u32) -> Option<Run<'_>> {
        let columns = &self.machine.columns;
        let way = self.way(last);
        let last = &self.entries[last as usize];
        let [task] = self.node(last).tasks;
        let launch = &columns.launches[task.watched];
        let followed = task.followed()?;

        let mut story =
            Story { basis: Basis::Picked, source: None, rule_values: Vec::new(), snapshot: None };
        let mut first_session = None;
        let mut quirk = None;
        for entry in &way {
            let [effect] = entry.effects;
            quirk = effect.quirk.or(quirk);
            let Some(column) = self.column(self.node(entry).stop[0]) else { continue };
            if effect.opens_task && entry.previous.is_some() {
                first_session = Some(column.named);
            }
            if effect.is_in_followed {
                story.note_routing(column, column.routing(task.runner), launch, effect);
                story.note_rule(columns, column, launch, effect);
            }
        }
        // A model that a rule has set counts for more than whatever chose the profile.
        if let Some(set) = story.rule_values.iter().find(|set| set.field == Field::Model) {
            story.decide(Basis::Set, Some(set.source));
        }

        let last_column = self.column(self.node(last).stop[0])?;
        let has_launch_model =
            columns.values[followed.values].model == columns.values[launch.values].model;
        Some(Run {
            setup: self.machine.setup(task)?,
            in_original: followed.is_original,
            in_other: !followed.is_original,
            is_picked: launch.profile.is_none(),
            has_profile_of_step: last_column.routing(task.runner).demand.profile == launch.profile,
            is_terminal: launch.is_terminal,
            is_on_first_model: task.started()?.starts_alike && has_launch_model,
            cause: if launch.is_fallback { RunCause::FallbackModel } else { last.cause },
            basis: story.basis,
            source: story.source,
            rule_values: story.rule_values,
            skips_rule: last.effects[0].rule == RuleFate::Skipped,
            path: self.columns_along(way, 0).into_iter().map(|column| column.named).collect(),
            first_session,
            quirk,
            is_only_on_kandev: false,
            is_only_on_engine: false,
        })
    }
}
