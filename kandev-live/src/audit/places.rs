//! The steps that turns took place in, and what each expects of a turn.

use std::collections::HashMap;
use std::time::SystemTime;

use kandev_acp_model::{Configuration, Quoted};
use kandev_lint::{Checker, PolicyUsage, Requirements, StoredProfile, UnplacedFile};
use kandev_rules::{Operation, Profile, Selection, Step, Workflow};

use crate::Kandev;
use crate::database::Edits;
use crate::database::task_log::{Session, StepKey};

/// A step in which turns are counted. It may be deleted or unknown.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    pub(crate) workspace: Option<String>,
    pub(crate) workflow: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) requirements: Requirements,
    /// Why the requirements that have `files` are missing from `requirements`.
    pub(crate) unplaced: Option<UnplacedFile>,
    /// Whether a requirement may be for this step, whose name is lost.
    pub(crate) is_in_doubt: bool,
    /// Only for one of Kandev's steps that still exists.
    pub(crate) step: Option<Step>,
}

impl Place {
    pub(crate) fn label(&self) -> String {
        match (&self.name, &self.id) {
            (Some(name), _) => Quoted(name).to_string(),
            (None, Some(_)) => "a deleted step".to_owned(),
            (None, None) => "an unknown step".to_owned(),
        }
    }
}

