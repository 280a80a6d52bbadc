//! The values that a session keeps from an old version of its board, and what they should become.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Catalogue, Configuration, Field, Quoted};
use kandev_lint::StoredProfile;
use kandev_rules::{Descriptor, Profile, Selection, Workflow};

use super::sessions::StoredSession;

/// A setting of a session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Setting {
    Value(Field),
    Mode,
}

/// A setting that a session should no longer have. It displays as "model `luna` → `sol`".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Leftover {
    pub(super) session_id: String,
    pub(super) setting: Setting,
    present: String,
    /// `None` if nothing shows what the session began with.
    pub(super) wanted: Option<String>,
}

impl Display for Leftover {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.setting {
            Setting::Value(Field::Model) => f.write_str("model")?,
            Setting::Value(Field::Option(id)) => Quoted(id).fmt(f)?,
            Setting::Mode => f.write_str("mode")?,
        }
        match &self.wanted {
            Some(wanted) => write!(f, " {} → {}", Quoted(&self.present), Quoted(wanted)),
            None => write!(f, " {} → its own, which is unknown", Quoted(&self.present)),
        }
    }
}

/// A model that no session of a family should stay on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Retirement {
    pub(super) family: String,
    pub(super) old: String,
    pub(super) new: String,
}

/// A session of a task that is in one step of a changed board.
pub(super) struct Waiting<'a> {
    pub(super) session: &'a StoredSession,
    pub(super) profile: &'a Descriptor,
    /// Whether this is the session that rules configure, and the task is in it now.
    pub(super) is_under_rules: bool,
    pub(super) profiles: &'a BTreeMap<String, StoredProfile>,
    /// The board before the change.
    pub(super) old: &'a Workflow,
    /// The board after the change, which has the same steps.
    pub(super) new: &'a Workflow,
    /// The index of the task's step.
    pub(super) step: Option<usize>,
}

impl Waiting<'_> {
    /// The model comes first, since a change of model may reset the others.
    pub(super) fn leftovers(&self, retirement: Option<&Retirement>) -> Vec<Leftover> {
        let mut present = self.profile.values();
        present.overlay(&self.session.reported());
        present.overlay(&self.session.overrides());
        present.config_options.retain(|id, _| !Field::option(id).is_reserved());
        let mode = self.session.record().and_then(|record| record.mode().map(str::to_owned));

        let mut leftovers = Vec::new();
        for (field, value) in present.fields() {
            if let Some(leftover) = self.leftover(Setting::Value(field), value, retirement) {
                leftovers.push(leftover);
            }
        }
        if let Some(mode) = mode
            && let Some(leftover) = self.leftover(Setting::Mode, &mode, retirement)
        {
            leftovers.push(leftover);
        }
        leftovers
    }

    /// `None` if the session may keep this value.
    fn leftover(
        &self,
        setting: Setting,
        value: &str,
        retirement: Option<&Retirement>,
    ) -> Option<Leftover> {
        let wanted = if let Some(retirement) = retirement
            && setting == Setting::Value(Field::Model)
            && retirement.old == value
            && retirement.family == self.profile.agent_name
        {
            Some(retirement.new.clone())
        } else {
            let source = self.changed_source(&setting, value)?;
            self.present_step()
                .and_then(|step| self.given(self.new, step, &setting))
                .or_else(|| self.given(self.new, source, &setting))
                .or_else(|| self.original(&setting))
        };
        if wanted.as_deref() == Some(value) {
            return None;
        }
        Some(Leftover {
            session_id: self.session.id.clone(),
            setting,
            present: value.to_owned(),
            wanted,
        })
    }

    /// The task's step, if its rule or pin decides this session's settings.
    fn present_step(&self) -> Option<usize> {
        if self.is_under_rules { self.step } else { None }
    }

    /// The step whose change bears on a present value: the task's own if that gives something new, or else one that gave
    /// the value. `None` if a step that is unchanged, or a person, may have given it.
    fn changed_source(&self, setting: &Setting, value: &str) -> Option<usize> {
        let has_changed = |step: usize| {
            self.given(self.old, step, setting) != self.given(self.new, step, setting)
        };
        if let Some(step) = self.present_step()
            && let Some(given) = self.given(self.old, step, setting)
        {
            // Any other value has come since the task entered its step.
            return (given == value && has_changed(step)).then_some(step);
        }
        if *setting == Setting::Value(Field::Model) && self.session.picked_model() == Some(value) {
            return None;
        }
        let gave_it = |&step: &usize| self.given(self.old, step, setting).as_deref() == Some(value);
        let sources = Vec::from_iter((0..self.old.steps().len()).filter(gave_it));
        let is_from_the_board =
            !sources.is_empty() || self.original(setting).as_deref() == Some(value);
        if let Some(step) = self.present_step()
            && is_from_the_board
            && self.given(self.new, step, setting).is_some()
        {
            return Some(step);
        }
        let last_passed = sources.iter().rfind(|&&source| Some(source) <= self.step);
        let source = *last_passed.or(sources.first())?;
        let is_stored = match setting {
            Setting::Value(field) => self.session.overrides().get(field).is_some(),
            Setting::Mode => true,
        };
        (is_stored && sources.iter().copied().all(has_changed)).then_some(source)
    }

    /// What the entry into a step gives this session, in the old or the new board.
    fn given(&self, workflow: &Workflow, index: usize, setting: &Setting) -> Option<String> {
        let step = workflow.steps().get(index)?;
        if let Some(Profile::Id(id)) = workflow.demand(index).profile
            && Some(&id) != self.session.agent_profile_id.as_ref()
        {
            return None;
        }
        if *setting == Setting::Mode
            && let Some(mode) = step.session_mode()
        {
            return Some(mode.to_owned());
        }
        if step.is_pinned() {
            return self.original(setting);
        }
        let Setting::Value(field) = setting else { return None };
        match step.rules()?.select(Catalogue::builtin(), &self.profile.agent_name) {
            Selection::Rule(rule) => rule.operation().values()?.get(field).map(str::to_owned),
            _ => None,
        }
    }

    /// The model that the task's step will pin, where that is another session's. A task gets there only by its next move.
    pub(super) fn model_pinned_elsewhere(&self) -> Option<String> {
        let step = self.new.steps().get(self.present_step()?)?;
        let Profile::Id(id) = step.profile()? else { return None };
        if Some(&id) == self.session.agent_profile_id.as_ref() {
            return None;
        }
        Some(self.profiles.get(&id)?.settings.model.clone())
    }

    /// What the session had before any step changed it.
    fn original(&self, setting: &Setting) -> Option<String> {
        let mut original: Configuration = self.session.snapshot().unwrap_or_default();
        original.overlay(&self.profile.values());
        match setting {
            Setting::Value(field) => original.get(field).map(str::to_owned),
            Setting::Mode if self.profile.mode.is_empty() => original.config_options.remove("mode"),
            Setting::Mode => Some(self.profile.mode.clone()),
        }
    }
}
