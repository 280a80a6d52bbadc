//! `stale-option`: on Kandev, a context reset stops a task whose model lacks a stored option's value.

use kandev_acp_model::{Field, Quoted};
use kandev_pathflow::{Basis, CarriedValue, Run, Runs};
use kandev_rules::Rule;

use super::offered::refusal;
use super::way::notes_of_run;
use super::{Findings, Subject};
use crate::lint::{STALE_OPTION, UNKNOWN_VALUE};
use crate::{Checker, Finding};

/// A value that outlives the model that offered it.
pub(crate) struct Stale<'a> {
    pub(crate) family: &'a str,
    /// The step whose rule changes the model.
    pub(crate) switch: usize,
    /// The rule that changes the model, mended to also set the option to the value that the agent falls back to.
    pub(crate) mended: Option<Rule>,
    pub(crate) field: Field,
    value: CarriedValue<'a>,
    run: Run<'a>,
}

/// What may be stale as this step resets its context.
pub(crate) fn stale_at<'a>(
    checker: &Checker<'_>,
    runs: &'a Runs<'_>,
    step: usize,
) -> Vec<Stale<'a>> {
    let analysis = runs.analysis();
    let mut found: Vec<Stale<'a>> = Vec::new();
    for run in runs.before_reset(step).into_iter().filter(|run| run.basis == Basis::Set) {
        let Some(family) = run.setup.family else { continue };
        let Some(model) = run.setup.model else { continue };
        let Some(switch) = run.source.and_then(|source| source.index) else { continue };
        let Some(list) = checker.capabilities(family) else { continue };
        let Some(rule) = analysis.rule(switch, family) else { continue };
        let Some(named) = rule.operation().values() else { continue };
        // A value that is set after the model is refused at once, and isn't stored.
        for set in run.rule_values.iter().take_while(|set| set.field != Field::Model) {
            let Some(source) = set.source.index else { continue };
            let field = set.field.clone();
            let is_known = |known: &Stale<'_>| {
                known.family == family && known.switch == switch && known.field == field
            };
            let Some((UNKNOWN_VALUE, offered)) = refusal(list, Some(model), &field, set.value)
            else {
                continue;
            };
            if named.get(&field).is_some() || found.iter().any(is_known) {
                continue;
            }
            let value = CarriedValue::new(field.clone(), set.value, source);
            let mended = offered.value(&field).and_then(|fallback| {
                let mut values = named.clone();
                values.set(field.clone(), fallback);
                Rule::set(rule.agent_name(), &values).ok()
            });
            found.push(Stale { family, switch, mended, field, value, run: run.clone() });
        }
    }
    found
}

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    if !subject.checker.may_report(STALE_OPTION) {
        return;
    }
    for &step in subject.steps.iter().filter(|&&step| subject.step(step).resets_context()) {
        let Some(runs) = subject.tasks.runs() else { return };
        for stale in stale_at(subject.checker, runs, step) {
            findings.add(STALE_OPTION, || finding(subject, step, &stale));
        }
    }
}

fn finding(subject: &Subject<'_>, step: usize, stale: &Stale<'_>) -> Finding {
    let Stale { family, switch, field, value, run, .. } = stale;
    let model = run.setup.model.unwrap_or_default();
    let values = [value.clone(), CarriedValue::new(Field::Model, model, *switch)];
    let message = format!(
        "on Kandev, {} may send no prompt: its context reset fails, as {} still has {}, which {} doesn't offer",
        subject.name(step),
        Quoted(family),
        subject.describe(&values[..1]),
        subject.describe(&values[1..])
    );
    let path = subject.workflow().step_path(step);
    let finding = subject.finding(STALE_OPTION, step, path.clone().key("name"), message);
    Finding {
        path,
        family: Some((*family).to_owned()),
        notes: notes_of_run(run),
        help: Some(format!(
            "name {} in the rule of {} too",
            Quoted(field.name()),
            subject.name(*switch)
        )),
        suggestion: stale.mended.as_ref().map(|rule| subject.pasted(rule)),
        cause: subject.cause(&(STALE_OPTION, family, switch, field)),
        ..subject.with_sources(finding, family, &[value.source, *switch], &values)
    }
}
