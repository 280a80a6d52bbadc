//! Gathers an operation's results into its outcome, its warning's sentence and its event.

use std::cmp::Reverse;

use kandev_acp_model::{Field, Quoted};
use kandev_rules::Step;

use crate::{
    Effect, Event, EventCause, FieldChange, FieldOutcome, Outcome, Reason, Status, Warning,
    WarningCause,
};

/// An operation's results so far.
#[derive(Debug)]
#[must_use]
pub(crate) struct Report<'a> {
    task_id: &'a str,
    session_id: String,
    step: Option<&'a Step>,
    pub(crate) family: Option<String>,
    pub(crate) effect: Effect,
    /// Trouble with the operation as a whole.
    pub(crate) causes: Vec<WarningCause>,
    pub(crate) fields: Vec<FieldOutcome>,
}

impl<'a> Report<'a> {
    /// A report on an operation that has tried nothing yet.
    pub(crate) fn new(task_id: &'a str, session_id: &str, step: Option<&'a Step>) -> Self {
        Self {
            task_id,
            session_id: session_id.to_owned(),
            step,
            family: None,
            effect: Effect::Skipped,
            causes: Vec::new(),
            fields: Vec::new(),
        }
    }

    /// This report with one more trouble.
    pub(crate) fn because(mut self, cause: WarningCause) -> Self {
        self.causes.push(cause);
        self
    }

    pub(crate) fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    fn failed(&self) -> impl Iterator<Item = &FieldOutcome> {
        self.fields.iter().filter(|field| field.status.reason().is_some())
    }

    /// Whether a call has found the agent gone.
    pub(crate) fn has_lost_agent(&self) -> bool {
        self.fields.iter().any(FieldOutcome::has_lost_agent)
    }

    pub(crate) fn has_taken_model(&self) -> bool {
        self.fields.iter().any(FieldOutcome::is_model_taken)
    }

    /// Whether the outcome will have a warning.
    pub(crate) fn has_trouble(&self) -> bool {
        !self.causes.is_empty() || self.failed().next().is_some()
    }

    /// What the history keeps of it.
    pub(crate) fn event(&self, cause: EventCause) -> Event {
        let change = |outcome: &FieldOutcome| {
            let is_recorded = outcome.status == Status::Recorded;
            let to = if is_recorded { &outcome.requested } else { &outcome.in_effect };
            FieldChange::between(outcome.field.name(), outcome.previous.as_deref(), to.as_deref())
        };
        Event {
            changes: self.fields.iter().filter_map(change).collect(),
            warning: self.has_trouble().then(|| self.message()),
            ..Event::new(cause, self.step.map(Step::name))
        }
    }

    /// The outcome.
    pub(crate) fn finish(self) -> Outcome {
        let step = self.step.map(|step| step.name().to_owned());
        let warning = self.has_trouble().then(|| Warning {
            message: self.message(),
            task_id: self.task_id.to_owned(),
            session_id: self.session_id.clone(),
            step: step.clone(),
            step_id: self.step.and_then(Step::id).map(str::to_owned),
            family: self.family.clone(),
            causes: self.causes.clone(),
            fields: self.failed().cloned().collect(),
        });
        let Self { task_id, session_id, effect, fields, .. } = self;
        Outcome {
            task_id: task_id.to_owned(),
            session_id,
            step,
            effect,
            fields,
            warning,
            held: None,
        }
    }

    /// The warning's text: what went wrong, and then what was set as asked.
    fn message(&self) -> String {
        let mut subject = String::new();
        if let Some(family) = &self.family {
            subject += &format!(" for {}", Quoted(family));
        }
        if let Some(step) = self.step {
            subject += &format!(" in step {}", Quoted(step.name()));
        }
        let mut troubles = Vec::new();
        let mut succeeded = Vec::new();
        for outcome in &self.fields {
            if let Some(reason) = outcome.status.reason() {
                troubles.push(failure(outcome, reason));
            } else if let Some(value) = &outcome.in_effect {
                succeeded.push(format!("{} is {}", name(&outcome.field), Quoted(value)));
            }
        }
        troubles.extend(self.causes.iter().map(WarningCause::to_string));
        let rest = if succeeded.is_empty() {
            String::new()
        } else {
            format!(" As asked, {}.", succeeded.join(", "))
        };
        format!("Session settings{subject}: {}.{rest}", troubles.join("; "))
    }
}

/// A field as a message names it.
pub(crate) fn name(field: &Field) -> String {
    match field {
        Field::Model => "the model".to_owned(),
        Field::Option(id) => Quoted(id).to_string(),
    }
}

/// What the agent offers instead, as the end of a sentence. In a long list, values that resemble the request come first.
fn offer(outcome: &FieldOutcome) -> String {
    const MOST_NAMED: usize = 20;
    let asked = outcome.requested.as_deref().unwrap_or_default();
    let mut offered: Vec<&str> = outcome.offered.iter().map(String::as_str).collect();
    if offered.len() > MOST_NAMED {
        let shared_prefix =
            |value: &str| value.bytes().zip(asked.bytes()).take_while(|(a, b)| a == b).count();
        offered.sort_by_key(|value| (!value.contains(asked), Reverse(shared_prefix(value))));
    }
    let named: Vec<String> =
        offered.iter().take(MOST_NAMED).map(|value| Quoted(value).to_string()).collect();
    if named.is_empty() {
        return String::new();
    }
    match offered.len() - named.len() {
        0 => format!(", only {}", named.join(", ")),
        more => format!(", only {} and {more} more", named.join(", ")),
    }
}

/// What went wrong with one field, in words.
fn failure(outcome: &FieldOutcome, reason: &Reason) -> String {
    let name = name(&outcome.field);
    let now = Quoted(outcome.in_effect.as_deref().unwrap_or_default());
    let why = match reason {
        Reason::Reset => return format!("{name} could not keep its value and became {now}"),
        Reason::Vanished => {
            return format!("{name} is no longer offered, so its override was dropped");
        }
        Reason::ModeChanged => {
            let what = if outcome.field.is_mode() { "permission mode" } else { "permissions" };
            return format!("the agent changed its {what} ({name}) to {now}");
        }
        Reason::FieldNotOffered => {
            format!("the agent does not offer this setting{}", offer(outcome))
        }
        Reason::ValueNotOffered => format!("the agent does not offer that value{}", offer(outcome)),
        Reason::Reserved => "permissions and the model cannot be set as options".to_owned(),
        Reason::NotSent => "it was not sent".to_owned(),
        Reason::Refused(detail) => format!("the agent refused: {detail}"),
        Reason::NotInEffect => "the agent accepted it but reports otherwise".to_owned(),
        Reason::TimedOut => "the agent did not answer in time".to_owned(),
        Reason::Unreadable(detail) => format!("the agent's answer is unreadable: {detail}"),
        Reason::Disconnected(detail) => format!("the agent is gone: {detail}"),
        Reason::Unavailable(detail) => format!("the agent is unavailable: {detail}"),
        Reason::Cancelled => "the call was cancelled".to_owned(),
    };
    let wanted = outcome
        .requested
        .as_deref()
        .map_or("its earlier value".to_owned(), |value| Quoted(value).to_string());
    match outcome.in_effect {
        _ if reason.leaves_value_unknown() => {
            format!("{name} may not be {wanted} ({why}), and its value is unknown")
        }
        Some(_) if outcome.in_effect == outcome.requested => {
            format!("{name} is reported as {now}, but was not set ({why})")
        }
        Some(_) => format!("{name} is {now}, not {wanted} ({why})"),
        None => format!("{name} was not set to {wanted} ({why})"),
    }
}
