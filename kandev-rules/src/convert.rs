//! Converts between stored steps and the portable export.

use kandev_acp_model::Quoted;

use crate::format::EXPORT_TYPE;
use crate::syntax::Node;
use crate::{
    Code, Descriptor, Problem, Reading, Shape, Step, StepIndex, StepRef, Workflow, read, write,
};

/// The keys that Kandev's database fills in, and that an export lacks.
const STORAGE_KEYS: [&str; 4] = ["id", "workflow_id", "created_at", "updated_at"];
/// A stored workflow's keys that say where it lives, which no file may decide.
const HOST_KEYS: [&str; 2] = ["workspace_id", "source"];

impl Workflow {
    /// Exports this workflow under `name`, in the lowest version that holds it.
    ///
    /// `describe` maps a profile id to its descriptor; a profile that it doesn't know is left out,
    /// with a warning. The result has the errors that importing it would give, such as a move to a
    /// step that is gone.
    pub fn to_portable(
        &self,
        name: &str,
        mut describe: impl FnMut(&str) -> Option<Descriptor>,
    ) -> Reading<'static> {
        let mut warnings = Vec::new();
        let mut profile = |owner: &Node| {
            let id = owner.text("agent_profile_id");
            if id.is_empty() {
                return owner.without(&["agent_profile_id"]);
            }
            match describe(id) {
                Some(descriptor) => {
                    owner.replacing("agent_profile_id", "agent_profile", descriptor.to_node())
                }
                None => {
                    warnings.push(unmapped(id));
                    owner.without(&["agent_profile_id"])
                }
            }
        };
        let index = self.index();
        let position = |step: usize| Node::new_integer(self.steps[step].position);
        let steps = self.relinked(&index, Shape::Export, position);
        let mut steps: Vec<Node> = steps
            .iter()
            .map(|step| map_profiles(&step.without(&STORAGE_KEYS), &mut profile))
            .collect();
        let mut header = profile(&self.header()).with("name", Node::new_text(name));

        let version = lowest_version(&header, &steps);
        if version >= 2 {
            write_out_completion(&mut steps, index.board_order().last().copied());
        }
        if version == 3 {
            for owner in steps.iter_mut().chain([&mut header]) {
                *owner = map_profiles(owner, &mut with_profile_options);
            }
        }
        let root = Node::new_map([
            ("version", Node::new_integer(version)),
            ("type", Node::new_text(EXPORT_TYPE)),
            ("workflows", Node::new_list([header.with("steps", Node::new_list(steps))])),
        ]);
        warnings.extend(self.lost_feeders(&index));
        Reading::of(Some(&root.into()), warnings)
    }

    /// Makes the stored steps of the workflow `workflow_id`, under `steps`. The workflow's own keys,
    /// such as `name` and `agent_profile_id`, stand beside them.
    ///
    /// - `new_id` is asked once for each step, in order.
    /// - `find_profiles` gives the ids of all profiles that match a descriptor. The first is pinned, and a tie
    ///   gets a warning. A descriptor with no match is left out, with a warning.
    /// - `present` is for a workflow that is stored already. It gives the id of the profile that a step has now,
    ///   and for `None` the workflow's default. That profile stays while it is among the matches.
    ///
    /// As in Kandev, the last start step keeps its flag, and a file's `workspace_id`, `source` and times are dropped.
    pub fn to_stored(
        &self,
        workflow_id: &str,
        new_id: impl FnMut(&Step) -> String,
        mut find_profiles: impl FnMut(&Descriptor) -> Vec<String>,
        mut present: impl FnMut(Option<&Step>) -> Option<String>,
    ) -> Reading<'static> {
        let mut warnings = Vec::new();
        let mut profile = |owner: &Node, present: Option<String>| {
            let Some(descriptor) = owner.get("agent_profile").map(Descriptor::read) else {
                // An import ignores this key, so it must not come to pin the step.
                return if self.shape == Shape::Export {
                    owner.without(&["agent_profile_id"])
                } else {
                    owner.clone()
                };
            };
            let mut matches = find_profiles(&descriptor);
            if let Some(id) = present
                && matches.contains(&id)
            {
                matches = vec![id];
            }
            let Some((id, others)) = matches.split_first() else {
                warnings.push(unmapped(&descriptor.agent_name));
                return owner.without(&["agent_profile", "agent_profile_id"]);
            };
            if let Some(warning) = tie(owner, id, others) {
                warnings.push(warning);
            }
            owner.replacing("agent_profile", "agent_profile_id", Node::new_text(id))
        };
        let ids: Vec<String> = self.steps.iter().map(new_id).collect();
        let index = self.index();
        let steps = self.relinked(&index, Shape::StoredSteps, |step| Node::new_text(&ids[step]));
        let start = self.start_step();
        let steps = steps.iter().zip(&ids).enumerate().map(|(step_index, (step, id))| {
            let is_outranked = start != Some(step_index)
                && step.get("is_start_step").and_then(Node::as_flag) == Some(true);
            let step = if is_outranked {
                step.with("is_start_step", Node::new_bool(false))
            } else {
                step.clone()
            };
            let step = if self.shape == Shape::Export { step.without(&STORAGE_KEYS) } else { step };
            let step = step
                .with("id", Node::new_text(id))
                .with("workflow_id", Node::new_text(workflow_id));
            // `map_profiles` visits the step before its code reviews, so only the step gets its present profile.
            let mut step_profile = present(Some(&self.steps[step_index]));
            map_profiles(&step, &mut |owner: &Node| profile(owner, step_profile.take()))
        });
        let steps = Node::new_list(steps);
        let root = profile(&self.header(), present(None)).with("steps", steps);
        warnings.extend(self.lost_feeders(&index));
        Reading::of(Some(&root.into()), warnings)
    }

    /// The workflow's keys, without its steps and without the keys that belong to its host.
    fn header(&self) -> Node {
        write::record(
            self.shape.workflow_fields(),
            &self.node.without(&["steps"]).without(&STORAGE_KEYS).without(&HOST_KEYS),
        )
    }

    /// The steps, with each reference to a step written as `link` gives it, under the keys of `shape`.
    fn relinked(
        &self,
        index: &StepIndex<'_>,
        shape: Shape,
        link: impl Fn(usize) -> Node,
    ) -> Vec<Node> {
        let (old_key, old_feeder_key) = link_keys(self.shape);
        let (key, feeder_key) = link_keys(shape);
        let relink = |map: &Node| match read::reference(map, self.shape)
            .and_then(|target| index.find(target))
        {
            Some(target) => map.replacing(old_key, key, link(target)),
            None => map.clone(),
        };
        let convert = |(step_index, step): (usize, &Step)| {
            let node = map_configs(&step.to_node(), "move_to_step", &mut &relink);
            let node = node.map_values(|key, value| {
                if key == "session_target" { relink(value) } else { value.clone() }
            });
            match index.feeder(step_index) {
                Some(feeder) => node.replacing(old_feeder_key, feeder_key, link(feeder)),
                None => node.without(&[old_feeder_key, feeder_key]),
            }
        };
        self.steps.iter().enumerate().map(convert).collect()
    }

    /// A warning for each step that pulls from a step which the workflow lacks.
    fn lost_feeders<'a>(&'a self, index: &'a StepIndex<'_>) -> impl Iterator<Item = Problem> + 'a {
        let is_gone = |feeder: StepRef<'_>| index.find(feeder).is_none();
        self.steps.iter().filter(move |step| step.feeder().is_some_and(is_gone)).map(|step| {
            let message =
                format!("the feeder of step {} is gone and was left out", Quoted(step.name()));
            Problem::new(Code::UnknownTarget, message).warning()
        })
    }
}

