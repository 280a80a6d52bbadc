//! `carry-forward` and `carry-on-board`: a step may run with an earlier step's settings.

use kandev_acp_model::{Field, Printable, Quoted};
use kandev_pathflow::{Arrival, Policy, Summary};
use kandev_rules::{Rule, Rules, Selection, Severity, Step};

use super::{Findings, Subject};
use crate::{Finding, Label};

const VALUES_SHOWN: usize = 4;
const SOURCES_LABELLED: usize = 3;

pub(crate) fn check(subject: &Subject<'_>, policy: Policy, findings: &mut Findings) {
    let (code, severity) = match policy {
        Policy::Configured => ("carry-forward", Severity::Warning),
        _ => ("carry-on-board", Severity::Note),
    };
    let mut carries = subject.analysis.carries().filter(|carry| carry.policy == policy);
    for summary in subject.analysis.summarize(carries.by_ref().take(findings.room())) {
        findings.add(severity, || finding(subject, &summary, code, severity));
    }
    if carries.next().is_some() {
        findings.leave_out(severity);
    }
}

fn finding(
    subject: &Subject<'_>,
    summary: &Summary<'_>,
    code: &'static str,
    severity: Severity,
) -> Finding {
    let (steps, carry) = (subject.workflow.steps(), summary.carry);
    let step = &steps[carry.step];
    let name = |step: usize| Quoted(steps[step].name()).to_string();
    let by_hand =
        if carry.policy == Policy::Board { "when tasks are moved on by hand, " } else { "" };
    let message = format!(
        "{by_hand}{} may run {} with {}",
        name(carry.step),
        Quoted(carry.family),
        values(summary, name)
    );

    let way = match &summary.path {
        Some(path) => path.iter().map(|&step| name(step)).collect::<Vec<_>>().join(" → "),
        None => format!("{} moves from {}", summary.moves, name(summary.sources[0])),
    };
    let nearest = subject.analysis.rule(summary.sources[0], carry.family);
    let (help, suggestion) =
        advice(subject, step, carry.family, nearest.map_or(carry.family, Rule::agent_name));
    let path = subject.workflow.step_path(carry.step);
    Finding {
        location: subject.reading.locate(&path.clone().key("name")),
        path,
        family: Some(carry.family.to_owned()),
        sources: summary.sources.iter().map(|&source| steps[source].name().to_owned()).collect(),
        labels: summary
            .sources
            .iter()
            .take(SOURCES_LABELLED)
            .filter_map(|&source| label(subject, summary, source))
            .collect(),
        notes: vec![format!("shortest way: {way}")],
        help: Some(help),
        suggestion,
        ..Finding::new(code, severity, message).within(Some(subject.workflow), Some(step))
    }
}

/// Such as "model `luna` and effort `max` from `Implement`".
fn values(summary: &Summary<'_>, name: impl Fn(usize) -> String) -> String {
    let mut shown: Vec<&Arrival<'_>> = summary.values.iter().take(VALUES_SHOWN).collect();
    shown.sort_by_key(|value| value.source);
    let describe = |value: &&Arrival<'_>| match &value.field {
        Field::Model => format!("model {}", Quoted(value.value)),
        Field::Option(id) => format!("{} = {}", Quoted(id), Quoted(value.value)),
    };
    let by_source = shown.chunk_by(|a, b| a.source == b.source).map(|values| {
        format!(
            "{} from {}",
            values.iter().map(describe).collect::<Vec<_>>().join(" and "),
            name(values[0].source)
        )
    });
    let more = (summary.values.len() > VALUES_SHOWN).then(|| "and more".to_owned());
    by_source.chain(more).collect::<Vec<_>>().join(", ")
}

fn label(subject: &Subject<'_>, summary: &Summary<'_>, source: usize) -> Option<Label> {
    let step = &subject.workflow.steps()[source];
    let rule = subject.analysis.rule(source, summary.carry.family)?;
    let index =
        step.rules().map(Rules::as_slice)?.iter().position(|other| std::ptr::eq(other, rule))?;
    let path = subject.workflow.rule_path(source, index);
    let path = match summary
        .values
        .iter()
        .find(|value| value.source == source)
        .map(|value| &value.field)
    {
        Some(Field::Model) => path.key("model"),
        Some(Field::Option(id)) => path.key("config_options").key(id),
        None => path.key("operation"),
    };
    Some(Label {
        location: subject.reading.locate(&path)?,
        message: format!("set here, in {}", Quoted(step.name())),
    })
}

/// What to do, and the text to paste for it.
fn advice(
    subject: &Subject<'_>,
    step: &Step,
    family: &str,
    spelling: &str,
) -> (String, Option<String>) {
    let obstacle = match step.rules().map(|rules| rules.select(subject.catalogue, family)) {
        Some(Selection::Conflict(count)) => {
            Some(format!("{count} rules here name this family, so none applies: leave one"))
        }
        Some(Selection::Ambiguous(name)) => Some(format!(
            "{} could mean several agents, so no rule applies: use {}",
            Quoted(&name),
            Quoted(family)
        )),
        _ => step
            .has_invalid_rules()
            .then(|| "none of this step's rules apply until their errors are corrected".to_owned()),
    };
    if let Some(help) = obstacle {
        return (help, None);
    }
    let is_json = subject
        .reading
        .text()
        .trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n'])
        .starts_with(['{', '[']);
    let rule = if is_json {
        format!(
            r#"{{"agent_name": {}, "operation": "restore_original"}}"#,
            string_literal(spelling)
        )
    } else {
        format!("- {{agent_name: {}, operation: restore_original}}", yaml_scalar(spelling))
    };
    let (place, text) = match (step.rules(), is_json) {
        (Some(_), _) => ("`rules`", rule),
        (None, true) => (
            "`events.on_enter`",
            format!(r#"{{"type": "configure_session", "config": {{"rules": [{rule}]}}}}"#),
        ),
        (None, false) => (
            "`events.on_enter`",
            format!("- type: configure_session\n  config:\n    rules:\n      {rule}"),
        ),
    };
    (
        format!(
            "add this to the step's {place}; or use `keep` to accept the values, or `set` to choose others"
        ),
        Some(text),
    )
}

fn yaml_scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        && !["true", "false", "null"].iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_word { text.to_owned() } else { string_literal(text) }
}

/// A double-quoted string that means the same in YAML and JSON, and is safe to print.
fn string_literal(text: &str) -> String {
    let escape = |c: char| {
        if Printable::is_control(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }
    };
    serde_json::Value::from(text).to_string().chars().map(escape).collect()
}
