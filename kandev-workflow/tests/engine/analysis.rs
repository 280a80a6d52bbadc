//! The search, held to the oracle in both directions, and the oracle held to the engine.

use kandev_workflow::lint::Checker;
use kandev_workflow::model::Catalogue;
use kandev_workflow::pathflow::{Analysis, Assumptions, Host, Moves, Run, Runs, Seen};
use kandev_workflow::{Document, Via};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::plain_kandev::{Action, OPTIONS, Server, Settings, Task, UNNAMED};
use crate::walks::Ways;
use crate::walks::{any_moves, choices};
use kandev_testkit::board::Board;
use kandev_testkit::strategy::{board, board_of, two_boards};

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        max_shrink_time: 10_000,
        ..ProptestConfig::default()
    }
}

fn assuming(host: Host, moves: Moves) -> Assumptions {
    let mut assumptions = Assumptions::default();
    (assumptions.host, assumptions.moves) = (host, moves);
    assumptions
}

fn any_host() -> impl Strategy<Value = Host> {
    prop_oneof![1 => Just(Host::Engine), 2 => Just(Host::Both)]
}

fn servers(host: Host) -> &'static [Server] {
    if host == Host::Engine { &[Server::Engine] } else { &[Server::Kandev, Server::Engine] }
}

pub fn analyse(document: &Document) -> Analysis<'_> {
    Analysis::of_each(document.workflows(), Catalogue::builtin()).next().unwrap()
}

/// One thing that the answer says a step may run with.
#[derive(Debug, Clone, Copy)]
struct Claim<'a> {
    settings: Settings<'a>,
    is_picked: bool,
    servers: [bool; 2],
    /// In a later session, and in the original.
    sessions: [bool; 2],
}

/// The answer for one step. A run without a family stands for each agent that no other names.
fn claims<'a>(runs: &[Run<'a>], host: Host) -> Vec<Claim<'a>> {
    let names_codex = runs.iter().any(|run| run.is_picked && run.setup.family.is_some());
    let mut claims = Vec::new();
    for run in runs {
        let agents: &[&str] = match run.setup.family {
            Some("codex-acp") => &["Codex"],
            Some("claude-acp") => &["Claude"],
            None if names_codex => &["Gemini"],
            None => &["Gemini", "Codex"],
            Some(_) => &["an agent that the board doesn't name"],
        };
        assert!(run.setup.config_options.keys().all(|id| OPTIONS.contains(&id.as_str())));
        claims.extend(agents.iter().map(|agent| Claim {
            settings: Settings {
                agent,
                model: run.setup.model.unwrap_or(UNNAMED),
                options: OPTIONS.map(|id| run.setup.config_options.get(id).map(String::as_str)),
                mode: run.setup.mode,
            },
            is_picked: run.is_picked,
            servers: [host == Host::Both && !run.is_only_on_engine, !run.is_only_on_kandev],
            sessions: [run.in_other, run.in_original],
        }));
    }
    claims
}

impl Claim<'_> {
    /// A run on a person's pick stands for whichever profile they pick, also for one that a step pins.
    fn covers(&self, task: &Task<'_>, settings: Settings<'_>) -> bool {
        let (session, mut claimed) = (task.session().unwrap(), self.settings);
        if self.is_picked && session.is_picked {
            if claimed.model == UNNAMED {
                claimed.model = session.profile.1;
            }
            if claimed.agent == "Gemini" && session.profile.0 != "Codex" {
                claimed.agent = session.profile.0;
            }
        }
        claimed == settings
            && self.servers[task.server as usize]
            && self.sessions[usize::from(session.is_original)]
    }
}

struct Answer<'a>(Vec<Vec<Claim<'a>>>);

impl<'a> Answer<'a> {
    fn new(board: &Board, runs: &'a Runs<'_>, host: Host) -> Self {
        Self((0..board.columns.len()).map(|step| claims(&runs.at(step), host)).collect())
    }

    fn has(&self, task: &Task<'_>) -> bool {
        let (Some(claims), Some(settings)) = (self.0.get(task.step), task.settings()) else {
            return true;
        };
        claims.iter().any(|claim| claim.covers(task, settings))
    }

    fn assert_sound(&self, board: &Board, host: Host, moves: Moves, choices: &[Vec<Index>]) {
        for walk in choices.iter().map(|choices| board.walk(moves, choices)) {
            for &server in servers(host) {
                for task in walk.tasks(board, server, 0) {
                    assert!(self.has(&task), "the answer lacks {task:?} of {walk:?}");
                }
            }
        }
    }
}

