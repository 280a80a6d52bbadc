//! A workflow's profiles and steps, in numbers.

use kandev_acp_model::Configuration;
use kandev_rules::{Demand, Earlier, Profile};

use super::{Assumptions, Basis, Id, Moves, NONE, Table, intern};
use crate::{Analysis, Policy};

/// What a session starts with.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Launch {
    pub(super) profile_id: Option<String>,
    /// [`NONE`] if it may be any.
    pub(super) family: Id,
    pub(super) mode: Id,
    pub(super) values: Id,
}

/// The launch that a person picks, if it is no step's profile.
pub(super) const PICKED: Id = 0;

/// What a step does to a task's sessions.
#[derive(Debug)]
pub(super) struct StepFacts {
    pub(super) demand: Demand<Id>,
    /// Why it has that demand, if it has any.
    pub(super) basis: Option<Basis>,
    pub(super) mode: Id,
    pub(super) completes: bool,
    pub(super) resets: bool,
    /// Whether an entry prompts: if it keeps the session, and if it switches.
    pub(super) prompts: [bool; 2],
    /// The first step that does all the same to a task's sessions, whatever its rules.
    pub(super) alike: Id,
    /// The last step that targets this one.
    pub(super) targeted_until: Rank,
    /// The first step that a task can still get to from here.
    horizon: Rank,
}

impl StepFacts {
    /// Whether a step as early as this one may still be entered.
    pub(super) fn may_reach(&self, rank: Rank) -> bool {
        rank >= self.horizon
    }
}

/// A place on the board, from 1; 0 is no step.
pub(super) type Rank = u32;

#[derive(Debug)]
pub(super) struct Tables {
    pub(super) steps: Vec<StepFacts>,
    pub(super) launches: Table<Launch>,
    /// The launch of the workflow's default profile, or [`NONE`].
    pub(super) default: Id,
    /// For each launch, the last step that asks for it.
    pub(super) wanted_until: Vec<Rank>,
    /// The last step that targets the original session.
    pub(super) initial_until: Rank,
    /// The analysis's families come first.
    pub(super) families: Table<String>,
    pub(super) modes: Table<String>,
    pub(super) values: Table<Configuration>,
    /// The families that a person may pick; empty for any.
    pub(super) pickable: Vec<Id>,
    /// The launches of pins that a person may pick.
    pub(super) pickable_pins: Vec<Id>,
}

impl Tables {
    pub(super) fn new(analysis: &Analysis<'_>, assumptions: &Assumptions) -> Self {
        let workflow = analysis.workflow;
        let mut tables = Self {
            steps: Vec::with_capacity(workflow.steps().len()),
            launches: Table::default(),
            default: NONE,
            wanted_until: Vec::new(),
            initial_until: 0,
            families: analysis.families().map(str::to_owned).collect(),
            modes: Table::default(),
            values: Table::from_iter([Configuration::new()]),
            pickable: Vec::new(),
            pickable_pins: Vec::new(),
        };
        let names = assumptions.pickable().iter();
        let pickable: Table<Id> = names.map(|name| tables.family(analysis, name)).collect();
        tables.pickable.extend(pickable);
        let picked = if let [only] = tables.pickable[..] { only } else { NONE };
        // No profile has an empty id.
        let profile_id = Some(String::new());
        tables.launches.insert(Launch { profile_id, family: picked, mode: NONE, values: 0 });

        let mut last = workflow.default_profile().map(|profile| {
            tables.default = tables.launch(analysis, assumptions, &profile);
            (profile, tables.default)
        });
        for (step, demand) in workflow.steps().iter().zip(workflow.demands()) {
            let demand = demand.map(|profile| match &last {
                Some((same, launch)) if *same == profile => *launch,
                _ => {
                    let launch = tables.launch(analysis, assumptions, &profile);
                    last.insert((profile, launch)).1
                }
            });
            let basis = match (&demand.target, &demand.profile) {
                (Some(_), _) => Some(Basis::Target),
                (None, Some(_)) if step.is_pinned() => Some(Basis::Pin),
                (None, profile) => profile.map(|_| Basis::Default),
            };
            let mode = tables.mode(step.session_mode().unwrap_or_default());
            let completes = step.completes_session();
            tables.steps.push(StepFacts {
                demand,
                basis,
                mode,
                completes,
                resets: step.resets_context(),
                prompts: if step.starts_prompt(false) {
                    [true; 2]
                } else {
                    [false, step.starts_prompt(true)]
                },
                alike: tables.steps.len() as Id,
                targeted_until: 0,
                horizon: 0,
            });
        }
        tables.rank(analysis, assumptions.moves);
        tables.find_alike_steps();
        let is_pickable = |&launch: &Id| {
            let family = tables.launch_of(launch).family;
            tables.wanted_until[launch as usize] > 0
                && (tables.pickable.is_empty()
                    || family == NONE
                    || tables.pickable.contains(&family))
        };
        tables.pickable_pins = (0..tables.launches.len() as Id).filter(is_pickable).collect();
        tables
    }

