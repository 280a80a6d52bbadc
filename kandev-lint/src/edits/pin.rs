//! Writes a step's pin, or puts a rule in its place.

use kandev_acp_model::{Configuration, Resolution};
use kandev_rules::{Descriptor, Document, Operation, Profile, Selection, Settings, Shape};

use super::rule::{edit_step, write_rule};
use crate::{ChangeError, Checker, Edited, ProfileState};

impl Checker<'_> {
    /// Pins a step to an agent with this model and these options, in place of any rule that it has for that agent. The
    /// step is found as [`set_rule`](crate::set_rule) finds it.
    ///
    /// A pin of the same agent keeps its mode, and whatever `values` doesn't name. Empty `values` stand for the rule's.
    /// Stored steps get the id of a [known profile](Self::with_profile) with those settings.
    pub fn set_pin(
        &self,
        text: &str,
        workflow: Option<usize>,
        step: &str,
        family: &str,
        values: &Configuration,
    ) -> Result<Edited, ChangeError> {
        let (shape, version) = {
            let document: Document = text.parse()?;
            (document.shape(), document.version())
        };
        edit_step(text, workflow, step, true, |workflow, index| {
            let Some(step) = workflow.step_mut(index) else { return Ok(()) };
            if step.has_session_target() {
                return Err(ChangeError::TargetsSession(step.name().to_owned()));
            }
            let rule = step.rules().map(|rules| rules.select(self.catalogue, family));
            let values = match rule {
                Some(Selection::Rule(rule)) if values.is_empty() => {
                    rule.operation().values().unwrap_or(values)
                }
                _ => values,
            };
            let pin = self.changed_profile(step.profile(), family, values, shape, version)?;
            let profile = if shape == Shape::Export {
                Profile::Descriptor(pin)
            } else {
                self.stored_profile(&pin)?
            };
            step.remove_rule(self.catalogue, family)?;
            Ok(step.set_profile(Some(&profile))?)
        })
    }

    /// Takes a step's pin away, and writes its rule for a family: with `None`, a `set` of the pin's own model and options.
    ///
    /// The step keeps the pin's permission mode, and still starts its prompt. Unlike [`Self::migrate`], this proves nothing.
    pub fn unpin(
        &self,
        text: &str,
        workflow: Option<usize>,
        step: &str,
        family: &str,
        operation: Option<Operation>,
    ) -> Result<Edited, ChangeError> {
        edit_step(text, workflow, step, false, |workflow, index| {
            let Some(step) = workflow.step_mut(index) else { return Ok(()) };
            let pin = self.pin_of(step.profile(), family);
            let was_pinned = step.is_pinned();
            let copied = || Some(Operation::Set(Settings::new(&pin.as_ref()?.values()).ok()?));
            let operation = operation
                .or_else(copied)
                .ok_or_else(|| ChangeError::NoPinToCopy(step.name().to_owned()))?;
            step.set_profile(None)?;
            let mode = pin.as_ref().map(|pin| pin.mode.trim()).filter(|mode| !mode.is_empty());
            if let Some(mode) = mode
                && step.session_mode().is_none()
            {
                step.add_session_mode(mode)?;
            }
            let prompts_only_on_switch = step.starts_prompt(true) && !step.starts_prompt(false);
            if was_pinned && prompts_only_on_switch {
                step.add_auto_start()?;
            }
            write_rule(workflow, self.catalogue, index, family, Some(operation))
        })
    }

    /// The settings of `old` with `values` written over them, or only those if `old` is of another agent. The shape and
    /// the version are those of the document that must hold the result.
    pub(super) fn changed_profile(
        &self,
        old: Option<Profile>,
        family: &str,
        values: &Configuration,
        shape: Shape,
        version: Option<i64>,
    ) -> Result<Descriptor, ChangeError> {
        if shape == Shape::Export && version < Some(3) && !values.config_options.is_empty() {
            return Err(ChangeError::OptionsNeedVersion3);
        }
        let mut profile = self.pin_of(old, family).unwrap_or_default();
        profile.agent_name = match self.catalogue.resolve(family) {
            Resolution::Known(known) if !known.display_name.is_empty() => {
                known.display_name.clone()
            }
            _ => family.trim().to_owned(),
        };
        profile.model = values.model.clone().unwrap_or(profile.model);
        if !values.config_options.is_empty() || version >= Some(3) {
            profile.config_options.get_or_insert_default().extend(values.config_options.clone());
        }
        Ok(profile)
    }

    /// A profile's settings, if they are known and for this family.
    fn pin_of(&self, profile: Option<Profile>, family: &str) -> Option<Descriptor> {
        let is_of_family = |settings: &&Descriptor| {
            self.catalogue.family_id(&settings.agent_name) == self.catalogue.family_id(family)
        };
        self.settings_of(&profile?).filter(is_of_family).cloned()
    }

    /// The known profile with just these settings; or else the first that differs only by having more options.
    pub(super) fn stored_profile(&self, wanted: &Descriptor) -> Result<Profile, ChangeError> {
        let values = wanted.values();
        let fits = |(id, settings): &(&String, &Descriptor)| {
            self.state_of(&Profile::Id((*id).clone())) == ProfileState::Enabled
                && self.catalogue.family_id(&settings.agent_name)
                    == self.catalogue.family_id(&wanted.agent_name)
                && settings.mode == wanted.mode
                && values
                    .fields()
                    .all(|(field, value)| settings.values().get(&field) == Some(value))
        };
        let best = self
            .assumptions
            .profiles
            .iter()
            .map(|(id, known)| (id, &known.settings))
            .filter(fits)
            .min_by_key(|(_, settings)| settings.values() != values);
        best.map(|(id, _)| Profile::Id(id.clone())).ok_or(ChangeError::NoSuchProfile)
    }
}