fn assert_exact(board: &Board, host: Host, moves: Moves, choices: &[Vec<Index>]) {
    let document = board.document().unwrap();
    let analysis = analyse(&document);
    let runs = Runs::new(&analysis, &assuming(host, moves)).unwrap();
    let answer = Answer::new(board, &runs, host);
    answer.assert_sound(board, host, moves, choices);

    // Each host and each kind of session is struck from a claim as a task shows it.
    let mut unproven = answer.0.clone();
    board.explore(servers(host), moves, 0, |task| {
        assert!(answer.has(task), "the answer lacks {task:?}");
        if let (Some(claims), Some(settings)) = (unproven.get_mut(task.step), task.settings()) {
            for claim in claims.iter_mut().filter(|claim| claim.settings == settings) {
                claim.servers[task.server as usize] = false;
                claim.sessions[usize::from(task.session().unwrap().is_original)] = false;
            }
            claims.retain(|claim| claim.servers.contains(&true) || claim.sessions.contains(&true));
        }
        unproven.iter().all(Vec::is_empty)
    });
    assert!(unproven.iter().all(Vec::is_empty), "no task runs with these, by step: {unproven:?}");
}

/// Whether the task's conversation holds the step's latest turn; `None` if it has had none there.
fn holds_turn(task: &Task<'_>, origin: usize) -> Option<bool> {
    let turns = task.session()?.turns;
    (task.entered >> origin & 1 == 1).then_some(turns >> origin & 1 == 1)
}

