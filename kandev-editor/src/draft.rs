//! What the editor remembers that Kandev's format has no place for.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::Catalogue;
use kandev_rules::{Document, EditError, Operation, Profile, Rule, Rules, Step, Workflow};

#[derive(Debug, Clone, Default)]
pub(crate) struct Draft {
    /// The box is checked, perhaps with no rule yet.
    pub(crate) is_open: bool,
    /// The step as it was each time that a switch of behaviour took its rules away, the latest last.
    /// Resolving a warning adds a rule while others are aside, so there can be several.
    pub(crate) set_aside: Vec<Step>,
    /// The families whose model was changed, and whose options are still to be held to the new one's. That outlasts
    /// a failed look-up, and a time in which the values are only remembered.
    pub(crate) unchecked: BTreeSet<String>,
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

    pub(crate) fn set_rules_aside(&mut self, step: &mut Step) -> Result<(), EditError> {
        self.set_aside.extend(step.rules().is_some().then(|| step.clone()));
        self.is_open = false;
        step.copy_rules(None)
    }

    /// Those that were set aside last. Each takes the place of any rule that its family has got meanwhile.
    pub(crate) fn bring_rules_back(
        &mut self,
        catalogue: &Catalogue,
        step: &mut Step,
    ) -> Result<(), EditError> {
        self.is_open = true;
        match self.set_aside.pop() {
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
