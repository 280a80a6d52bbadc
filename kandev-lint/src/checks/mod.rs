//! The checks, each in its own module, and what they share. `all.rs` runs them, and `lint.rs` has their codes.

pub(crate) mod agent_names;
mod all;
pub(crate) mod carry_forward;
pub(crate) mod creation;
mod findings;
mod import;
mod offered;
mod overridden_pin;
mod partial_carry;
mod problems;
mod requirements;
pub(crate) mod restores;
mod rule_reach;
mod rule_skipped;
mod sights;
mod split_conversation;
pub(crate) mod stale_option;
mod targets;
mod too_large;
mod unguarded;
mod unknown_key;
mod unusable_profile;
mod way;

use std::fmt::Debug;

use kandev_acp_model::{Field, Quoted};
use kandev_pathflow::{Analysis, CarriedValue, Run};
use kandev_rules::{Descriptor, Path, Profile, Reading, Rule, Rules, Step, Workflow};

pub(crate) use findings::Findings;

use crate::answers::tasks::Tasks;
use crate::lint::PARTIAL_CARRY;
use crate::{Checker, Finding, Label, Lint};

const VALUES_SHOWN: usize = 4;
const SOURCES_LABELLED: usize = 3;

/// Steps of one workflow under check.
pub(crate) struct Subject<'a> {
    checker: &'a Checker<'a>,
    /// `None` if only some steps are checked, as for an editor, and not a whole document.
    reading: Option<&'a Reading<'a>>,
    analysis: &'a Analysis<'a>,
    steps: &'a [usize],
    tasks: Tasks<'a>,
}

/// A rule, and where it stands.
#[derive(Clone, Copy)]
struct Placed<'a> {
    step: usize,
    index: usize,
    rule: &'a Rule,
}

/// A profile whose settings are known: a step's pin or code reviewer, or the workflow's default.
struct Described {
    step: Option<usize>,
    path: Path,
    descriptor: Descriptor,
    /// Whether the document has only its id.
    is_stored: bool,
}

/// A place that names a profile.
struct NamedProfile {
    /// `None` for the workflow's default.
    step: Option<usize>,
    path: Path,
    profile: Profile,
}

impl NamedProfile {
    /// `owner` is the path of the workflow, the step or the code review that names the profile.
    fn new(step: Option<usize>, owner: Path, profile: Profile) -> Self {
        let key = match profile {
            Profile::Id(_) => "agent_profile_id",
            Profile::Descriptor(_) => "agent_profile",
        };
        Self { step, path: owner.key(key), profile }
    }
}

impl<'a> Subject<'a> {
    pub(crate) fn new(
        checker: &'a Checker<'a>,
        reading: Option<&'a Reading<'a>>,
        analysis: &'a Analysis<'a>,
        steps: &'a [usize],
    ) -> Self {
        Self {
            checker,
            reading,
            analysis,
            steps,
            tasks: Tasks::new(analysis, &checker.assumptions),
        }
    }

    /// Whether a requirement of the policy is about the step.
    fn is_required(&self, step: usize) -> bool {
        self.checker.is_required(self.workflow(), self.step(step))
    }

    /// False for a lone step or its `events`, whose place on a board isn't known.
    fn is_board(&self) -> bool {
        self.workflow().steps().is_empty() || self.workflow().step_path(0) != Path::default()
    }

    /// The [named profiles](Self::named_profiles) whose settings are known.
    fn profiles(&self) -> impl Iterator<Item = Described> {
        self.named_profiles().filter_map(|NamedProfile { step, path, profile }| {
            let descriptor = self.checker.settings_of(&profile)?.clone();
            Some(Described { step, path, descriptor, is_stored: matches!(profile, Profile::Id(_)) })
        })
    }

    /// The workflow's default, the pins, and then the code reviewers. The default belongs to no step, so only the check of
    /// a whole document has it.
    fn named_profiles(&self) -> impl Iterator<Item = NamedProfile> {
        let workflow = self.workflow();
        let default = if self.reading.is_some() { workflow.default_profile() } else { None };
        let default = default.map(|profile| NamedProfile::new(None, workflow.path(), profile));
        let pinned = self.steps.iter().filter(|&&step| self.step(step).is_pinned());
        let pins = pinned.filter_map(|&step| {
            let profile = self.step(step).profile()?;
            Some(NamedProfile::new(Some(step), workflow.step_path(step), profile))
        });
        let reviewers = self.steps.iter().flat_map(|&step| {
            let reviewers = workflow.reviewers(step).into_iter();
            reviewers.map(move |(owner, profile)| NamedProfile::new(Some(step), owner, profile))
        });
        default.into_iter().chain(pins).chain(reviewers)
    }

    /// A key that findings share if one edit resolves them all. Text output shows them as one entry.
    fn cause(&self, cause: &dyn Debug) -> Option<String> {
        self.reading.map(|_| format!("{} {cause:?}", self.workflow().path()))
    }

