//! `unknown-agent` and `family-conflict`: a rule's or a profile's name matches no family, or not one alone.

use std::collections::HashMap;

use kandev_acp_model::{Catalogue, Family, Quoted, Resolution};
use kandev_rules::{Path, Reading, nearest};

use super::{Findings, Placed, Subject};
use crate::finding::{did_you_mean, listed};
use crate::lint::{FAMILY_CONFLICT, UNKNOWN_AGENT};
use crate::{Checker, Finding, Lint};

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let catalogue = subject.checker.catalogue;
    let mut meant_for = HashMap::new();
    for &step in subject.steps {
        let mut first_of: HashMap<&str, Placed<'_>> = HashMap::new();
        for placed in subject.rules(step) {
            let name = placed.rule.agent_name();
            match catalogue.resolve(name) {
                // A host without a catalogue compares names as they are.
                Resolution::Unknown(_)
                    if catalogue.families().is_empty() || subject.checker.is_custom(name) => {}
                Resolution::Unknown(_) => findings.add(UNKNOWN_AGENT, || {
                    let meant =
                        meant_for.entry(name).or_insert_with(|| what_was_meant(name, catalogue));
                    unknown(subject, placed, meant.as_deref())
                }),
                Resolution::Ambiguous(families) => findings.add(FAMILY_CONFLICT, || {
                    let message = format!(
                        "{} could mean several agents, so no rule applies to them",
                        Quoted(name)
                    );
                    let ids = listed(families.iter().map(|family| &*family.id));
                    at_name(subject, FAMILY_CONFLICT, placed, message, format!("use one of {ids}"))
                }),
                Resolution::Known(family) => {
                    let first = *first_of.entry(&family.id).or_insert(placed);
                    if first.index != placed.index {
                        findings.add(FAMILY_CONFLICT, || same_family(subject, first, placed));
                    }
                }
            }
        }
    }
}

/// A finding that points at a rule's `agent_name`.
fn at_name(
    subject: &Subject<'_>,
    lint: Lint,
    placed: Placed<'_>,
    message: String,
    help: String,
) -> Finding {
    let path = subject.rule_path(placed).key("agent_name");
    Finding {
        help: Some(help),
        cause: subject.cause(&(lint, placed.rule.agent_name())),
        ..subject.about(lint, placed, path, message)
    }
}

fn unknown(subject: &Subject<'_>, placed: Placed<'_>, meant: Option<&str>) -> Finding {
    let name = Quoted(placed.rule.agent_name());
    let message = format!("no known agent is named {name}, so this rule never applies");
    let help = help_for_name(meant, subject.checker.catalogue);
    Finding {
        correction: meant.map(str::to_owned),
        ..at_name(subject, UNKNOWN_AGENT, placed, message, help)
    }
}

/// Two rules of one step name the same family.
fn same_family(subject: &Subject<'_>, first: Placed<'_>, second: Placed<'_>) -> Finding {
    let message = format!(
        "{} and {} are one agent family, so neither rule applies",
        Quoted(first.rule.agent_name()),
        Quoted(second.rule.agent_name())
    );
    let label =
        subject.label(&subject.rule_path(first).key("agent_name"), "the other rule".to_owned());
    let help = "merge the two into one".to_owned();
    Finding {
        labels: Vec::from_iter(label),
        ..at_name(subject, FAMILY_CONFLICT, second, message, help)
    }
}

/// An import matches a profile by its agent's display name exactly, and drops it silently otherwise.
pub(crate) fn check_profiles(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let catalogue = subject.checker.catalogue;
    let names = || catalogue.families().iter().map(|family| family.display_name.as_str());
    for profile in subject.profiles().filter(|profile| !profile.is_stored) {
        let name = profile.descriptor.agent_name.as_str();
        if !subject.checker.import_drops(name) {
            continue;
        }
        let meant = match catalogue.resolve(name) {
            Resolution::Known(family) => Some(family.display_name.as_str()),
            _ => None,
        };
        findings.add(UNKNOWN_AGENT, || {
            let message = format!(
                "no known agent has the display name {}, so an import drops this profile",
                Quoted(name)
            );
            Finding {
                family: Some(catalogue.family_id(name).to_owned()),
                cause: subject.cause(&("profile", name)),
                ..subject.finding(
                    UNKNOWN_AGENT,
                    profile.step,
                    profile.path.clone().key("agent_name"),
                    message,
                )
            }
            .correcting(meant.or_else(|| nearest(name, names())), || one_of(names()))
        });
    }
}

/// The known name that an unknown one is a slip of the keyboard away from.
pub(crate) fn correction(name: &str, catalogue: &Catalogue) -> Option<String> {
    let Resolution::Unknown(name) = catalogue.resolve(name) else { return None };
    let short_names: Vec<String> =
        for_rules(catalogue).map(|family| family.display_name.to_lowercase()).collect();
    let ids = for_rules(catalogue).map(|family| family.id.as_str());
    nearest(name, short_names.iter().map(String::as_str).chain(ids)).map(str::to_owned)
}

/// The families that a rule can name.
fn for_rules(catalogue: &Catalogue) -> impl Iterator<Item = &Family> {
    catalogue.families().iter().filter(|family| Family::takes_rules(&family.id))
}

fn what_was_meant(name: &str, catalogue: &Catalogue) -> Option<String> {
    let ids = || for_rules(catalogue).map(|family| family.id.as_str());
    // `claude-code` and `iflow` are too far for a slip of the keyboard, but share a first word.
    let first_word =
        |name: &str| name.split(['-', '_', ' ']).next().unwrap_or_default().to_lowercase();
    let by_first_word = || ids().find(|id| first_word(id) == first_word(name));
    correction(name, catalogue).or_else(|| by_first_word().map(str::to_owned))
}

fn help_for_name(meant: Option<&str>, catalogue: &Catalogue) -> String {
    match meant {
        Some(meant) => did_you_mean(meant),
        None => one_of(for_rules(catalogue).map(|family| family.id.as_str())),
    }
}

fn one_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("use one of {}; for a custom agent, allow `unknown-agent`", listed(names))
}

/// A slip in the policy's `agents` would leave that agent's rules out of every answer.
pub(crate) fn check_policy(
    checker: &Checker<'_>,
    reading: &Reading<'_>,
    findings: &mut Findings<'_>,
) {
    let is_unknown = |name: &&String| {
        matches!(checker.catalogue.resolve(name), Resolution::Unknown(_))
            && !checker.catalogue.families().is_empty()
            && !checker.is_custom(name)
    };
    for name in checker.policy.agents.iter().filter(is_unknown) {
        findings.add(UNKNOWN_AGENT, || {
            let message = format!(
                "the policy's `agents` lists {}, and no known agent has that name",
                Quoted(name)
            );
            let meant = what_was_meant(name, checker.catalogue);
            let help = help_for_name(meant.as_deref(), checker.catalogue);
            Finding {
                location: reading.locate(&Path::default()),
                help: Some(format!("correct the policy: {help}")),
                ..Finding::new(UNKNOWN_AGENT.code, UNKNOWN_AGENT.severity, message)
            }
        });
    }
}
