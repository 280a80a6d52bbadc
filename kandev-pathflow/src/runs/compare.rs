//! What the same task, on the same path, gets in two versions of a workflow.
//!
//! The search runs with two sides, old and new: each node holds the task in both versions, and each action is applied to
//! both. A *meeting* is an entry after which the task is in the same step, and in its followed session, on both sides.
//! Meetings are where settings are compared (a [`Contrast`]), and where conversations are (a [`TurnChange`]).
//!
//! The task may be in sessions of different profiles on the two sides, so the search watches pairs of launches.

use foldhash::HashSet;
use kandev_rules::{Earlier, Profile, Via};

use super::columns::{Column, Launch};
use super::pool::Id;
use super::search::{Entry, Search};
use super::sight::{ORIGINS_AT_ONCE, Turns, Whereabouts};
use super::{Assumptions, Host, NamedStep, RunCause, Setup, TooLarge};
use crate::Analysis;

// The sides, as indices into each array of two.
const OLD: usize = 0;
const NEW: usize = 1;

const ONLY_OLD_HOLDS: Whereabouts = 0b01;
const ONLY_NEW_HOLDS: Whereabouts = 0b10;

/// Two versions of a workflow. In each array of two, here and in the results, the old one comes first.
///
/// A task makes the moves that both have, and passes a step that only one has in that version alone. It covers
/// the tasks that [`Runs`](crate::Runs) does, but for those from other workflows, or whose person picks a pinned profile.
#[derive(Debug)]
pub struct Versions<'a> {
    search: Search<'a, 2>,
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
    /// The commonest thing that leads to it.
    pub cause: RunCause,
    /// Whether the task has been in a step with no session.
    pub has_waited: bool,
    /// Whether the task's first session has opened during this stay in the step, in the new version.
    pub opens_task: bool,
    /// Whether the new version runs it in the task's original session, which rules configure.
    pub is_in_original: bool,
    entry: u32,
}

/// An earlier step's turn that a step's conversation holds in one version and lacks in the other, on some path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TurnChange {
    /// The step's index in the new version.
    pub step: usize,
    /// The earlier step's.
    pub origin: usize,
    /// True if the old version holds it.
    pub is_lost: bool,
}

impl<'a> Versions<'a> {
    /// Follows the tasks of every cause up to `rarest`. `same` has the indices of each step that both versions have, once.
    pub fn new(
        analyses: [&'a Analysis<'a>; 2],
        same: &[[usize; 2]],
        assumptions: &Assumptions,
        rarest: RunCause,
    ) -> Result<Self, TooLarge> {
        let is_step =
            |steps: &[usize; 2]| (0..2).all(|side| steps[side] < analyses[side].graph.steps());
        let same = Vec::from_iter(same.iter().copied().filter(is_step));
        let mut search = Search::new(analyses, &same, &[], assumptions)?;
        if !are_alike(&search) {
            let watched = launches_that_meet(&search, assumptions.host);
            search.explore(&watched, assumptions.host, rarest)?;
        }
        Ok(Self { search })
    }

    /// The step that an entry leads to, if both versions are in their followed sessions there.
    fn meeting(&self, entry: &Entry<2>) -> Option<[usize; 2]> {
        let stop = self.search.node(entry).stop;
        let step_on = |side: usize| {
            if !entry.effects[side].is_in_followed {
                return None;
            }
            self.search.column(stop[side])?.named.index
        };
        let steps = [step_on(OLD)?, step_on(NEW)?];
        self.search.ways.is_one_step(stop).then_some(steps)
    }

