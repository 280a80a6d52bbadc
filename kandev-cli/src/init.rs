//! `kandev-workflow init`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use kandev_acp_model::{Catalogue, Printable, Resolution};
use kandev_lint::{Checker, MayRunWith};
use kandev_pathflow::{Analysis, Basis};
use kandev_rules::Document;

use crate::error::{Error, Exit, tell};
use crate::live::Address;
use crate::output::Output;
use crate::policies::{FILE_NAME, Policies};
use crate::{prefix, sources};

const MOST_NAMED: usize = 8;

#[derive(Default)]
struct Found {
    reviews: BTreeSet<String>,
    /// What those run on today, other than by what an earlier step left behind.
    models: BTreeSet<String>,
    unknown_agents: BTreeSet<String>,
}

impl Found {
    fn add(&mut self, document: &Document, checker: &Checker<'_>) {
        let catalogue = Catalogue::builtin();
        let is_unknown = |name: &&str| matches!(catalogue.resolve(name), Resolution::Unknown(_));
        self.unknown_agents.extend(document.agent_names().filter(is_unknown).map(str::to_owned));
        for workflow in document.workflows() {
            let analysis = Analysis::new(workflow, catalogue);
            let overview = checker.overview(&analysis);
            for step in overview
                .steps(None)
                .filter(|candidate| candidate.step.to_lowercase().contains("review"))
            {
                self.reviews.insert(step.step.to_owned());
                // Where Start task skips the step's rule, it is still the rule that says what is meant.
                let is_own = |run: &&MayRunWith| {
                    run.source.as_deref() == Some(step.step) && run.source_workflow.is_none()
                };
                let mut chosen = Vec::from_iter(
                    step.may_run_with
                        .iter()
                        .filter(is_own)
                        .filter(|run| run.basis != Basis::Restore),
                );
                if chosen.is_empty() {
                    chosen.extend(
                        step.usual()
                            .filter(|run| matches!(run.basis, Basis::Default | Basis::Restore)),
                    );
                }
                self.models
                    .extend(chosen.into_iter().filter_map(|run| run.runs_with.model.clone()));
            }
        }
    }

    fn policy(&self) -> String {
        let (reviews, models) = (list(&self.reviews, "Review*"), list(&self.models, "opus*"));
        let (agents, today) = (
            list(&self.unknown_agents, "my-agent"),
            if self.models.is_empty() {
                ""
            } else {
                ". These are the models chosen for them today"
            },
        );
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

/// A JSON list of printable text is TOML too, and on one line.
fn list(names: &BTreeSet<String>, example: &str) -> String {
    let printable =
        names.iter().map(String::as_str).filter(|name| !name.contains(Printable::is_control));
    let names =
        Vec::from_iter(printable.take(MOST_NAMED).chain(names.is_empty().then_some(example)));
    format!(
        "[{}]",
        Vec::from_iter(names.iter().map(|name| serde_json::json!(name).to_string())).join(", ")
    )
}

/// A Kandev's policy goes into the current folder. The guard's line is printed even if that has one already.
pub fn execute(path: &Path, output: &mut Output) -> Result<Exit, Error> {
    let kandev =
        Address::of(path).map(|address| address.read()).transpose()?.map(|(_, kandev)| kandev);
    let (mut found, is_live) = (Found::default(), kandev.is_some());
    let sources = match &kandev {
        Some(kandev) => sources::of_workspaces(kandev, &Checker::default()),
        None => sources::read(path, &mut Policies::none())?,
    };
    let mut workflows = 0;
    for source in &sources {
        if let Some(document) = Document::read_bytes(&source.bytes).document() {
            found.add(document, &source.checker);
            workflows += document.workflows().len();
        }
    }
    let folder = if is_live { Path::new(".") } else { path };
    let path = folder.join(FILE_NAME);
    let file = path.strip_prefix(".").unwrap_or(&path).display().to_string();
    if let Some(kandev) = &kandev {
        prefix::print(kandev, &path, output)?;
        output.flush()?;
    }
    match File::create_new(&path).and_then(|mut new| new.write_all(found.policy().as_bytes())) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            Err(Error::Declined { file, why: "it exists already".to_owned() })
        }
        Err(cause) => Err(Error::Save { file, cause }),
        Ok(()) => {
            let (count, kind) = if is_live {
                (workflows, "stored workflow")
            } else {
                (sources.len(), "workflow file")
            };
            let plural = if count == 1 { "" } else { "s" };
            tell(&format!(
                "wrote {file} for {count} {kind}{plural}; say there what reviews must run on"
            ));
            Ok(Exit::Success)
        }
    }
}
