//! One module for each check, and what they share. `all.rs` runs them, and `lint.rs` has their codes.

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
use kandev_pathflow::{Analysis, CarriedValue};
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

    /// The default belongs to no step, so only the check of a whole document has it.
    fn profiles(&self) -> impl Iterator<Item = Described> {
        self.named_profiles().filter_map(|(step, path, profile)| {
            let descriptor = self.checker.settings_of(&profile)?.clone();
            Some(Described { step, path, descriptor, is_stored: matches!(profile, Profile::Id(_)) })
        })
    }

    /// Each profile that is named, with its step and its place.
    fn named_profiles(&self) -> impl Iterator<Item = (Option<usize>, Path, Profile)> {
        let workflow = self.workflow();
        let default = self.reading.map(|_| (None, workflow.default_profile()));
        let pinned = self.steps.iter().filter(|&&step| self.step(step).is_pinned());
        let pins = pinned.map(|&step| (Some(step), self.step(step).profile()));
        let owned = default.into_iter().chain(pins).map(|(step, profile)| {
            (step, step.map_or_else(|| workflow.path(), |step| workflow.step_path(step)), profile)
        });
        let reviewers = self.steps.iter().flat_map(|&step| {
            let reviewers = workflow.reviewers(step).into_iter();
            reviewers.map(move |(owner, profile)| (Some(step), owner, Some(profile)))
        });
        owned.chain(reviewers).filter_map(|(step, owner, profile)| {
            let key = if let Some(Profile::Id(_)) = profile {
                "agent_profile_id"
            } else {
                "agent_profile"
            };
            Some((step, owner.key(key), profile?))
        })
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
        let (path, message) =
            (self.workflow().step_path(step), format!("{} {clause}", self.name(step)));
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
        let by_source = shown.chunk_by(|a, b| a.source == b.source).map(|values| {
            format!(
                "{} from {}",
                values.iter().map(describe).collect::<Vec<_>>().join(" and "),
                self.name(values[0].source)
            )
        });
        let more = (values.len() > VALUES_SHOWN).then(|| "and more".to_owned());
        by_source.chain(more).collect::<Vec<_>>().join(", ")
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
            let placed = self.reading.and(self.decision(source, family))?;
            let path = match values.iter().find(|value| value.source == source) {
                Some(value) => self.field_path(placed, &value.field),
                None => self.rule_path(placed).key("operation"),
            };
            self.label(&path, format!("set here, in {}", self.name(source)))
        };
        let mut sorted = sources.to_vec();
        sorted.sort_unstable();
        Finding {
            cause: self.cause(&(finding.code == PARTIAL_CARRY.code, family, sorted)),
            sources: sources.iter().map(|&source| self.step(source).name().to_owned()).collect(),
            labels: sources.iter().take(SOURCES_LABELLED).filter_map(label).collect(),
            ..finding
        }
    }
}

/// Where a field is in the rule or descriptor at this path.
fn field_in(owner: Path, field: &Field) -> Path {
    match field {
        Field::Model => owner.key("model"),
        Field::Option(id) => owner.key("config_options").key(id),
    }
}
