//! Finds the pins that can become rules: it tries all, and gives up those that the analysis blames.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::Quoted;
use kandev_pathflow::{Analysis, Departure, Difference, Host, Runs};
use kandev_rules::{Descriptor, Earlier, Profile, Severity};

use super::draft::{self, Draft};
use crate::Checker;
use crate::overview::{conversations, count};

const MOST_BASES: usize = 6;
const MOST_ATTEMPTS: usize = 24;
/// Over all attempts, so that a huge board gets only a few.
const MOST_STEPS_TRIED: usize = 30_000;

/// A stable code, and a clause.
type Reason = (&'static str, String);
pub(crate) type Stays = BTreeMap<usize, Reason>;
/// A warning's code, step and family.
type Warning = (&'static str, Option<usize>, Option<String>);

/// The profile that is to launch the original session.
pub(crate) struct Base {
    pub(crate) profile: Descriptor,
    pub(super) is_new_default: bool,
}

pub(crate) struct Plan<'a> {
    pub(crate) base: Base,
    pub(crate) converted: Vec<(usize, &'a Descriptor)>,
    pub(crate) conversations: usize,
    pub(super) stays: Stays,
    pub(super) draft: Draft,
}

pub(crate) struct Planner<'a> {
    pub(super) checker: &'a Checker<'a>,
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) runs: Runs<'a>,
    pub(crate) conversations: usize,
    /// In board order.
    pins: Vec<(usize, Profile)>,
    warnings: BTreeSet<Warning>,
}

fn warnings(checker: &Checker<'_>, analysis: &Analysis<'_>) -> BTreeSet<Warning> {
    let mut warnings = BTreeSet::new();
    for finding in checker.check_steps(analysis, analysis.board_order()) {
        if finding.severity >= Severity::Warning {
            warnings.insert((finding.code, finding.step_index, finding.family));
        }
    }
    warnings
}

impl<'a> Planner<'a> {
    pub(crate) fn new(checker: &'a Checker<'a>, analysis: &'a Analysis<'a>) -> Self {
        let workflow = analysis.workflow();
        let pin = |&step: &usize| Some((step, workflow.steps()[step].profile()?));
        Self {
            checker,
            analysis,
            runs: Runs::new(analysis, checker.clone().with_host(Host::Engine).assumptions()),
            conversations: count(&conversations(analysis, workflow.start_step())),
            pins: analysis.board_order().iter().filter_map(pin).collect(),
            warnings: warnings(checker, analysis),
        }
    }

