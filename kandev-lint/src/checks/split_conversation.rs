//! `split-conversation`: pins of one agent do what rules would do in one conversation.

use kandev_acp_model::Quoted;
use kandev_rules::{Demand, Ledger, Profile, Step, Via};

use super::{Findings, Subject};
use crate::Finding;
use crate::answers::conversations::{Conversations, forward_path};
use crate::answers::pins::{Base, Pins};
use crate::lint::SPLIT_CONVERSATION;

/// Counting sessions takes time quadratic in the pins, which a note isn't worth on a huge board.
const MOST_STEPS: usize = 1_000;

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let (workflow, steps) = (subject.workflow(), subject.workflow().steps());
    let is_due = subject.reading.is_some() && !findings.is_allowed(SPLIT_CONVERSATION);
    if !is_due || steps.len() > MOST_STEPS || !steps.iter().any(Step::is_pinned) {
        return;
    }
    let pins = Pins::new(subject.checker, subject.analysis, &[]);
    // Profiles are numbered, since they are compared for each step and session.
    let mut profiles = Vec::new();
    let mut number = |profile: Profile| {
        let profile = profile.resolved(subject.checker.catalogue);
        profiles.iter().position(|known| *known == profile).unwrap_or_else(|| {
            profiles.push(profile);
            profiles.len() - 1
        })
    };
    let demands = Vec::from_iter(workflow.demands().map(|demand| demand.map(&mut number)));
    let now = conversations(subject, |step, _| demands[step].clone());

    let mut bases = pins.bases();
    // Which of one agent's profiles starts the task doesn't change the count.
    bases.dedup_by(|a, b| a.settings.agent_name == b.settings.agent_name);
    let joined = bases.iter().filter_map(|base: &Base| {
        let (stays, first) = (pins.obvious_stays(base), number(base.profile.clone()));
        let mut converted = pins.described().filter(|(step, _)| !stays.contains_key(step));
        let (step, pin) = converted.find(|(_, pin)| **pin != base.settings)?;
        let count = conversations(subject, |step, ledger| {
            let mut demand = demands[step].clone();
            // Rules configure only the original session, so they can't help once it has finished.
            let is_open = ledger.sessions.first().is_none_or(|original| !original.is_finished);
            let is_converted = subject.step(step).is_pinned() && !stays.contains_key(&step);
            if is_converted && is_open || demand.profile.is_none() && ledger.sessions.is_empty() {
                demand.profile = Some(first);
            }
            demand
        });
        Some((count, step, pin))
    });
    let Some((count, step, pin)) = joined.min_by_key(|own| own.0).filter(|own| own.0 < now) else {
        return;
    };
    findings.add(SPLIT_CONVERSATION, || {
        let name = Quoted(&pin.agent_name);
        let message = format!("pins of {name} split the task: it has {now} conversations, and with rules it could have {count}");
        let path = workflow.step_path(step).key("agent_profile").key("model");
        Finding {
            family: Some(subject.checker.catalogue.family_id(&pin.agent_name).to_owned()),
            notes: vec!["each profile has a session of its own, which has seen nothing of the others".to_owned()],
            help: Some("`migrate` turns the pins into rules, or says why one must stay".to_owned()),
            ..subject.finding(SPLIT_CONVERSATION, step, path, message)
        }
    });
}

/// How many conversations a task gets on its way forward, if each step asks for this.
fn conversations(
    subject: &Subject<'_>,
    demand: impl Fn(usize, &Ledger<usize>) -> Demand<usize>,
) -> usize {
    let (mut ledger, mut conversations) = (Ledger::default(), Conversations::default());
    for step in forward_path(subject.analysis, subject.workflow().start_step()) {
        conversations.enter(&ledger.admit(
            step,
            subject.step(step),
            demand(step, &ledger),
            Via::Move,
        ));
    }
    conversations.count
}
