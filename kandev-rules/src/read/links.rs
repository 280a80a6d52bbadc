//! Checks what steps say about each other.

use kandev_acp_model::Quoted;

use super::Reader;
use crate::path::Place;
use crate::{Code, Path, Problem, Shape, StepIndex, StepRef, Target, Workflow};

/// How many steps a hint lists.
const LISTED: usize = 12;

fn unknown_target(workflow: &Workflow, index: &StepIndex<'_>, reference: StepRef<'_>) -> Problem {
    let message = match reference {
        StepRef::Position(position) => format!("no step has position {position}"),
        StepRef::Id(id) => format!("no step has the id {}", Quoted(id)),
    };
    let steps = index.board_order().iter().take(LISTED).map(|&step| &workflow.steps[step]);
    let mut known: Vec<String> = steps
        .map(|step| match reference {
            StepRef::Position(_) => format!("{} ({})", step.position, Quoted(step.name())),
            StepRef::Id(_) => Quoted(step.id().unwrap_or_default()).to_string(),
        })
        .collect();
    if workflow.steps.len() > LISTED {
        known.push("…".to_owned());
    }
    Problem::new(Code::UnknownTarget, message).help(format!("the steps are {}", known.join(", ")))
}

impl Reader {
    /// Checks what steps say of one another: positions, move targets, feeders and session targets.
    pub(super) fn check_step_links(&mut self, workflow: &Workflow) {
        let index = workflow.index();
        for step_index in 0..workflow.steps.len() {
            if self.has_given_up {
                return;
            }
            self.duplicate_position(workflow, &index, step_index);
            self.unknown_move_targets(workflow, &index, step_index);
            self.unknown_feeder(workflow, &index, step_index);
            if self.has_session_targets {
                self.check_session_target(workflow, &index, step_index);
            }
        }
        self.feeder_cycles(workflow, &index);
    }

    fn duplicate_position(
        &mut self,
        workflow: &Workflow,
        index: &StepIndex<'_>,
        step_index: usize,
    ) {
        let step = &workflow.steps[step_index];
        let Some(first) = index.find(StepRef::Position(step.position)) else { return };
        if first == step_index {
            return;
        }
        // A position that is not a number counts as 0, and has been reported for its type.
        if step.node.get("position").is_some_and(|position| position.as_integer().is_none()) {
            return;
        }
        let message = format!(
            "step {} already has position {}",
            Quoted(workflow.steps[first].name()),
            step.position
        );
        let problem = Problem::new(Code::DuplicatePosition, message)
            .help("give each step its own `position`; a missing one is 0")
            .severity(self.link_severity());
        self.report_in(workflow, step_index, Path::default().key("position"), problem);
    }

    fn unknown_move_targets(
        &mut self,
        workflow: &Workflow,
        index: &StepIndex<'_>,
        step_index: usize,
    ) {
        for action in &workflow.steps[step_index].moves {
            if let Target::Step(target) = action.target()
                && index.find(target).is_none()
            {
                let key = if self.shape == Shape::Export { "step_position" } else { "step_id" };
                let path = Path::default().key("events").key(&action.trigger).index(action.action);
                let problem = unknown_target(workflow, index, target)
                    .severity(self.move_severity(&action.trigger));
                self.report_in(workflow, step_index, path.key("config").key(key), problem);
            }
        }
    }

    fn unknown_feeder(&mut self, workflow: &Workflow, index: &StepIndex<'_>, step_index: usize) {
        if let Some(feeder) = workflow.steps[step_index].feeder()
            && index.find(feeder).is_none()
        {
            let problem = unknown_target(workflow, index, feeder).severity(self.link_severity());
            self.report_in(workflow, step_index, Path::default().key(self.feeder_key()), problem);
        }
    }

    fn feeder_key(&self) -> &'static str {
        if self.shape == Shape::Export { "pull_from_step_position" } else { "pull_from_step_id" }
    }

    /// A step has one feeder, so a walk that meets its own trail has found a cycle.
    fn feeder_cycles(&mut self, workflow: &Workflow, index: &StepIndex<'_>) {
        let mut visited_by = vec![None; workflow.steps.len()];
        for start in 0..workflow.steps.len() {
            let mut current = Some(start);
            while let Some(step) = current
                && visited_by[step].is_none()
            {
                visited_by[step] = Some(start);
                current = index.feeder(step);
            }
            if let Some(step) = current
                && visited_by[step] == Some(start)
            {
                let name = Quoted(workflow.steps[step].name());
                let message = match index.feeder(step) {
                    Some(feeder) if feeder != step => format!(
                        "step {name} pulls from itself through {}",
                        Quoted(workflow.steps[feeder].name())
                    ),
                    _ => format!("step {name} pulls from itself"),
                };
                self.report_in(
                    workflow,
                    step,
                    Path::default().key(self.feeder_key()),
                    Problem::new(Code::FeederCycle, message),
                );
            }
        }
    }

    /// Reports at a path inside a step.
    pub(super) fn report_in(
        &mut self,
        workflow: &Workflow,
        step: usize,
        inside: Path,
        problem: Problem,
    ) {
        self.step = Some(step);
        let node = workflow.steps[step].node.nearest(&inside);
        let mut path = workflow.step_path(step);
        path.0.extend(inside.0);
        self.report(Place::At(&path), node, problem);
    }
}