    /// Each different thing that happens in a step that both versions have, the commonest first. There is none if
    /// no task could tell the versions apart.
    pub fn contrasts(&self) -> Vec<Contrast<'_>> {
        let mut contrasts = Vec::new();
        let mut known = HashSet::default();
        for (number, entry) in (0..).zip(&self.search.entries) {
            let Some(steps) = self.meeting(entry) else { continue };
            let settings = self.search.node(entry).tasks.map(|task| {
                task.followed().map(|followed| {
                    (task.watched, followed.is_original, followed.values, followed.mode)
                })
            });
            let entered =
                entry.effects.map(|effect| (effect.via, effect.starts_prompt, effect.opens_task));
            // A person who starts the agent changes no setting, unless that opens a session.
            let is_entry = entry.effects.iter().any(|effect| effect.via.is_some());
            let is_new = is_entry && known.insert((steps, settings, entered, entry.cause));
            if is_new && let Some(contrast) = self.contrast(number, steps) {
                contrasts.push(contrast);
            }
        }
        contrasts
    }

    fn contrast(&self, number: u32, steps: [usize; 2]) -> Option<Contrast<'_>> {
        let search = &self.search;
        let way = search.way(number);
        let entry = way[way.len() - 1];
        let tasks = search.node(entry).tasks;
        let arrival = way.iter().rfind(|entry| entry.effects[NEW].via.is_some())?;
        let vias = entry.effects.iter().filter_map(|effect| effect.via);
        let has_waited =
            way.iter().any(|entry| search.node(entry).tasks.iter().any(|task| task.is_waiting()));
        // Kandev starts a new task's agent because the person says so, whatever the step does.
        let prompts =
            entry.effects.map(|effect| effect.starts_prompt && effect.via == Some(Via::Move));
        let launches = tasks.map(|task| &search.machine.columns.launches[task.watched]);
        let is_fallback = launches.iter().any(|launch| launch.is_fallback);
        Some(Contrast {
            steps,
            setups: [search.machine.setup(tasks[OLD])?, search.machine.setup(tasks[NEW])?],
            is_picked: launches.map(|launch| launch.profile.is_none()),
            prompts,
            via: vias.min()?,
            cause: if is_fallback { RunCause::FallbackModel } else { entry.cause },
            has_waited,
            opens_task: arrival.effects[NEW].opens_task,
            is_in_original: tasks[NEW].followed()?.is_original,
            entry: number,
        })
    }

    /// The new version's steps on the commonest way to this.
    pub fn way(&self, contrast: &Contrast<'_>) -> Vec<NamedStep<'_>> {
        self.steps_along(self.search.way(contrast.entry))
    }

    fn steps_along(&self, way: Vec<&Entry<2>>) -> Vec<NamedStep<'_>> {
        self.search.columns_along(way, NEW).into_iter().map(|column| column.named).collect()
    }

    /// The turns that steps have lost or gained.
    pub fn turn_changes(&self) -> Vec<TurnChange> {
        let steps = self.search.ways.versions[NEW].board_order();
        let mut changes = Vec::new();
        let meetings = Vec::from_iter(
            self.search
                .entries
                .iter()
                .filter_map(|entry| Some((self.meeting(entry)?[NEW], entry.node))),
        );
        for origins in steps.chunks(ORIGINS_AT_ONCE) {
            let turns = self.turns(origins);
            for (whereabouts, is_lost) in [(ONLY_OLD_HOLDS, true), (ONLY_NEW_HOLDS, false)] {
                let mut bits_by_step = vec![0; steps.len()];
                for &(step, node) in &meetings {
                    bits_by_step[step] |= turns[node as usize][whereabouts];
                }
                for &step in steps {
                    for (bit, &origin) in origins.iter().enumerate() {
                        if (bits_by_step[step] >> bit) & 1 == 1 {
                            changes.push(TurnChange { step, origin, is_lost });
                        }
                    }
                }
            }
        }
        changes
    }

    /// [`Search::turns`] for steps of the new version.
    fn turns(&self, origins: &[usize]) -> Vec<Turns> {
        let columns =
            Vec::from_iter(origins.iter().map(|&step| self.search.ways.column(NEW, step)));
        self.search.turns(&columns)
    }

    /// The steps that a task can come back to and find their own last turn gone, in the new version only.
    pub fn own_turns_lost(&self) -> Vec<TurnChange> {
        let mut lost = Vec::new();
        for origins in self.search.ways.versions[NEW].board_order().chunks(ORIGINS_AT_ONCE) {
            let turns = self.turns(origins);
            let mut lost_bits = 0;
            for entry in &self.search.entries {
                if let Some([_, step]) = self.meeting(entry)
                    && let Some(bit) = origins.iter().position(|&origin| origin == step)
                {
                    let on_arrival = self.search.turns_on_arrival(entry, &turns);
                    lost_bits |= on_arrival[ONLY_OLD_HOLDS] & (1 << bit);
                }
            }
            for (bit, &step) in origins.iter().enumerate() {
                if (lost_bits >> bit) & 1 == 1 {
                    lost.push(TurnChange { step, origin: step, is_lost: true });
                }
            }
        }
        lost
    }

    /// The new version's steps on a way with this change.
    pub fn way_of_turn(&self, change: TurnChange) -> Vec<NamedStep<'_>> {
        let whereabouts = if change.is_lost { ONLY_OLD_HOLDS } else { ONLY_NEW_HOLDS };
        let is_in_step =
            |entry: &Entry<2>| self.meeting(entry).is_some_and(|steps| steps[NEW] == change.step);
        let origin = self.search.ways.column(NEW, change.origin);
        self.steps_along(self.search.way_with_turn(origin, whereabouts, is_in_step))
    }
}

