//! Checks what an agent reports against the policy.

use kandev_lint::{Checker, Gate, Observed, Shortfall};

use crate::reply::{Answered, ok};

requests_with_setup! {
    struct CompareRequest {
        /// The workflow's name.
        workflow: String,
        /// The step's name.
        step: String,
        /// What the agent has confirmed. Leave out what it hasn't.
        observed: Observed,
    }
}

replies! {
    pub(crate) struct Comparison {
        /// How the settings fail the step's requirements.
        shortfalls: Vec<Shortfall>,
        /// Whether they fail one that is enforced, so that no prompt may be sent.
        must_hold: bool,
        /// The models to try then, in order.
        fallbacks: Vec<String>,
    }
}

pub(crate) fn compare(request: CompareRequest, checker: Checker<'_>) -> Answered<Comparison> {
    let requirements = checker.requirements(Some(&request.workflow), &request.step);
    let shortfalls = requirements.shortfalls(&request.observed, checker.catalogue());
    ok(&Comparison {
        must_hold: shortfalls.iter().any(|shortfall| shortfall.is_enforced),
        shortfalls,
        fallbacks: requirements.fallbacks().into_iter().map(str::to_owned).collect(),
    })
}
