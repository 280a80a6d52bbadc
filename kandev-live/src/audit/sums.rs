//! Sums turns by step and model, by day, and by task.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::civil::Date;

use super::auditor::Booking;
use super::places::{Place, Places};
use super::{Audit, DayUsage, Group, GroupBy, LoopingTask, Return, StepUsage, Tally};
use crate::database::task_log::{TaskLog, Turn};

const DEAREST_TASKS: usize = 10;
const LOOPING_TASKS: usize = 100;

/// The sums of the task whose turns are being read.
#[derive(Clone, Default)]
struct TaskSums {
    all: Tally,
    /// For each place that the task has worked in, how often it has come back.
    returns: BTreeMap<usize, usize>,
    last_place: Option<usize>,
    /// Whether the task had worked in `last_place` before this stay.
    is_repeating: bool,
    /// The turns in the stays after a return.
    repeated: Tally,
}

/// A step's turns on one model, in one currency.
#[derive(Clone)]
struct Row {
    usage: StepUsage,
    /// The number of the last task that the row has counted.
    last_task: usize,
}

impl Row {
    fn new(place: &Place, turn: &Turn) -> Self {
        let usage = StepUsage {
            workspace: place.workspace.clone(),
            workflow: place.workflow.clone(),
            step: place.name.clone(),
            step_id: place.id.clone(),
            family: turn.family.clone(),
            model: turn.model.clone(),
            ..StepUsage::default()
        };
        Self { usage, last_task: 0 }
    }

