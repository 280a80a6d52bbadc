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
    let own = run.values.model.is_none().then(|| "its own model".to_owned());
    let values = (!run.values.is_empty()).then(|| run.values.to_string());
    let mode = run.mode.as_ref().map(|mode| format!("mode {mode}"));
    let settings = Vec::from_iter(own.into_iter().chain(values).chain(mode)).join(", ");
    format!("on Kandev it may run with {}: {}", Printable(&settings), run.quirk)
}
