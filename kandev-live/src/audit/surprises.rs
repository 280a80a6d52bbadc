//! Keeps the latest surprises, and sums those that are alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::SystemTime;

use super::auditor::Booking;
use super::causes::Explanation;
use super::judge::Fault;
use super::places::Places;
use super::report::UNMET;
use super::{Audit, Pattern, Surprise, Tally};

const MOST_SURPRISES: usize = 1_000;
const EXAMPLES: usize = 3;

/// What makes surprises alike.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    place: usize,
    fault: Fault,
    explanation: Explanation,
}

impl Kind {
    fn message(&self, places: &Places) -> String {
        let step = places.all[self.place].label();
        let Fault { ran, expected, .. } = &self.fault;
        format!("{step} ran {ran}; {expected}. {}", self.explanation.words(places))
    }
}

#[derive(Clone, Default)]
pub(super) struct Surprises {
    /// Each pattern, with the number of the last task that it has counted.
    patterns: BTreeMap<Kind, (Pattern, usize)>,
    /// By time, and then by arrival.
    latest: BTreeMap<(Option<SystemTime>, usize), Surprise>,
    count: usize,
}

impl Surprises {
    pub(super) fn add(
        &mut self,
        fault: Fault,
        explanation: Explanation,
        booking: &Booking<'_>,
        places: &Places,
    ) {
        let kind = Kind { place: booking.place, fault, explanation };
        self.count += 1;
        self.keep_if_recent(&kind, booking, places);
        self.add_to_pattern(kind, booking, places);
    }

    fn keep_if_recent(&mut self, kind: &Kind, booking: &Booking<'_>, places: &Places) {
        let key = (booking.at, self.count);
        let is_recent = self.latest.len() < MOST_SURPRISES
            || self.latest.keys().next().is_some_and(|oldest| *oldest < key);
        if !is_recent {
            return;
        }
        let place = &places.all[booking.place];
        let cause = kind.explanation.cause;
        let at = booking.at.and_then(|at| jiff::Timestamp::try_from(at).ok());
        let surprise = Surprise {
            code: kind.fault.code,
            cause,
            task_id: booking.task.id.clone(),
            task_title: booking.task.title.clone(),
            at: at.map(|at| format!("{at:.0}")),
            workflow: place.workflow.clone(),
            step: place.name.clone(),
            model: booking.turn.model.clone(),
            cost: booking.turn.cost.clone(),
            message: kind.message(places),
            advice: cause.advice(),
        };
        self.latest.insert(key, surprise);
        if self.latest.len() > MOST_SURPRISES {
            self.latest.pop_first();
        }
    }

    fn add_to_pattern(&mut self, kind: Kind, booking: &Booking<'_>, places: &Places) {
        let (pattern, last_task) = self.patterns.entry(kind).or_insert_with_key(|kind| {
            let cause = kind.explanation.cause;
            let pattern = Pattern {
                code: kind.fault.code,
                cause,
                workflow: places.all[kind.place].workflow.clone(),
                tasks: 0,
                tally: Tally::default(),
                examples: Vec::new(),
                example_titles: Vec::new(),
                message: kind.message(places),
                advice: cause.advice(),
            };
            (pattern, 0)
        });
        pattern.tally.add(booking);
        if booking.is_first_of_task(last_task) {
            pattern.tasks += 1;
            if pattern.tasks <= EXAMPLES {
                pattern.examples.push(booking.task.id.clone());
                pattern.example_titles.push(booking.title().to_owned());
            }
        }
    }

    pub(super) fn finish(self, audit: &mut Audit) {
        audit.surprises_left_out = self.count - self.latest.len();
        audit.surprises = self.latest.into_values().collect();
        audit.patterns = self.patterns.into_values().map(|(pattern, _)| pattern).collect();
        audit.patterns.sort_by_key(|pattern| (pattern.code != UNMET, Reverse(pattern.tasks)));
    }
}
