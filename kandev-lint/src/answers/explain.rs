//! One family's runs in a step, field by field.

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

/// `runs` has each way in which the step runs; `None` if those aren't known.
pub(super) fn row<'a>(
    analysis: &Analysis<'a>,
    step: usize,
    family: &'a str,
    runs: Option<&[Run<'a>]>,
    is_only: bool,
) -> FamilyRow<'a> {
    let of_family =
        Vec::from_iter(runs.into_iter().flatten().filter(|run| run.setup.family == Some(family)));
    let decided_in = |run: &Run<'a>| {
        let possibility = |field, value, source: NamedStep<'a>| Possibility {
            field,
            value: Some(value),
            source: Some(source.name),
        };
        let mut decided = Vec::from_iter(
            run.rule_values.iter().map(|set| possibility(set.field.clone(), set.value, set.source)),
        );
        if let (Basis::Pin | Basis::Target, Some(model), Some(source)) =
            (run.basis, run.setup.model, run.source)
        {
            decided.push(possibility(Field::Model, model, source));
        }
        decided
    };
    let by_run = Vec::from_iter(of_family.iter().map(|run| decided_in(run)));
    // By field. Within one, the commonest value comes first, and the original last.
    let mut values = Vec::<Possibility<'a>>::new();
    for value in by_run.iter().flatten() {
        let start = values.partition_point(|known| known.field < value.field);
        let has_field =
            |decided: &Vec<Possibility<'_>>| decided.iter().any(|known| known.field == value.field);
        if values.get(start).is_none_or(|known| known.field != value.field)
            && !by_run.iter().all(has_field)
        {
            values.insert(
                start,
                Possibility { field: value.field.clone(), value: None, source: None },
            );
        }
        let end = start
            + values[start..]
                .iter()
                .take_while(|known| known.field == value.field && known.value.is_some())
                .count();
        if !values[start..end].contains(value) {
            values.insert(end, value.clone());
        }
    }
    let most = if is_only { usize::MAX } else { MOST_VALUES };
    let has_more = values.len() > most || runs.is_none();
    values.truncate(most);

    let carried = |run: &&Run<'a>| {
        let source = run.rule_values.iter().rfind(|set| set.source.index != Some(step))?.source;
        let from = run.path.iter().rposition(|&passed| passed == source)?;
        Some(run.path[from..].iter().map(|passed| passed.name).collect())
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
        path: of_family.iter().filter(|_| is_only).find_map(carried).unwrap_or_default(),
    }
}
