//! What the same task, on the same path, gets in two versions of a workflow.

use foldhash::HashSet;
use kandev_rules::Via;

use super::listing::Listed;
use super::machine::Creation;
use super::pair::{Link, Meeting, Pair, Turns};
use super::tables::PICKED;
use super::{Assumptions, Id, NONE, Setup};
use crate::Analysis;

/// Above this many steps, following each step's turn by itself costs too much.
const MOST_STEPS_APART: usize = 64;

/// Two versions of a workflow. In each array of two, here and in the results, the old one comes first.
///
/// A task makes the moves that both have, and passes a step that only one has in that version alone. It covers
/// the tasks that [`Runs`](crate::Runs) does, but for those whose person picks a pinned profile.
#[derive(Debug)]
pub struct Versions<'a> {
    analyses: [&'a Analysis<'a>; 2],
    partners: [Vec<Id>; 2],
}

/// What the tasks on all paths run with in both [`Versions`].
#[derive(Debug)]
pub struct Comparison<'a> {
    pair: Pair<'a>,
    noted: Vec<(Facts, [Listed; 2], Link)>,
}

/// A [`Contrast`] without its settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Facts {
    steps: [Id; 2],
    via: Via,
    prompts: [bool; 2],
    has_waited: bool,
    is_unprompted: bool,
    opens_task: bool,
    first_launch: Id,
}

/// What one step runs with in both versions, for the same task. It need not differ.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Contrast<'a> {
    /// The step's indices.
    pub steps: [usize; 2],
    /// The agent and its settings.
    pub setups: [Setup<'a>; 2],
    /// Whether a person picked the session's profile.
    pub is_picked: [bool; 2],
    /// Whether the entry starts the step's prompt.
    pub prompts: [bool; 2],
    /// How much of the entry has happened, in the version where that is less.
    pub via: Via,
    /// Whether the task has been in a step with no session.
    pub has_waited: bool,
    /// Whether it is one that Kandev didn't start as it was created, though its step is no idle column.
    pub is_unprompted: bool,
    /// Whether this entry opens the task's first session, in the new version.
    pub opens_task: bool,
    /// Whether the new version's original session was launched by a pin, other than the default profile.
    pub starts_on_pin: bool,
    is_in_original: bool,
    link: Link,
}

/// How an edited step is not what it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    /// The task is out of its original session, where the step's rules can't set it right.
    Session,
    /// The arrival skips `on_enter`, which can't set it right therefore.
    Arrival,
    /// It has another agent, model, option or mode for some other reason.
    Settings,
    /// It starts its prompt where it didn't, or doesn't where it did.
    Prompt,
}

/// An earlier step's turn that a step's conversation holds in one version and lacks in the other, on some path.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TurnChange {
    /// The step's index in the new version.
    pub step: usize,
    /// The earlier step's.
    pub origin: usize,
    /// True if the old version holds it.
    pub is_lost: bool,
    /// The new version's steps on that path: at most the last 64.
    pub path: Vec<usize>,
}

impl<'a> Versions<'a> {
    /// `same` gives the indices of each step that both have. An index that is no step's is passed over.
    pub fn new(
        analyses: [&'a Analysis<'a>; 2],
        same: impl IntoIterator<Item = [usize; 2]>,
    ) -> Self {
        let mut partners = analyses.map(|analysis| vec![NONE; analysis.graph.steps()]);
        for [old, new] in same {
            if [partners[0].get(old), partners[1].get(new)] == [Some(&NONE); 2] {
                (partners[0][old], partners[1][new]) = (new as Id, old as Id);
            }
        }
        Self { analyses, partners }
    }

