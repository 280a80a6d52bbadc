//! `reserved-option`, `unknown-model`, `unknown-option` and `unknown-value`: a field that won't be sent.
//! `unchecked-model`: capabilities that can't show whether a model will be.

use kandev_acp_model::{Capabilities, Field, Quoted, Resolution, SelectOption};
use kandev_rules::{Path, nearest};

use super::{Described, Findings, Placed, Subject, field_in};
use crate::finding::listed;
use crate::lint::{RESERVED_OPTION, UNCHECKED_MODEL, UNKNOWN_MODEL, UNKNOWN_OPTION, UNKNOWN_VALUE};
use crate::{Finding, Lint};

/// A value that a rule or a profile asks of an agent.
struct Wish<'a> {
    agent_name: &'a str,
    /// The model that is asked for with it.
    model: Option<&'a str>,
    field: &'a Field,
    value: &'a str,
    step: Option<usize>,
    path: &'a dyn Fn() -> Path,
}

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    for &step in subject.steps {
        for placed in subject.rules(step) {
            check_rule(subject, placed, findings);
        }
    }
    if subject.checker.offered.is_empty() {
        return;
    }
    for profile in subject.profiles() {
        check_profile(subject, &profile, findings);
    }
}

fn list_of<'a>(subject: &Subject<'a>, agent_name: &str) -> Option<&'a Capabilities> {
    subject.checker.offered.get(subject.checker.catalogue.family_id(agent_name))
}

fn check_rule(subject: &Subject<'_>, placed: Placed<'_>, findings: &mut Findings<'_>) {
    let Some(values) = placed.rule.operation().values() else { return };
    let agent_name = placed.rule.agent_name();
    let model = values.model.as_deref();
    let step = Some(placed.step);
    let list = list_of(subject, agent_name);
    if model.is_some() {
        let path = &|| subject.field_path(placed, &Field::Model);
        note_unchecked(subject, agent_name, step, path, findings);
    }
    for (field, value) in values.fields() {
        let reserving = list
            .and_then(|list| lists(list, model).find(|candidate| candidate.is_reserved(&field)));
        if field.is_reserved() || reserving.is_some() {
            findings.add(RESERVED_OPTION, || reserved(subject, placed, reserving, &field));
        } else if let Some(list) = list {
            let path = &|| subject.field_path(placed, &field);
            let wish = Wish { agent_name, model, field: &field, value, step, path };
            check_wish(subject, list, &wish, findings);
        }
    }
}

fn check_profile(subject: &Subject<'_>, profile: &Described, findings: &mut Findings<'_>) {
    let agent_name = profile.descriptor.agent_name.as_str();
    let values = profile.descriptor.values();
    let model = values.model.as_deref();
    let step = profile.step;
    if model.is_some() {
        let path = &|| field_in(profile.path.clone(), &Field::Model);
        note_unchecked(subject, agent_name, step, path, findings);
    }
    let Some(list) = list_of(subject, agent_name) else { return };
    for (field, value) in values.fields() {
        let path = &|| field_in(profile.path.clone(), &field);
        let wish = Wish { agent_name, model, field: &field, value, step, path };
        check_wish(subject, list, &wish, findings);
    }
    // The mode is checked only if it is a listed option. An agent may also take other modes, which a probe doesn't show.
    let mode = profile.descriptor.mode.trim();
    if !mode.is_empty()
        && let Some(option) = list.options().iter().find(|option| option.is_mode())
    {
        let field = &Field::option(&option.id);
        let path = &|| profile.path.clone().key("mode");
        let wish = Wish { agent_name, model, field, value: mode, step, path };
        check_wish(subject, list, &wish, findings);
    }
}

/// Reports a model that the capabilities were meant to check, and can't: its agent's list has no models, or stands under a
/// misspelt name.
fn note_unchecked(
    subject: &Subject<'_>,
    agent_name: &str,
    step: Option<usize>,
    path: &dyn Fn() -> Path,
    findings: &mut Findings<'_>,
) {
    let catalogue = subject.checker.catalogue;
    let offered = &subject.checker.offered;
    let family = catalogue.family_id(agent_name);
    let help = match offered.get(family) {
        Some(list) if list.model().is_some() => return,
        Some(_) => {
            "give its list a select with the id `model`, or probe the agent again".to_owned()
        }
        None => {
            let unknown_names = offered
                .keys()
                .map(String::as_str)
                .filter(|name| matches!(catalogue.resolve(name), Resolution::Unknown(_)));
            let misspelt = nearest(agent_name, unknown_names.clone())
                .or_else(|| nearest(family, unknown_names));
            let Some(misspelt) = misspelt else { return };
            format!("the capabilities have a list for {}; correct that name", Quoted(misspelt))
        }
    };
    findings.add(UNCHECKED_MODEL, || {
        let message = format!(
            "the capabilities list no models for {}, so its models are not checked",
            Quoted(family)
        );
        Finding {
            family: Some(family.to_owned()),
            help: Some(help),
            cause: subject.cause(&(UNCHECKED_MODEL.code, family)),
            ..subject.finding(UNCHECKED_MODEL, step, path(), message)
        }
    });
}

