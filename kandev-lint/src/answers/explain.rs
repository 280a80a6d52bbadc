//! The runs of a single family in a step, field by field.

use kandev_acp_model::Field;
use kandev_pathflow::{Analysis, Basis, NamedStep, Run};
use serde::Serialize;

/// How many values a row lists, unless one step is asked about.
const MOST_VALUES: usize = 256;

/// A value that a field may have in a step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Possibility<'a> {
    /// The model, or an option.
    pub field: Field,
    /// The value; `None` for that of the default profile, or of the one that a person picks.
    pub value: Option<&'a str>,
    /// The name of the step that sets or pins it.
    pub source: Option<&'a str>,
}

/// What one family may run with in one step, after that step's rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FamilyRow<'a> {
    /// The step's name.
    pub step: &'a str,
    /// The step's index in its workflow.
    pub step_index: usize,
    /// The family's id.
    pub family: &'a str,
    /// The operation of the step's own rule.
    pub operation: Option<&'static str>,
    /// Whether the step pins a profile, whose session rules don't configure.
    pub is_pinned: bool,
    /// By field, for the fields that a rule or a pin may have decided. Empty means the original settings.
    pub values: Vec<Possibility<'a>>,
    /// Whether there are more values than are listed.
    pub has_more: bool,
    /// The names along the commonest way by which changed settings arrive, if one step was asked about.
    pub path: Vec<&'a str>,
}

/// `runs` has each way in which the step runs; `None` if those aren't known. `is_only` says that only this step was asked
/// about, so that its row is complete and has a path.
pub(super) fn row<'a>(
    analysis: &Analysis<'a>,
    step: usize,
    family: &'a str,
    runs: Option<&[Run<'a>]>,
    is_only: bool,
) -> FamilyRow<'a> {
    let all_runs = runs.unwrap_or_default();
    let of_family = Vec::from_iter(all_runs.iter().filter(|run| run.setup.family == Some(family)));
    let by_run = Vec::from_iter(of_family.iter().map(|run| decided_values(run)));
    let mut values = merged(&by_run);
    let most = if is_only { usize::MAX } else { MOST_VALUES };
    let has_more = values.len() > most || runs.is_none();
    values.truncate(most);

    let path = if is_only {
        of_family.iter().find_map(|run| carrying_path(run, step)).unwrap_or_default()
    } else {
        Vec::new()
    };
    let shown = &analysis.workflow().steps()[step];
    FamilyRow {
        step: shown.name(),
        step_index: step,
        family,
        operation: analysis.rule(step, family).map(|rule| rule.operation().name()),
        is_pinned: shown.is_pinned(),
        values,
        has_more,
        path,
    }
}

/// The values that rules or a pin have decided in one run.
fn decided_values<'a>(run: &Run<'a>) -> Vec<Possibility<'a>> {
    let possibility = |field, value, source: NamedStep<'a>| Possibility {
        field,
        value: Some(value),
        source: Some(source.name),
    };
    let mut decided = Vec::from_iter(
        run.rule_values.iter().map(|set| possibility(set.field.clone(), set.value, set.source)),
    );
    if matches!(run.basis, Basis::Pin | Basis::Target)
        && let Some(model) = run.setup.model
        && let Some(source) = run.source
    {
        decided.push(possibility(Field::Model, model, source));
    }
    decided
}

/// The values of all runs, each once, ordered by field. Within a field, the commonest value comes first. If some run
/// leaves the field undecided, the original value comes last.
fn merged<'a>(by_run: &[Vec<Possibility<'a>>]) -> Vec<Possibility<'a>> {
    let mut values = Vec::<Possibility<'a>>::new();
    for value in by_run.iter().flatten() {
        let field = &value.field;
        let start = values.partition_point(|known| known.field < *field);
        let is_new_field = values.get(start).is_none_or(|known| known.field != *field);
        let decides_field =
            |run: &Vec<Possibility<'_>>| run.iter().any(|known| known.field == *field);
        if is_new_field && !by_run.iter().all(decides_field) {
            values.insert(start, Possibility { field: field.clone(), value: None, source: None });
        }
        let decided = values[start..]
            .iter()
            .take_while(|known| known.field == *field && known.value.is_some());
        let end = start + decided.count();
        if !values[start..end].contains(value) {
            values.insert(end, value.clone());
        }
    }
    values
}

/// The end of a run's path, from the last other step whose rule's value is still in force.
fn carrying_path<'a>(run: &Run<'a>, step: usize) -> Option<Vec<&'a str>> {
    let source = run.rule_values.iter().rfind(|set| set.source.index != Some(step))?.source;
    let from = run.path.iter().rposition(|&passed| passed == source)?;
    Some(run.path[from..].iter().map(|passed| passed.name).collect())
}
