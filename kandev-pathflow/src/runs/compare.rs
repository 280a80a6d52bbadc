//! What the same task, on the same path, gets in two versions of a workflow.

use foldhash::HashSet;
use kandev_rules::{Earlier, Via};

use super::columns::{Column, Launch};
use super::pool::Id;
use super::search::{Entry, Search};
use super::sight::{ORIGINS_AT_ONCE, Whereabouts};
use super::{Assumptions, Host, NamedStep, RunCause, Setup, TooLarge};
use crate::Analysis;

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
        let at = self.search.node(entry).at;
        let index = |side: usize| {
            self.search.column(at[side]).filter(|_| entry.effects[side].is_in_followed)?.named.index
        };
        Some([index(0)?, index(1)?]).filter(|_| self.search.ways.is_one_step(at))
    }

    /// Each different thing that happens in a step that both versions have, the commonest first. There is none if
    /// no task could tell the versions apart.
    pub fn contrasts(&self) -> Vec<Contrast<'_>> {
        let (mut contrasts, mut known) = (Vec::new(), HashSet::default());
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
            if is_entry && known.insert((steps, settings, entered, entry.cause)) {
                contrasts.extend(self.contrast(number, steps));
            }
        }
        contrasts
    }

    fn contrast(&self, number: u32, steps: [usize; 2]) -> Option<Contrast<'_>> {
        let (search, way) = (&self.search, self.search.way(number));
        let entry = way[way.len() - 1];
        let tasks = search.node(entry).tasks;
        let arrival = way.iter().rfind(|entry| entry.effects[1].via.is_some())?;
        let vias = entry.effects.iter().filter_map(|effect| effect.via);
        let has_waited =
            way.iter().any(|entry| search.node(entry).tasks.iter().any(|task| task.is_waiting()));
        // Kandev starts a new task's agent because the person says so, whatever the step does.
        let prompts =
            entry.effects.map(|effect| effect.starts_prompt && effect.via == Some(Via::Move));
        Some(Contrast {
            steps,
            setups: [search.machine.setup(tasks[0])?, search.machine.setup(tasks[1])?],
            is_picked: tasks
                .map(|task| search.machine.columns.launches[task.watched].profile.is_none()),
            prompts,
            via: vias.min()?,
            cause: match tasks
                .iter()
                .any(|task| search.machine.columns.launches[task.watched].is_fallback)
            {
                true => RunCause::FallbackModel,
                false => entry.cause,
            },
            has_waited,
            opens_task: arrival.effects[1].opens_task,
            is_in_original: tasks[1].followed()?.is_original,
            entry: number,
        })
    }

    /// The new version's steps on the commonest way to this.
    pub fn way(&self, contrast: &Contrast<'_>) -> Vec<NamedStep<'_>> {
        self.steps_along(self.search.way(contrast.entry))
    }

    fn steps_along(&self, way: Vec<&Entry<2>>) -> Vec<NamedStep<'_>> {
        self.search.columns_along(way, 1).into_iter().map(|column| column.named).collect()
    }

    /// The turns that steps have lost or gained.
    pub fn turn_changes(&self) -> Vec<TurnChange> {
        let (steps, mut changes) = (self.search.ways.versions[1].board_order(), Vec::new());
        let meetings = Vec::from_iter(
            self.search
                .entries
                .iter()
                .filter_map(|entry| Some((self.meeting(entry)?[1], entry.node))),
        );
        for origins in steps.chunks(ORIGINS_AT_ONCE) {
            let turns = self.search.turns(&Vec::from_iter(
                origins.iter().map(|&step| self.search.ways.column(1, step)),
            ));
            for (whereabouts, is_lost) in [(ONLY_OLD_HOLDS, true), (ONLY_NEW_HOLDS, false)] {
                let mut bits_by_step = vec![0; steps.len()];
                meetings.iter().for_each(|&(step, node)| {
                    bits_by_step[step] |= turns[node as usize][whereabouts]
                });
                for &step in steps {
                    let changed = origins
                        .iter()
                        .enumerate()
                        .filter(|(bit, _)| bits_by_step[step] >> bit & 1 == 1);
                    changes.extend(changed.map(|(_, &origin)| TurnChange {
                        step,
                        origin,
                        is_lost,
                    }));
                }
            }
        }
        changes
    }

    /// The steps that a task can come back to and find their own last turn gone, in the new version only.
    pub fn own_turns_lost(&self) -> Vec<TurnChange> {
        let mut lost = Vec::new();
        for origins in self.search.ways.versions[1].board_order().chunks(ORIGINS_AT_ONCE) {
            let columns =
                Vec::from_iter(origins.iter().map(|&step| self.search.ways.column(1, step)));
            let (turns, mut lost_bits) = (self.search.turns(&columns), 0);
            for entry in &self.search.entries {
                if let Some([_, step]) = self.meeting(entry)
                    && let Some(bit) = origins.iter().position(|&origin| origin == step)
                {
                    lost_bits |=
                        self.search.turns_on_arrival(entry, &turns)[ONLY_OLD_HOLDS] & 1 << bit;
                }
            }
            for (bit, &step) in origins.iter().enumerate() {
                if lost_bits >> bit & 1 == 1 {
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
            |entry: &Entry<2>| self.meeting(entry).is_some_and(|steps| steps[1] == change.step);
        self.steps_along(self.search.way_with_turn(
            self.search.ways.column(1, change.origin),
            whereabouts,
            is_in_step,
        ))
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
        let stop = [0, 1].map(|side| Some(search.ways.column(side, index) as u16));
        search.ways.is_one_step(stop) && entering(0, index) == entering(1, index)
    };
    old == new && (0..search.ways.versions[0].graph.steps()).all(is_same_step)
}

/// The pairs of launches that one task may be in at once, one in each version. Watching others would find nothing.
fn launches_that_meet(search: &Search<'_, 2>, host: Host) -> Vec<[Id<Launch>; 2]> {
    let columns = &search.machine.columns;
    // In each pair of profiles, `None` stands for whichever the task is in.
    let (mut asked, mut may_be_any_pair) = (HashSet::default(), false);
    for &runner in host.runners() {
        let profile = |column: Option<&Column<'_>>| {
            let demand = &column?.routing(runner).demand;
            demand.profile.filter(|_| demand.target != Some(Earlier::Initial))
        };
        for stop in &search.ways.stops {
            let [old, new] = stop.map(|column| search.column(column));
            asked.insert([profile(old), profile(new)]);
            asked.insert([old, new].map(|column| column?.routing(runner).default));
            // Where only one version starts the agent, or returns to the original, the other may be anywhere.
            let habit = |column: Option<&Column<'_>>| {
                column.map(|column| {
                    (column.starts_agent, column.on_engine.demand.target == Some(Earlier::Initial))
                })
            };
            if habit(old) != habit(new) {
                asked.extend([[profile(old), None], [None, profile(new)]]);
                may_be_any_pair |= old.is_some()
                    && new.is_some()
                    && (profile(old).is_none() || profile(new).is_none());
            }
        }
    }
    asked.remove(&[None, None]);
    let launches = Vec::from_iter(columns.launches.ids());
    let pairs = launches.iter().flat_map(|&old| launches.iter().map(move |&new| [old, new]));
    let may_meet = |pair: &[Id<Launch>; 2]| {
        let [old, new] = pair.map(|launch| columns.launches[launch].profile);
        // One profile is one agent in both versions.
        if old == new {
            return pair[0] == pair[1];
        }
        may_be_any_pair
            || [[old, new], [old, None], [None, new]]
                .iter()
                .any(|profiles| asked.contains(profiles))
    };
    pairs.filter(may_meet).collect()
}