/// Whether the versions differ only in what does nothing to a task, such as the text of a prompt.
fn are_alike(search: &Search<'_, 2>) -> bool {
    let [old, new] = search.ways.versions.map(|analysis| {
        let workflow = analysis.workflow;
        let moves = analysis.edges().map(|edge| (edge.from, edge.to, edge.via(workflow)));
        (
            (workflow.default_profile(), Vec::from_iter(workflow.demands())),
            (workflow.start_step(), analysis.board_order(), Vec::from_iter(moves)),
        )
    });
    let entering = |side: usize, index: usize| {
        let column = &search.machine.columns.all[search.ways.column(side, index)];
        let step = column.step;
        (
            (&column.changes, column.mode, column.is_idle, column.starts_agent),
            (step.starts_prompt(true), step.resets_context(), step.completes_session()),
        )
    };
    let is_same_step = |index: usize| {
        let stop = [OLD, NEW].map(|side| Some(search.ways.column(side, index) as u16));
        search.ways.is_one_step(stop) && entering(OLD, index) == entering(NEW, index)
    };
    old == new && (0..search.ways.versions[OLD].graph.steps()).all(is_same_step)
}

/// The pairs of launches that one task may be in at once, one in each version. Watching others would find nothing.
fn launches_that_meet(search: &Search<'_, 2>, host: Host) -> Vec<[Id<Launch>; 2]> {
    let columns = &search.machine.columns;
    let asked = AskedProfiles::new(search, host);
    let launches = Vec::from_iter(columns.launches.ids());
    let mut pairs = Vec::new();
    for &old in &launches {
        for &new in &launches {
            let old_profile = columns.launches[old].profile;
            let new_profile = columns.launches[new].profile;
            // The same profile means the same agent in both versions.
            let may_meet = if old_profile == new_profile {
                old == new
            } else {
                asked.allows(old_profile, new_profile)
            };
            if may_meet {
                pairs.push([old, new]);
            }
        }
    }
    pairs
}

/// The profiles that the steps ask for, in the old and in the new version.
struct AskedProfiles {
    /// In a pair, `None` stands for whichever profile the task is in.
    pairs: HashSet<[Option<Id<Profile>>; 2]>,
    /// Whether some step may leave the task in any profile, in both versions.
    may_be_any_pair: bool,
}

impl AskedProfiles {
    fn new(search: &Search<'_, 2>, host: Host) -> Self {
        let mut pairs = HashSet::default();
        let mut may_be_any_pair = false;
        let starts_or_returns = |column: &Column<'_>| {
            (column.starts_agent, column.on_engine.demand.target == Some(Earlier::Initial))
        };
        for &runner in host.runners() {
            let profile_of = |column: &Column<'_>| {
                let demand = &column.routing(runner).demand;
                if demand.target == Some(Earlier::Initial) { None } else { demand.profile }
            };
            for stop in &search.ways.stops {
                let [old, new] = stop.map(|column| search.column(column));
                let old_profile = old.and_then(profile_of);
                let new_profile = new.and_then(profile_of);
                pairs.insert([old_profile, new_profile]);
                pairs.insert([old, new].map(|column| column?.routing(runner).default));
                // Where only one version starts the agent, or returns to the original, the other may be anywhere.
                if old.map(starts_or_returns) != new.map(starts_or_returns) {
                    pairs.extend([[old_profile, None], [None, new_profile]]);
                    let is_in_both = old.is_some() && new.is_some();
                    may_be_any_pair |=
                        is_in_both && (old_profile.is_none() || new_profile.is_none());
                }
            }
        }
        pairs.remove(&[None, None]);
        Self { pairs, may_be_any_pair }
    }

    /// Whether a task may be in these two different profiles at once.
    fn allows(&self, old: Option<Id<Profile>>, new: Option<Id<Profile>>) -> bool {
        self.may_be_any_pair
            || self.pairs.contains(&[old, new])
            || self.pairs.contains(&[old, None])
            || self.pairs.contains(&[None, new])
    }
}
