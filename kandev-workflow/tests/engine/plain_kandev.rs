//! The released Kandev as a plain model, tried on every short way through small boards.
//! `scripts/test kandev` holds the same behaviour to the real one, on far fewer.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kandev_workflow::Via;
use kandev_workflow::model::Catalogue;
use kandev_workflow::pathflow::{Analysis, Host, Moves, Run, Runs};
use proptest::prelude::*;

use crate::analysis::{assuming, config};
use crate::board::{Board, Kind, PROFILES, Profile, board_of};
use crate::walks::any_moves;

const LONGEST: usize = 5;
const OWN: Profile = ("Codex", "its own");

/// An agent, a model, options and a mode.
type Settings = (&'static str, String, BTreeMap<String, String>, Option<&'static str>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Session {
    profile: Profile,
    is_original: bool,
    is_finished: bool,
    mode: Option<&'static str>,
    ran: BTreeSet<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Task {
    step: usize,
    pick: Profile,
    /// The last used is last, and active.
    sessions: Vec<Session>,
    model: Option<String>,
    options: BTreeMap<String, String>,
    /// The original session's model when its agent first started.
    snapshot: Option<String>,
}

impl Task {
    fn settings(&self) -> Option<Settings> {
        let Session { profile, is_original, mode, .. } = *self.sessions.last()?;
        let model = self.model.as_deref().filter(|_| is_original).unwrap_or(profile.1);
        Some((
            profile.0,
            model.to_owned(),
            if is_original { self.options.clone() } else { BTreeMap::new() },
            mode,
        ))
    }

    fn create(&mut self, profile: Profile) {
        let is_original = self.sessions.is_empty();
        self.sessions.push(Session {
            profile,
            is_original,
            is_finished: false,
            mode: None,
            ran: BTreeSet::new(),
        });
    }

    fn opened(mut self, board: &Board) -> Self {
        let takes_pick = matches!(board.columns[self.step].kind, Kind::Initial);
        self.create(board.profile(self.step).filter(|_| !takes_pick).unwrap_or(self.pick));
        self
    }

    fn launched(self, board: &Board) -> Self {
        let mut task = self.opened(board);
        task.sessions[0].ran.insert(task.step);
        task.apply_rule(board);
        task.started()
    }

    fn started(mut self) -> Self {
        if self.sessions.last().unwrap().is_original && self.snapshot.is_none() {
            self.snapshot = self.settings().map(|settings| settings.1);
        }
        self
    }

    fn apply_rule(&mut self, board: &Board) {
        let active = self.sessions.last().unwrap();
        match &board.columns[self.step].kind {
            _ if !active.is_original || active.profile.0 != "Codex" => {}
            Kind::Set(settings) => {
                self.model = settings.values().model.clone().or(self.model.take());
                self.options.extend(settings.values().config_options.clone());
            }
            Kind::Restore if self.snapshot.is_some() => {
                (self.model, self.options) = (self.snapshot.clone(), BTreeMap::new())
            }
            _ => {}
        }
    }

    /// Gives whether the session has changed.
    fn route(&mut self, board: &Board, from: usize) -> bool {
        let (column, active) = (&board.columns[self.step], self.sessions.len() - 1);
        let open = |is_wanted: &dyn Fn(&Session) -> bool| {
            self.sessions.iter().rposition(|own| is_wanted(own) && !own.is_finished)
        };
        let (found, profile) = match (&column.kind, board.profile(self.step)) {
            (Kind::Initial, _) => (
                open(&|own| own.is_original),
                self.sessions.iter().find(|own| own.is_original).unwrap().profile,
            ),
            (Kind::Target(source), Some(profile)) => {
                (open(&|own| own.ran.contains(source)), profile)
            }
            (_, Some(profile)) => (open(&|own| own.profile == profile), profile),
            (_, None) => return false,
        };
        let found = found.filter(|_| !column.is_new);
        self.sessions[active].is_finished = found != Some(active) && board.columns[from].completes;
        match found {
            Some(at) => self.sessions[at..].rotate_left(1),
            None => self.create(profile),
        }
        self.sessions.iter_mut().for_each(|own| _ = own.ran.remove(&self.step));
        self.sessions.last_mut().unwrap().ran.insert(self.step);
        found != Some(active)
    }

    fn moved(&self, board: &Board, moves: Moves, (to, via): (usize, Via)) -> Vec<Self> {
        let (column, mut task) = (&board.columns[to], Self { step: to, ..self.clone() });
        if self.sessions.is_empty() {
            return match via {
                Via::TurnStart => Vec::new(),
                Via::Move if column.starts_agent => vec![task.launched(board)],
                _ if moves == Moves::Board && !board.can_wait(to, moves) => {
                    vec![task.launched(board)]
                }
                _ => vec![task],
            };
        }
        let unswitched = task.clone();
        let has_switched = via != Via::Event && task.route(board, self.step);
        if via == Via::TurnStart && has_switched && !board.columns[self.step].completes {
            return vec![task, unswitched];
        } else if via != Via::Move {
            return vec![task];
        }
        task.apply_rule(board);
        let active = task.sessions.last_mut().unwrap();
        active.mode = column.mode.or(active.mode);
        vec![if column.starts_agent || has_switched && column.has_prompt {
            task.started()
        } else {
            task
        }]
    }
}

/// What each step runs with on some short way.
fn everything(board: &Board, moves: Moves) -> BTreeSet<(usize, Settings)> {
    let mut tasks = Vec::new();
    for step in board.beginnings() {
        let is_pinned =
            |own: &Profile| (0..board.columns.len()).any(|at| board.profile(at) == Some(*own));
        let picks = board.profile(step).map_or_else(
            || PROFILES.into_iter().filter(is_pinned).chain([OWN]).collect(),
            |own| vec![own],
        );
        for pick in picks {
            let bare = Task {
                step,
                pick,
                sessions: Vec::new(),
                model: None,
                options: BTreeMap::new(),
                snapshot: None,
            };
            tasks.push(bare.clone().opened(board).started());
            tasks.extend(
                (moves == Moves::Any || !board.columns[step].starts_agent)
                    .then(|| bare.clone().opened(board)),
            );
            tasks.extend((moves == Moves::Any || board.can_wait(step, moves)).then_some(bare));
        }
    }
    let (mut seen, mut found) = (HashSet::new(), BTreeSet::new());
    for _ in 0..=LONGEST {
        let said = tasks.iter().map(|task| {
            if task.sessions.is_empty() {
                task.clone().launched(board)
            } else {
                task.clone().started()
            }
        });
        let new = Vec::from_iter(
            tasks.iter().cloned().chain(said).filter(|task| seen.insert(task.clone())),
        );
        found.extend(new.iter().filter_map(|task| Some((task.step, task.settings()?))));
        let onward = |task: &Task| {
            Vec::from_iter(
                board
                    .moves_from(task.step, moves)
                    .into_iter()
                    .flat_map(|arrival| task.moved(board, moves, arrival)),
            )
        };
        tasks = new.iter().flat_map(onward).collect();
    }
    found
}

proptest! {
    #![proptest_config(config(250))]

    #[test]
    fn the_answer_has_all_that_kandev_does_and_marks_no_more(board in board_of(1..6, 3, 0.15), moves in any_moves()) {
        let document = board.document();
        let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
        let runs = Runs::new(&analysis, &assuming(Host::Both, moves));
        let found = everything(&board, moves);
        let is = |run: &Run<'_>, (agent, model, options, mode): &Settings| {
            run.setup.family.is_none_or(|own| own == Catalogue::builtin().family_id(agent))
                && run.setup.model.is_none_or(|own| own == model)
                && (run.setup.model.is_some() || model == OWN.1 || PROFILES.contains(&(agent, model)))
                && run.setup.config_options.is_none_or(|own| own == options)
                && run.setup.mode == *mode
        };
        for (step, settings) in &found {
            prop_assert!(runs.at(*step).iter().any(|run| is(run, settings)), "step {step} lacks {settings:?}");
        }
        // Where a turn's start or a target is involved, the answer may mix the two hosts.
        let is_simple = board.columns.iter().all(|own| {
            own.moves.iter().all(|(trigger, _)| *trigger != "on_turn_start") && !matches!(own.kind, Kind::Initial | Kind::Target(_))
        });
        for step in (0..board.columns.len()).filter(|_| is_simple && runs.is_exact()) {
            for run in runs.at(step).iter().filter(|run| run.quirk.is_some() && runs.path(run).len() <= LONGEST) {
                prop_assert!(found.iter().any(|(at, settings)| *at == step && is(run, settings)), "{run:?}");
            }
        }
    }
}
