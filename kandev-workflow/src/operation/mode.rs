//! The permission mode. A change of model can change it, and a change of it can change the model.

use kandev_acp_model::{Capabilities, Field, Quoted};
use kandev_rules::Step;
use kandev_session::internal::Report;
use kandev_session::{Cause, Change, EventCause, FieldOutcome, Reason, sanitize};

use super::{Current, Operation, cancellable, has_taken_model};
use crate::erased::Running;

impl<'a> Operation<'a> {
    /// Gives the mode if the agent has taken it. The report hears of any other setting that the call has moved.
    pub(super) async fn set_mode(
        &self,
        agent: &Running,
        mode: Option<&str>,
        report: &mut Report<'_>,
    ) -> Option<String> {
        let (mode, before) = (mode?.to_owned(), agent.0.options().await.ok().flatten());
        if let Err(error) = cancellable(self.task, agent.0.set_mode(&mode)).await {
            report.causes.push(Cause::ModeNotSet { mode, why: sanitize(&error.to_string()) });
            return None;
        }
        if let Some((before, after)) = before.zip(agent.0.options().await.ok().flatten()) {
            let values = before.current();
            for (field, from) in values.fields().filter(|(field, _)| !before.is_reserved(field)) {
                let to = after.value(&field).filter(|to| *to != from).map(str::to_owned);
                report.causes.extend(to.map(|to| Cause::Drifted {
                    field,
                    from: from.to_owned(),
                    to,
                }));
            }
        }
        Some(mode)
    }

    /// Sets a step's own mode. One that fails is not stored, so the session keeps the one that it had.
    pub(super) async fn enter_mode(
        &mut self,
        current: &mut Current<'a>,
        step: &'a Step,
        mode: &str,
        report: &mut Report<'a>,
    ) {
        let Some(agent) = self.slot.live.as_ref().map(|live| live.agent.clone()) else { return };
        let mut trouble = current.draft.report(Some(step));
        let taken = self.set_mode(&agent, Some(mode), &mut trouble).await;
        let mut event = trouble.event(EventCause::Rule);
        if let (Some(live), Some(taken)) = (&mut self.slot.live, taken) {
            event.changes.extend(Change::between("mode", live.mode.as_deref(), Some(&taken)));
            current.draft.patch.set_mode(&taken);
            (live.mode, live.doubts.has_own_mode) = (Some(taken), false);
        }
        current.draft.log(|| event);
        report.causes.append(&mut trouble.causes);
        self.hear(&trouble).await;
    }

    /// No author chose a change of model that the policy makes, so a named mode that it has moved is set back.
    pub(super) async fn keep_mode(&mut self, current: &mut Current<'a>, report: &mut Report<'a>) {
        let has_moved = report.fields().iter().any(is_mode_change);
        let Some(live) =
            self.slot.live.as_ref().filter(|live| has_moved && !live.doubts.has_own_mode)
        else {
            return self.mend_mode(current, report).await;
        };
        if Box::pin(self.set_mode(&live.agent, current.draft.record.mode(), report)).await.is_some()
        {
            report.forget_mode_change();
        }
        self.hear(&current.draft.report(None)).await;
    }

    /// An earlier model may have lacked the session's mode, and a switch back doesn't bring that back. So after a change of model,
    /// this sets a mode again that a profile or a step has named. Of one that nobody named, it only warns.
    pub(super) async fn mend_mode(&mut self, current: &mut Current<'a>, report: &mut Report<'a>) {
        let Some(live) =
            self.slot.live.as_ref().filter(|live| !live.doubts.has_own_mode && live.is_alive())
        else {
            return;
        };
        if report.fields().iter().any(is_mode_change) || !has_taken_model(report) {
            return;
        }
        let (record, listed) = (
            &current.draft.record,
            live.seen.iter().flat_map(Capabilities::options).find(|own| own.is_mode()),
        );
        let first = || record.snapshot()?.get(&Field::option(&listed?.id));
        let is_restored = || record.first_model() == live.model();
        // After a switch that no list has followed, nothing would show that the mode is gone.
        let is_unknown = live.seen.as_ref().is_some_and(Capabilities::is_outdated);
        match (record.mode(), listed) {
            (Some(named), _)
                if live.mode.is_some()
                    && (is_unknown || live.present_mode().as_deref() != Some(named)) =>
            {
                let agent = live.agent.clone();
                Box::pin(self.set_mode(&agent, Some(named), report)).await;
                self.hear(&current.draft.report(None)).await;
            }
            (None, Some(listed)) if is_restored() => {
                let why = || {
                    format!(
                        "an earlier model changed it to {}, and no rule sets a mode",
                        Quoted(&listed.current_value)
                    )
                };
                let lost = first().filter(|first| *first != listed.current_value);
                report.causes.extend(
                    lost.map(|mode| Cause::ModeNotSet { mode: mode.to_owned(), why: why() }),
                );
            }
            _ => {}
        }
    }
}

fn is_mode_change(outcome: &FieldOutcome) -> bool {
    outcome.status.reason() == Some(&Reason::ModeChanged)
}