/// What a step's own pin or rule names.
pub(crate) enum Expected<'a> {
    Pin(&'a StoredProfile),
    Set(&'a Configuration),
    Restore,
}

/// Kandev's steps in board order, and then any other that a turn names.
#[derive(Debug, Clone)]
pub(crate) struct Places {
    pub(crate) all: Vec<Place>,
    pub(crate) checker: Checker<'static>,
    indices: HashMap<Option<StepKey>, usize>,
    kandev: Kandev,
    edits: Edits,
}

impl Places {
    pub(crate) fn new(kandev: Kandev, edits: Edits, checker: &Checker<'static>) -> Self {
        let mut all = Vec::new();
        let mut indices = HashMap::new();
        for board in &kandev.boards {
            let checker = board.with_its_file(checker.clone());
            let reading = board.read();
            let Some(document) = reading.document() else { continue };
            for step in document.workflows().iter().flat_map(Workflow::steps) {
                indices.insert(step.id().map(|id| StepKey::Id(id.to_owned())), all.len());
                all.push(Place {
                    workspace: Some(board.workspace.clone()),
                    workflow: Some(board.name.clone()),
                    name: Some(step.name().to_owned()),
                    id: step.id().map(str::to_owned),
                    requirements: checker.requirements(Some(&board.name), step.name()),
                    unplaced: checker.check_file().err(),
                    is_in_doubt: false,
                    step: Some(step.clone()),
                });
            }
        }
        Self { all, checker: checker.clone(), indices, kandev, edits }
    }

    /// A step's index, after adding the step if it is new. The id of its workflow helps where the step is deleted.
    pub(crate) fn find(&mut self, key: &Option<StepKey>, workflow_id: Option<&str>) -> usize {
        if let Some(&index) = self.indices.get(key) {
            return index;
        }
        let place = self.place_outside_boards(key, workflow_id);
        self.indices.insert(key.clone(), self.all.len());
        self.all.push(place);
        self.all.len() - 1
    }

    /// The place for a step that none of Kandev's boards has: a deleted one, one of the engine's, or no step at all.
    fn place_outside_boards(&self, key: &Option<StepKey>, workflow_id: Option<&str>) -> Place {
        let mut place = Place::default();
        let mut checker = self.checker.clone();
        match key.clone() {
            Some(StepKey::Id(id)) => {
                let board =
                    self.kandev.boards.iter().find(|board| Some(board.id.as_str()) == workflow_id);
                if let Some(board) = board {
                    place.workspace = Some(board.workspace.clone());
                    place.workflow = Some(board.name.clone());
                    checker = board.with_its_file(checker);
                }
                place.id = Some(id);
            }
            Some(StepKey::Names(workflow, name)) => {
                place.requirements = checker.requirements(workflow.as_deref(), &name);
                place.workflow = workflow;
                place.name = Some(name);
            }
            None => {}
        }
        if place.name.is_none() {
            place.requirements = checker.requirements(place.workflow.as_deref(), "");
            place.is_in_doubt = checker.has_requirements_for(place.workflow.as_deref());
        }
        // A turn of no known workflow is counted as not checked instead.
        if place.workflow.is_some() || place.name.is_some() {
            place.unplaced = checker.check_file().err();
        }
        place
    }

    /// The index of the step with this id, if it still exists.
    pub(crate) fn index_of(&self, id: &str) -> Option<usize> {
        let index = *self.indices.get(&Some(StepKey::Id(id.to_owned())))?;
        self.all[index].step.is_some().then_some(index)
    }

    pub(crate) fn has_guard(&self) -> bool {
        self.kandev.profiles.values().any(StoredProfile::is_guarded)
    }

    /// Whether a step or a profile has not been edited since this time.
    pub(crate) fn was_settled(&self, id: &str, at: Option<SystemTime>) -> bool {
        let (Some(edited), Some(at)) = (self.edits.get(id), at) else { return false };
        *edited < at
    }

    /// Whether the step, or the profile that it pins, is newer than a turn.
    pub(crate) fn is_edited_since(&self, place: &Place, at: Option<SystemTime>) -> bool {
        let Some(step) = &place.step else { return false };
        if !self.was_settled(step.id().unwrap_or_default(), at) {
            return true;
        }
        step.is_pinned()
            && matches!(step.profile(), Some(Profile::Id(id)) if !self.was_settled(&id, at))
    }

    /// Whether a step's rule, as it is now, decides the model of a family.
    pub(crate) fn rules_the_model(&self, place: usize, family: Option<&str>) -> bool {
        let Some(rules) = self.all[place].step.as_ref().and_then(Step::rules) else { return false };
        let Some(family) = family else { return false };
        let Selection::Rule(rule) = rules.select(self.checker.catalogue(), family) else {
            return false;
        };
        match rule.operation() {
            Operation::RestoreOriginal => true,
            operation => operation.values().is_some_and(|values| values.model.is_some()),
        }
    }

    /// Whether a step's pin, as it is now, has this model.
    pub(crate) fn pins_the_model(&self, place: usize, model: Option<&str>) -> bool {
        let Some(Profile::Id(id)) = self.all[place].step.as_ref().and_then(Step::profile) else {
            return false;
        };
        self.kandev
            .profiles
            .get(&id)
            .is_some_and(|profile| Some(profile.settings.model.as_str()) == model)
    }

    /// A line for each requirement that matches no step of any board, and so holds no turn to anything.
    pub(crate) fn idle_requirements(&self) -> Vec<String> {
        let mut usage = PolicyUsage::default();
        if self.kandev.boards.is_empty() || !self.checker.has_requirements_for(None) {
            return Vec::new();
        }
        for board in &self.kandev.boards {
            // Only which steps the requirements name matters here, and not whether the board meets them.
            let checker = self.kandev.checker(&self.checker, board);
            checker.note_required_steps(&board.read(), &mut usage);
        }
        let findings = self.checker.check_policy(&usage).into_iter();
        findings
            .filter(|finding| finding.code == "unused-requirement")
            .map(|finding| finding.message)
            .collect()
    }

    /// A session's profile, unless that has been edited since the session began.
    pub(crate) fn profile_of(&self, session: &Session) -> Option<&StoredProfile> {
        self.profile(session.profile_id.as_deref()?, session.started_at)
    }

    /// A profile, unless it has been edited since this time.
    fn profile(&self, id: &str, at: Option<SystemTime>) -> Option<&StoredProfile> {
        let profile = self.kandev.profiles.get(id)?;
        if self.was_settled(id, at) { Some(profile) } else { None }
    }

    /// What a step asked of an agent at this time. That is unknown if the step or its profile has been edited since.
    pub(crate) fn expected<'a>(
        &'a self,
        place: &'a Place,
        family: Option<&str>,
        at: Option<SystemTime>,
    ) -> Option<Expected<'a>> {
        let step = place.step.as_ref()?;
        if !self.was_settled(step.id()?, at) {
            return None;
        }
        if step.is_pinned()
            && let Some(Profile::Id(id)) = step.profile()
        {
            return self.profile(&id, at).map(Expected::Pin);
        }
        let Selection::Rule(rule) = step.rules()?.select(self.checker.catalogue(), family?) else {
            return None;
        };
        match rule.operation() {
            Operation::RestoreOriginal => Some(Expected::Restore),
            operation => operation.values().map(Expected::Set),
        }
    }
}
