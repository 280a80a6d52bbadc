//! What the editor remembers that Kandev's format has no place for.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::Catalogue;
use kandev_rules::{Document, EditError, Operation, Profile, Rule, Rules, Step, Workflow};

/// What is remembered about one step.
#[derive(Debug, Clone, Default)]
pub(crate) struct Draft {
    /// Whether "Override original session options" is checked, perhaps with no rule yet.
    pub(crate) is_open: bool,
    /// The step as it was each time that a switch of behaviour took its rules away, the latest last.
    /// Resolving a warning adds a rule while others are aside, so there can be several.
    pub(crate) set_aside: Vec<Step>,
    /// The families whose model was changed, and whose options have yet to be checked against the new model's list.
    /// A family stays here if the look-up fails, and while its `set` is only remembered in `sets`.
    pub(crate) unchecked: BTreeSet<String>,
    /// Each family's last `set`, for when the author returns to it.
    pub(crate) sets: BTreeMap<String, Operation>,
    /// Every family and model that the step's rules have named.
    pub(crate) models: BTreeSet<(String, String)>,
    /// Every pin that the step has had.
    pub(crate) pins: Vec<Profile>,
}

/// By the indices of workflow and step.
pub(crate) type Drafts = BTreeMap<(usize, usize), Draft>;

/// What an edit replaced, for undo; or what an undo replaced, for redo.
#[derive(Debug, Clone)]
pub(crate) enum Version {
    Step { index: usize, step: Box<Step>, draft: Box<Draft> },
    Whole(Document, Drafts),
}

impl Version {
    pub(crate) fn of_step(index: usize, step: Step, draft: Draft) -> Self {
        Self::Step { index, step: Box::new(step), draft: Box::new(draft) }
    }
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
            if let Some(model) = &values.model {
                self.models.insert((family.clone(), model.clone()));
            }
            self.sets.insert(family, rule.operation().clone());
        }
        if let Some(pin) = step.profile()
            && !self.pins.contains(&pin)
        {
            self.pins.push(pin);
        }
    }

    pub(crate) fn set_rules_aside(&mut self, step: &mut Step) -> Result<(), EditError> {
        if step.rules().is_some() {
            self.set_aside.push(step.clone());
        }
        self.is_open = false;
        step.copy_rules(None)
    }

    /// Brings back the rules that were set aside last. Each replaces any rule that its family has got meanwhile.
    pub(crate) fn bring_rules_back(
        &mut self,
        catalogue: &Catalogue,
        step: &mut Step,
    ) -> Result<(), EditError> {
        self.is_open = true;
        let Some(earlier) = self.set_aside.pop() else { return Ok(()) };
        if step.rules().is_none() {
            return step.copy_rules(Some(&earlier));
        }
        for rule in rules(&earlier) {
            step.set_rule(catalogue, rule)?;
        }
        Ok(())
    }
}

/// Where a step is in a later version: by its id, or else its name, or else its place if it was renamed.
pub(crate) fn successor(old: &Workflow, index: usize, new: &Workflow) -> Option<usize> {
    let step = old.steps().get(index)?;
    let is_same =
        |a: &Step, b: &Step| a.id() == b.id() && (a.id().is_some() || a.name() == b.name());
    let is_same_board = || {
        let has_stayed = |known: &Step| new.steps().iter().any(|other| is_same(known, other));
        let is_lone_step_of_namesake = old.steps().len() == 1 && old.name() == new.name();
        is_lone_step_of_namesake || old.steps().iter().any(has_stayed)
    };
    let is_renamed = |other: &Step| {
        step.id().is_none()
            && other.position() == step.position()
            && !old.steps().iter().any(|known| is_same(known, other))
            && is_same_board()
    };
    position_preferring(new.steps(), index, |other| is_same(step, other))
        .or_else(|| position_preferring(new.steps(), index, is_renamed))
}

/// `preferred` if the item there matches, and otherwise the index of the first item that does.
pub(crate) fn position_preferring<T>(
    items: &[T],
    preferred: usize,
    matches: impl Fn(&T) -> bool,
) -> Option<usize> {
    if items.get(preferred).is_some_and(&matches) {
        return Some(preferred);
    }
    items.iter().position(matches)
}
