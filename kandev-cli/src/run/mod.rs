//! `kandev-workflow run`.

mod agents;
mod kandev;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod lock;
mod plan;
mod policy;
mod report;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod stored;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use kandev_acp_model::Quoted;
use kandev_pathflow::KandevRun;
use kandev_rules::{Document, Profile, Severity, Via};
use kandev_session::{Cancellation, SessionRecord, TaskStore, find_original};
use kandev_testkit::MemoryStore;
use kandev_workflow::{Engine, Task};

use crate::args::{Checks, Host, Run};
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::policies::Policies;
use crate::{input, interrupt, select};
use agents::Cast;
use plan::Plan;
use report::Report;

pub fn execute(arguments: &Run, output: &mut Output) -> Result<Exit, Error> {
    let input = input::read(&arguments.file)?;
    let reading = Document::read_bytes(&input.bytes);
    let Some(document) = select::valid_document(&reading, &input.name) else {
        return Ok(Exit::Findings);
    };
    let mut policies = Policies::new(&Checks {
        config: arguments.config.clone(),
        no_config: arguments.no_config,
        stdin_name: arguments.stdin_name.clone(),
        ..Checks::default()
    });
    let (policy, file) = policies.of(&arguments.file)?.policy_for(&arguments.file);
    policy
        .check_file(&file)
        .map_err(|cause| Error::Unplaced { name: input.name.clone(), cause })?;
    let plan = Plan::new(arguments, document, policy, file)?;
    let unmatched =
        policy::report_unmatched(arguments, &mut policies, (&input.name, &reading), plan.workflow)?;
    if unmatched == Some(Severity::Error) {
        return Ok(Exit::Findings);
    }
    let exit = interrupt::run(async |cancellation| {
        let runner = Runner { arguments, plan, cancellation };
        match &arguments.db {
            None => runner.run(MemoryStore::new(), &[], output).await,
            #[cfg(any(feature = "postgres", feature = "sqlite"))]
            Some(address) => {
                let database = crate::database::Database::named(address)?;
                let is_simulated = arguments.agent.is_empty();
                let (store, stored, _lock) =
                    stored::open(&database, runner.task_id(), is_simulated, cancellation).await?;
                runner.run(store, &stored, output).await
            }
            #[cfg(not(any(feature = "postgres", feature = "sqlite")))]
            Some(_) => Err(Error::NotBuiltIn("sqlite")),
        }
    })?;
    let has_denied_warning = arguments.deny_warnings && unmatched == Some(Severity::Warning);
    Ok(if has_denied_warning { exit.max(Exit::Findings) } else { exit })
}

struct Runner<'a> {
    arguments: &'a Run,
    plan: Plan<'a>,
    cancellation: &'a Cancellation,
}

