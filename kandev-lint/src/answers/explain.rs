//! One family's runs in a step, field by field.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::Field;
use kandev_pathflow::{Analysis, Basis, Run};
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
) -> Row<'a> {
    let of_family =
        Vec::from_iter(runs.into_iter().flatten().filter(|run| run.setup.family == Some(family)));
    // For each field, its values with their sources, and how many runs have one.
    let mut fields = BTreeMap::<Field, (BTreeSet<(Option<usize>, &str, &str)>, usize)>::new();
    for run in &of_family {
        let pinned = run
            .source
            .zip(run.setup.model)
            .filter(|_| matches!(run.basis, Basis::Pin | Basis::Target));
        let pinned = pinned.map(|(source, model)| (Field::Model, model, source));
        for (field, value, source) in run
            .rule_values
            .iter()
            .map(|set| (set.field.clone(), set.value, set.source))
            .chain(pinned)
        {
            let (values, count) = fields.entry(field).or_default();
            values.insert((source.index, source.name, value));
            *count += 1;
        }
    }
    let mut values = Vec::new();
    for (field, (decided, count)) in fields {
        let decided = decided.into_iter().map(|(_, source, value)| (Some(value), Some(source)));
        let original = (count < of_family.len()).then_some((None, None));
        values.extend(decided.chain(original).map(|(value, source)| Possibility {
            field: field.clone(),
            value,
            source,
        }));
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
    Row {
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