    /// The plan with the fewest conversations; or, if none has fewer than now, why each pin stays.
    pub(crate) fn plan(&self) -> Result<Plan<'_>, Stays> {
        let (mut best, mut first_stays) = (None::<Plan<'_>>, None);
        let mut attempts = (0..MOST_STEPS_TRIED).step_by(self.analysis.board_order().len().max(1));
        for base in self.bases() {
            let mut stays = self.obvious_stays(&base);
            let plan = self.attempt(base, &mut stays, attempts.by_ref().take(MOST_ATTEMPTS));
            first_stays.get_or_insert(stays);
            let fewest = best.as_ref().map_or(self.conversations, |best| best.conversations);
            best = plan.filter(|plan| plan.conversations < fewest).or(best);
        }
        best.ok_or_else(|| {
            let mut stays = first_stays.unwrap_or_default();
            for (step, pin) in &self.pins {
                stays.entry(*step).or_insert_with(|| match pin {
                    Profile::Id(_) => unknown_profile(),
                    Profile::Descriptor(_) => {
                        ("no-gain", "a rule in its place would join no conversations".to_owned())
                    }
                });
            }
            stays
        })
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

    fn described_pins(&self) -> impl Iterator<Item = (usize, &Descriptor)> {
        self.pins.iter().filter_map(|(step, pin)| match pin {
            Profile::Descriptor(pin) => Some((*step, pin)),
            Profile::Id(_) => None,
        })
    }

    fn bases(&self) -> Vec<Base> {
        match self.analysis.workflow().default_profile() {
            Some(Profile::Descriptor(profile)) => {
                return vec![Base { profile, is_new_default: false }];
            }
            Some(Profile::Id(_)) => return Vec::new(),
            None => {}
        }
        let first = self.described_pins().find(|&(step, _)| Some(step) == self.runs.start_step());
        let mut bases: Vec<Base> = Vec::new();
        for (_, pin) in first.into_iter().chain(self.described_pins()) {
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

    fn obvious_stays(&self, base: &Base) -> Stays {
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
        for (step, pin) in &self.pins {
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
                _ if starts_tasks && Some(*step) == self.runs.start_step() => {
                    ("starts-task", "it launches the session that the rules configure".to_owned())
                }
                _ => continue,
            };
            stays.insert(*step, reason);
        }
        stays
    }

    fn attempt(&self, base: Base, stays: &mut Stays, attempts: impl Iterator) -> Option<Plan<'_>> {
        for _ in attempts {
            let converted: Vec<_> =
                self.described_pins().filter(|(step, _)| !stays.contains_key(step)).collect();
            let last = converted.last()?.0;
            let draft = draft::write(self, &base, &converted).ok()?;
            let analysis = Analysis::new(&draft.workflow, self.checker.catalogue);
            let Some(departures) = self.analysis.departures(&analysis) else { break };
            let is_converted = |step: usize| {
                !stays.contains_key(&step) && self.analysis.workflow().steps()[step].is_pinned()
            };
            let mut blamed = Vec::new();
            for departure in &departures {
                let culprit = departure.steps.iter().copied().find(|&step| is_converted(step));
                blamed.push((culprit.unwrap_or(last), self.reason(departure, culprit)));
            }
            if departures.is_empty() {
                for (code, step, _) in warnings(self.checker, &analysis).difference(&self.warnings)
                {
                    let steps = self.analysis.workflow().steps();
                    let is_before = |own: &usize| {
                        step.is_some_and(|step| steps[*own].position() <= steps[step].position())
                    };
                    let culprit = converted.iter().map(|(own, _)| *own).rfind(is_before);
                    blamed.push((
                        culprit.unwrap_or(last),
                        (
                            "new-warning",
                            format!("a rule in its place would cause a `{code}` warning"),
                        ),
                    ));
                }
            }
            if blamed.is_empty() {
                let conversations = count(&conversations(&analysis, self.runs.start_step()));
                return Some(Plan { base, converted, conversations, stays: stays.clone(), draft });
            }
            for (step, reason) in blamed {
                stays.entry(step).or_insert(reason);
            }
        }
        for (step, _) in &self.pins {
            stays.entry(*step).or_insert_with(|| {
                ("too-tangled", "the board has too many paths to be sure of a rule".to_owned())
            });
        }
        None
    }

    fn reason(&self, departure: &Departure, culprit: Option<usize>) -> Reason {
        let name = |back: usize| {
            Quoted(
                departure
                    .steps
                    .get(back)
                    .map_or("", |&step| self.analysis.workflow().steps()[step].name()),
            )
        };
        match departure.difference {
            _ if culprit != departure.steps.first().copied() => (
                "changes-other-step",
                format!(
                    "without it, {} would run with other settings or prompt otherwise",
                    name(0)
                ),
            ),
            Difference::Arrival => (
                "skipped-arrival",
                format!("the move from {} switches to a pin, but would skip a rule", name(1)),
            ),
            Difference::Session => (
                "not-original",
                "a task may have left its original session for good by then".to_owned(),
            ),
            Difference::Prompt => (
                "prompt",
                "only some arrivals start its prompt, by switching the session".to_owned(),
            ),
            _ => (
                "settings",
                "no rule gives it the same model, options and mode on every path".to_owned(),
            ),
        }
    }
}

fn unknown_profile() -> Reason {
    ("unknown-profile", "it names a profile by id, which only an export describes".to_owned())
}