/// The keys with which a shape names a move's or a `session_target`'s step, and a feeder.
fn link_keys(shape: Shape) -> (&'static str, &'static str) {
    match shape {
        Shape::Export => ("step_position", "pull_from_step_position"),
        _ => ("step_id", "pull_from_step_id"),
    }
}

/// The lowest export version that can hold a workflow.
fn lowest_version(header: &Node, steps: &[Node]) -> i64 {
    let needs_version_2 = |step: &Node| {
        step.get("session_target").is_some()
            || step.get("complete_task_on_enter").and_then(Node::as_flag) == Some(true)
    };
    if steps.iter().any(has_profile_options) || has_profile_options(header) {
        3
    } else if steps.iter().any(needs_version_2) {
        2
    } else {
        1
    }
}

/// Whether the profile of a step or workflow, or of one of its code reviews, has `config_options`.
fn has_profile_options(owner: &Node) -> bool {
    let mut has_options = false;
    map_profiles(owner, &mut |owner: &Node| {
        if let Some(profile) = owner.get("agent_profile") {
            has_options |= profile.get("config_options").is_some();
        }
        owner.clone()
    });
    has_options
}

/// Gives `complete_task_on_enter` to each step that lacks it, as versions 2 and 3 require. The value is what
/// version 1 implies: the board's last step completes the task, if it has a name such as Done.
fn write_out_completion(steps: &mut [Node], last_on_board: Option<usize>) {
    for (index, step) in steps.iter_mut().enumerate() {
        if step.get("complete_task_on_enter").is_some() {
            continue;
        }
        let is_named_done = ["done", "complete", "completed", "approved"]
            .iter()
            .any(|name| step.text("name").trim().eq_ignore_ascii_case(name));
        let completes = is_named_done && last_on_board == Some(index);
        *step = step.with("complete_task_on_enter", Node::new_bool(completes));
    }
}

/// The warning that other profiles match as well as the chosen one, if any do.
fn tie(owner: &Node, chosen: &str, others: &[String]) -> Option<Problem> {
    let (next, more) = others.split_first()?;
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    let message = format!(
        "{} got profile {}, but also matches {}{more}",
        Quoted(owner.text("name")),
        Quoted(chosen),
        Quoted(next)
    );
    Some(Problem::new(Code::AmbiguousProfile, message).warning())
}

fn unmapped(profile: &str) -> Problem {
    Problem::new(
        Code::UnmappedProfile,
        format!("profile {} has no match and was left out", Quoted(profile)),
    )
    .warning()
}

/// Adds empty `config_options` to a profile that has none, as version 3 requires.
fn with_profile_options(owner: &Node) -> Node {
    match owner.get("agent_profile") {
        Some(profile) if profile.get("config_options").is_none() => {
            owner.with("agent_profile", profile.with("config_options", Node::new_map([])))
        }
        _ => owner.clone(),
    }
}

/// Changes each map that can name a profile: the step or workflow itself, and its code reviews.
fn map_profiles(owner: &Node, change: &mut impl FnMut(&Node) -> Node) -> Node {
    let owner = change(owner);
    map_configs(&owner, "run_code_review", change)
}

/// Changes the `config` of each action of one type, under every trigger.
fn map_configs(step: &Node, action_type: &str, change: &mut impl FnMut(&Node) -> Node) -> Node {
    let Some(events) = step.get("events") else {
        return step.clone();
    };
    let mut change_action = |action: &Node| match action.get("config") {
        Some(config) if config.is_map() && action.text("type") == action_type => {
            action.with("config", change(config))
        }
        _ => action.clone(),
    };
    step.with("events", events.map_values(|_, actions| actions.map_items(&mut change_action)))
}
