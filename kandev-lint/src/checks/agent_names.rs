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
            let at_name = |lint: Lint, message, help| Finding {
                help: Some(help),
                cause: subject.cause(&(lint, name)),
                ..subject.about(lint, placed, subject.rule_path(placed).key("agent_name"), message)
            };
            match catalogue.resolve(name) {
                // A host without a catalogue compares names as they are.
                Resolution::Unknown(_)
                    if catalogue.families().is_empty() || subject.checker.is_custom(name) => {}
                Resolution::Unknown(_) => findings.add(UNKNOWN_AGENT, || {
                    let meant =
                        meant_for.entry(name).or_insert_with(|| what_was_meant(name, catalogue));
                    let message = format!(
                        "no known agent is named {}, so this rule never applies",
                        Quoted(name)
                    );
                    Finding {
                        correction: meant.clone(),
                        ..at_name(
                            UNKNOWN_AGENT,
                            message,
                            help_for_name(meant.as_deref(), catalogue),
                        )
                    }
                }),
                Resolution::Ambiguous(families) => findings.add(FAMILY_CONFLICT, || {
                    let message = format!(
                        "{} could mean several agents, so no rule applies to them",
                        Quoted(name)
                    );
                    at_name(
                        FAMILY_CONFLICT,
                        message,
                        format!("use one of {}", listed(families.iter().map(|family| &*family.id))),
                    )
                }),
                Resolution::Known(family) => {
                    let first = *first_of.entry(&family.id).or_insert(placed);
                    if first.index != placed.index {
                        findings.add(FAMILY_CONFLICT, || {
                            let message = format!(
                                "{} and {} are one agent family, so neither rule applies",
                                Quoted(first.rule.agent_name()),
                                Quoted(name)
                            );
                            let label = subject.label(
                                &subject.rule_path(first).key("agent_name"),
                                "the other rule".to_owned(),
                            );
                            Finding {
                                labels: Vec::from_iter(label),
                                ..at_name(
                                    FAMILY_CONFLICT,
                                    message,
                                    "merge the two into one".to_owned(),
                                )
                            }
                        });
                    }
                }
            }
        }
    }
}

/// An import matches a profile by its agent's display name exactly, and drops it silently otherwise.
pub(crate) fn check_profiles(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let catalogue = subject.checker.catalogue;
    let names = || catalogue.families().iter().map(|family| family.display_name.as_str());
    for profile in subject.profiles().filter(|profile| !profile.is_stored) {
        let name = profile.descriptor.agent_name.as_str();
        let meant = match catalogue.resolve(name) {
            _ if !subject.checker.import_drops(name) => continue,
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
            Finding {
                location: reading.locate(&Path::default()),
                help: Some(format!(
                    "correct the policy: {}",
                    help_for_name(
                        what_was_meant(name, checker.catalogue).as_deref(),
                        checker.catalogue
                    )
                )),
                ..Finding::new(UNKNOWN_AGENT.code, UNKNOWN_AGENT.severity, message)
            }
        });
    }
}
