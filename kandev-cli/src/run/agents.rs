//! A real agent for each family that `--agent` names, and a simulated one for the rest.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::{Catalogue, Configuration, Field, Quoted};
use kandev_session::{
    Agent, AgentError, Agents, Launch, OptionList, Reply, RunningAgent, SessionRecord, Usage,
};
use kandev_testkit::{SimulatedAgent, SimulatedAgents, SimulatedConversation};

use super::plan::Plan;
use crate::args::Run;
use crate::error::Error;
use crate::input;

#[cfg(feature = "acp")]
type RealAgents = kandev_workflow::AcpAgents;
#[cfg(not(feature = "acp"))]
type RealAgents = SimulatedAgents;

pub struct Cast {
    pub real_families: BTreeSet<String>,
    real: RealAgents,
    simulated: SimulatedAgents,
    /// Whether a stored task has a real agent, and so may have no simulated one.
    is_only_real: bool,
}

impl Cast {
    /// A command without a family is for `first_family`.
    pub fn new(
        arguments: &Run,
        plan: &Plan<'_>,
        first_family: &str,
        stored: &[SessionRecord],
    ) -> Result<Self, Error> {
        let commands = by_family(&arguments.agent, plan, first_family)?;
        let logins = by_family(&arguments.auth, plan, first_family)?;
        if let Some(family) = logins.keys().find(|family| !commands.contains_key(*family)) {
            return Err(Error::unknown(
                "real agent for",
                family,
                commands.keys().map(String::as_str),
            ));
        }
        let simulated = simulated(arguments, plan, first_family, stored)?;
        let real_families = commands.keys().cloned().collect();
        Ok(Self {
            real_families,
            real: real(arguments, &commands, &logins)?,
            simulated,
            is_only_real: arguments.db.is_some() && !commands.is_empty(),
        })
    }
}

type ByFamily<'a> = BTreeMap<String, &'a str>;

/// Reads the values of a `[FAMILY=]…` flag.
fn by_family<'a>(
    flags: &'a [String],
    plan: &Plan<'_>,
    first_family: &str,
) -> Result<ByFamily<'a>, Error> {
    let mut values = BTreeMap::new();
    for flag in flags {
        let is_name = |name: &str| !name.is_empty() && !name.contains([' ', '/', '\'', '"']);
        let (name, value) =
            flag.split_once('=').filter(|(name, _)| is_name(name)).unwrap_or((first_family, flag));
        let family = input::family_id(name);
        if name != first_family {
            crate::select::agent_of(name, plan.workflow)?;
        }
        if values.insert(family.to_owned(), value).is_some() {
            return Err(Error::TwoAgents(family.to_owned()));
        }
    }
    Ok(values)
}

#[cfg(feature = "acp")]
fn real(
    arguments: &Run,
    commands: &ByFamily<'_>,
    logins: &ByFamily<'_>,
) -> Result<RealAgents, Error> {
    let mut timeouts = crate::probe::timeouts(arguments.timeout);
    timeouts.prompt = Some(arguments.prompt_timeout);
    let agents = RealAgents::new().with_timeouts(timeouts);
    let agents =
        logins.iter().fold(agents, |agents, (family, method)| agents.with_login(family, *method));
    commands.iter().try_fold(agents, |agents, (family, line)| {
        crate::probe::command(line).map(|_| agents.with(family, line))
    })
}

#[cfg(not(feature = "acp"))]
fn real(_: &Run, commands: &ByFamily<'_>, _: &ByFamily<'_>) -> Result<RealAgents, Error> {
    let none = SimulatedAgents::new(|_| Err(AgentError::Cancelled));
    if commands.is_empty() { Ok(none) } else { Err(Error::NotBuiltIn("acp")) }
}

