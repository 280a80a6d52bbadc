//! The agent of a task's active session, and what the engine knows of it.

use std::sync::Arc;

use kandev_acp_model::{Capabilities, Configuration, Field};
use kandev_lint::Observed;
use kandev_session::internal::{Meter, Report};
use kandev_session::{Cause, SessionRecord, Status};

use crate::erased::Running;

pub(crate) struct Live {
    pub(crate) agent: Running,
    /// Stored with the session. Another value there means that another backend has served it since.
    pub(crate) token: u64,
    /// The session as the last operation left it, for when the store can't be read.
    pub(crate) record: SessionRecord,
    pub(crate) number: usize,
    pub(crate) is_original: Option<bool>,
    /// The permission mode that we last set.
    pub(crate) mode: Option<String>,
    /// The agent's list at the end of the last operation.
    pub(crate) seen: Option<Capabilities>,
    /// A turn holds it until its usage is stored, so turns queue.
    pub(crate) meter: Arc<tokio::sync::Mutex<Meter>>,
    /// Whether a call has found it gone.
    pub(crate) is_gone: bool,
    pub(crate) doubts: Doubts,
}

/// Where the agent may not be on what is stored, or on what its list shows.
#[derive(Default)]
pub(crate) struct Doubts {
    /// The fields whose last call no list has confirmed.
    unconfirmed: Vec<Field>,
    /// The selected model, and the other one that answered for it in this step.
    pub(crate) served: Option<(String, String)>,
    /// Why this step runs on a fallback, if it does.
    pub(crate) fallback: Option<Cause>,
    /// Whether the agent has changed its mode by itself, as after an approved plan.
    pub(crate) has_own_mode: bool,
    /// The conversation's tokens after the last turn, and that turn's model.
    pub(crate) context: Option<(u64, Option<String>)>,
}

impl Doubts {
    pub(crate) fn hear(&mut self, report: &Report<'_>) {
        for outcome in report.fields() {
            match &outcome.status {
                Status::Applied => self.unconfirmed.retain(|field| *field != outcome.field),
                Status::Failed(reason) if !reason.leaves_value_unknown() => {}
                _ if self.unconfirmed.contains(&outcome.field) => {}
                _ => self.unconfirmed.push(outcome.field.clone()),
            }
        }
    }
}

impl Live {
    /// Remembers the agent's present settings, so that a later change can be reported as drift.
    pub(crate) async fn look(&mut self) {
        self.seen = self.agent.0.options().await.ok().flatten();
    }

    pub(crate) fn model(&self) -> Option<&str> {
        self.seen.as_ref()?.value(&Field::Model)
    }

    /// The permission mode as the agent shows it, or else as we set it.
    pub(crate) fn present_mode(&self) -> Option<String> {
        let listed =
            self.seen.iter().flat_map(Capabilities::options).find(|option| option.is_mode());
        listed
            .map(|option| option.current_value.clone())
            .or_else(|| self.agent.0.unlisted_mode())
            .or_else(|| self.mode.clone())
    }

    /// The model that the agent has confirmed. With `is_whole`, also its options and mode.
    pub(crate) fn confirmed(&self, is_whole: bool) -> Observed {
        let (mut observed, Doubts { unconfirmed, served, .. }) =
            (Observed::default(), &self.doubts);
        let Some(list) = self.seen.as_ref().filter(|list| !list.is_outdated() && self.is_alive())
        else {
            observed.mode = self.present_mode().filter(|_| self.is_alive());
            return observed;
        };
        let selected = list.value(&Field::Model).filter(|_| !unconfirmed.contains(&Field::Model));
        observed.model = selected.map(|model| {
            served.as_ref().filter(|own| own.0 == model).map_or(model, |own| &own.1).to_owned()
        });
        if is_whole {
            (observed.config_options, observed.mode) =
                (list.current().config_options, self.present_mode());
            unconfirmed.iter().for_each(|field| _ = observed.config_options.remove(field.name()));
        }
        observed
    }

    /// The values before and now, if the agent has announced others since the last look.
    pub(crate) async fn news(&mut self) -> Option<[Configuration; 2]> {
        let seen = self.seen.take();
        self.look().await;
        let announced = self.mode.as_ref().and_then(|_| self.agent.0.unlisted_mode());
        let modes = announced.and_then(|now| Some([self.mode.replace(now.clone())?, now]));
        let modes = modes.filter(|[before, now]| before != now);
        if seen == self.seen && modes.is_none() {
            return None;
        }
        let mut values = [&seen, &self.seen]
            .map(|list| list.as_ref().map(Capabilities::current).unwrap_or_default());
        for (values, mode) in values.iter_mut().zip(modes.into_iter().flatten()) {
            values.set(Field::option("mode"), mode);
        }
        let mut mode_ids = self
            .seen
            .iter()
            .flat_map(Capabilities::options)
            .filter(|own| own.is_mode())
            .map(|own| own.id.as_str())
            .chain(["mode"]);
        self.doubts.has_own_mode |=
            mode_ids.any(|id| values[0].config_options.get(id) != values[1].config_options.get(id));
        Some(values)
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.is_gone && self.agent.0.is_alive()
    }

    pub(crate) fn serves(&self, record: &SessionRecord) -> bool {
        record.progress.agent == Some(self.token) && record.id == self.record.id && self.is_alive()
    }
}

/// A number other than 0 that nothing else has. JSON numbers are exact up to 53 bits.
pub(crate) fn new_token() -> u64 {
    uuid::Uuid::new_v4().as_u64_pair().1 & ((1 << 53) - 1) | 1
}
