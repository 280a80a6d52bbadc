//! The rules that export versions 2 and 3 add. Breaking one is an error where the released Kandev
//! rejects the file. It doesn't read version 3, or know every field, so the rest are warnings.

use super::Reader;
use crate::path::Place;
use crate::step::SessionTarget;
use crate::syntax::Node;
use crate::{Code, Path, Problem, Severity, Step, StepIndex, Workflow};

const COMPLETES: &str = "complete_task_on_enter";
const FALLBACK: &str = "disable_unclassified_fallback";
const START_POLICY: &str = "profile_session_start_policy";
const END_POLICY: &str = "profile_session_end_policy";

/// A warning for a broken rule that the released Kandev does not enforce.
fn broken(message: impl Into<String>) -> Problem {
    Problem::new(Code::VersionRule, message).warning()
}

impl Reader {
    /// A broken rule that the released Kandev enforces in the versions that it reads.
    fn rejected(&self, message: impl Into<String>) -> Problem {
        let severity = if self.version < Some(3) { Severity::Error } else { Severity::Warning };
        broken(message).severity(severity)
    }

    /// Checks the keys that versions 2 and 3 add to a step. Only an export has a version.
    pub(super) fn check_step_for_version(&mut self, place: Place<'_>, step: &Step) {
        let Some(version) = self.version else { return };
        let node = &step.node;
        let [completes, fallback, profile, target, start, end] = node.pick([
            COMPLETES,
            FALLBACK,
            "agent_profile",
            "session_target",
            START_POLICY,
            END_POLICY,
        ]);
        self.has_session_targets |= target.is_some();
        for (key, flag) in [(COMPLETES, completes), (FALLBACK, fallback)] {
            if flag.is_some_and(|flag| flag.as_flag().is_none()) {
                let message = format!("`{key}` must be `true` or `false`");
                let problem =
                    if key == COMPLETES { self.rejected(message) } else { broken(message) };
                self.report_key(place, node, key, problem);
            }
        }
        for (key, policy) in [(START_POLICY, start), (END_POLICY, end)] {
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
            self.check_profile_for_version(place, node);
        }
    }

    /// Checks the `agent_profile` in `owner`, if there is one.
    pub(super) fn check_profile_for_version(&mut self, place: Place<'_>, owner: &Node) {
        let Some(version) = self.version else { return };
        let Some(profile) = owner.get("agent_profile") else { return };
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

    /// Checks a step's `session_target`, if it has one.
    pub(super) fn check_session_target(
        &mut self,
        workflow: &Workflow,
        index: &StepIndex<'_>,
        step_index: usize,
    ) {
        let step = &workflow.steps[step_index];
        let Some(version) = self.version else { return };
        let Some(target) = step.node.get("session_target") else { return };
        let may_be_targeted = |source: &Step| {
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
                if !index
                    .find(source)
                    .is_some_and(|source| may_be_targeted(&workflow.steps[source])) =>
            {
                "`session_target` must name an earlier step that pins a profile and has no target itself"
            }
            Some(_) => return,
        };
        self.report_in(
            workflow,
            step_index,
            Path::default().key("session_target"),
            self.rejected(message),
        );
    }
}
