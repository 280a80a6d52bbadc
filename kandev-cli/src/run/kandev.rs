//! Where the released Kandev would run a step otherwise than the engine just has.

use kandev_acp_model::{Catalogue, Printable};
use kandev_pathflow::{Analysis, Assumptions, KandevRun};

use super::plan::Plan;

/// For each step of the plan's path.
pub fn differences(plan: &Plan<'_>, family: &str) -> Vec<Vec<KandevRun>> {
    let mut assumptions = Assumptions::default();
    assumptions.family = Some(family.to_owned());
    Analysis::new(plan.workflow, Catalogue::builtin()).kandev_runs(&assumptions, &plan.path)
}

pub fn remark(run: &KandevRun) -> String {
    let values = run.runs_with.values();
    let values = (!values.is_empty()).then(|| values.to_string());
    let mode = run.runs_with.mode.as_ref().map(|mode| format!("mode {mode}"));
    let settings = match Vec::from_iter(values.into_iter().chain(mode)).join(", ") {
        named if named.is_empty() => "its profile's own settings".to_owned(),
        named => format!("{}, and otherwise its profile's own settings", Printable(&named)),
    };
    format!("on Kandev it may run with {settings}: {}", run.quirk)
}
