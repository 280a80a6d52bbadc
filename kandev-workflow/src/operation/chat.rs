//! A person's choice, between entries.

use kandev_rules::Settings;
use kandev_session::{Outcome, Warning};

use super::{Current, Operation, joined};
use crate::Error;

impl<'a> Operation<'a> {
    pub(crate) async fn choose(mut self, choice: &Settings) -> Result<Outcome, Error> {
        let (mut current, warning) = self.resume().await?;
        let mut report = match &mut self.slot.live {
            Some(live) => {
                let report = current.draft.choose(&live.agent, choice.values()).await;
                live.look().await;
                report
            }
            None => current.draft.record_choice(choice.values()),
        };
        self.save(&mut current.draft, &mut report).await;
        let mut outcome = report.finish();
        outcome.warning = joined([&warning, &outcome.warning]);
        Ok(outcome)
    }

    /// The active session, with its agent running unless that is in a terminal.
    pub(super) async fn resume(&mut self) -> Result<(Current<'a>, Option<Warning>), Error> {
        let sessions = self.load().await?;
        let active = sessions.active().ok_or_else(|| Error::NoSession(self.task.id.to_string()))?;
        self.notice_drift(Some(&sessions), None).await;
        let mut current = self.take(sessions, active);
        if current.draft.record.is_passthrough {
            self.stop_agent().await;
            return Ok((current, None));
        }
        let started = self.ensure_agent(&mut current, false, None).await?;
        Ok((current, self.with_drift(started.and_then(|started| started.outcome.warning))))
    }
}
