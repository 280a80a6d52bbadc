//! Reads one step, apart from what depends on the other steps.

use super::Reader;
use super::types::{not_text, wrong_type};
use crate::format::{CONFIGURE_SESSION, EVENTS, type_of};
use crate::path::Place;
use crate::step::{Configure, Destination, Link};
use crate::syntax::Node;
use crate::{Code, Move, Problem, Severity, Shape, Step, StepRef};

/// The step that a `config` or a `session_target` names.
pub(crate) fn reference(map: &Node, shape: Shape) -> Option<StepRef<'_>> {
    if shape == Shape::Export {
        return map.get("step_position")?.as_integer().map(StepRef::Position);
    }
    let id = map.get("step_id")?.as_string()?;
    if id.is_empty() { None } else { Some(StepRef::Id(id)) }
}

impl Reader {
    /// `item` is the step's index in the list that it is written in.
    pub(super) fn step(&mut self, place: Place<'_>, node: &Node, item: usize) -> Step {
        self.field_types(place, node, self.shape.step_fields());
        if self.shape != Shape::Events && !self.is_lone_step {
            self.require_name(place, node, "step");
        }
        let [position, wip_limit, profile, feeder, events] = node.pick([
            "position",
            "wip_limit",
            "agent_profile",
            "pull_from_step_position",
            "events",
        ]);
        let integer = |value: Option<&Node>| value.and_then(Node::as_integer);
        if integer(wip_limit).is_some_and(|limit| limit < 0) && !self.is_lone_step {
            let problem = Problem::new(Code::InvalidValue, "`wip_limit` is negative")
                .help("0 means unlimited");
            self.report_key(place, node, "wip_limit", problem);
        }
        // An export names profiles by descriptor and steps by position, so its ids are ignored.
        let is_portable = self.shape == Shape::Export;
        let is_pinned = profile.and_then(Node::present).is_some()
            || (!is_portable && !node.text("agent_profile_id").is_empty());
        let feeder = if is_portable {
            integer(feeder).map(Link::Position)
        } else {
            match node.text("pull_from_step_id") {
                "" => None,
                id => Some(Link::Id(id.into())),
            }
        };
        let mut step = Step {
            node: node.clone(),
            shape: self.shape,
            item,
            position: integer(position).unwrap_or(0),
            is_pinned,
            feeder,
            moves: Vec::new(),
            configure: None,
        };
        if let Some(events) = events {
            self.events(place.key("events"), events, &mut step);
        }
        self.check_step_for_version(place, &step);
        step
    }

    /// Reads the actions under each trigger, and fills in the step's rules and moves.
    fn events(&mut self, place: Place<'_>, events: &Node, step: &mut Step) {
        for (trigger, actions) in events.entries() {
            let trigger = trigger.written();
            let list = place.key(trigger);
            for (index, action) in actions.items().iter().enumerate() {
                match trigger {
                    "on_enter" => self.entry_action(list.index(index), action, index, step),
                    "on_exit" => {}
                    _ => {
                        if let Some(destination) =
                            self.destination(list.index(index), trigger, action)
                        {
                            step.moves.push(Move::new(trigger, index, destination));
                        }
                    }
                }
            }
        }
    }

    fn entry_action(&mut self, place: Place<'_>, action: &Node, index: usize, step: &mut Step) {
        match action.text("type") {
            CONFIGURE_SESSION => self.configure_session(place, action, index, step),
            "set_session_mode" => self.session_mode(place, action),
            "run_code_review" => {
                if let Some(config) = action.get("config") {
                    self.check_profile_for_version(place.key("config"), config);
                }
            }
            _ => {}
        }
    }

    fn configure_session(
        &mut self,
        place: Place<'_>,
        action: &Node,
        index: usize,
        step: &mut Step,
    ) {
        if step.is_pinned {
            let problem = Problem::new(
                Code::RulesWithProfile,
                "a step that pins a profile cannot have session rules",
            )
            .help("rules configure the original session: remove them or the step's profile");
            self.report_key(place, action, "type", problem);
        }
        if step.has_session_target() {
            let problem = Problem::new(
                Code::RulesWithTarget,
                "a step with a `session_target` cannot have session rules",
            )
            .help("remove one of them, or move the rules to the next step");
            self.report_key(place, action, "type", problem);
        }
        // Rules that won't be used are still read, so that their mistakes are reported.
        let rules = self.rules(place, action);
        if step.configure.is_none() {
            let rules = if step.is_pinned { None } else { rules };
            step.configure = Some(Configure { action: index, rules });
        } else {
            let problem =
                Problem::new(Code::DuplicateAction, "the step has a second `configure_session`")
                    .help("put all rules in the first one");
            self.report_key(place, action, "type", problem);
        }
    }

    fn session_mode(&mut self, place: Place<'_>, action: &Node) {
        let config = action.get("config").unwrap_or(action);
        let problem = match action.get("config").and_then(|config| config.get("mode")) {
            Some(mode) if mode.as_string().is_none() => not_text("`mode`", mode),
            Some(mode) if !mode.written().trim().is_empty() => return,
            _ => Problem::new(Code::MissingValue, "`set_session_mode` has no mode")
                .help("add `config: {mode: …}`"),
        };
        self.report_key(place.key("config"), config, "mode", problem);
    }

    /// Where an action leads, if it is a move. A `move_to_step` without a usable target is reported.
    fn destination(
        &mut self,
        place: Place<'_>,
        trigger: &str,
        action: &Node,
    ) -> Option<Destination> {
        match action.text("type") {
            "move_to_next" => return Some(Destination::Next),
            "move_to_previous" => return Some(Destination::Previous),
            "move_to_step" if self.shape != Shape::Events => {}
            _ => return None,
        }
        let config = action.get("config");
        match config.and_then(|config| reference(config, self.shape)) {
            Some(StepRef::Position(position)) => {
                return Some(Destination::Step(Link::Position(position)));
            }
            Some(StepRef::Id(id)) => return Some(Destination::Step(Link::Id(id.into()))),
            None => {}
        }
        let (key, expected, help) = match self.shape {
            Shape::Export => (
                "step_position",
                "a number",
                "an export names its target by `config.step_position`",
            ),
            _ => (
                "step_id",
                "a step's id",
                "stored steps and templates name their target by `config.step_id`",
            ),
        };
        let problem = match config.and_then(|config| config.get(key)) {
            Some(value) => wrong_type(&format!("`{key}`"), value, expected),
            None => Problem::new(Code::MissingValue, format!("`move_to_step` has no `{key}`"))
                .help(help),
        };
        let problem = problem.severity(self.move_severity(trigger));
        self.report_key(place.key("config"), config.unwrap_or(action), key, problem);
        None
    }

    /// Stored steps may hold broken links and repeated positions; an import may not.
    pub(super) fn link_severity(&self) -> Severity {
        if self.shape == Shape::StoredSteps { Severity::Warning } else { Severity::Error }
    }

    pub(super) fn move_severity(&self, trigger: &str) -> Severity {
        // Kandev drops a trigger that it doesn't know, with its moves.
        if type_of(EVENTS, trigger).is_some() { self.link_severity() } else { Severity::Warning }
    }
}
