//! What entering each step does, and what each profile launches. Both are worked out once, before a search.
//!
//! A [`Column`] is a step in the form that the search needs, with ids in place of names and values. Its [`Routing`] says
//! which session the step asks for. There is one for each host, because Kandev's import drops some profiles.
//!
//! A [`Launch`] is what a new session starts with. Where a profile's agent is unknown, or is the person's pick, there is
//! a launch for each family that has rules, and one for all other families.

use kandev_acp_model::{Catalogue, Configuration};
use kandev_rules::{Demand, Earlier, Profile, Step};

use super::pool::{Id, Pool};
use super::workspace::{PlacedStep, placed_steps};
use super::{Assumptions, Basis, Host, KnownProfile, NamedStep};
use crate::Analysis;

/// A single host that runs a workflow: Kandev or the engine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Runner {
    Kandev,
    Engine,
}

impl Host {
    /// The hosts to try, with the one that people most likely use first.
    pub(super) fn runners(self) -> &'static [Runner] {
        match self {
            Self::Both => &[Runner::Kandev, Runner::Engine],
            Self::Engine => &[Runner::Engine],
        }
    }
}

/// What a session starts with. A profile has several if its agent is unknown, or if it has a fallback model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Launch {
    /// `None` for a profile that a person picks, and that no step names.
    pub(super) profile: Option<Id<Profile>>,
    /// `None` for any agent that has no rules.
    pub(super) family: Option<Id<String>>,
    pub(super) values: Id<Configuration>,
    pub(super) mode: Option<Id<String>>,
    pub(super) is_terminal: bool,
    pub(super) is_fallback: bool,
    /// Whether a person may pick its agent.
    pub(super) is_pickable: bool,
}

/// A rule that changes something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Change {
    Set(Id<Configuration>),
    Restore,
}

/// What a step asks of a task's sessions on one host.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Routing {
    pub(super) demand: Demand<Id<Profile>>,
    /// Why the step has that demand, if it has any.
    pub(super) basis: Option<Basis>,
    /// The default profile of the step's workflow.
    pub(super) default: Option<Id<Profile>>,
}

/// A profile that a workflow names.
#[derive(Clone, Copy)]
struct NamedProfile {
    id: Id<Profile>,
    /// Whether Kandev's import keeps the profile.
    is_imported: bool,
}

/// A step that a task can be in. A target in its demand is a column's index.
#[derive(Debug)]
pub(super) struct Column<'a> {
    pub(super) step: &'a Step,
    pub(super) named: NamedStep<'a>,
    pub(super) on_engine: Routing,
    pub(super) on_kandev: Routing,
    pub(super) is_targeted: bool,
    pub(super) is_idle: bool,
    pub(super) starts_agent: bool,
    pub(super) mode: Option<Id<String>>,
    /// The step's rules, each with its family.
    pub(super) changes: Vec<(Id<String>, Change)>,
}

impl Column<'_> {
    pub(super) fn routing(&self, runner: Runner) -> &Routing {
        match runner {
            Runner::Engine => &self.on_engine,
            Runner::Kandev => &self.on_kandev,
        }
    }

    /// The step's rule for a session of this launch. No rule applies to a terminal.
    pub(super) fn change_for(&self, launch: &Launch) -> Option<Change> {
        if launch.is_terminal {
            return None;
        }
        let family = launch.family?;
        self.changes.iter().find(|(ruled, _)| *ruled == family).map(|&(_, change)| change)
    }
}

/// The columns of each version of a workflow in turn, in the order written, and then those of other workflows.
#[derive(Debug, Default)]
pub(super) struct Columns<'a> {
    pub(super) all: Vec<Column<'a>>,
    pub(super) launches: Pool<Launch>,
    pub(super) profiles: Pool<Profile>,
    /// The ids of families and of modes.
    pub(super) names: Pool<String>,
    pub(super) values: Pool<Configuration>,
    pub(super) terminals: Vec<Id<Profile>>,
    pub(super) families_with_restore: Vec<Id<String>>,
    families_with_rules: Vec<Id<String>>,
}