    /// `None` if there are too many paths to follow.
    pub fn settings(&self, assumptions: &Assumptions) -> Option<Comparison<'_>> {
        let mut pair = Pair::new(self.analyses, &self.partners, assumptions, Turns::None);
        let (mut noted, mut known) = (Vec::new(), HashSet::default());
        pair.run(assumptions, &mut |&Meeting { machines, joint, link, entered }| {
            let [Some(old), Some(new)] =
                [0, 1].map(|side| machines[side].listed(joint.states[side]))
            else {
                return;
            };
            let prompts = [0, 1].map(|side| {
                let step = &machines[side].tables.steps[joint.steps[side] as usize];
                entered[side].via.runs_on_enter()
                    && step.prompts[usize::from(entered[side].turn.has_switched)]
            });
            let facts = Facts {
                steps: joint.steps,
                via: entered[0].via.min(entered[1].via),
                prompts,
                has_waited: joint.has_waited,
                is_unprompted: joint.creation == Creation::Unprompted,
                opens_task: entered[1].is_first_session,
                first_launch: machines[1].router.original(joint.states[1].sessions).launch,
            };
            if known.insert((facts, old.key.packed(), new.key.packed())) {
                noted.push((facts, [old, new], link));
            }
        })?;
        Some(Comparison { pair, noted })
    }

    /// The turns that steps have lost or gained; `None` if there are too many paths to follow.
    ///
    /// Every step that has lost or gained any is listed. On a large or tangled board, not all its origins are.
    pub fn turns(&self, assumptions: &Assumptions) -> Option<Vec<TurnChange>> {
        let follow = |turns: Turns| {
            let mut pair = Pair::new(self.analyses, &self.partners, assumptions, turns);
            let (mut noted, mut known) = (Vec::new(), HashSet::default());
            pair.run(assumptions, &mut |&Meeting { machines, joint, link, .. }| {
                let holds = [0, 1].map(|side| {
                    machines[side].router.active(joint.states[side].sessions).0.holds_turn
                });
                if holds[0] != holds[1] && known.insert((joint.steps[1], link.origin, holds[0])) {
                    noted.push((joint.steps[1], link, holds[0]));
                }
            })?;
            let change = |(step, link, is_lost): (Id, Link, bool)| TurnChange {
                step: step as usize,
                origin: link.origin as usize,
                is_lost,
                path: pair.path(step, link),
            };
            Some(noted.into_iter().map(change).collect())
        };
        let is_small = self.partners[1].len() <= MOST_STEPS_APART;
        is_small.then(|| follow(Turns::Apart)).flatten().or_else(|| follow(Turns::Together))
    }
}

impl Comparison<'_> {
    /// Each different thing that happens in a step that both versions have: the most ordinary tasks' first.
    pub fn contrasts(&self) -> impl Iterator<Item = Contrast<'_>> {
        let machines = &self.pair.machines;
        self.noted.iter().map(|&(facts, listed, link)| Contrast {
            steps: facts.steps.map(|step| step as usize),
            setups: [0, 1].map(|side| machines[side].setup(listed[side])),
            is_picked: listed.map(|own| own.key.launch == PICKED),
            prompts: facts.prompts,
            via: facts.via,
            has_waited: facts.has_waited,
            is_unprompted: facts.is_unprompted,
            opens_task: facts.opens_task,
            starts_on_pin: ![PICKED, machines[1].tables.default].contains(&facts.first_launch),
            is_in_original: listed[1].is_original,
            link,
        })
    }

    /// The new version's steps on a shortest path to this: at most the last 64.
    pub fn path(&self, contrast: &Contrast<'_>) -> Vec<usize> {
        self.pair.path(contrast.steps[1] as Id, contrast.link)
    }
}

impl Contrast<'_> {
    /// What differs, if anything. A step that ran on what a person picked is held only to what rules gave it.
    pub fn difference(&self) -> Option<Difference> {
        let [old, new] = self.setups;
        let is_changed = if self.is_picked[0] {
            let mut options = old.config_options.into_iter().flatten();
            old.model.is_some_and(|model| new.model != Some(model))
                || options.any(|(id, value)| {
                    new.config_options.and_then(|own| own.get(id)) != Some(value)
                })
        } else {
            // Which profile launched the session matters only where its settings are unknown.
            let profile_id = if old.family.is_some() { new.profile_id } else { old.profile_id };
            self.is_picked[1] || Setup { profile_id, ..old } != new
        };
        match (self.via.runs_on_enter(), self.is_in_original && !self.is_picked[1]) {
            _ if !is_changed => (self.prompts[0] != self.prompts[1]).then_some(Difference::Prompt),
            (false, _) => Some(Difference::Arrival),
            (true, false) => Some(Difference::Session),
            (true, true) => Some(Difference::Settings),
        }
    }
}
