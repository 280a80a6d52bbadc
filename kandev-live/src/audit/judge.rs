//! Holds one turn to the policy, and to its step's own rule or pin.

use std::time::SystemTime;

use kandev_acp_model::{Configuration, Family, Field, Quoted};
use kandev_lint::{Gate, Observed};

use super::origins::Trace;
use super::places::{Expected, Place, Places};
use super::report::{NOT_AS_CONFIGURED, UNMET};
use crate::database::task_log::Turn;

/// A setting of a turn that differs from what the policy, a rule or a pin asks for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fault {
    pub(super) code: &'static str,
    /// Whether the fault is in the model or the agent, and not in an option or the mode.
    pub(super) is_of_model: bool,
    /// Such as "on `luna`".
    pub(super) ran: String,
    /// Such as "its rule names `sol`".
    pub(super) expected: String,
}

impl Fault {
    /// `what` is "model", "agent", "mode" or an option's quoted id.
    fn new(code: &'static str, what: &str, value: &str, expected: String) -> Self {
        let is_of_model = ["model", "agent"].contains(&what);
        let ran = if is_of_model {
            format!("on {}", Quoted(value))
        } else {
            format!("with {what} {}", Quoted(value))
        };
        Self { code, is_of_model, ran, expected }
    }
}

#[derive(Default)]
pub(super) struct Verdict {
    /// A broken requirement goes before anything else.
    pub(super) fault: Option<Fault>,
    /// Whether the turn could be held to a requirement, a rule or a pin.
    pub(super) is_judged: bool,
    /// Whether the turn may have broken a requirement, though too little was recorded to tell.
    pub(super) is_in_doubt: bool,
}

/// A turn, with all that is needed to judge it.
pub(super) struct Case<'a> {
    pub(super) turn: &'a Turn,
    pub(super) at: Option<SystemTime>,
    pub(super) place: &'a Place,
    pub(super) trace: &'a Trace<'a>,
    pub(super) places: &'a Places,
}

impl Case<'_> {
    pub(super) fn judge(&self) -> Verdict {
        let mut verdict = self.under_policy();
        let expected = self.places.expected(self.place, self.turn.family.as_deref(), self.at);
        let is_comparable = match &expected {
            Some(Expected::Set(_)) => true,
            Some(Expected::Restore) => self.trace.original_model.is_some(),
            Some(Expected::Pin(profile)) => Family::takes_rules(&profile.settings.agent_name),
            None => false,
        };
        verdict.is_judged |= is_comparable && self.turn.model.is_some() && !verdict.is_in_doubt;
        if verdict.fault.is_none() {
            verdict.fault = expected.as_ref().and_then(|expected| self.departure(expected));
            verdict.fault = verdict.fault.or_else(|| self.departure_of_mode(expected.as_ref()));
        }
        verdict
    }

    pub(super) fn under_policy(&self) -> Verdict {
        let turn = self.turn;
        let Place { requirements, is_in_doubt, .. } = self.place;
        if requirements.is_empty() {
            return Verdict { is_in_doubt: *is_in_doubt, ..Verdict::default() };
        }
        let mut observed = Observed::default();
        observed.runs_with.family.clone_from(&turn.family);
        observed.runs_with.model.clone_from(&turn.model);
        observed.runs_with.mode.clone_from(&turn.mode);
        observed.runs_with.config_options.clone_from(&turn.options);
        observed.original_model = match (&self.trace.original_family, &turn.family) {
            // No model of another agent is the original one.
            (Some(first), Some(now)) if first != now => Some(String::new()),
            _ => self.trace.original_model.clone(),
        };
        let shortfalls = requirements.shortfalls(&observed, self.places.checker.catalogue());
        let fault = shortfalls.iter().find(|shortfall| shortfall.is_certain).map(|shortfall| {
            let value = shortfall.value.as_deref().unwrap_or_default();
            let wanted = &shortfall.wanted;
            Fault::new(UNMET, &shortfall.what, value, format!("the policy requires {wanted}"))
        });
        let is_in_doubt = fault.is_none() && (*is_in_doubt || !shortfalls.is_empty());
        Verdict { fault, is_judged: !is_in_doubt, is_in_doubt }
    }

    /// How the turn differs from its step's rule or pin, in all but the mode.
    fn departure(&self, expected: &Expected<'_>) -> Option<Fault> {
        match expected {
            Expected::Set(values) => self.departure_from("its rule names", values),
            Expected::Restore => {
                let original = Configuration::new().with_model(self.trace.original_model.clone()?);
                self.departure_from("its rule restores", &original)
            }
            // Kandev routes a `Dynamic` profile to any agent.
            Expected::Pin(profile) if !Family::takes_rules(&profile.settings.agent_name) => None,
            Expected::Pin(profile) => match &self.turn.family {
                Some(family) if *family != profile.settings.agent_name => {
                    let pinned = format!("its pin names {}", Quoted(&profile.settings.agent_name));
                    Some(Fault::new(NOT_AS_CONFIGURED, "agent", family, pinned))
                }
                _ => self.departure_from("its pin names", &profile.settings.values()),
            },
        }
    }

    /// The first of these values that the turn is known to differ from. `source` begins the fault's `expected` clause.
    fn departure_from(&self, source: &str, values: &Configuration) -> Option<Fault> {
        for (field, wanted) in values.fields() {
            let value = match &field {
                Field::Model => self.turn.model.as_ref(),
                Field::Option(id) => self.turn.options.get(id),
            };
            if let Some(value) = value.filter(|value| *value != wanted) {
                let what = if field == Field::Model {
                    "model".to_owned()
                } else {
                    Quoted(field.name()).to_string()
                };
                return Some(Fault::new(
                    NOT_AS_CONFIGURED,
                    &what,
                    value,
                    format!("{source} {}", Quoted(wanted)),
                ));
            }
        }
        None
    }

    /// A step's own mode wins over its pin's.
    fn departure_of_mode(&self, expected: Option<&Expected<'_>>) -> Option<Fault> {
        let mode = self.turn.mode.as_ref()?;
        if self.places.is_edited_since(self.place, self.at) {
            return None;
        }
        let (source, wanted) = match (self.place.step.as_ref()?.session_mode(), expected) {
            (Some(wanted), _) => ("the step sets", wanted),
            (None, Some(Expected::Pin(profile))) => ("its pin names", profile.settings.mode.trim()),
            _ => return None,
        };
        if wanted.is_empty() || wanted == mode {
            return None;
        }
        Some(Fault::new(NOT_AS_CONFIGURED, "mode", mode, format!("{source} {}", Quoted(wanted))))
    }
}
