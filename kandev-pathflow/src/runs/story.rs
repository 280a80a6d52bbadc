//! Reads one way of a search as a [`Run`]: what the task has at its end, and which steps decided that.

use kandev_acp_model::Field;

use super::columns::Change;
use super::search::Search;
use super::task::RuleFate;
use super::{Basis, NamedStep, RuleValue, Run, RunCause};

impl Search<'_, 1> {
    /// The run after the entry with this number; `None` if no session is followed by then. It doesn't compare the hosts.
    pub(super) fn run(&self, last: u32) -> Option<Run<'_>> {
        let (columns, way) = (&self.machine.columns, self.way(last));
        let last = &self.entries[last as usize];
        let [task] = self.node(last).tasks;
        let (launch, followed) = (&columns.launches[task.watched], task.followed()?);

        // What chose the session's profile, or restored it.
        let mut decided: (Basis, Option<NamedStep<'_>>) = (Basis::Picked, None);
        let (mut rule_values, mut snapshot) = (Vec::<RuleValue<'_>>::new(), None);
        let (mut first_session, mut quirk) = (None, None);
        for entry in &way {
            let [effect] = entry.effects;
            quirk = effect.quirk.or(quirk);
            let Some(column) = self.column(self.node(entry).at[0]) else { continue };
            if effect.opens_task && entry.previous.is_some() {
                first_session = Some(column.named);
            }
            if !effect.is_in_followed {
                continue;
            }
            let routing = column.routing(task.runner);
            let is_asked_for =
                routing.demand.profile == launch.profile || routing.demand.target.is_some();
            match routing
                .basis
                .filter(|_| is_asked_for && effect.via.is_some_and(|via| via.may_switch()))
            {
                Some(Basis::Default) if decided.0 == Basis::Restore => {}
                Some(Basis::Default) => decided = (Basis::Default, None),
                Some(basis) => decided = (basis, Some(column.named)),
                None if effect.opens_task
                    && launch.profile.is_some()
                    && launch.profile == routing.default =>
                {
                    decided = (Basis::Default, None);
                }
                None => {}
            }
            match (effect.rule, column.change_for(launch)) {
                (RuleFate::Applied, Some(Change::Set(values))) => {
                    for (field, value) in columns.values[values].fields() {
                        rule_values.retain(|earlier| earlier.field != field);
                        rule_values.push(RuleValue { field, value, source: column.named });
                    }
                }
                (RuleFate::Applied, _) => {
                    (decided, rule_values) = ((Basis::Restore, Some(column.named)), Vec::new())
                }
                // Before Kandev has a snapshot, a restore changes nothing.
                (RuleFate::Missed, _) => rule_values = snapshot.clone().unwrap_or(rule_values),
                _ => {}
            }
            if effect.takes_snapshot {
                snapshot = Some(Vec::from_iter(
                    rule_values.iter().filter(|set| set.field == Field::Model).cloned(),
                ));
            }
        }

        let set_model = rule_values.iter().find(|set| set.field == Field::Model);
        let (basis, source) = set_model.map_or(decided, |set| (Basis::Set, Some(set.source)));
        let has_launch_model =
            columns.values[followed.values].model == columns.values[launch.values].model;
        Some(Run {
            setup: self.machine.setup(task)?,
            in_original: followed.is_original,
            in_other: !followed.is_original,
            is_picked: launch.profile.is_none(),
            has_profile_of_step: self
                .column(self.node(last).at[0])?
                .routing(task.runner)
                .demand
                .profile
                == launch.profile,
            is_terminal: launch.is_terminal,
            is_on_first_model: task.started()?.starts_alike && has_launch_model,
            cause: if launch.is_fallback { RunCause::FallbackModel } else { last.cause },
            basis,
            source,
            rule_values,
            skips_rule: last.effects[0].rule == RuleFate::Skipped,
            path: self.columns_along(way, 0).into_iter().map(|column| column.named).collect(),
            first_session,
            quirk,
            is_only_on_kandev: false,
            is_only_on_engine: false,
        })
    }
}
