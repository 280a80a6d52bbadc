//! `reserved-option`, `unknown-model`, `unknown-option` and `unknown-value`: a field that won't be sent.

use kandev_acp_model::{Capabilities, Field, Quoted};
use kandev_rules::nearest;

use super::{Findings, Placed, Subject, listed};
use crate::lint::{RESERVED_OPTION, UNKNOWN_MODEL, UNKNOWN_OPTION, UNKNOWN_VALUE};
use crate::{Finding, Lint};

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    for placed in subject.steps.iter().flat_map(|&step| subject.rules(step)) {
        let Some(values) = placed.rule.operation().values() else { continue };
        let list = subject
            .checker
            .offered
            .get(subject.checker.catalogue.family_id(placed.rule.agent_name()));
        for (field, value) in values.fields() {
            if list.map_or(field.is_reserved(), |list| list.is_reserved(&field)) {
                findings.add(RESERVED_OPTION, || reserved(subject, placed, list, &field));
                continue;
            }
            let Some(list) = list else { continue };
            let lint = match list.get(&field) {
                Some(option) if option.offers(value) => continue,
                _ if field == Field::Model => UNKNOWN_MODEL,
                Some(_) => UNKNOWN_VALUE,
                None => UNKNOWN_OPTION,
            };
            findings.add(lint, || unknown(subject, lint, placed, list, &field, value));
        }
    }
}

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
    let is_mode = field.is_mode()
        || list.and_then(|list| list.get(field)).is_some_and(|option| option.is_mode());
    let (what, help) = if is_mode {
        ("permission mode", "remove it, and use a `set_session_mode` action")
    } else {
        ("model", "move it up to the rule's own `model`")
    };
    let message =
        format!("option {} is the {what}, which is never sent as an option", Quoted(field.name()));
    let finding =
        subject.about(RESERVED_OPTION, placed, subject.field_path(placed, field), message);
    at_key(subject, Finding { help: Some(help.to_owned()), ..finding })
}

fn unknown(
    subject: &Subject<'_>,
    lint: Lint,
    placed: Placed<'_>,
    list: &Capabilities,
    field: &Field,
    value: &str,
) -> Finding {
    let (agent, name) = (Quoted(placed.rule.agent_name()), Quoted(field.name()));
    let values = || {
        list.get(field)
            .iter()
            .flat_map(|option| option.choices.iter())
            .map(|choice| choice.value.as_str())
            .collect()
    };
    let (message, typed, known): (_, _, Vec<&str>) = match lint {
        UNKNOWN_MODEL => (format!("{agent} offers no model {}", Quoted(value)), value, values()),
        UNKNOWN_VALUE => {
            (format!("{agent} offers no value {} for {name}", Quoted(value)), value, values())
        }
        _ => {
            let options = list.other_options().filter(|option| !option.is_mode());
            (
                format!("{agent} offers no option {name}"),
                field.name(),
                options.map(|option| option.id.as_str()).collect(),
            )
        }
    };
    let mut notes = vec![format!("on offer: {}", listed(known.iter().copied()))];
    let model = placed.rule.operation().values().and_then(|values| values.model.as_deref());
    if let Some(probed) = list
        .value(&Field::Model)
        .filter(|&probed| lint != UNKNOWN_MODEL && model.is_some_and(|model| model != probed))
    {
        notes.push(format!(
            "that is for model {}; this rule's model may offer others",
            Quoted(probed)
        ));
    }
    let containing =
        || known.iter().copied().find(|known| known.contains(typed) || typed.contains(known));
    let help = match nearest(typed, known.iter().copied()).or_else(containing) {
        Some(likely) => format!("did you mean {}?", Quoted(likely)),
        None => "use one that is on offer".to_owned(),
    };
    let finding = Finding {
        notes,
        help: Some(help),
        ..subject.about(lint, placed, subject.field_path(placed, field), message)
    };
    if lint == UNKNOWN_OPTION { at_key(subject, finding) } else { finding }
}