fn simulated(
    arguments: &Run,
    plan: &Plan<'_>,
    first_family: &str,
    stored: &[SessionRecord],
) -> Result<SimulatedAgents, Error> {
    let offered = arguments.capabilities.as_deref().map(input::capabilities).transpose()?;
    if let Some(offered) = &offered {
        input::offered_by(offered, first_family)?;
    }
    // Refusing what an earlier run has stored would erase it.
    let stored_values = |record: &SessionRecord| {
        let layers = [&record.layers().runtime, &record.layers().overrides];
        (record.id.clone(), layers.into_iter().chain(record.snapshot()).cloned().collect())
    };
    let stored: BTreeMap<String, Vec<Configuration>> = stored.iter().map(stored_values).collect();
    let (workflow, fallbacks) = (plan.workflow.clone(), plan.fallbacks());
    Ok(SimulatedAgents::new(move |launch| {
        let family = launch.profile.family.as_deref().unwrap_or_default();
        if let Some(list) = offered.as_ref().and_then(|offered| offered.get(family)) {
            return Ok(SimulatedAgent::new(list.clone()));
        }
        if offered.is_some() && !family.is_empty() {
            crate::error::tell(&format!(
                "note: --capabilities lacks {}, which therefore takes any value",
                Quoted(family)
            ));
        }
        let values = stored
            .get(&launch.session_id)
            .into_iter()
            .flatten()
            .chain([&launch.profile.values])
            .chain(&fallbacks);
        Ok(SimulatedAgent::for_workflow(&workflow, Catalogue::builtin(), family).offering(values))
    }))
}

pub enum Member {
    Real(Box<<RealAgents as Agents>::Running>),
    Simulated(SimulatedConversation),
}

impl Agents for Cast {
    type Running = Member;

    async fn start(&self, launch: &Launch) -> Result<Member, AgentError> {
        if launch.profile.family.as_ref().is_some_and(|family| self.real_families.contains(family))
        {
            self.real.start(launch).await.map(Box::new).map(Member::Real)
        } else if self.is_only_real {
            let why = "no --agent names it, and a real agent's stored task takes no simulated one";
            Err(AgentError::Unavailable(why.to_owned()))
        } else {
            self.simulated.start(launch).await.map(Member::Simulated)
        }
    }
}

macro_rules! either {
    ($member:expr, $agent:ident => $call:expr) => {
        match $member {
            Member::Real($agent) => $call,
            Member::Simulated($agent) => $call,
        }
    };
}

impl Agent for Member {
    async fn capabilities(&self) -> OptionList {
        either!(self, agent => agent.capabilities().await)
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        either!(self, agent => agent.set(field, value).await)
    }

    fn applied_profile(&self) -> Option<Configuration> {
        either!(self, agent => agent.applied_profile())
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        either!(self, agent => agent.set_unlisted_model(model).await)
    }

    fn mode(&self) -> Option<String> {
        either!(self, agent => agent.mode())
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        either!(self, agent => agent.set_mode(mode).await)
    }
}

impl RunningAgent for Member {
    fn conversation(&self) -> Option<&str> {
        either!(self, agent => agent.conversation())
    }

    fn reopen_failure(&self) -> Option<&str> {
        either!(self, agent => agent.reopen_failure())
    }

    async fn prompt(&self, text: &str) -> Result<Reply, AgentError> {
        either!(self, agent => agent.prompt(text).await)
    }

    fn has_worked(&self) -> bool {
        either!(self, agent => agent.has_worked())
    }

    fn last_words(&self) -> Option<String> {
        either!(self, agent => agent.last_words())
    }

    fn take_usage(&self) -> Option<Usage> {
        either!(self, agent => agent.take_usage())
    }

    async fn finish_cancelled_turn(&self) {
        either!(self, agent => agent.finish_cancelled_turn().await);
    }

    async fn reset(&self) -> Result<Self, AgentError> {
        match self {
            Self::Real(agent) => agent.reset().await.map(Box::new).map(Self::Real),
            Self::Simulated(agent) => agent.reset().await.map(Self::Simulated),
        }
    }

    fn is_alive(&self) -> bool {
        either!(self, agent => agent.is_alive())
    }

    async fn stop(&self) {
        either!(self, agent => agent.stop().await);
    }
}
