//! Checks what steps say about each other.

use kandev_acp_model::Quoted;

use super::Reader;
use crate::path::Place;
use crate::syntax::Node;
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
    pub(super) fn links(&mut self, workflow: &Workflow) {
        let index = workflow.index();
        let feeder_key = self.feeder_key();
        for (at, step) in workflow.steps.iter().enumerate() {
            if self.has_given_up {
                return;
            }
            let is_unreadable = |position: &Node| position.as_integer().is_none();
            if let Some(first) =
                index.find(StepRef::Position(step.position)).filter(|&first| first != at)
                && !step.node.get("position").is_some_and(is_unreadable)
            {
                let message = format!(
                    "step {} already has position {}",
                    Quoted(workflow.steps[first].name()),
                    step.position
                );
                let problem = Problem::new(Code::DuplicatePosition, message)
                    .help("give each step its own `position`; a missing one is 0");
                self.report_in(
                    workflow,
                    at,
                    Path::default().key("position"),
                    problem.severity(self.link_severity()),
                );
            }
            for action in &step.moves {
                if let Target::Step(target) = action.target()
                    && index.find(target).is_none()
                {
                    let key = if self.shape == Shape::Export { "step_position" } else { "step_id" };
                    let path =
                        Path::default().key("events").key(&action.trigger).index(action.action);
                    let problem = unknown_target(workflow, &index, target)
                        .severity(self.move_severity(&action.trigger));
                    self.report_in(workflow, at, path.key("config").key(key), problem);
                }
            }
            if let Some(feeder) = step.feeder().filter(|&feeder| index.find(feeder).is_none()) {
                let problem =
                    unknown_target(workflow, &index, feeder).severity(self.link_severity());
                self.report_in(workflow, at, Path::default().key(feeder_key), problem);
            }
            if self.has_session_targets {
                self.later_session_target(workflow, &index, at);
            }
        }
        self.feeder_cycles(workflow, &index);
    }

    fn feeder_key(&self) -> &'static str {
        if self.shape == Shape::Export { "pull_from_step_position" } else { "pull_from_step_id" }
    }

    /// A step has one feeder, so a walk that meets its own trail has found a cycle.
    fn feeder_cycles(&mut self, workflow: &Workflow, index: &StepIndex<'_>) {
        let mut visited_by = vec![None; workflow.steps.len()];
        for start in 0..workflow.steps.len() {
            let mut current = Some(start);
            while let Some(step) = current.filter(|&step| visited_by[step].is_none()) {
                visited_by[step] = Some(start);
                current = index.feeder(step);
            }
            if let Some(step) = current.filter(|&step| visited_by[step] == Some(start)) {
                let name = Quoted(workflow.steps[step].name());
                let message = match index.feeder(step).filter(|&feeder| feeder != step) {
                    Some(feeder) => format!(
                        "step {name} pulls from itself through {}",
                        Quoted(workflow.steps[feeder].name())
                    ),
                    None => format!("step {name} pulls from itself"),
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
