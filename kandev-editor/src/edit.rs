//! What an author can do, and what each action changes.

use kandev_acp_model::{Capabilities, Catalogue, Field};
use kandev_rules::{EditError, Operation, Rule, Settings, Step};
use serde::Deserialize;

use crate::context::Options;
use crate::draft::{Draft, Version, rules};
use crate::notices::carry_into;
use crate::{Behaviour, Editor, Refusal};

/// An operation without its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    /// Choose values.
    Set,
    /// Accept what arrives.
    Keep,
    /// Return to the original settings.
    RestoreOriginal,
}

/// An action that the author takes. `rule` is a [`RuleView::agent_name`](crate::RuleView::agent_name).
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "edit", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Edit {
    /// Checks or clears "Override original session options". Clearing it sets the rules aside, and
    /// checking it brings them back. It is refused while a profile is pinned.
    Override {
        /// Whether the box is checked.
        enabled: bool,
    },
    /// Pins a profile, which sets the rules aside; or pins none.
    PinProfile {
        /// The value of one of the view's profiles.
        profile: Option<String>,
    },
    /// Adds a `set` with the agent's current model, or a `keep` if no models are known.
    AddRule {
        /// The id of a configured family that has no rule here.
        family: String,
    },
    /// Removes a rule. The action goes with the last.
    RemoveRule {
        /// The rule.
        rule: String,
    },
    /// Makes a rule another family's. A `set` starts again, since identifiers are never translated,
    /// unless it corrects a name that is no agent's.
    SetFamily {
        /// The rule.
        rule: String,
        /// The id of a configured family that has no rule here.
        family: String,
    },
    /// Changes a rule's operation. A `set` gets the values that its family last had here.
    SetOperation {
        /// The rule.
        rule: String,
        /// The new operation.
        operation: OperationKind,
    },
    /// Chooses a `set`'s model or an option's value. A new model takes away the options that it lacks.
    SetField {
        /// The rule.
        rule: String,
        /// The model, or an option.
        field: Field,
        /// A value on offer; `None` leaves the field as it is.
        value: Option<String>,
    },
    /// Settles carried settings with a rule for exactly that family, configured or not. For a restore it writes what `fix` would.
    Resolve {
        /// The family's id.
        family: String,
        /// The new rule's operation.
        operation: OperationKind,
    },
    /// Brings back the rules that were set aside last, in place of a pin and of their families' present rules.
    BringBack {},
}

fn find_rule<'a>(step: &'a Step, name: &str) -> Result<&'a Rule, Refusal> {
    rules(step)
        .iter()
        .find(|rule| rule.agent_name() == name)
        .ok_or_else(|| Refusal::UnknownRule(name.to_owned()))
}

impl Editor {
    /// Applies an edit to the step with this index, whole or not at all.
    pub fn apply(&mut self, index: usize, edit: &Edit) -> Result<(), Refusal> {
        let (mut step, mut draft) = self.working_copy(index)?;
        let catalogue = &self.context.catalogue;
        match edit {
            Edit::Override { enabled: true } if step.is_pinned() => {
                return Err(EditError::Pinned(step.name().to_owned()).into());
            }
            Edit::Override { enabled: true } if step.rules().is_some() => draft.is_open = true,
            Edit::Override { enabled: true } => draft.bring_rules_back(catalogue, &mut step)?,
            Edit::Override { enabled: false } => draft.set_rules_aside(&mut step)?,
            Edit::BringBack {} if draft.set_aside.is_empty() => {}
            Edit::BringBack {} => {
                step.set_profile(None)?;
                draft.bring_rules_back(catalogue, &mut step)?;
            }
            Edit::PinProfile { profile: None } => step.set_profile(None)?,
            Edit::PinProfile { profile: Some(id) } => {
                self.pin_profile(index, &mut step, &mut draft, id)?
            }
            Edit::Resolve { family, operation } => {
                self.resolve(index, &mut step, &draft, family, *operation)?
            }
            // The remaining edits change rules, which are shown only in a step that overrides.
            _ if self.behaviour(index, &step) != Behaviour::Override => {
                return Err(Refusal::NotOverriding);
            }
            Edit::AddRule { family } => self.add_rule(&mut step, family)?,
            Edit::RemoveRule { rule } => self.remove_rule(&mut step, &mut draft, rule)?,
            Edit::SetFamily { rule, family } => self.set_family(&mut step, &draft, rule, family)?,
            Edit::SetOperation { rule, operation } => {
                self.set_operation(&mut step, &draft, rule, *operation)?
            }
            Edit::SetField { rule, field, value } => {
                self.set_field(&mut step, &mut draft, rule, field, value.as_deref())?
            }
        }
        self.drop_lost_options(&mut step, &mut draft)?;
        self.commit(Version::of_step(index, step, draft));
        Ok(())
    }

    fn pin_profile(
        &self,
        index: usize,
        step: &mut Step,
        draft: &mut Draft,
        id: &str,
    ) -> Result<(), Refusal> {
        let chosen = self.pins(index, step).into_iter().find(|(choice, _)| choice.value == id);
        let (_, pin) = chosen.ok_or_else(|| Refusal::NotOffered(id.to_owned()))?;
        draft.set_rules_aside(step)?;
        Ok(step.set_profile(Some(&pin))?)
    }

