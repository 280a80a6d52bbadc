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
        let offer = self.context.offers.get_mut(self.context.catalogue.family_id(family));
        offer.and_then(|offer| offer.by_model.remove(model));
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

    fn unchecked(&self) -> impl Iterator<Item = (usize, usize)> {
        self.drafts.iter().filter(|(_, draft)| !draft.unchecked.is_empty()).map(|(&place, _)| place)
    }

    fn step_at(&self, (workflow, index): (usize, usize)) -> Option<&Step> {
        self.document.workflows().get(workflow)?.steps().get(index)
    }

    pub(crate) fn awaited_by(&self, place: (usize, usize)) -> impl Iterator<Item = (&str, &str)> {
        self.step_at(place).into_iter().flat_map(rules).filter_map(move |rule| {
            let family = self
                .drafts
                .get(&place)?
                .unchecked
                .get(self.context.catalogue.family_id(rule.agent_name()))?;
            let model = rule.operation().values()?.model.as_deref()?;
            matches!(self.context.options(family, Some(model)), Options::Pending)
                .then_some((family.as_str(), model))
        })
    }

    /// Finishes each change of model whose options are known.
    pub(crate) fn settle(&mut self) -> Vec<usize> {
        let mut changed = Vec::new();
        for place @ (workflow, index) in
            Vec::from_iter(self.unchecked().filter(|_| !self.context.is_read_only))
        {
            let Some(mut step) = self.step_at(place).cloned() else { continue };
            let mut draft = self.drafts[&place].clone();
            if self.drop_lost_options(&mut step, &mut draft).unwrap_or(false)
                && workflow == self.workflow
            {
                changed.push(index);
            }
            self.swap(workflow, Version::Step(index, Box::new((step, draft))));
        }
        changed
    }

    /// Holds rules whose model was changed to that model's own options, once those are known. Returns whether anything went.
    pub(crate) fn drop_lost_options(
        &self,
        step: &mut Step,
        draft: &mut Draft,
    ) -> Result<bool, Refusal> {
        let mut has_changed = false;
        for rule in rules(step).to_vec() {
            let (name, Some(values)) = (rule.agent_name(), rule.operation().values()) else {
                continue;
            };
            let family = self.context.catalogue.family_id(name);
            if let Options::Known(list) = self.context.options(family, values.model.as_deref())
                && draft.unchecked.remove(family)
                && values.model.is_some()
                && self.context.has_options_by_model(family)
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
