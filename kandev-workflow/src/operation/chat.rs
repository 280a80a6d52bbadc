//! A person's choice, between entries.

use kandev_rules::Settings;
use kandev_session::{Cause, Outcome, Warning};

use super::{Current, Operation, has_taken_model, joined};
use crate::Error;

impl<'a> Operation<'a> {
    pub(crate) async fn choose(mut self, choice: &Settings) -> Result<Outcome, Error> {
        let (mut current, warning) = self.resume().await?;
        let mut report = match &self.slot.live {
            Some(live) => current.draft.choose(&live.agent, choice.values()).await,
            None => current.draft.record_choice(choice.values()),
        };
        self.hear(&report).await;
        if let Some(live) = self.slot.live.as_mut().filter(|_| has_taken_model(&report)) {
            (live.doubts.fallback, live.doubts.served) = (None, None);
        }
        self.mend_mode(&mut current, &mut report).await;
        self.save(&mut current.draft, &mut report).await;
        self.remember(current);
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
        let is_displaced = self
            .slot
            .live
            .as_ref()
            .filter(|live| Some(live.token) != current.draft.record.progress.agent);
        let reported = is_displaced.and_then(|live| live.model().map(str::to_owned));
        let started = self.ensure_agent(&mut current, false, None).await?;
        let models = reported
            .zip(self.slot.live.as_ref().and_then(|live| live.model()))
            .filter(|(from, to)| from != to);
        let mut report = current.draft.report(None);
        report.causes.extend(models.map(|(from, to)| Cause::Displaced { from, to: to.to_owned() }));
        let warning = Warning::join(
            started
                .and_then(|started| started.outcome.warning)
                .into_iter()
                .chain(report.finish().warning),
        );
        Ok((current, self.with_drift(warning)))
    }
}
