//! Which of a workflow's pins might give way to rules.

use std::collections::BTreeMap;

use kandev_acp_model::Quoted;
use kandev_pathflow::Analysis;
use kandev_rules::{Descriptor, Earlier, Profile};

use crate::Checker;

const MOST_BASES: usize = 6;

/// Why a pin stays: a stable code, and a clause.
pub(crate) type Reason = (&'static str, String);
/// By step.
pub(crate) type Stays = BTreeMap<usize, Reason>;

/// The profile that is to launch the original session.
pub(crate) struct Base {
    pub(crate) profile: Descriptor,
    pub(crate) is_new_default: bool,
}

pub(crate) struct Pins<'a> {
    pub(crate) checker: &'a Checker<'a>,
    pub(crate) analysis: &'a Analysis<'a>,
    /// With their steps, in board order.
    pub(crate) all: Vec<(usize, Profile)>,
    start: Option<usize>,
}

impl<'a> Pins<'a> {
    pub(crate) fn new(checker: &'a Checker<'a>, analysis: &'a Analysis<'a>) -> Self {
        let workflow = analysis.workflow();
        let pin = |&step: &usize| Some((step, workflow.steps()[step].profile()?));
        let all = analysis.board_order().iter().filter_map(pin).collect();
        Self { checker, analysis, all, start: workflow.start_step() }
    }

    fn is_same_agent(&self, a: &Descriptor, b: &Descriptor) -> bool {
        self.checker.catalogue.family_id(&a.agent_name)
            == self.checker.catalogue.family_id(&b.agent_name)
    }

    fn differs_in_permissions(&self, a: &Descriptor, b: &Descriptor) -> bool {
        let list = self.checker.offered.get(self.checker.catalogue.family_id(&a.agent_name));
        let (a, b) = (a.values(), b.values());
        let mut permissions =
            list.iter().flat_map(|list| list.options()).filter(|own| own.is_permission());
        permissions.any(|own| a.config_options.get(&own.id) != b.config_options.get(&own.id))
    }

    pub(crate) fn described(&self) -> impl Iterator<Item = (usize, &Descriptor)> {
        self.all.iter().filter_map(|(step, pin)| match pin {
            Profile::Descriptor(pin) => Some((*step, pin)),
            Profile::Id(_) => None,
        })
    }

    /// The profiles worth trying for the original session.
    pub(crate) fn bases(&self) -> Vec<Base> {
        match self.analysis.workflow().default_profile() {
            Some(Profile::Descriptor(profile)) => {
                return vec![Base { profile, is_new_default: false }];
            }
            Some(Profile::Id(_)) => return Vec::new(),
            None => {}
        }
        let first = self.described().find(|&(step, _)| Some(step) == self.start);
        let mut bases: Vec<Base> = Vec::new();
        for (_, pin) in first.into_iter().chain(self.described()) {
            let can_start = first.is_none_or(|(_, first)| self.is_same_agent(first, pin));
            if can_start
                && bases.len() < MOST_BASES
                && bases.iter().all(|base| base.profile != *pin)
            {
                bases.push(Base { profile: pin.clone(), is_new_default: true });
            }
        }
        bases.extend(first.map(|(_, pin)| Base { profile: pin.clone(), is_new_default: false }));
        bases
    }

    /// The pins that no rule can stand for, whatever the paths through the board.
    pub(crate) fn obvious_stays(&self, base: &Base) -> Stays {
        let (workflow, mut stays) = (self.analysis.workflow(), Stays::new());
        let mut is_fresh = Vec::new();
        for (step, demand) in workflow.steps().iter().zip(workflow.demands()) {
            is_fresh.push(demand.is_fresh);
            if let Some(Earlier::Step(source)) = demand.target {
                stays.insert(
                    source,
                    (
                        "targeted",
                        format!("the `session_target` of {} names it", Quoted(step.name())),
                    ),
                );
            }
        }
        let starts_tasks = !base.is_new_default && workflow.default_profile().is_none();
        for (step, pin) in &self.all {
            let reason = match pin {
                Profile::Id(_) => unknown_profile(),
                Profile::Descriptor(pin) if !self.is_same_agent(pin, &base.profile) => (
                    "other-agent",
                    format!(
                        "it is another agent, and rules configure only the first session, of {}",
                        Quoted(&base.profile.agent_name)
                    ),
                ),
                Profile::Descriptor(pin) if self.differs_in_permissions(pin, &base.profile) => (
                    "permission",
                    "it has other permissions than the first session, which no rule can set"
                        .to_owned(),
                ),
                _ if is_fresh[*step] => (
                    "new-session",
                    "its start policy `new` asks for a conversation of its own".to_owned(),
                ),
                _ if workflow.steps()[*step].has_session_target() => {
                    ("has-target", "a step with a `session_target` cannot hold rules".to_owned())
                }
                _ if starts_tasks && Some(*step) == self.start => {
                    ("starts-task", "it launches the session that the rules configure".to_owned())
                }
                _ => continue,
            };
            stays.insert(*step, reason);
        }
        stays
    }
}

pub(crate) fn unknown_profile() -> Reason {
    ("unknown-profile", "it names a profile by id, which only an export describes".to_owned())
}
