//! Sums and judges turns as they stream by. It remembers only the task at hand.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use kandev_acp_model::{Configuration, Family, Field, Quoted};
use kandev_lint::{Gate, Observed, UnplacedFile};

use super::places::{Expected, Place, Places};
use super::report::{NOT_AS_CONFIGURED, UNMET};
use super::{Audit, AuditOptions, Pattern, StepUsage, Surprise};
use crate::database::happenings::{Happening, Listener, Move, StepKey, Trigger, Turn};

const MOST_SURPRISES: usize = 1_000;
const EXAMPLES: usize = 3;

#[derive(Clone, Default)]
struct Task {
    id: String,
    /// From 1, as tasks come. A row or a pattern counts a task when this differs from the last one's.
    number: usize,
    first_session: Option<String>,
    /// The model of the first session's profile, and not Kandev's snapshot, which may have taken a rule's model.
    original_model: Option<String>,
    /// The agent of the first session.
    family: Option<String>,
    /// Whether a rule may have run. Until then, a turn shows the original model where the profile doesn't.
    has_met_rule: bool,
    last_move: Option<Move>,
    /// By session.
    last_models: HashMap<String, String>,
}

/// What makes surprises alike.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    place: usize,
    code: &'static str,
    /// Such as "on `luna`".
    ran: String,
    /// Such as "dragged there from `Implement`".
    cause: Option<String>,
    /// Such as "its rule names `sol`".
    expected: String,
}

#[derive(Clone)]
pub(super) struct Auditor {
    places: Places,
    options: AuditOptions,
    pub(super) has_met_workflow: bool,
    /// The first workflow with a turn that the requirements with `files` could not be applied to, and why.
    pub(super) unplaced: Option<(String, UnplacedFile)>,
    task: Task,
    audit: Audit,
    /// By place, each with the last task that it has counted.
    rows: BTreeMap<usize, Vec<(StepUsage, usize)>>,
    patterns: BTreeMap<Kind, (Pattern, usize)>,
    /// By time, and then by arrival.
    surprises: BTreeMap<(Option<SystemTime>, usize), Surprise>,
}

impl Listener for Auditor {
    fn hear(&mut self, task: &str, at: Option<SystemTime>, happening: Happening) {
        if self.task.id != task || self.task.number == 0 {
            self.task =
                Task { id: task.to_owned(), number: self.task.number + 1, ..Task::default() };
        }
        match happening {
            Happening::Session { id, profile_id, model } if self.task.first_session.is_none() => {
                let profile = profile_id.and_then(|id| self.places.profile(&id, at));
                self.task.original_model = model.or_else(|| profile?.settings.values().model);
                self.task.family = profile.map(|own| own.settings.agent_name.clone());
                self.task.first_session = Some(id);
            }
            Happening::Session { .. } => {}
            Happening::Move(last) => {
                self.task.has_met_rule |= self.places.may_have_had_rule(&last.to, at);
                self.task.last_move = Some(last);
            }
            Happening::Turn(turn) => self.add(&turn, at),
        }
    }
}

impl Auditor {
    pub(super) fn new(places: Places, options: AuditOptions) -> Self {
        let (task, audit, rows, patterns, surprises) = Default::default();
        Self {
            places,
            options,
            has_met_workflow: false,
            unplaced: None,
            task,
            audit,
            rows,
            patterns,
            surprises,
        }
    }

    fn add(&mut self, turn: &Turn, at: Option<SystemTime>) {
        let is_here = |own: &&Move| matches!(&turn.step, Some(StepKey::Id(id)) if *id == own.to);
        let place = self.places.find(
            &turn.step,
            self.task.last_move.as_ref().filter(is_here).map(|own| own.workflow.as_str()),
        );
        if self.task.first_session.as_ref() == Some(&turn.session)
            && self.task.last_models.is_empty()
        {
            let is_untouched = self.task.last_move.is_some() && !self.task.has_met_rule;
            self.task.original_model = self
                .task
                .original_model
                .take()
                .or_else(|| turn.model.clone().filter(|_| is_untouched));
            self.task.family = self.task.family.take().or_else(|| turn.family.clone());
        }
        let last = self.task.last_models.get(&turn.session);
        let has_changed = last.is_some() && turn.model.is_some() && last != turn.model.as_ref();
        if let Some(model) = turn.model.as_ref().filter(|model| last != Some(model)) {
            self.task.last_models.insert(turn.session.clone(), model.clone());
        }
        if self.options.workflow.is_some()
            && self.places.all[place].workflow != self.options.workflow
        {
            return;
        }
        self.has_met_workflow = true;
        if at < self.options.since {
            return;
        }
        let Place { unplaced, workflow, .. } = &self.places.all[place];
        if let (None, Some(cause)) = (&self.unplaced, unplaced) {
            let workflow = workflow.clone().unwrap_or_default();
            self.unplaced = Some((workflow, cause.clone()));
        }
        let switching = &mut self.audit.switching;
        if has_changed { &mut switching.after_change } else { &mut switching.others }.add(turn);
        self.count(place, turn);
        self.audit.turns_before_edits +=
            usize::from(self.places.is_edited_since(&self.places.all[place], at));
        for (code, found) in [
            (UNMET, self.unmet(place, turn)),
            (
                NOT_AS_CONFIGURED,
                self.unexpected(place, turn, at).or_else(|| self.unexpected_mode(place, turn, at)),
            ),
        ] {
            if let Some((ran, expected)) = found {
                let cause = self.cause(
                    &self.places.all[place],
                    turn,
                    self.task.last_move.as_ref().filter(is_here),
                );
                self.note(Kind { place, code, ran, cause, expected }, turn, at);
            }
        }
    }