/// The option lists that may be in force with a model. Where none is named, that is any model's.
fn lists<'a>(
    list: &'a Capabilities,
    model: Option<&str>,
) -> impl Iterator<Item = &'a Capabilities> {
    let first = model.and_then(|model| list.under(model)).unwrap_or(list);
    let other_models = match list.model() {
        Some(option) if model.is_none() => &*option.choices,
        _ => &[],
    };
    std::iter::once(first).chain(other_models.iter().filter_map(|choice| choice.options.as_ref()))
}

/// Why an agent won't take a value, and the list that shows it.
pub(super) fn refusal<'a>(
    list: &'a Capabilities,
    model: Option<&str>,
    field: &Field,
    value: &str,
) -> Option<(Lint, &'a Capabilities)> {
    let has_value = |list: &Capabilities| {
        list.get(field).is_some_and(|option| option.offers(value) || option.current_value == value)
    };
    if *field == Field::Model {
        // An agent that lists no models is asked for any.
        let is_taken = list.model().is_none() || has_value(list);
        return if is_taken { None } else { Some((UNKNOWN_MODEL, list)) };
    }
    for candidate in lists(list, model) {
        // A partial list may lack an option that the agent has.
        if has_value(candidate) || (candidate.is_partial() && candidate.get(field).is_none()) {
            return None;
        }
    }
    match lists(list, model).find(|candidate| candidate.get(field).is_some()) {
        Some(candidate) => Some((UNKNOWN_VALUE, candidate)),
        None => Some((UNKNOWN_OPTION, lists(list, model).next().unwrap_or(list))),
    }
}

fn check_wish(
    subject: &Subject<'_>,
    list: &Capabilities,
    wish: &Wish<'_>,
    findings: &mut Findings<'_>,
) {
    if let Some((lint, list)) = refusal(list, wish.model, wish.field, wish.value) {
        findings.add(lint, || unknown(subject, lint, list, wish));
    }
}

/// This finding, pointing at the key of its path in place of the value.
fn at_key(subject: &Subject<'_>, finding: Finding) -> Finding {
    Finding {
        location: subject.reading.and_then(|reading| reading.locate_key(&finding.path)),
        ..finding
    }
}

fn reserved(
    subject: &Subject<'_>,
    placed: Placed<'_>,
    list: Option<&Capabilities>,
    field: &Field,
) -> Finding {
    let option = list.and_then(|list| list.get(field));
    let (what, help) = if field.is_mode() || option.is_some_and(SelectOption::is_mode) {
        ("is the permission mode", "remove it, and use a `set_session_mode` action")
    } else if option.is_some_and(SelectOption::is_permission) {
        (
            "is a permission",
            "remove it; a profile or a `set_session_mode` action decides permissions",
        )
    } else {
        ("is the model", "move it up to the rule's own `model`")
    };
    let message =
        format!("option {} {what}, which is never sent as an option", Quoted(field.name()));
    let finding =
        subject.about(RESERVED_OPTION, placed, subject.field_path(placed, field), message);
    at_key(subject, Finding { help: Some(help.to_owned()), ..finding })
}

fn unknown(subject: &Subject<'_>, lint: Lint, list: &Capabilities, wish: &Wish<'_>) -> Finding {
    let Wish { agent_name, model, field, value, step, path } = *wish;
    let agent = Quoted(agent_name);
    let name = Quoted(field.name());
    let values = || match list.get(field) {
        Some(option) => option.choices.iter().map(|choice| choice.value.as_str()).collect(),
        None => Vec::new(),
    };
    let (message, typed, known): (_, _, Vec<&str>) = match lint {
        UNKNOWN_MODEL => (format!("{agent} offers no model {}", Quoted(value)), value, values()),
        UNKNOWN_VALUE => {
            (format!("{agent} offers no value {} for {name}", Quoted(value)), value, values())
        }
        _ => {
            let options = list.other_options().filter(|option| !option.is_permission());
            (
                format!("{agent} offers no option {name}"),
                field.name(),
                options.map(|option| option.id.as_str()).collect(),
            )
        }
    };
    let mut notes = vec![format!("on offer: {}", listed(known.iter().copied()))];
    let is_by_model = list
        .model()
        .is_some_and(|option| option.choices.iter().any(|choice| choice.options.is_some()));
    if lint != UNKNOWN_MODEL
        && !is_by_model
        && let Some(probed) = list.value(&Field::Model)
        && model.is_some_and(|model| model != probed)
    {
        notes
            .push(format!("that is for model {}; the model here may offer others", Quoted(probed)));
    }
    let containing =
        || known.iter().copied().find(|known| known.contains(typed) || typed.contains(known));
    let meant = nearest(typed, known.iter().copied()).or_else(containing);
    let family = subject.checker.catalogue.family_id(agent_name);
    let finding = Finding {
        family: Some(family.to_owned()),
        notes,
        cause: subject.cause(&(family, field, typed, &known)),
        ..subject.finding(lint, step, path(), message)
    }
    .correcting(meant, || "use one that is on offer".to_owned());
    if lint == UNKNOWN_OPTION { at_key(subject, finding) } else { finding }
}
