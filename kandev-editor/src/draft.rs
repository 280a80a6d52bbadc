//! What the editor remembers that Kandev's format has no place for.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::Catalogue;
use kandev_rules::{Document, EditError, Operation, Profile, Rule, Rules, Step, Workflow};

#[derive(Debug, Clone, Default)]
pub(crate) struct Draft {
    /// The box is checked, perhaps with no rule yet.
    pub(crate) is_open: bool,
    /// The step as it was when a switch of behaviour took its rules away.
    pub(crate) set_aside: Option<Step>,
    /// The rules whose model was changed, and whose options are still to be held to the new one's.
    pub(crate) unchecked: Vec<String>,
    /// Each family's last `set`, for when the author returns to it.
    pub(crate) sets: BTreeMap<String, Operation>,
    /// Every family and model that its rules have named.
    pub(crate) models: BTreeSet<(String, String)>,
    /// Every pin that the step has had.
    pub(crate) pins: Vec<Profile>,
}

/// By the indices of workflow and step.
pub(crate) type Drafts = BTreeMap<(usize, usize), Draft>;

/// What an edit replaced, for undo; or what an undo replaced, for redo.
#[derive(Debug, Clone)]
pub(crate) enum Version {
    Step(usize, Box<(Step, Draft)>),
    Whole(Document, Drafts),
}

/// Each entry has the index of the workflow that was shown.
#[derive(Debug, Clone, Default)]
pub(crate) struct History {
    pub(crate) earlier: Vec<(usize, Version)>,
    pub(crate) later: Vec<(usize, Version)>,
}

pub(crate) fn rules(step: &Step) -> &[Rule] {
    step.rules().map_or(&[], Rules::as_slice)
}

impl Draft {
    /// Notes what an edit of this step may take away.
    pub(crate) fn remember(&mut self, catalogue: &Catalogue, step: &Step) {
        for rule in rules(step) {
            let Some(values) = rule.operation().values() else { continue };
            let family = catalogue.family_id(rule.agent_name()).to_owned();
            self.models.extend(values.model.clone().map(|model| (family.clone(), model)));
            self.sets.insert(family, rule.operation().clone());
        }
        let pin = step.profile().filter(|pin| !self.pins.contains(pin));
        self.pins.extend(pin);
    }

    pub(crate) fn set_rules_aside(
        &mut self,
        catalogue: &Catalogue,
        step: &mut Step,
    ) -> Result<(), EditError> {
        if step.rules().is_some() {
            // Resolving a warning adds a rule while others are aside. They all wait together, and only
            // new values take the place of older ones.
            let mut all = step.clone();
            let is_outdated = |old: &&Rule| {
                rules(step).iter().any(|new| {
                    new.operation().values().is_some()
                        && catalogue.family_id(new.agent_name())
                            == catalogue.family_id(old.agent_name())
                })
            };
            for rule in self.set_aside.iter().flat_map(rules).filter(|old| !is_outdated(old)) {
                all.set_rule(catalogue, rule)?;
            }
            self.set_aside = Some(all);
        }
        self.is_open = false;
        self.unchecked.clear();
        step.copy_rules(None)
    }

    /// Each takes the place of any rule that its family has got meanwhile.
    pub(crate) fn bring_rules_back(
        &mut self,
        catalogue: &Catalogue,
        step: &mut Step,
    ) -> Result<(), EditError> {
        self.is_open = true;
        match self.set_aside.take() {
            Some(earlier) if step.rules().is_none() => step.copy_rules(Some(&earlier)),
            earlier => {
                earlier.iter().flat_map(rules).try_for_each(|rule| step.set_rule(catalogue, rule))
            }
        }
    }
}

/// Where a step is in a later version: by its id, or else its name, or else its place if it was renamed.
pub(crate) fn successor(old: &Workflow, index: usize, new: &Workflow) -> Option<usize> {
    let step = old.steps().get(index)?;
    let is_same =
        |a: &Step, b: &Step| a.id() == b.id() && (a.id().is_some() || a.name() == b.name());
    let is_same_board = || {
        let has_stayed = |known: &Step| new.steps().iter().any(|other| is_same(known, other));
        old.steps().len() == 1 && old.name() == new.name() || old.steps().iter().any(has_stayed)
    };
    let is_renamed = |other: &Step| {
        step.id().is_none()
            && other.position() == step.position()
            && !old.steps().iter().any(|known| is_same(known, other))
            && is_same_board()
    };
    let find = |matches: &dyn Fn(&Step) -> bool| {
        let in_place = new.steps().get(index).is_some_and(matches).then_some(index);
        in_place.or_else(|| new.steps().iter().position(matches))
    };
    find(&|other| is_same(step, other)).or_else(|| find(&is_renamed))
}