    fn count(&mut self, place: usize, turn: &Turn) {
        let (rows, place) = (self.rows.entry(place).or_default(), &self.places.all[place]);
        let fits = |(row, _): &(StepUsage, usize)| {
            let mut costs = row.tally.cost.iter().zip(&turn.cost);
            (&row.family, &row.model) == (&turn.family, &turn.model)
                && costs.all(|(a, b)| a.currency() == b.currency())
        };
        let index = rows.iter().position(fits).unwrap_or_else(|| {
            let Place { workspace, workflow, name: step, id: step_id, .. } = place.clone();
            let (family, model) = (turn.family.clone(), turn.model.clone());
            rows.push((
                StepUsage {
                    workspace,
                    workflow,
                    step,
                    step_id,
                    family,
                    model,
                    ..StepUsage::default()
                },
                0,
            ));
            rows.len() - 1
        });
        let (row, last_task) = &mut rows[index];
        row.tasks +=
            usize::from(std::mem::replace(last_task, self.task.number) != self.task.number);
        row.tally.add(turn);
    }

    /// What the turn ran on and what the policy wanted, if they differ.
    fn unmet(&mut self, place: usize, turn: &Turn) -> Option<(String, String)> {
        let Place { requirements, is_in_doubt, .. } = &self.places.all[place];
        if requirements.is_empty() {
            self.audit.turns_not_checked += usize::from(*is_in_doubt);
            return None;
        }
        let mut observed = Observed::default();
        (observed.family, observed.model, observed.mode) =
            (turn.family.clone(), turn.model.clone(), turn.mode.clone());
        (observed.config_options, observed.original_model) =
            (turn.options.clone(), self.task.original_model.clone());
        if self
            .task
            .family
            .as_ref()
            .zip(turn.family.as_ref())
            .is_some_and(|(first, now)| first != now)
        {
            // No model of another agent is the original one.
            observed.original_model = Some(String::new());
        }
        let shortfalls = requirements.shortfalls(&observed, self.places.checker.catalogue());
        let certain = shortfalls.iter().find(|own| own.is_certain);
        self.audit.turns_not_checked +=
            usize::from(certain.is_none() && (*is_in_doubt || !shortfalls.is_empty()));
        certain.map(|own| {
            (
                ran(&own.what, own.value.as_deref().unwrap_or_default()),
                format!("the policy requires {}", own.wanted),
            )
        })
    }

    /// The same for the step's own rule or pin.
    fn unexpected(
        &self,
        place: usize,
        turn: &Turn,
        at: Option<SystemTime>,
    ) -> Option<(String, String)> {
        let differs = |owner: &str, values: &Configuration| {
            values.fields().find_map(|(field, wanted)| {
                let (what, value) = match &field {
                    Field::Model => ("model".to_owned(), turn.model.as_ref()?),
                    option => (Quoted(option.name()).to_string(), turn.options.get(option.name())?),
                };
                (value != wanted)
                    .then(|| (ran(&what, value), format!("{owner} {}", Quoted(wanted))))
            })
        };
        match self.places.expected(&self.places.all[place], turn.family.as_deref(), at)? {
            Expected::Set(values) => differs("its rule names", values),
            Expected::Restore => differs(
                "its rule restores",
                &Configuration::new().with_model(self.task.original_model.clone()?),
            ),
            // Kandev routes a `Dynamic` profile to any agent.
            Expected::Pin(profile) if !Family::takes_rules(&profile.settings.agent_name) => None,
            Expected::Pin(profile) => {
                match turn.family.as_ref().filter(|own| **own != profile.settings.agent_name) {
                    Some(other) => Some((
                        ran("agent", other),
                        format!("its pin names {}", Quoted(&profile.settings.agent_name)),
                    )),
                    None => differs("its pin names", &profile.settings.values()),
                }
            }
        }
    }