impl<'a> Columns<'a> {
    pub(super) fn new(
        versions: &[&Analysis<'a>],
        others: &[PlacedStep<'a>],
        assumptions: &Assumptions,
    ) -> Self {
        let mut columns = Self::default();
        let catalogue = versions[0].catalogue;
        for analysis in versions {
            let steps = placed_steps(analysis.workflow, &analysis.families);
            columns.add_steps(&steps, true, catalogue, assumptions);
        }
        for steps in others.chunk_by(|a, b| std::ptr::eq(a.workflow, b.workflow)) {
            columns.add_steps(steps, false, catalogue, assumptions);
        }
        columns.add_launches(catalogue, assumptions);
        columns
    }

    /// Adds steps of one workflow, in the order written. `is_asked_about` is false for a workflow that cards only come from.
    fn add_steps(
        &mut self,
        steps: &[PlacedStep<'a>],
        is_asked_about: bool,
        catalogue: &Catalogue,
        assumptions: &Assumptions,
    ) {
        let Some(&PlacedStep { workflow, .. }) = steps.first() else { return };
        let written_default = workflow.default_profile();
        let default = written_default
            .clone()
            .map(|profile| self.add_profile(profile, catalogue, assumptions));
        let engine_default = default.map(|default| default.id);
        let imported_default =
            default.filter(|default| default.is_imported).map(|default| default.id);
        let first_column = self.all.len();
        for placed in steps {
            let step = &workflow.steps()[placed.index];
            let profile = if placed.demand.profile == written_default {
                default
            } else {
                let written = placed.demand.profile.clone();
                written.map(|profile| self.add_profile(profile, catalogue, assumptions))
            };
            let target = placed.demand.target.map(|target| match target {
                Earlier::Step(source) => {
                    Earlier::Step(first_column + steps.partition_point(|step| step.index < source))
                }
                initial => initial,
            });
            let routing = |profile: Option<Id<Profile>>, is_pinned: bool, default| {
                let mut demand = Demand::default();
                demand.profile = profile;
                // A step without a profile can target only the original session.
                if target == Some(Earlier::Initial) || profile.is_some() {
                    demand.target = target;
                }
                let basis = match (demand.target, profile) {
                    (Some(_), _) => Some(Basis::Target),
                    (None, Some(_)) => Some(if is_pinned { Basis::Pin } else { Basis::Default }),
                    (None, None) => None,
                };
                demand.is_fresh = placed.demand.is_fresh && basis.is_some();
                Routing { demand, basis, default }
            };
            let on_engine =
                routing(profile.map(|profile| profile.id), step.is_pinned(), engine_default);
            let on_kandev = match profile {
                Some(NamedProfile { id, is_imported: true }) => {
                    routing(Some(id), step.is_pinned(), imported_default)
                }
                _ => routing(imported_default, false, imported_default),
            };
            let column = Column {
                step,
                named: NamedStep {
                    name: step.name(),
                    workflow: workflow.name(),
                    index: is_asked_about.then_some(placed.index),
                },
                on_engine,
                on_kandev,
                is_targeted: placed.is_targeted,
                is_idle: step.is_idle(),
                starts_agent: step.starts_prompt(false),
                mode: self.add_mode(step.session_mode().unwrap_or_default()),
                changes: placed
                    .rules
                    .iter()
                    .map(|&(family, values)| self.add_change(family, values))
                    .collect(),
            };
            self.all.push(column);
        }
    }

    fn add_profile(
        &mut self,
        profile: Profile,
        catalogue: &Catalogue,
        assumptions: &Assumptions,
    ) -> NamedProfile {
        let is_imported = match &profile {
            Profile::Descriptor(settings) => {
                !assumptions.import_drops(catalogue, &settings.agent_name)
            }
            Profile::Id(_) => true,
        };
        NamedProfile { id: self.profiles.id(profile.resolved(catalogue)), is_imported }
    }

    fn add_mode(&mut self, mode: &str) -> Option<Id<String>> {
        (!mode.is_empty()).then(|| self.names.id(mode.to_owned()))
    }

    /// Adds a family's rule: a `set` of these values, or without values a restore.
    fn add_change(&mut self, family: &str, values: Option<&Configuration>) -> (Id<String>, Change) {
        let family = self.names.id(family.to_owned());
        if !self.families_with_rules.contains(&family) {
            self.families_with_rules.push(family);
        }
        let Some(values) = values else {
            if !self.families_with_restore.contains(&family) {
                self.families_with_restore.push(family);
            }
            return (family, Change::Restore);
        };
        let mut applied = Configuration::new();
        for (field, value) in values.fields().filter(|(field, _)| !field.is_reserved()) {
            applied.set(field, value);
        }
        (family, Change::Set(self.values.id(applied)))
    }

    /// Adds the launches of the agents that a person may pick, and then those of each profile.
    fn add_launches(&mut self, catalogue: &Catalogue, assumptions: &Assumptions) {
        let pickable = assumptions.pickable().iter();
        let pickable = Vec::from_iter(
            pickable.map(|name| Some(self.names.id(catalogue.family_id(name).to_owned()))),
        );
        let any_family =
            Vec::from_iter(self.families_with_rules.iter().copied().map(Some).chain([None]));
        let values = self.values.id(Configuration::new());
        let unknown = Launch {
            profile: None,
            family: None,
            values,
            mode: None,
            is_terminal: false,
            is_fallback: false,
            is_pickable: true,
        };
        let picked_families = if pickable.is_empty() { &any_family } else { &pickable };
        for &family in picked_families {
            self.launches.id(Launch { family, ..unknown });
        }
        for (id, _) in assumptions.profiles.iter().filter(|(_, known)| known.is_terminal) {
            self.terminals.push(self.profiles.id(Profile::Id(id.clone())));
        }
        for id in self.profiles.ids() {
            let known = match &self.profiles[id] {
                Profile::Descriptor(settings) => Some(KnownProfile::from(settings.clone())),
                Profile::Id(id) => assumptions.profiles.get(id).cloned(),
            };
            let Some(KnownProfile { settings, is_terminal, fallback_model }) = known else {
                for &family in &any_family {
                    self.launches.id(Launch { profile: Some(id), family, ..unknown });
                }
                continue;
            };
            let family = Some(self.names.id(catalogue.family_id(&settings.agent_name).to_owned()));
            let launch = Launch {
                profile: Some(id),
                family,
                values: self.values.id(settings.values()),
                mode: self.add_mode(settings.mode.trim()),
                is_terminal,
                is_fallback: false,
                is_pickable: pickable.is_empty() || pickable.contains(&family),
            };
            self.launches.id(launch);
            if let Some(model) = fallback_model {
                let values = self.values.id(settings.values().with_model(model));
                self.launches.id(Launch { values, is_fallback: true, ..launch });
            }
        }
    }

    /// Whether a session of this profile is sure to start on the agent and model of that launch.
    pub(super) fn starts_alike(&self, profile: Option<Id<Profile>>, launch: &Launch) -> bool {
        if profile == launch.profile {
            return true;
        }
        let model = |launch: &Launch| self.values[launch.values].model.as_deref();
        let launches = self.launches.ids().map(|id| &self.launches[id]);
        let mut of_profile = launches.filter(|other| other.profile == profile);
        model(launch).is_some()
            && of_profile
                .all(|other| other.family == launch.family && model(other) == model(launch))
    }
}
