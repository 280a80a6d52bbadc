//! A new model's options: waiting for them, and dropping the values that it lacks.

use kandev_acp_model::{Configuration, Field, Probe, ProbeStatus};
use kandev_rules::{Rule, Step};

use crate::context::Options;
use crate::draft::{Draft, Version, rules};
use crate::{Editor, Refusal};

impl Editor {
    /// Takes the options of one model, which a [`RuleView`](crate::RuleView) asked for. Where the author
    /// has just chosen that model, values that it lacks go; gives the steps that this changed. A failed
    /// probe, or one that is still running, takes nothing away, and a later answer still counts.
    pub fn provide_options(&mut self, family: &str, model: &str, probe: Probe) -> Vec<usize> {
        let family = self.context.catalogue.family_id(family).to_owned();
        let by_model = &mut self.context.offers.entry(family).or_default().by_model;
        // Answers can come in any order, so a failure never replaces a list.
        let has_list = by_model.get(model).is_some_and(|known| known.status == ProbeStatus::Ok);
        if probe.status == ProbeStatus::Ok || !has_list {
            by_model.insert(model.to_owned(), probe);
        }
        self.settle()
    }

    /// Forgets one model's options, so that its [`RuleView`](crate::RuleView) asks for them again.
    pub fn retry_options(&mut self, family: &str, model: &str) {
        let family = self.context.catalogue.family_id(family);
        if let Some(offer) = self.context.offers.get_mut(family) {
            offer.by_model.remove(model);
        }
    }

    /// The steps that can't be saved until a new model's options have come.
    #[doc(hidden)]
    pub fn waiting_steps(&self) -> Vec<usize> {
        let is_waiting = |&index: &usize| self.awaited_by((self.workflow, index)).next().is_some();
        self.unchecked_steps().into_iter().filter(is_waiting).collect()
    }

    /// The steps that an answer or a new context may still change: those that wait, and those whose look-up has failed.
    #[doc(hidden)]
    pub fn unchecked_steps(&self) -> Vec<usize> {
        self.unchecked()
            .filter(|&(workflow, _)| workflow == self.workflow)
            .map(|(_, index)| index)
            .collect()
    }

    /// The family and model of each look-up that a step of any workflow waits for.
    pub fn awaited_options(&self) -> Vec<(&str, &str)> {
        self.unchecked().flat_map(|place| self.awaited_by(place)).collect()
    }

    /// The workflow and step index of each draft that has a new model whose options are still to be checked.
    fn unchecked(&self) -> impl Iterator<Item = (usize, usize)> {
        self.drafts.iter().filter(|(_, draft)| !draft.unchecked.is_empty()).map(|(&place, _)| place)
    }

    fn step_at(&self, (workflow, index): (usize, usize)) -> Option<&Step> {
        self.document.workflows().get(workflow)?.steps().get(index)
    }

    /// The family and model of each look-up that one step waits for.
    pub(crate) fn awaited_by(&self, place: (usize, usize)) -> impl Iterator<Item = (&str, &str)> {
        self.step_at(place).into_iter().flat_map(rules).filter_map(move |rule| {
            let draft = self.drafts.get(&place)?;
            let family =
                draft.unchecked.get(self.context.catalogue.family_id(rule.agent_name()))?;
            let model = rule.operation().values()?.model.as_deref()?;
            matches!(self.context.options(family, Some(model)), Options::Pending)
                .then_some((family.as_str(), model))
        })
    }

    /// Finishes each change of model whose options are known. Gives the shown workflow's steps that this changed.
    pub(crate) fn settle(&mut self) -> Vec<usize> {
        let mut changed = Vec::new();
        if self.context.is_read_only {
            return changed;
        }
        for place in Vec::from_iter(self.unchecked()) {
            let (workflow, index) = place;
            let Some(mut step) = self.step_at(place).cloned() else { continue };
            let mut draft = self.drafts[&place].clone();
            let has_changed = self.drop_lost_options(&mut step, &mut draft).unwrap_or(false);
            if has_changed && workflow == self.workflow {
                changed.push(index);
            }
            self.swap(workflow, Version::of_step(index, step, draft));
        }
        changed
    }

    /// In each rule whose model was changed, drops the values that the new model lacks, once its options are known.
    /// Returns whether any value was dropped.
    pub(crate) fn drop_lost_options(
        &self,
        step: &mut Step,
        draft: &mut Draft,
    ) -> Result<bool, Refusal> {
        let mut has_changed = false;
        for rule in rules(step).to_vec() {
            let Some(values) = rule.operation().values() else { continue };
            let name = rule.agent_name();
            let family = self.context.catalogue.family_id(name);
            let Options::Known(list) = self.context.options(family, values.model.as_deref()) else {
                continue;
            };
            let was_unchecked = draft.unchecked.remove(family);
            if was_unchecked && values.model.is_some() && self.context.has_options_by_model(family)
            {
                let is_kept = |(field, value): &(Field, &str)| {
                    *field == Field::Model
                        || list.get(field).is_some_and(|option| option.offers(value))
                };
                let kept: Configuration = values.fields().filter(is_kept).collect();
                has_changed |= kept != *values;
                step.replace_rule(name, &Rule::set(name, &kept)?)?;
            }
        }
        Ok(has_changed)
    }
}