    fn workflow(&self) -> &'a Workflow {
        self.analysis.workflow()
    }

    fn step(&self, step: usize) -> &'a Step {
        &self.workflow().steps()[step]
    }

    fn name(&self, step: usize) -> Quoted<'a> {
        Quoted(self.step(step).name())
    }

    fn rules(&self, step: usize) -> impl Iterator<Item = Placed<'a>> + use<'a> {
        let rules = self.step(step).rules().into_iter().flat_map(Rules::as_slice);
        rules.enumerate().map(move |(index, rule)| Placed { step, index, rule })
    }

    /// The rule that counts for a family in a step.
    fn decision(&self, step: usize, family: &str) -> Option<Placed<'a>> {
        let rule = self.analysis.rule(step, family)?;
        self.rules(step).find(|placed| std::ptr::eq(placed.rule, rule))
    }

    fn rule_path(&self, placed: Placed<'_>) -> Path {
        self.workflow().rule_path(placed.step, placed.index)
    }

    fn field_path(&self, placed: Placed<'_>, field: &Field) -> Path {
        field_in(self.rule_path(placed), field)
    }

    fn finding(
        &self,
        lint: Lint,
        step: impl Into<Option<usize>>,
        path: Path,
        message: String,
    ) -> Finding {
        let finding = Finding::new(lint.code, lint.severity, message)
            .within(Some(self.workflow()), step.into());
        Finding {
            location: self.reading.and_then(|reading| reading.locate(&path)),
            path,
            ..finding
        }
    }

    /// A finding about a whole step. `clause` follows its name.
    fn of_step(&self, lint: Lint, step: usize, clause: &str) -> Finding {
        let path = self.workflow().step_path(step);
        let message = format!("{} {clause}", self.name(step));
        Finding { path: path.clone(), ..self.finding(lint, step, path.key("name"), message) }
    }

    /// A finding about one rule, with its family.
    fn about(&self, lint: Lint, placed: Placed<'_>, path: Path, message: String) -> Finding {
        let family = self.checker.catalogue.family_id(placed.rule.agent_name());
        Finding {
            family: Some(family.to_owned()),
            ..self.finding(lint, placed.step, path, message)
        }
    }

    /// A rule as an item of `rules`, in the document's syntax.
    fn pasted(&self, rule: &Rule) -> String {
        if self.reading.is_some_and(Reading::is_json) {
            format!("{rule:#}")
        } else {
            format!("- {rule}")
        }
    }

    fn label(&self, path: &Path, message: String) -> Option<Label> {
        Some(Label { location: self.reading?.locate(path)?, message })
    }

    /// Such as "model `luna` and `effort` = `max` from `Implement`".
    fn describe(&self, values: &[CarriedValue<'_>]) -> String {
        let mut shown: Vec<&CarriedValue<'_>> = values.iter().take(VALUES_SHOWN).collect();
        shown.sort_by_key(|value| value.source);
        let describe = |value: &&CarriedValue<'_>| match &value.field {
            Field::Model => format!("model {}", Quoted(value.value)),
            Field::Option(id) => format!("{} = {}", Quoted(id), Quoted(value.value)),
        };
        let mut parts = Vec::new();
        for of_source in shown.chunk_by(|a, b| a.source == b.source) {
            let described: Vec<String> = of_source.iter().map(describe).collect();
            parts.push(format!(
                "{} from {}",
                described.join(" and "),
                self.name(of_source[0].source)
            ));
        }
        if values.len() > VALUES_SHOWN {
            parts.push("and more".to_owned());
        }
        parts.join(", ")
    }

    /// This finding with the steps that its values come from, and labels where they are set.
    fn with_sources(
        &self,
        finding: Finding,
        family: &str,
        sources: &[usize],
        values: &[CarriedValue<'_>],
    ) -> Finding {
        let label = |&source: &usize| {
            let placed = self.decision(source, family)?;
            let path = match values.iter().find(|value| value.source == source) {
                Some(value) => self.field_path(placed, &value.field),
                None => self.rule_path(placed).key("operation"),
            };
            self.label(&path, format!("set here, in {}", self.name(source)))
        };
        let labels = if self.reading.is_some() {
            sources.iter().take(SOURCES_LABELLED).filter_map(label).collect()
        } else {
            Vec::new()
        };
        let mut sorted = sources.to_vec();
        sorted.sort_unstable();
        Finding {
            cause: self.cause(&(finding.code == PARTIAL_CARRY.code, family, sorted)),
            sources: sources.iter().map(|&source| self.step(source).name().to_owned()).collect(),
            labels,
            ..finding
        }
    }
}

/// The values that this workflow's rules have left in a run's session.
fn carried_values<'a>(run: &Run<'a>) -> Vec<CarriedValue<'a>> {
    let mut values = Vec::new();
    for set in &run.rule_values {
        if let Some(source) = set.source.index {
            values.push(CarriedValue::new(set.field.clone(), set.value, source));
        }
    }
    values
}

/// Where a field is in the rule or descriptor at this path.
fn field_in(owner: Path, field: &Field) -> Path {
    match field {
        Field::Model => owner.key("model"),
        Field::Option(id) => owner.key("config_options").key(id),
    }
}
