//! What a step's editor shows.

use kandev_acp_model::{Capabilities, Configuration, Field};
use kandev_rules::{Rule, Step};
use serde::Serialize;

use crate::context::Options;
use crate::draft::{Draft, rules};
use crate::selector::fields;
use crate::{Behaviour, ChoiceView, Context, Editor, FieldView, NoticeView, Refusal};

const INVALID_RULES: &str =
    "This step's rules have errors. They are kept as they are: correct them in the file.";

/// A family that a rule can be for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FamilyView {
    /// The family's id.
    pub id: String,
    /// What people see.
    pub label: String,
}

/// The card that shows a rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RuleView {
    /// The name as written, by which an [`Edit`](crate::Edit) names the rule.
    pub agent_name: String,
    /// The id of the rule's family.
    pub family: String,
    /// The rule's family, as people see it.
    pub label: String,
    /// `set`, `keep` or `restore_original`.
    pub operation: &'static str,
    /// Whether it is a `set` or can become one.
    pub can_set: bool,
    /// A `set`'s lists.
    pub fields: Vec<FieldView>,
    /// Why the agent's models or options are unknown.
    pub error: Option<String>,
    /// The model whose options the host should fetch, for [`Editor::provide_options`].
    pub pending_model: Option<String>,
    /// The model whose options could not be fetched, for [`Editor::retry_options`].
    pub failed_model: Option<String>,
}

/// Everything that one step's editor shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepView {
    /// The step's name.
    pub name: String,
    /// What the step does with the agent.
    pub behaviour: Behaviour,
    /// Whether every control is disabled.
    pub is_read_only: bool,
    /// Why a step that isn't in a read-only workflow can't be edited.
    pub error: Option<String>,
    /// The value of the pinned entry in `profiles`.
    pub profile: Option<String>,
    /// The profiles that can be pinned.
    pub profiles: Vec<ChoiceView>,
    /// The rules, in the order written.
    pub rules: Vec<RuleView>,
    /// The configured families that have no rule here yet.
    pub free_families: Vec<FamilyView>,
    /// How many rules a switch of behaviour has set aside; switching back returns them.
    pub rules_set_aside: usize,
    /// Warnings, then notes.
    pub notices: Vec<NoticeView>,
    /// False while options are being fetched for a model that the author has just chosen.
    pub can_save: bool,
}

impl Context {
    /// The family with this id, as people see it.
    #[doc(hidden)]
    pub fn family_view(&self, id: &str) -> FamilyView {
        FamilyView { id: id.to_owned(), label: self.label(id).to_owned() }
    }

    fn rule_view(&self, rule: &Rule, draft: Option<&Draft>) -> RuleView {
        let family = self.catalogue.family_id(rule.agent_name());
        let values = rule.operation().values();
        let model = values.and_then(|values| values.model.as_deref());
        let mut options = None;
        let mut error = None;
        let mut pending_model = None;
        match self.options(family, model) {
            Options::Known(list) => options = Some(list),
            Options::Pending => pending_model = model.map(str::to_owned),
            Options::Failed(reason) => error = Some(reason),
        }
        let fields = match values {
            Some(values) => self.rule_fields(family, values, options, draft),
            None => Vec::new(),
        };
        RuleView {
            agent_name: rule.agent_name().to_owned(),
            family: family.to_owned(),
            label: self.label(family).to_owned(),
            operation: rule.operation().name(),
            can_set: values.is_some()
                || draft.is_some_and(|draft| draft.sets.contains_key(family))
                || self.first_values(family).is_ok(),
            fields,
            failed_model: model.filter(|model| self.has_failed(family, model)).map(str::to_owned),
            error,
            pending_model,
        }
    }

    /// The drop-down lists of a `set` with these values.
    fn rule_fields(
        &self,
        family: &str,
        values: &Configuration,
        options: Option<&Capabilities>,
        draft: Option<&Draft>,
    ) -> Vec<FieldView> {
        let mut fields = fields(self.offered(family).ok(), options, values, true);
        if self.has_example_offers {
            // An example can't show that a saved value is gone.
            for choice in fields.iter_mut().flat_map(|field| &mut field.choices) {
                choice.is_missing = false;
            }
        }
        if let Some(models) = fields.iter_mut().find(|view| view.field == Field::Model) {
            for model in self.earlier_models(draft, family) {
                if models.choices.iter().all(|choice| choice.value != model) {
                    models.choices.insert(0, ChoiceView::new(model, model));
                }
            }
        }
        fields
    }
}

impl Editor {
    /// Analyses the workflow, and gives what the step with this index shows.
    pub fn view(&self, index: usize) -> Result<StepView, Refusal> {
        let step = self.step(index)?;
        let context = &self.context;
        let draft = self.draft(index);
        let pins = self.pins(index, step);
        let pinned = step.profile();
        let profile = pins
            .iter()
            .find(|(_, pin)| Some(pin) == pinned.as_ref())
            .map(|(choice, _)| choice.value.clone());
        let profiles = pins.into_iter().map(|(choice, _)| choice).collect();
        let rules_set_aside = match draft {
            Some(draft) => draft.set_aside.iter().map(|earlier| rules(earlier).len()).sum(),
            None => 0,
        };
        Ok(StepView {
            name: step.name().to_owned(),
            behaviour: self.behaviour(index, step),
            is_read_only: context.is_read_only || step.has_invalid_rules(),
            error: step.has_invalid_rules().then(|| INVALID_RULES.to_owned()),
            profile,
            profiles,
            rules: rules(step).iter().map(|rule| context.rule_view(rule, draft)).collect(),
            free_families: self
                .free_families(step)
                .into_iter()
                .map(|id| context.family_view(id))
                .collect(),
            rules_set_aside,
            notices: self.notices(index),
            can_save: self.awaited_by((self.workflow, index)).next().is_none(),
        })
    }

    /// The configured families that have no rule in the step.
    pub(crate) fn free_families(&self, step: &Step) -> Vec<&str> {
        let mut families = self.context.families();
        families.retain(|&id| {
            rules(step).iter().all(|rule| self.context.catalogue.family_id(rule.agent_name()) != id)
        });
        families
    }
}