    /// A step's own mode wins over its pin's.
    fn unexpected_mode(
        &self,
        place: usize,
        turn: &Turn,
        at: Option<SystemTime>,
    ) -> Option<(String, String)> {
        let (place, mode) = (
            Some(&self.places.all[place]).filter(|own| !self.places.is_edited_since(own, at))?,
            turn.mode.as_ref()?,
        );
        let (owner, wanted) = match (
            place.step.as_ref()?.session_mode(),
            self.places.expected(place, turn.family.as_deref(), at),
        ) {
            (Some(own), _) => ("the step sets", own),
            (None, Some(Expected::Pin(profile))) => ("its pin names", profile.settings.mode.trim()),
            _ => return None,
        };
        (!wanted.is_empty() && wanted != mode)
            .then(|| (ran("mode", mode), format!("{owner} {}", Quoted(wanted))))
    }

    fn cause(&self, place: &Place, turn: &Turn, arrival: Option<&Move>) -> Option<String> {
        let is_original =
            self.task.first_session.as_ref().is_none_or(|first| *first == turn.session);
        if !is_original && place.step.as_ref().is_some_and(|step| step.rules().is_some()) {
            return Some("in a later session, which rules don't configure".to_owned());
        }
        let from = || {
            Some(
                self.places
                    .by_id(arrival?.from.as_deref()?)
                    .map_or("a deleted step".to_owned(), Place::label),
            )
        };
        match arrival?.trigger {
            Trigger::Created => Some("created there".to_owned()),
            Trigger::Dragged => Some(format!("dragged there from {}", from()?)),
            Trigger::Automatic | Trigger::Other => Some(format!("moved there from {}", from()?)),
        }
    }

    fn note(&mut self, kind: Kind, turn: &Turn, at: Option<SystemTime>) {
        let (place, task) = (&self.places.all[kind.place], &self.task);
        let key = (at, self.surprises.len() + self.audit.surprises_left_out);
        let is_full = self.surprises.len() == MOST_SURPRISES;
        self.audit.surprises_left_out += usize::from(is_full);
        if !is_full
            || self
                .surprises
                .first_entry()
                .filter(|oldest| *oldest.key() < key)
                .map(|oldest| oldest.remove())
                .is_some()
        {
            let surprise = Surprise {
                code: kind.code,
                task_id: task.id.clone(),
                at: at
                    .and_then(|at| jiff::Timestamp::try_from(at).ok())
                    .map(|at| format!("{at:.0}")),
                workflow: place.workflow.clone(),
                step: place.name.clone(),
                model: turn.model.clone(),
                message: kind.message(place, None),
            };
            self.surprises.insert(key, surprise);
        }
        let code = kind.code;
        let new = || Pattern {
            code,
            workflow: place.workflow.clone(),
            tasks: 0,
            turns: 0,
            examples: Vec::new(),
            message: String::new(),
        };
        let (pattern, last_task) = self.patterns.entry(kind).or_insert_with(|| (new(), 0));
        pattern.turns += 1;
        if std::mem::replace(last_task, task.number) != task.number {
            pattern.tasks += 1;
            pattern.examples.extend((pattern.tasks <= EXAMPLES).then(|| task.id.clone()));
        }
    }

    pub(super) fn finish(self, notes: Vec<String>) -> Audit {
        let mut usage = Vec::new();
        for mut rows in self.rows.into_values() {
            rows.sort_by_key(|(row, _)| (Reverse(row.tally.turns), row.model.clone()));
            usage.extend(rows.into_iter().map(|(row, _)| row));
        }
        let worded = |(kind, (pattern, _)): (Kind, (Pattern, usize))| Pattern {
            message: kind.message(&self.places.all[kind.place], Some(pattern.tasks)),
            ..pattern
        };
        let mut patterns = Vec::from_iter(self.patterns.into_iter().map(worded));
        patterns.sort_by_key(|pattern| (pattern.code != UNMET, Reverse(pattern.tasks)));
        Audit {
            usage,
            patterns,
            surprises: self.surprises.into_values().collect(),
            notes,
            ..self.audit
        }
    }
}

impl Kind {
    fn message(&self, place: &Place, tasks: Option<usize>) -> String {
        let (count, each) = match tasks {
            None => (String::new(), ""),
            Some(1) => (" in 1 task".to_owned(), ""),
            Some(tasks) => (format!(" in {tasks} tasks"), "each "),
        };
        let cause = self.cause.as_ref().map(|cause| format!(", {each}{cause}")).unwrap_or_default();
        format!("{} ran {}{count}{cause}; {}", place.label(), self.ran, self.expected)
    }
}

fn ran(what: &str, value: &str) -> String {
    match what {
        "model" | "agent" => format!("on {}", Quoted(value)),
        what => format!("with {what} {}", Quoted(value)),
    }
}