/// What [`holds_turn`] must give for some task, and what it may give besides.
fn meaning(seen: Option<Seen>) -> (Vec<Option<bool>>, &'static [Option<bool>]) {
    match seen {
        None => (vec![], &[None]),
        Some(Seen::Always) => (vec![Some(true)], &[]),
        Some(Seen::IfEntered) => (vec![Some(true), None], &[]),
        Some(Seen::Never) => (vec![Some(false)], &[None]),
        Some(_) => (vec![Some(true), Some(false)], &[None]),
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn the_answer_is_exact_for_the_moves_of_the_board(board in board_of(1..7, 3, 0.2), host in any_host(), choices in choices(8)) {
        assert_exact(&board, host, Moves::Board, &choices);
    }

    #[test]
    fn the_engine_does_what_the_oracle_and_the_answer_say(
        board in prop_oneof![board(), two_boards(1..5)], moves in any_moves(), choices in choices(3),
    ) {
        let document = board.document().unwrap();
        let analysis = analyse(&document);
        let runs = Runs::new(&analysis, &assuming(Host::Engine, moves)).unwrap();
        Answer::new(&board, &runs, Host::Engine).assert_sound(&board, Host::Engine, moves, &choices);
        for walk in choices.iter().map(|choices| board.walk(moves, choices)) {
            let tasks = walk.tasks(&board, Server::Engine, 0);
            for visit in walk.visits(&board, &document) {
                let (task, actual) = (&tasks[visit.moment], visit.entry.runs_with());
                let (expected, family) = (task.settings().unwrap(), actual.family.as_deref().unwrap());
                // The simulated agents start on `sol`, with each option at `low`.
                let model = if expected.model == UNNAMED { "sol" } else { expected.model };
                prop_assert_eq!(
                    (family, actual.model.as_deref(), actual.mode.as_deref()),
                    (Catalogue::builtin().family_id(expected.agent), Some(model), expected.mode),
                    "{:?} of {:?}", visit, walk
                );
                prop_assert_eq!(
                    (OPTIONS.map(|id| actual.config_options[id].as_str()), visit.entry.is_original, visit.entry.is_context_fresh),
                    (expected.options.map(|value| value.unwrap_or("low")), task.session().unwrap().is_original, task.is_fresh),
                    "{:?} of {:?}", visit, walk
                );
                // Under `any`, only the dialog's tasks count for where rules run.
                if moves == Moves::Board && !visit.entry.is_original {
                    prop_assert!(runs.reach().switch(visit.step).is_some());
                } else if moves == Moves::Board && visit.via == Via::Move {
                    prop_assert_eq!(runs.reach().obstacle(visit.step, family), None);
                }
            }
        }
    }

    #[test]
    fn the_path_of_each_run_is_one_that_a_task_takes(board in board_of(1..6, 3, 0.2), moves in any_moves(), picks in any::<[Index; 4]>()) {
        let document = board.document().unwrap();
        let analysis = analyse(&document);
        let runs = Runs::new(&analysis, &assuming(Host::Both, moves)).unwrap();
        let all = Vec::from_iter((0..board.columns.len()).flat_map(|step| runs.at(step)));
        for run in picks.map(|pick| pick.get(&all)) {
            let path = Vec::from_iter(run.path.iter().map(|step| step.index.unwrap()));
            let settings = claims(std::slice::from_ref(run), Host::Both)[0].settings;
            let tasks = tasks_along(&board, moves, &path);
            prop_assert!(tasks.iter().any(|task| task.settings() == Some(settings)), "{run:?}");
        }
    }
}

/// Each task that has been in just these steps.
fn tasks_along<'a>(board: &'a Board, moves: Moves, path: &[usize]) -> Vec<Task<'a>> {
    let mut tasks = Vec::new();
    for beginning in board.beginnings(moves) {
        tasks.extend(
            servers(Host::Both).iter().map(|&server| Task::new(board, server, beginning, 0)),
        );
    }
    for (number, &step) in path.iter().enumerate() {
        let mut arrived = foldhash::HashSet::default();
        for task in tasks {
            if number == 0 {
                arrived.insert(task);
            } else {
                arrived.extend(
                    board.actions(&task, moves).into_iter().map(|action| task.after(board, action)),
                );
            }
        }
        arrived.retain(|task| task.step == step);
        tasks = Vec::from_iter(arrived.iter().map(|task| task.after(board, Action::StartAgent)));
        tasks.extend(arrived);
    }
    tasks
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn the_answer_is_exact_for_any_task(board in board_of(1..6, 3, 0.2), host in any_host(), choices in choices(30)) {
        assert_exact(&board, host, Moves::Any, &choices);
    }

    #[test]
    fn the_answer_is_exact_for_cards_from_another_workflow(board in two_boards(1..4), host in any_host(), choices in choices(30)) {
        assert_exact(&board, host, Moves::Any, &choices);
    }

    #[test]
    fn what_a_step_is_said_to_have_seen_is_exact(
        board in prop_oneof![3 => board_of(2..6, 4, 0.2), 1 => two_boards(2..4)],
        host in any_host(), moves in any_moves(), origin in any::<Index>(), choices in choices(20),
    ) {
        let (document, origin) = (board.document().unwrap(), origin.index(board.columns.len()));
        let analysis = analyse(&document);
        let sights = Runs::new(&analysis, &assuming(host, moves)).unwrap().sights(&[origin]);
        let said = Vec::from_iter((0..board.columns.len()).map(|step| sights.of(step).first().map(|&(_, seen)| seen)));
        let mut unproven = Vec::from_iter(said.iter().map(|&seen| meaning(seen).0));
        let mut look = |task: &Task<'_>| {
            if task.step != origin && task.step < said.len() && task.session().is_some() {
                let (holds, (needed, allowed)) = (holds_turn(task, origin), meaning(said[task.step]));
                assert!(needed.contains(&holds) || allowed.contains(&holds), "{said:?} of step {origin}, but {task:?}");
                unproven[task.step].retain(|&other| other != holds);
            }
            unproven.iter().all(Vec::is_empty)
        };
        for walk in choices.iter().map(|choices| board.walk(moves, choices)) {
            for &server in servers(host) {
                for task in walk.tasks(&board, server, 1 << origin) {
                    look(&task);
                }
            }
        }
        board.explore(servers(host), moves, 1 << origin, &mut look);
        prop_assert!(unproven.iter().all(Vec::is_empty), "{said:?} of step {origin}, but never {unproven:?}");
    }
}

proptest! {
    #![proptest_config(config(8))]

    #[test]
    fn every_board_of_up_to_twenty_steps_has_an_answer(
        board in prop_oneof![board_of(8..21, 3, 0.2), board_of(20..21, 6, 0.1), board_of(20..21, 6, 0.4)],
        choices in choices(40),
    ) {
        let document = board.document().unwrap();
        let analysis = analyse(&document);
        for moves in [Moves::Board, Moves::Any] {
            let overview = Checker::default().with_moves(moves).overview(&analysis);
            let runs = overview.runs();
            prop_assert!(runs.is_ok(), "{moves:?}: {:?}", runs.err());
            Answer::new(&board, runs.unwrap(), Host::Both).assert_sound(&board, Host::Both, moves, &choices);
        }
    }
}
