//! What an author can do, and what each action changes.

use kandev_acp_model::{Catalogue, Configuration, Field};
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

/// One action of the author's. `rule` is a [`RuleView::agent_name`](crate::RuleView::agent_name).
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

fn find<'a>(step: &'a Step, name: &str) -> Result<&'a Rule, Refusal> {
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
                let pin =
                    self.pins(index, &step).into_iter().find(|(choice, _)| choice.value == *id);
                let (_, pin) = pin.ok_or_else(|| Refusal::NotOffered(id.clone()))?;
                draft.set_rules_aside(&mut step)?;
                step.set_profile(Some(&pin))?;
            }
            Edit::Resolve { family, operation } => {
                let operation = match operation {
                    OperationKind::RestoreOriginal => Ok(self.advised_restore(index, family)),
                    other => self.resumed(&draft, family, *other),
                };
                self.resolve(index, &mut step, family, operation)?
            }
            _ if self.behaviour(index, &step) != Behaviour::Override => {
                return Err(Refusal::NotOverriding);
            }
            Edit::AddRule { family } => {
                let operation = self
                    .operation(self.free(&step, family)?, OperationKind::Set)
                    .unwrap_or(Operation::Keep);
                step.replace_rule(family, &Rule::new(family, operation)?)?;
            }
            Edit::RemoveRule { rule } => {
                find(&step, rule)?;
                // With no catalogue, another spelling of the family is another rule, and stays.
                step.remove_rule(&Catalogue::from_iter([]), rule)?;
                draft.is_open = true;
                draft.sets.remove(catalogue.family_id(rule));
                draft.unchecked.remove(catalogue.family_id(rule));
            }
            Edit::SetFamily { rule, family } => {
                let operation = match find(&step, rule)?.operation() {
                    Operation::Set(_) if !self.context.is_stranger(catalogue.family_id(rule)) => {
                        self.resumed(&draft, self.free(&step, family)?, OperationKind::Set)?
                    }
                    other => self.free(&step, family).map(|_| other.clone())?,
                };
                step.replace_rule(rule, &Rule::new(family, operation)?)?;
            }
            Edit::SetOperation { rule, operation } => {
                let old = find(&step, rule)?;
                if *operation != OperationKind::Set || old.operation().values().is_none() {
                    let new = old.with_operation(self.resumed(
                        &draft,
                        catalogue.family_id(rule),
                        *operation,
                    )?);
                    step.replace_rule(rule, &new)?;
                }
            }
            Edit::SetField { rule, field, value } => {
                let changed =
                    self.with_field(&draft, find(&step, rule)?, field, value.as_deref())?;
                if *field == Field::Model && changed != *find(&step, rule)? {
                    draft.unchecked.insert(catalogue.family_id(rule).to_owned());
                }
                step.replace_rule(rule, &changed)?;
            }
        }
        self.drop_lost_options(&mut step, &mut draft)?;
        self.commit(Version::Step(index, Box::new((step, draft))));
        Ok(())
    }

    fn free<'a>(&self, step: &Step, family: &'a str) -> Result<&'a str, Refusal> {
        Some(family)
            .filter(|family| self.free_families(step).contains(family))
            .ok_or_else(|| Refusal::NotOffered(family.to_owned()))
    }

    fn operation(&self, family: &str, kind: OperationKind) -> Result<Operation, Refusal> {
        Ok(match kind {
            OperationKind::Keep => Operation::Keep,
            OperationKind::RestoreOriginal => Operation::RestoreOriginal,
            OperationKind::Set => Operation::Set(Settings::new(
                &self.context.first_values(family).map_err(Refusal::NothingToChoose)?,
            )?),
        })
    }

    fn resumed(
        &self,
        draft: &Draft,
        family: &str,
        kind: OperationKind,
    ) -> Result<Operation, Refusal> {
        let last = draft.sets.get(family).filter(|_| kind == OperationKind::Set);
        last.cloned().map_or_else(|| self.operation(family, kind), Ok)
    }

    fn resolve(
        &self,
        index: usize,
        step: &mut Step,
        family: &str,
        operation: Result<Operation, Refusal>,
    ) -> Result<(), Refusal> {
        if carry_into(&self.analysis(), index, family).is_none()
            || rules(step)
                .iter()
                .any(|rule| self.context.catalogue.family_id(rule.agent_name()) == family)
        {
            return Err(Refusal::NotOffered(family.to_owned()));
        }
        Ok(step.replace_rule(family, &Rule::new(family, operation?)?)?)
    }

    fn with_field(
        &self,
        draft: &Draft,
        rule: &Rule,
        field: &Field,
        value: Option<&str>,
    ) -> Result<Rule, Refusal> {
        let mut values: Configuration = rule
            .operation()
            .values()
            .ok_or_else(|| Refusal::NotOffered(field.name().to_owned()))?
            .clone();
        let family = self.context.catalogue.family_id(rule.agent_name());
        let list = match self.context.options(family, values.model.as_deref()) {
            _ if *field == Field::Model => self.context.offered(family).ok(),
            Options::Known(list) => Some(list).filter(|list| !list.is_reserved(field)),
            Options::Pending | Options::Failed(_) => None,
        };
        match value {
            None => drop(values.remove(field)),
            Some(value)
                if list
                    .and_then(|list| list.get(field))
                    .is_some_and(|option| option.offers(value)) =>
            {
                values.set(field.clone(), value)
            }
            Some(value)
                if *field == Field::Model
                    && self
                        .context
                        .earlier_models(Some(draft), family)
                        .any(|model| model == value) =>
            {
                values.set(Field::Model, value)
            }
            Some(value) => return Err(Refusal::NotOffered(value.to_owned())),
        }
        Ok(Rule::set(rule.agent_name(), &values)?)
    }
}