    fn resolve(
        &self,
        index: usize,
        step: &mut Step,
        draft: &Draft,
        family: &str,
        kind: OperationKind,
    ) -> Result<(), Refusal> {
        let catalogue = &self.context.catalogue;
        let analysis = self.analysis();
        let is_carried = carry_into(&analysis, index, family).is_some();
        let has_rule =
            rules(step).iter().any(|rule| catalogue.family_id(rule.agent_name()) == family);
        if !is_carried || has_rule {
            return Err(Refusal::NotOffered(family.to_owned()));
        }
        let operation = match kind {
            OperationKind::RestoreOriginal => self.advised_restore(&analysis, family),
            OperationKind::Set | OperationKind::Keep => self.operation_for(draft, family, kind)?,
        };
        Ok(step.replace_rule(family, &Rule::new(family, operation)?)?)
    }

    fn add_rule(&self, step: &mut Step, family: &str) -> Result<(), Refusal> {
        self.require_free_family(step, family)?;
        let operation = self.first_set(family).unwrap_or(Operation::Keep);
        Ok(step.replace_rule(family, &Rule::new(family, operation)?)?)
    }

    fn remove_rule(&self, step: &mut Step, draft: &mut Draft, name: &str) -> Result<(), Refusal> {
        find_rule(step, name)?;
        // With no catalogue, another spelling of the family is another rule, and stays.
        step.remove_rule(&Catalogue::from_iter([]), name)?;
        let family = self.context.catalogue.family_id(name);
        draft.is_open = true;
        draft.sets.remove(family);
        draft.unchecked.remove(family);
        Ok(())
    }

    fn set_family(
        &self,
        step: &mut Step,
        draft: &Draft,
        name: &str,
        family: &str,
    ) -> Result<(), Refusal> {
        let old = find_rule(step, name)?.operation();
        self.require_free_family(step, family)?;
        let corrects_name = self.context.is_unknown_family(self.context.catalogue.family_id(name));
        let operation = match old {
            Operation::Set(_) if !corrects_name => {
                self.operation_for(draft, family, OperationKind::Set)?
            }
            _ => old.clone(),
        };
        Ok(step.replace_rule(name, &Rule::new(family, operation)?)?)
    }

    fn set_operation(
        &self,
        step: &mut Step,
        draft: &Draft,
        name: &str,
        kind: OperationKind,
    ) -> Result<(), Refusal> {
        let old = find_rule(step, name)?;
        let stays_a_set = kind == OperationKind::Set && old.operation().values().is_some();
        if stays_a_set {
            return Ok(());
        }
        let family = self.context.catalogue.family_id(name);
        let new = old.with_operation(self.operation_for(draft, family, kind)?);
        Ok(step.replace_rule(name, &new)?)
    }

    fn set_field(
        &self,
        step: &mut Step,
        draft: &mut Draft,
        name: &str,
        field: &Field,
        value: Option<&str>,
    ) -> Result<(), Refusal> {
        let old = find_rule(step, name)?;
        let Some(mut values) = old.operation().values().cloned() else {
            return Err(Refusal::NotOffered(field.name().to_owned()));
        };
        let family = self.context.catalogue.family_id(name);
        match value {
            Some(value) => {
                if !self.is_on_offer(draft, family, values.model.as_deref(), field, value) {
                    return Err(Refusal::NotOffered(value.to_owned()));
                }
                values.set(field.clone(), value);
            }
            None => {
                values.remove(field);
            }
        }
        let new = Rule::set(name, &values)?;
        if *field == Field::Model && new != *old {
            draft.unchecked.insert(family.to_owned());
        }
        Ok(step.replace_rule(name, &new)?)
    }

    /// Whether a rule that has this `model` can be given a value for a field.
    fn is_on_offer(
        &self,
        draft: &Draft,
        family: &str,
        model: Option<&str>,
        field: &Field,
        value: &str,
    ) -> bool {
        let offers =
            |list: &Capabilities| list.get(field).is_some_and(|option| option.offers(value));
        if *field == Field::Model {
            return self.context.offered(family).is_ok_and(offers)
                || self
                    .context
                    .earlier_models(Some(draft), family)
                    .any(|earlier| earlier == value);
        }
        match self.context.options(family, model) {
            Options::Known(list) => !list.is_reserved(field) && offers(list),
            Options::Pending | Options::Failed(_) => false,
        }
    }

    /// Refuses a family that isn't configured, or has a rule in the step already.
    fn require_free_family(&self, step: &Step, family: &str) -> Result<(), Refusal> {
        if self.free_families(step).contains(&family) {
            Ok(())
        } else {
            Err(Refusal::NotOffered(family.to_owned()))
        }
    }

    /// An operation of this kind. A `set` gets the values that the family last had in the step, if it had any.
    fn operation_for(
        &self,
        draft: &Draft,
        family: &str,
        kind: OperationKind,
    ) -> Result<Operation, Refusal> {
        match kind {
            OperationKind::Keep => Ok(Operation::Keep),
            OperationKind::RestoreOriginal => Ok(Operation::RestoreOriginal),
            OperationKind::Set => match draft.sets.get(family) {
                Some(last) => Ok(last.clone()),
                None => self.first_set(family),
            },
        }
    }

    fn first_set(&self, family: &str) -> Result<Operation, Refusal> {
        let values = self.context.first_values(family).map_err(Refusal::NothingToChoose)?;
        Ok(Operation::Set(Settings::new(&values)?))
    }
}
