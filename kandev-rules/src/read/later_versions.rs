//! The rules that export versions 2 and 3 add. Breaking one is an error where the released Kandev
//! rejects the file. It doesn't read version 3, or know every field, so the rest are warnings.

use super::Reader;
use crate::path::Place;
use crate::step::SessionTarget;
use crate::syntax::Node;
use crate::{Code, Path, Problem, Severity, Step, StepIndex, Workflow};

const COMPLETES: &str = "complete_task_on_enter";
const FALLBACK: &str = "disable_unclassified_fallback";
const START: &str = "profile_session_start_policy";
const END: &str = "profile_session_end_policy";

fn broken(message: impl Into<String>) -> Problem {
    Problem::new(Code::VersionRule, message).warning()
}

impl Reader {
    /// A broken rule that the released Kandev enforces in the versions that it reads.
    fn rejected(&self, message: impl Into<String>) -> Problem {
        let severity = if self.version < Some(3) { Severity::Error } else { Severity::Warning };
        broken(message).severity(severity)
    }

    pub(super) fn later_step(&mut self, place: Place<'_>, step: &Step) {
        let Some(version) = self.version else { return };
        let node = &step.node;
        let [completes, fallback, profile, target, start, end] =
            node.pick([COMPLETES, FALLBACK, "agent_profile", "session_target", START, END]);
        self.has_session_targets |= target.is_some();
        for (key, flag) in [(COMPLETES, completes), (FALLBACK, fallback)] {
            if flag.is_some_and(|flag| flag.as_flag().is_none()) {
                let message = format!("`{key}` must be `true` or `false`");
                let problem =
                    if key == COMPLETES { self.rejected(message) } else { broken(message) };
                self.report_key(place, node, key, problem);
            }
        }
        for (key, policy) in [(START, start), (END, end)] {
            if policy.is_some_and(|policy| policy.is_map() || policy.is_list()) {
                self.report_key(place, node, key, self.rejected(format!("`{key}` must be text")));
            }
        }
        if version >= 2 && completes.is_none() {
            let problem = self.rejected(format!(
                "version {version} needs `complete_task_on_enter` on every step"
            ));
            self.report_key(
                place,
                node,
                COMPLETES,
                problem.help("add `complete_task_on_enter: false`"),
            );
        }
        if profile.is_some() {
            self.later_descriptor(place, node);
        }
    }

    /// Checks the `agent_profile` in `owner`, if there is one.
    pub(super) fn later_descriptor(&mut self, place: Place<'_>, owner: &Node) {
        let (Some(version), Some(profile)) = (self.version, owner.get("agent_profile")) else {
            return;
        };
        let is_clean = |node: &Node| {
            node.as_string().is_some_and(|text| !text.is_empty() && text == text.trim())
        };
        let is_allowed = |(id, value): &(Node, Node)| {
            is_clean(id) && is_clean(value) && !matches!(id.written(), "model" | "mode")
        };
        let problem = match profile.get("config_options") {
            None if version < 3 => return,
            Some(_) if version < 3 => broken("a profile's `config_options` needs version 3")
                .help("Kandev 0.95.1 ignores them, so set options in a rule"),
            Some(options) if options.is_map() && options.entries().iter().all(is_allowed) => return,
            Some(_) => broken(
                "a profile's `config_options` must map trimmed names to trimmed text, without `model` or `mode`",
            ),
            None => broken("version 3 needs `config_options` in every profile")
                .help("add `config_options: {}`"),
        };
        self.report_key(place.key("agent_profile"), profile, "config_options", problem);
    }

    pub(super) fn later_session_target(
        &mut self,
        workflow: &Workflow,
        index: &StepIndex<'_>,
        at: usize,
    ) {
        let step = &workflow.steps[at];
        let (Some(version), Some(target)) = (self.version, step.node.get("session_target")) else {
            return;
        };
        let is_source = |source: &Step| {
            source.position < step.position
                && source.is_pinned
                && source.node.get("session_target").is_none()
        };
        let message = match step.session_target() {
            _ if version < 2 => "`session_target` needs version 2",
            None => {
                "`session_target` must be `{kind: initial}` or `{kind: step, step_position: …}`"
            }
            Some(SessionTarget::Initial) if target.get("step_position").is_some() => {
                "a `session_target` of kind `initial` takes no `step_position`"
            }
            Some(SessionTarget::Step(_)) if step.is_pinned => {
                "a step with a `session_target` cannot pin a profile"
            }
            Some(SessionTarget::Step(source))
                if !index.find(source).is_some_and(|at| is_source(&workflow.steps[at])) =>
            {
                "`session_target` must name an earlier step that pins a profile and has no target itself"
            }
            Some(_) => return,
        };
        self.report_in(workflow, at, Path::default().key("session_target"), self.rejected(message));
    }
}
