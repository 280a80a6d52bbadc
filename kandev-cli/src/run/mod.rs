//! `kandev-workflow run`.

mod plan;
mod report;
mod task;

use kandev_acp_model::Catalogue;
use kandev_rules::Document;
use kandev_session::{Cancellation, Start};
use kandev_testkit::{Conversation, MemoryStore, SimulatedAgent, Walk};

use crate::agent::RealAgent;
use crate::args::Run;
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::{input, interrupt, select};
use plan::Plan;
use report::Report;
use task::{StoredTask, Task};

pub fn execute(arguments: &Run, output: &mut Output) -> Result<Exit, Error> {
    let input = input::read(&arguments.file)?;
    let reading = Document::read_bytes(&input.bytes);
    let Some(document) = select::valid_document(&reading, &input.name) else {
        return Ok(Exit::Findings);
    };
    let plan = Plan::new(arguments, document)?;
    interrupt::run(async |cancellation| {
        let runner = Runner { arguments, plan: &plan, cancellation, output };
        let Some((address, task)) = arguments.db.as_ref().zip(arguments.task.as_deref()) else {
            return runner.run(MemoryStore::new()).await;
        };
        runner.run(StoredTask::open(address, task, &plan.family).await?).await
    })
}

struct Runner<'a> {
    arguments: &'a Run,
    plan: &'a Plan<'a>,
    cancellation: &'a Cancellation,
    output: &'a mut Output,
}

impl Runner<'_> {
    async fn run(self, task: impl Task) -> Result<Exit, Error> {
        let Some(command) = &self.arguments.agent else {
            if self.arguments.prompt.is_some() {
                tell("note: --prompt is sent only to an agent that --agent names");
            }
            let mut agent = match &self.plan.offered {
                Some(list) => SimulatedAgent::new(list.clone()),
                // Refusing what a real agent has stored would erase it.
                None => SimulatedAgent::for_workflow(
                    self.plan.workflow,
                    Catalogue::builtin(),
                    &self.plan.family,
                )
                .offering(task.stored_values()),
            };
            return self.walk(&task, &mut agent, |_| None).await;
        };
        let mut agent =
            RealAgent::start(command, self.arguments.timeout, task.opening().await?).await?;
        let exit = self.walk(&task, &mut agent, |agent| Some(agent)).await;
        agent.process.shut_down().await;
        exit
    }

    /// `as_real` gives the agent if it is one that has a conversation to store and to prompt.
    async fn walk<A: Conversation>(
        self,
        task: &impl Task,
        agent: &mut A,
        as_real: fn(&A) -> Option<&RealAgent>,
    ) -> Result<Exit, Error> {
        let (plan, (task_id, session_id)) = (self.plan, task.ids());
        if task.start() == Start::First && !plan.path.is_empty() {
            task.create(&plan.family).await?;
        }
        let mut walk = Walk::new(
            plan.workflow,
            Catalogue::builtin(),
            task.store(),
            task_id,
            session_id,
            task.start(),
        )
        .with_cancellation(self.cancellation);
        let mut report = Report::new(plan, task.start(), self.arguments.format, self.output);
        let mut remembered = None;
        for &step in plan.path.iter().take_while(|_| !self.cancellation.is_cancelled()) {
            let visit = match walk.enter(agent, step).await {
                Ok(visit) => visit,
                Err(error) => return report.finish().map_err(Error::from).and(Err(error.into())),
            };
            report.step(step, &visit)?;
            let Some(real) = as_real(agent) else { continue };
            if remembered.as_deref() != Some(real.session.id()) {
                match task.remember(real.session.id()).await {
                    Ok(()) => remembered = Some(real.session.id().to_owned()),
                    Err(error) => tell(&format!(
                        "warning: a later run may not find this conversation: {error}"
                    )),
                }
            }
            let is_prompted = visit.is_in_original
                && plan.workflow.steps()[step].has_entry_action("auto_start_agent");
            if let Some(text) = self
                .arguments
                .prompt
                .as_ref()
                .filter(|_| is_prompted && !self.cancellation.is_cancelled())
            {
                report.prompt(&real.process.prompt(&real.session, text).await)?;
            }
        }
        report.finish()?;
        Ok(Exit::Success)
    }
}