    fn takes(&self, turn: &Turn) -> bool {
        if self.usage.family != turn.family || self.usage.model != turn.model {
            return false;
        }
        match (&self.usage.tally.cost, &turn.cost) {
            (Some(sum), Some(cost)) => sum.currency() == cost.currency(),
            _ => true,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Sums {
    by: GroupBy,
    /// By place.
    rows: BTreeMap<usize, Vec<Row>>,
    /// By day, an entry for each model.
    days: BTreeMap<Option<Date>, Vec<DayUsage>>,
    task: TaskSums,
    /// Every task if the audit groups by task, and otherwise only the dearest.
    tasks: Vec<Group>,
    looping_tasks: Vec<LoopingTask>,
    looping_task_count: usize,
    repeated: Tally,
}

/// Sorts by cost, or where there is none by tokens and turns. Equals keep their order.
fn dearest_first<T>(items: &mut [T], tally: impl Fn(&T) -> &Tally) {
    items.sort_by_key(|item| {
        let Tally { cost, tokens, turns, .. } = tally(item);
        // Floats that aren't negative sort as their bits do.
        Reverse((
            cost.as_ref().map(|cost| cost.amount().to_bits()),
            tokens.map(|tokens| tokens.total()),
            *turns,
        ))
    });
}

/// Drops all but the dearest few, though only once there are twice as many.
fn thin_out<T>(items: &mut Vec<T>, most: usize, tally: impl Fn(&T) -> &Tally) {
    if items.len() >= 2 * most {
        dearest_first(items, tally);
        items.truncate(most);
    }
}

impl Sums {
    pub(super) fn new(by: GroupBy) -> Self {
        Self { by, ..Self::default() }
    }

    /// Notes where the present task works, also before the period. Only a return within the period is counted.
    pub(super) fn visit(&mut self, place: usize, is_in_period: bool) {
        let task = &mut self.task;
        if task.last_place == Some(place) {
            return;
        }
        task.last_place = Some(place);
        task.is_repeating = task.returns.contains_key(&place);
        let returns = task.returns.entry(place).or_default();
        if task.is_repeating && is_in_period {
            *returns += 1;
        }
    }

    pub(super) fn add(&mut self, booking: &Booking<'_>, places: &Places) {
        let turn = booking.turn;
        let rows = self.rows.entry(booking.place).or_default();
        let index = match rows.iter().position(|row| row.takes(turn)) {
            Some(index) => index,
            None => {
                rows.push(Row::new(&places.all[booking.place], turn));
                rows.len() - 1
            }
        };
        let row = &mut rows[index];
        if booking.is_first_of_task(&mut row.last_task) {
            row.usage.tasks += 1;
        }
        row.usage.tally.add(booking);

        let models = self.days.entry(booking.day).or_default();
        match models.iter_mut().find(|usage| usage.model == turn.model) {
            Some(usage) => usage.tally.add(booking),
            None => models.push(DayUsage { model: turn.model.clone(), tally: Tally::of(booking) }),
        }
        self.task.all.add(booking);
        if self.task.is_repeating {
            self.task.repeated.add(booking);
        }
    }

    pub(super) fn finish_task(&mut self, task: &TaskLog, places: &Places) {
        let TaskSums { all, returns, repeated, .. } = std::mem::take(&mut self.task);
        if all.turns == 0 {
            return;
        }
        let name = task.title.clone().unwrap_or_else(|| task.id.clone());
        self.tasks.push(Group { name, id: Some(task.id.clone()), tally: all });
        if self.by != GroupBy::Task {
            thin_out(&mut self.tasks, DEAREST_TASKS, |task| &task.tally);
        }
        let mut returns = Vec::from_iter(returns.into_iter().filter(|(_, times)| *times > 0));
        if returns.is_empty() {
            return;
        }
        returns.sort_by_key(|(_, times)| Reverse(*times));
        let returns = returns
            .into_iter()
            .map(|(place, times)| Return { step: places.all[place].name.clone(), times });
        self.looping_task_count += 1;
        self.repeated.merge(&repeated);
        self.looping_tasks.push(LoopingTask {
            task_id: task.id.clone(),
            task_title: task.title.clone(),
            returns: returns.collect(),
            tally: repeated,
        });
        thin_out(&mut self.looping_tasks, LOOPING_TASKS, |task| &task.tally);
    }

    pub(super) fn finish(mut self, audit: &mut Audit) {
        for mut rows in self.rows.into_values() {
            rows.sort_by_key(|row| (Reverse(row.usage.tally.turns), row.usage.model.clone()));
            audit.usage.extend(rows.into_iter().map(|row| row.usage));
        }
        for row in &audit.usage {
            audit.total.merge(&row.tally);
        }
        audit.days = self.days.into_values().flatten().collect();
        dearest_first(&mut self.tasks, |task| &task.tally);
        audit.dearest_tasks = self.tasks.iter().take(DEAREST_TASKS).cloned().collect();
        audit.groups = if self.by == GroupBy::Task { self.tasks } else { audit.grouped(self.by) };

        dearest_first(&mut self.looping_tasks, |task| &task.tally);
        self.looping_tasks.truncate(LOOPING_TASKS);
        audit.loops.dearest = self.looping_tasks;
        audit.loops.tasks = self.looping_task_count;
        audit.loops.tally = self.repeated;
    }
}

impl Audit {
    /// The audit's turns in groups, the dearest first. Grouping by task gives only the dearest tasks.
    pub(super) fn grouped(&self, by: GroupBy) -> Vec<Group> {
        let known = |name: &Option<String>| name.clone().unwrap_or_else(|| "unknown".to_owned());
        let has_several_workspaces = self.has_several_workspaces();
        let workflow = |row: &StepUsage| match &row.workspace {
            Some(workspace) if has_several_workspaces => {
                format!("{workspace} / {}", known(&row.workflow))
            }
            _ => known(&row.workflow),
        };
        let has_several_workflows =
            self.usage.windows(2).any(|two| workflow(&two[0]) != workflow(&two[1]));
        let step = |row: &StepUsage| {
            if has_several_workflows {
                format!("{} / {}", workflow(row), row.step_label())
            } else {
                row.step_label().to_owned()
            }
        };
        let rows = self.usage.iter();
        let parts: Vec<(String, Option<String>, &Tally)> = match by {
            GroupBy::Task => return self.dearest_tasks.clone(),
            GroupBy::Step => rows.map(|row| (step(row), row.step_id.clone(), &row.tally)).collect(),
            GroupBy::Workflow => rows.map(|row| (workflow(row), None, &row.tally)).collect(),
            GroupBy::Model => rows.map(|row| (known(&row.model), None, &row.tally)).collect(),
            GroupBy::Day => {
                let day =
                    |usage: &DayUsage| known(&usage.tally.first_day.map(|day| day.to_string()));
                self.days.iter().map(|usage| (day(usage), None, &usage.tally)).collect()
            }
        };
        let mut groups: Vec<Group> = Vec::new();
        let mut indices = HashMap::new();
        for (name, id, tally) in parts {
            let index = *indices.entry((name.clone(), id.clone())).or_insert(groups.len());
            if index == groups.len() {
                groups.push(Group { name, id, tally: Tally::default() });
            }
            groups[index].tally.merge(tally);
        }
        dearest_first(&mut groups, |group| &group.tally);
        groups
    }

    pub(super) fn has_several_workspaces(&self) -> bool {
        let mut names = self.usage.iter().filter_map(|row| row.workspace.as_ref());
        names.next().is_some_and(|first| names.any(|other| other != first))
    }
}
