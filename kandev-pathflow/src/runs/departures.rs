//! A short form of [`Versions`], for an edit that keeps the steps and their moves.

use kandev_rules::Profile;

use super::{Assumptions, Difference, Host, Versions};
use crate::Analysis;

/// The first step on some path that an edit has changed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Departure {
    /// That step, and up to 63 before it, backwards.
    pub steps: Vec<usize>,
    /// What is different.
    pub difference: Difference,
}

impl Analysis<'_> {
    /// Where `edited`, which has the same steps and moves, runs with something else or prompts otherwise, in the
    /// engine and on the board's moves.
    ///
    /// `None` if the two have other steps, or too many paths to be sure of.
    #[deprecated(note = "use `Versions::settings`, which also follows Kandev and drags")]
    pub fn departures(&self, edited: &Analysis<'_>) -> Option<Vec<Departure>> {
        if !self.edges().eq(edited.edges()) || self.graph.steps() != edited.graph.steps() {
            return None;
        }
        // The person is taken to pick the agent that is now the default, whose rules then still count.
        let family = match edited.workflow.default_profile() {
            Some(Profile::Descriptor(default)) => default.agent_name,
            _ => String::new(),
        };
        let assumptions =
            Assumptions { family: Some(family), host: Host::Engine, ..Assumptions::default() };
        let versions = Versions::new([self, edited], (0..self.graph.steps()).map(|step| [step; 2]));
        let comparison = versions.settings(&assumptions)?;
        let mut departures = vec![None; self.graph.steps()];
        for contrast in comparison.contrasts().filter(|own| !own.has_waited) {
            let Some(difference) = contrast.difference() else { continue };
            let steps = Vec::from_iter(comparison.path(&contrast).into_iter().rev());
            if steps.iter().all(|&step| departures[step].is_none()) {
                departures[contrast.steps[1]] = Some(Departure { steps, difference });
            }
        }
        Some(departures.into_iter().flatten().collect())
    }
}
