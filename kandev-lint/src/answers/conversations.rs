//! The conversations of a task that is moved from one step through each later one.

use kandev_pathflow::Analysis;
use kandev_rules::{Admission, Ledger, Via};

/// The steps from `first` on in board order, without the leading ones that have no work. Empty if `first` is `None`.
fn forward_path<'a>(
    analysis: &'a Analysis<'_>,
    first: Option<usize>,
) -> impl Iterator<Item = usize> + 'a {
    let ahead = analysis.board_order().iter().copied().skip_while(move |&step| Some(step) != first);
    let has_work = |step: usize| analysis.workflow().steps()[step].has_work();
    // If no step has work, skip none: a person then starts the agent in one of them.
    let has_any_work = ahead.clone().any(has_work);
    ahead.skip_while(move |&step| has_any_work && !has_work(step))
}

/// Numbers conversations from 1. A new session begins one, and so does a context reset.
#[derive(Default)]
struct Conversations {
    /// By session, the number of its present conversation.
    of_session: Vec<usize>,
    count: usize,
}

impl Conversations {
    /// The number of the conversation that this entry leads to.
    fn enter(&mut self, admission: &Admission) -> usize {
        if admission.session >= self.of_session.len() || admission.resets_context {
            self.count += 1;
            self.of_session.resize(self.of_session.len().max(admission.session + 1), 0);
            self.of_session[admission.session] = self.count;
        }
        self.of_session[admission.session]
    }
}

/// By step index, the number of the step's conversation. `None` for a step that is off the [`forward_path`].
pub(crate) fn numbers(analysis: &Analysis<'_>, first: Option<usize>) -> Vec<Option<usize>> {
    let mut ledger = Ledger::default();
    let mut conversations = Conversations::default();
    let mut numbers = vec![None; analysis.board_order().len()];
    for step in forward_path(analysis, first) {
        let admission = ledger.enter(analysis.workflow(), analysis.catalogue(), step, Via::Move);
        if let Some(admission) = admission {
            numbers[step] = Some(conversations.enter(&admission));
        }
    }
    numbers
}

/// How many conversations there are in a result of [`numbers`].
pub(crate) fn count(numbers: &[Option<usize>]) -> usize {
    numbers.iter().flatten().copied().max().unwrap_or(0)
}
