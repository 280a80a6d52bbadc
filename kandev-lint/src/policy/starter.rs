//! The policy that `init` writes.

use std::collections::BTreeSet;

use kandev_acp_model::{Printable, Resolution};
use kandev_pathflow::{Analysis, Basis};
use kandev_rules::Document;

use crate::{Checker, MayRunWith, StepOverview};

const MOST_NAMED: usize = 8;

/// A first `kandev-workflow.toml` for some documents. Its requirement is commented out, and suggests their review
/// steps with the models that those are meant to run on today.
#[derive(Debug, Clone, Default)]
pub struct StarterPolicy {
    reviews: BTreeSet<String>,
    models: BTreeSet<String>,
    unknown_agents: BTreeSet<String>,
}

impl StarterPolicy {
    /// Takes one more document into account.
    pub fn add(&mut self, document: &Document, checker: &Checker<'_>) {
        for name in document.agent_names() {
            if let Resolution::Unknown(_) = checker.catalogue.resolve(name) {
                self.unknown_agents.insert(name.to_owned());
            }
        }
        for workflow in document.workflows() {
            let analysis = Analysis::new(workflow, checker.catalogue);
            for step in checker.overview(&analysis).steps(None) {
                if step.step.to_lowercase().contains("review") {
                    self.reviews.insert(step.step.to_owned());
                    self.models.extend(
                        intended_runs(&step).iter().filter_map(|run| run.runs_with.model.clone()),
                    );
                }
            }
        }
    }

    /// The file's text.
    pub fn text(&self) -> String {
        let reviews = toml_list(&self.reviews, "Review*");
        let models = toml_list(&self.models, "opus*");
        let agents = toml_list(&self.unknown_agents, "my-agent");
        let today = if self.models.is_empty() {
            ""
        } else {
            ". These are the models chosen for them today"
        };
        format!(
            "\
# How `kandev-workflow` checks the workflows in and below this folder.

# A board meets a requirement, however a card comes to the step, if it has both of these:
# 1. A default profile that is strong enough, since Kandev skips the rule of the step that a task is created in:
#    kandev-workflow set FILE --default --family NAME --model ID
# 2. In each step that prompts, a `set` that names the model and every option that any step sets:
#    kandev-workflow set FILE --step NAME --family NAME --model ID --option ID=VALUE

# The only agents that people pick, where the workflow has no profile.
# agents = [\"codex\", \"claude\"]

# Hold models and options to what `kandev-workflow probe` printed.
# capabilities = [\"agents.json\"]

# Agents that Kandev doesn't ship.
# families = {agents}

# Each is off, note, warning or error.
[severity]
carry-on-board = \"warning\" # a changed model follows a task that is moved on by hand

# What reviews must run on, by every path{today}.
# [[require]]
# steps = {reviews}
# models = {models}
# in_every_workflow = true # a workflow with no such step is an error

# In YAML, `# kandev-workflow: allow[CODE]` on a step's line does the same.
# [[allow]]
# code = \"carry-forward\"
# steps = [\"Done\"]
"
        )
    }
}

/// What a step's author has chosen for it, as opposed to what an earlier step has left behind: the step's own rule
/// or pin, even where Kandev skips it, or else the default or a restore.
fn intended_runs<'a>(step: &'a StepOverview<'_>) -> Vec<&'a MayRunWith> {
    let is_set_here = |run: &&MayRunWith| {
        run.source.as_deref() == Some(step.step)
            && run.source_workflow.is_none()
            && run.basis != Basis::Restore
    };
    let set_here = Vec::from_iter(step.may_run_with.iter().filter(is_set_here));
    if !set_here.is_empty() {
        return set_here;
    }
    step.usual().filter(|run| matches!(run.basis, Basis::Default | Basis::Restore)).collect()
}

/// The first few names, or the example if there are none. A JSON string of printable text is a TOML string too.
fn toml_list(names: &BTreeSet<String>, example: &str) -> String {
    let printable =
        names.iter().map(String::as_str).filter(|name| !name.contains(Printable::is_control));
    let mut shown = Vec::from_iter(printable.take(MOST_NAMED));
    if names.is_empty() {
        shown.push(example);
    }
    let quoted = Vec::from_iter(shown.iter().map(|name| serde_json::json!(name).to_string()));
    format!("[{}]", quoted.join(", "))
}
