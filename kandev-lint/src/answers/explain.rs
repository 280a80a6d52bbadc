//! Which model and options each step may run with, and from where.

use std::collections::BTreeSet;

use kandev_acp_model::Field;
use kandev_pathflow::{Analysis, Policy, Run, Runs};
use kandev_rules::Rule;
use serde::Serialize;

/// How many values from other steps a row lists, unless one step is asked about.
const MOST_INHERITED: usize = 12;
/// How many of a family's fields are followed for their original value.
const MOST_FIELDS: usize = 256;

/// A value that a field may have in a step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Possibility<'a> {
    /// The model, or an option.
    pub field: Field,
    /// The value; `None` for the one that the session started with.
    pub value: Option<&'a str>,
    /// The name of the step that sets it.
    pub source: Option<&'a str>,
}

/// What one family may run with in one step, after that step's rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Row<'a> {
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
    /// By field, for the fields that a rule may have changed. Empty means the original settings.
    pub values: Vec<Possibility<'a>>,
    /// Whether there are more values than are listed.
    pub has_more: bool,
    /// The names along a shortest way by which changed settings arrive, if one step was asked about.
    pub path: Vec<&'a str>,
}

/// One family's row for each step in board order, or the full row of `only_step`. Values that `runs` shows
/// never to be in effect are left out.
pub(crate) fn rows<'a>(
    analysis: &Analysis<'a>,
    runs: &Runs<'_>,
    family: &'a str,
    only_step: Option<usize>,
) -> Vec<Row<'a>> {
    let all = analysis.workflow().steps();
    let policy = Policy::from(runs.assumptions().moves);
    let steps: Vec<usize> = analysis
        .board_order()
        .iter()
        .copied()
        .filter(|&step| only_step.is_none_or(|only| only == step))
        .collect();
    let most = if only_step.is_some() { usize::MAX } else { MOST_INHERITED };
    let inherited = analysis.inherited(&steps, family, policy, most.saturating_add(1));
    let mut rows: Vec<Row<'a>> = Vec::new();
    for (&step, inherited) in steps.iter().zip(inherited) {
        let operation = analysis.rule(step, family).map(Rule::operation);
        let has_more = inherited.len() > most;
        let own = operation
            .and_then(|operation| operation.values())
            .into_iter()
            .flat_map(|values| values.fields());
        let values = own.map(|(field, value)| (field, value, step));
        let values = values.chain(
            inherited.into_iter().take(most).map(|value| (value.field, value.value, value.source)),
        );
        let possible = runs.is_complete().then(|| runs.at(step));
        let has = |run: &Run<'_>, field: &Field, value: &str| {
            let is_set = match field {
                Field::Model => run.setup.model == Some(value),
                Field::Option(id) => run
                    .setup
                    .config_options
                    .is_none_or(|options| options.get(id).is_some_and(|own| own == value)),
            };
            is_set && run.in_original && run.setup.family == Some(family)
        };
        let values: Vec<_> = values
            .filter(|(field, value, _)| {
                possible.as_ref().is_none_or(|runs| runs.iter().any(|run| has(run, field, value)))
            })
            .collect();
        let path = only_step.filter(|_| !values.is_empty() || possible.is_none());
        let path = path.map(|step| analysis.path(step, family, policy)).unwrap_or_default();
        rows.push(Row {
            step: all[step].name(),
            step_index: step,
            family,
            operation: operation.map(|operation| operation.name()),
            is_pinned: all[step].is_pinned(),
            values: values
                .into_iter()
                .map(|(field, value, source)| Possibility {
                    field,
                    value: Some(value),
                    source: Some(all[source].name()),
                })
                .collect(),
            has_more,
            path: path.into_iter().map(|step| all[step].name()).collect(),
        });
    }

    let mut fields = BTreeSet::new();
    fields.extend(rows.iter().flat_map(|row| &row.values).map(|value| &value.field));
    let fields: Vec<Field> = fields.into_iter().cloned().collect();
    let originals = analysis.originals(&fields[..fields.len().min(MOST_FIELDS)], family, policy);
    for (row, step) in rows.iter_mut().zip(steps) {
        let is_listed = |field: &&Field| row.values.iter().any(|value| value.field == **field);
        let also: Vec<&Field> =
            originals[step].iter().map(|&field| &fields[field]).filter(is_listed).collect();
        row.values.extend(also.into_iter().map(|field| Possibility {
            field: field.clone(),
            value: None,
            source: None,
        }));
        row.values.sort_by_cached_key(|value| fields.partition_point(|field| *field < value.field));
    }
    rows
}