    pub(super) fn launch_of(&self, launch: Id) -> &Launch {
        &self.launches[launch as usize]
    }

    fn family(&mut self, analysis: &Analysis<'_>, name: &str) -> Id {
        intern(&mut self.families, analysis.catalogue.family_id(name).to_owned())
    }

    fn mode(&mut self, mode: &str) -> Id {
        if mode.is_empty() { NONE } else { intern(&mut self.modes, mode.to_owned()) }
    }

    fn launch(
        &mut self,
        analysis: &Analysis<'_>,
        assumptions: &Assumptions,
        profile: &Profile,
    ) -> Id {
        let (profile_id, descriptor) = match profile {
            Profile::Id(id) => (Some(id.clone()), assumptions.profiles.get(id)),
            Profile::Descriptor(descriptor) => (None, Some(descriptor)),
        };
        let mut launch = Launch { profile_id, family: NONE, mode: NONE, values: 0 };
        if let Some(descriptor) = descriptor {
            launch.family = self.family(analysis, &descriptor.agent_name);
            launch.mode = self.mode(descriptor.mode.trim());
            launch.values = intern(&mut self.values, descriptor.values());
        }
        intern(&mut self.launches, launch)
    }

    /// Notes how late each session can be asked for, so that one that can't any more is forgotten.
    fn rank(&mut self, analysis: &Analysis<'_>, moves: Moves) {
        self.wanted_until = vec![0; self.launches.len()];
        if moves == Moves::Any {
            self.steps.iter_mut().for_each(|facts| facts.horizon = 1);
        }
        let mut due = Vec::new();
        for (rank, &step) in (1..).zip(analysis.board_order()) {
            let Demand { profile, target, .. } = self.steps[step].demand;
            match (target, profile) {
                (Some(Earlier::Step(source)), _) => self.steps[source].targeted_until = rank,
                (Some(_), _) => self.initial_until = rank,
                (None, Some(launch)) => self.wanted_until[launch as usize] = rank,
                (None, None) => {}
            }
            due.push(step);
            while let Some(step) = due.pop() {
                if self.steps[step].horizon == 0 {
                    self.steps[step].horizon = rank;
                    due.extend(analysis.graph.predecessors(step, Policy::Board));
                }
            }
        }
    }

    /// Groups the steps that do the same to a task's sessions, so that the router works each group out once. A step
    /// with a `session_target`, a targeted one, and one with start policy `new` stay alone.
    fn find_alike_steps(&mut self) {
        let targeted = self.steps.iter().map(|facts| facts.targeted_until).filter(|&rank| rank > 0);
        let mut last_asked = Vec::from_iter(
            targeted.chain(self.wanted_until.iter().copied()).chain([self.initial_until]),
        );
        last_asked.sort_by_cached_key(|&rank| rank as usize);
        let mut first_of = foldhash::HashMap::default();
        for facts in &mut self.steps {
            let StepFacts { demand, basis, mode, completes, resets, prompts, .. } = &*facts;
            if facts.targeted_until == 0 && !demand.is_fresh && demand.target.is_none() {
                let passed = last_asked.partition_point(|&rank| !facts.may_reach(rank)) as Id;
                let flags = [*completes, *resets, prompts[0], prompts[1]]
                    .into_iter()
                    .fold(0, |all, flag| all << 1 | u32::from(flag));
                let key = (
                    demand.profile.unwrap_or(NONE),
                    *mode,
                    passed,
                    basis.map_or(0, |basis| basis as u32 + 1) << 4 | flags,
                );
                facts.alike = *first_of.entry(key).or_insert(facts.alike);
            }
        }
    }
}
