//! Takes each task's turns through the sums and the judge. It remembers no task once that is done.

use std::time::SystemTime;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use kandev_lint::UnplacedFile;

use super::causes::Explanation;
use super::estimates::Estimates;
use super::judge::Case;
use super::origins::{Running, Trace};
use super::places::Places;
use super::sums::Sums;
use super::surprises::Surprises;
use super::{Audit, AuditOptions};
use crate::database::task_log::{Happening, Listener, StepKey, TaskLog, Turn};

/// A turn, and where it is counted.
pub(super) struct Booking<'a> {
    pub(super) task: &'a TaskLog,
    /// Counts the tasks from 1, in the order in which they come.
    task_number: usize,
    pub(super) turn: &'a Turn,
    pub(super) at: Option<SystemTime>,
    pub(super) day: Option<Date>,
    pub(super) place: usize,
}

impl Booking<'_> {
    /// Whether a row has yet to count this task. `last_task`, the number of the last that it counted, is updated.
    pub(super) fn is_first_of_task(&self, last_task: &mut usize) -> bool {
        std::mem::replace(last_task, self.task_number) != self.task_number
    }

    pub(super) fn title(&self) -> &str {
        self.task.title.as_deref().unwrap_or(&self.task.id)
    }
}

#[derive(Clone)]
pub(super) struct Auditor {
    places: Places,
    options: AuditOptions,
    time_zone: TimeZone,
    pub(super) has_met_workflow: bool,
    /// The first workflow with a turn that the requirements with `files` could not be applied to, and why.
    pub(super) unplaced: Option<(String, UnplacedFile)>,
    /// Whether a turn without a step is one of a quick chat, as opposed to one whose step wasn't recorded.
    records_moves: bool,
    tasks: usize,
    audit: Audit,
    sums: Sums,
    estimates: Estimates,
    surprises: Surprises,
}

impl Listener for Auditor {
    fn hear(&mut self, task: TaskLog) {
        self.tasks += 1;
        let mut trace = Trace::new(&task, &self.places);
        for (at, happening) in &task.happenings {
            match happening {
                Happening::Move(arrival) => trace.enter(arrival, *at, &self.places),
                Happening::RuleWarning(step_id) => trace.note_warning(step_id),
                Happening::Turn(turn) => self.add(&task, &mut trace, turn, *at),
            }
        }
        self.sums.finish_task(&task, &self.places);
    }
}

impl Auditor {
    /// `audit` comes with the parts that don't depend on any turn, such as its scope.
    pub(super) fn new(
        places: Places,
        options: AuditOptions,
        records_moves: bool,
        audit: Audit,
    ) -> Self {
        Self {
            places,
            time_zone: options.zone(),
            sums: Sums::new(options.by),
            options,
            has_met_workflow: false,
            unplaced: None,
            records_moves,
            tasks: 0,
            audit,
            estimates: Estimates::default(),
            surprises: Surprises::default(),
        }
    }

    fn add(&mut self, task: &TaskLog, trace: &mut Trace<'_>, turn: &Turn, at: Option<SystemTime>) {
        let arrival = trace
            .arrival()
            .filter(|arrival| matches!(&turn.step, Some(StepKey::Id(id)) if *id == arrival.to));
        let place = self.places.find(&turn.step, arrival.map(|arrival| arrival.workflow.as_str()));
        let forbidden = self.on_forbidden_model(turn, at, place, trace);
        let turn = forbidden.as_ref().unwrap_or(turn);
        let dragged_from = trace.step_left_without_turn().and_then(|id| self.places.index_of(id));
        // A turn that is dated by its end may have begun in the step that the card was dragged from.
        let may_have_broken_earlier_step = turn.is_dated_by_its_end
            && dragged_from.is_some_and(|earlier| self.breaks_policy(turn, at, earlier, trace));
        let last_model = trace.last_model(&turn.session).map(str::to_owned);
        let running = trace.run(turn, &mut self.places);

        let timestamp = at.and_then(|at| jiff::Timestamp::try_from(at).ok());
        let day = timestamp.map(|timestamp| self.time_zone.to_datetime(timestamp).date());
        let booking = Booking { task, task_number: self.tasks, turn, at, day, place };
        let AuditOptions { since, until, workflow, .. } = &self.options;
        let is_in_workflow = workflow.is_none() || self.places.all[place].workflow == *workflow;
        let is_in_period = at >= *since && (until.is_none() || at < *until);
        let is_covered = is_in_workflow && is_in_period;
        self.has_met_workflow |= is_in_workflow;
        self.estimates.note_rates(&booking);
        self.sums.visit(place, is_covered);
        if !is_covered {
            return;
        }
        self.sums.add(&booking, &self.places);
        self.estimates.add_switching(&booking, last_model.as_deref());
        self.judge(&booking, &running, trace, may_have_broken_earlier_step);
    }

    fn breaks_policy(
        &self,
        turn: &Turn,
        at: Option<SystemTime>,
        place: usize,
        trace: &Trace<'_>,
    ) -> bool {
        let places = &self.places;
        let case = Case { turn, at, place: &places.all[place], trace, places };
        case.under_policy().fault.is_some()
    }

    /// A turn that has used several models counts as one on a model that the policy forbids, if it has any. This gives
    /// the turn with the first such model among its other ones.
    fn on_forbidden_model(
        &self,
        turn: &Turn,
        at: Option<SystemTime>,
        place: usize,
        trace: &Trace<'_>,
    ) -> Option<Turn> {
        turn.other_models
            .iter()
            .map(|model| Turn { model: Some(model.clone()), ..turn.clone() })
            .find(|turn| self.breaks_policy(turn, at, place, trace))
    }

    /// Holds a turn to the policy and to its step, and counts the verdict.
    fn judge(
        &mut self,
        booking: &Booking<'_>,
        running: &Running,
        trace: &Trace<'_>,
        may_have_broken_earlier_step: bool,
    ) {
        let Booking { task, turn, at, place, .. } = *booking;
        let places = &self.places;
        let step = &places.all[place];
        if self.unplaced.is_none()
            && let Some(cause) = &step.unplaced
        {
            self.unplaced = Some((step.workflow.clone().unwrap_or_default(), cause.clone()));
        }
        let verdict = Case { turn, at, place: step, trace, places }.judge();
        let is_quick_chat = turn.step.is_none() && self.records_moves && !task.is_on_a_board;
        let is_in_doubt = (verdict.is_in_doubt && !is_quick_chat) || may_have_broken_earlier_step;
        self.audit.turns_judged += usize::from(verdict.is_judged);
        self.audit.turns_not_checked += usize::from(is_in_doubt);
        self.audit.turns_before_edits += usize::from(places.is_edited_since(step, at));
        if let Some(fault) = verdict.fault {
            let explanation = Explanation::new(&fault, turn, running, place, trace, places);
            self.surprises.add(fault, explanation, booking, places);
        } else if let Some(original_model) = &trace.original_model
            && trace.original_family == turn.family
        {
            self.estimates.add_intended(booking, original_model);
        }
    }

    pub(super) fn finish(self) -> Audit {
        let mut audit = self.audit;
        self.sums.finish(&mut audit);
        self.estimates.finish(&mut audit);
        self.surprises.finish(&mut audit);
        audit
    }
}
