//! What the engine adds to the runtime's enforcement: a new agent in place of one that has died.

use kandev_lint::Requirements;
use kandev_rules::Step;
use kandev_session::{Outcome, Retry, Warning, WarningCause};

use super::{Current, Operation, joined};

impl<'a> Operation<'a> {
    /// Sends whatever may bring the session within its requirements, and starts a new agent whenever one dies of that.
    /// The loop ends because no remedy is sent twice.
    pub(super) async fn mend(
        &mut self,
        current: &mut Current<'a>,
        step: Option<&Step>,
        requirements: &Requirements,
        retry: &Retry,
    ) -> Option<Warning> {
        let mut warning = None;
        loop {
            let started = match self.ensure_agent(current, false, step).await {
                Ok(started) => started.and_then(|started| started.outcome.warning),
                Err(error) => {
                    let cause = WarningCause::TurnFailed(error.to_string());
                    return joined([warning, current.draft.skipped(step, cause).warning]);
                }
            };
            let mended = current.draft.mend(&self.agent(), step, requirements, retry).await;
            self.note_lost_agent(&mended);
            let has_lost_agent = mended.has_lost_agent();
            warning = joined([warning, started, mended.warning]);
            if !has_lost_agent {
                return warning;
            }
        }
    }

    /// Whether the prompt may go out now. `mend_warning` is the warning from [`Self::mend`], which comes first in the result.
    pub(super) async fn judge(
        &self,
        current: &mut Current<'a>,
        step: Option<&Step>,
        requirements: &Requirements,
        retry: &Retry,
        mend_warning: Option<Warning>,
    ) -> Outcome {
        let mut verdict = current.draft.judge(&self.agent(), step, requirements, retry).await;
        verdict.warn_first(mend_warning);
        verdict
    }
}