impl Runner<'_> {
    fn task_id(&self) -> &str {
        self.arguments.task.as_deref().unwrap_or("task")
    }

    async fn run(
        mut self,
        store: impl TaskStore + 'static,
        stored: &[SessionRecord],
        output: &mut Output,
    ) -> Result<Exit, Error> {
        let original = self.original_family(stored)?;
        let named = self.plan.family.clone().unwrap_or_else(|| original.clone());
        let cast = Cast::new(self.arguments, &self.plan, &named, stored)?;
        let real_families = cast.real_families.clone();
        if self.arguments.prompt.is_some() && real_families.is_empty() {
            tell("note: --prompt is sent only to an agent that --agent names");
        }
        let engine =
            Engine::new(store, cast).with_policy(self.plan.policy.clone(), &self.plan.file);
        let task =
            engine.task(self.task_id()).started_with(&named).with_cancellation(self.cancellation);
        if self.arguments.continues {
            match task.current_step(self.plan.workflow).await {
                Ok(Some(step)) => self.plan.continue_from(step, self.arguments.path.is_none())?,
                Ok(None) => tell(&format!(
                    "note: task {} has been in no step, so it begins anew",
                    Quoted(self.task_id())
                )),
                Err(kandev_workflow::Error::UnknownStep(step)) => {
                    return Err(Error::StepGone(step));
                }
                Err(error) => return Err(error.into()),
            }
        }
        if self.arguments.db.is_some() && !real_families.is_empty() {
            self.ensure_all_real(&real_families, stored, &original)?;
        }

        // How a stored task came to its step isn't known.
        let is_compared = self.arguments.host == Host::Both && stored.is_empty();
        let on_kandev =
            if is_compared { kandev::differences(&self.plan, &named) } else { Vec::new() };
        let mut report =
            Report::new(&self.plan, original, !stored.is_empty(), self.arguments.format, output);
        let walked = self.walk(&task, &real_families, on_kandev, &mut report).await;
        let finished = report.finish(walked.is_ok() || self.cancellation.is_cancelled());
        let stored = shut_down(&engine).await;
        let (has_ended_early, has_trouble) = (walked?.is_break(), finished?);
        stored?;
        Ok(if has_ended_early || has_trouble && self.arguments.deny_warnings {
            Exit::Findings
        } else {
            Exit::Success
        })
    }

    /// The family of the task's original session. A stored task's wins, then the first step's profile, then `--family`.
    /// It is an error if a person picked a stored task's agent, and `--family` names another.
    fn original_family(&self, stored: &[SessionRecord]) -> Result<String, Error> {
        let original = find_original(stored).session().or(stored.first());
        let known = original.and_then(SessionRecord::agent_name).map(input::family_id);
        let is_picked = original.is_some_and(|original| original.profile().values.is_empty())
            && self.plan.pinned_family().is_none();
        match (known, &self.plan.family) {
            (Some(known), Some(named)) if is_picked && known != named => Err(Error::OtherFamily {
                task: self.task_id().to_owned(),
                family: known.to_owned(),
            }),
            (Some(known), _) => Ok(known.to_owned()),
            (None, named) => {
                match (self.plan.pinned_family().or_else(|| named.clone()), self.plan.path.first())
                {
                    (Some(family), _) => Ok(family),
                    (None, Some(&first)) => {
                        Err(Error::NoFamily(self.plan.workflow.steps()[first].name().to_owned()))
                    }
                    (None, None) => Ok(String::new()),
                }
            }
        }
    }

    /// Refuses a path that is known to need an agent that `--agent` doesn't name, before anything is stored.
    fn ensure_all_real(
        &self,
        real_families: &BTreeSet<String>,
        stored: &[SessionRecord],
        original: &str,
    ) -> Result<(), Error> {
        let active = stored.iter().find(|session| session.is_primary);
        let active = active.and_then(SessionRecord::agent_name).map_or(original, input::family_id);
        for (index, &step) in self.plan.path.iter().enumerate() {
            let demand = self.plan.workflow.demand(step);
            let family = match &demand.profile {
                Some(Profile::Descriptor(pin)) if self.plan.workflow.steps()[step].is_pinned() => {
                    input::family_id(&pin.agent_name)
                }
                None if index == 0 && demand.target.is_none() => active,
                _ => continue,
            };
            if !real_families.contains(family) {
                let name = self.plan.workflow.steps()[step].name();
                return Err(Error::SimulatedStep(name.to_owned()));
            }
        }
        Ok(())
    }

    async fn walk(
        &self,
        task: &Task,
        real_families: &BTreeSet<String>,
        on_kandev: Vec<Vec<KandevRun>>,
        report: &mut Report<'_>,
    ) -> Result<ControlFlow<()>, Error> {
        let mut mentioned_families = BTreeSet::new();
        let mut on_kandev = on_kandev.into_iter();
        for &step in self.plan.path.iter().take_while(|_| !self.cancellation.is_cancelled()) {
            let entry = task.enter(self.plan.workflow, step, Via::Move).await?;
            report.step(
                &entry,
                &task.sessions().await.unwrap_or_default(),
                &on_kandev.next().unwrap_or_default(),
            )?;
            if let Some(held) = &entry.held {
                report.held(held)?;
                return Ok(ControlFlow::Break(()));
            }
            let family = entry.runs_with().family.unwrap_or_default();
            let is_real = real_families.contains(&family);
            if !is_real && !real_families.is_empty() && mentioned_families.insert(family.clone()) {
                tell(&format!(
                    "note: {} is simulated, and gets no prompt; --agent 'FAMILY=COMMAND' names a real one",
                    Quoted(&family)
                ));
            }
            // Whoever names a stored task's present step again wants another turn there.
            let prompts =
                entry.should_prompt || self.plan.workflow.steps()[step].starts_prompt(false);
            if let Some(text) = &self.arguments.prompt
                && is_real
                && prompts
            {
                let turn = task.prompt(text).await;
                if let Err(kandev_workflow::Error::Held(held)) = &turn {
                    report.held(held)?;
                    return Ok(ControlFlow::Break(()));
                }
                report.prompt(&entry.runs_with(), &turn)?;
                let has_finished = turn.is_ok_and(|turn| turn.stop_reason == "end_turn");
                if !has_finished && !self.arguments.keep_going {
                    if !self.cancellation.is_cancelled() {
                        tell(&format!(
                            "error: the turn in {} did not finish, so the run ends there; --keep-going goes on",
                            Quoted(self.plan.workflow.steps()[step].name())
                        ));
                    }
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// A write that the engine still holds would be lost with the process, so a database that is restarting gets a few tries.
async fn shut_down(engine: &Engine) -> Result<(), Error> {
    let mut retries_left = 4;
    loop {
        let mut failures = engine.try_shut_down().await.err().unwrap_or_default();
        let Some((_task_id, cause)) = failures.pop() else { return Ok(()) };
        if retries_left == 0 {
            return Err(Error::NotStored(cause));
        }
        retries_left -= 1;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
