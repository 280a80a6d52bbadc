//! Random tasks on random boards, under faults, dropped futures, crashes and racing choices.

use kandev_testkit::{Habit, Moment, strategy};
use kandev_workflow::Via;
use kandev_workflow::model::Catalogue;
use kandev_workflow::rules::{Ledger, Settings};
use kandev_workflow::session::{AgentError, EventCause, WarningCause};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::rig::{Fault, Rig, advance};
use kandev_testkit::board::{Board, Reference};
use kandev_testkit::strategy::board;

#[derive(Debug, Clone)]
enum Manner {
    Awaited,
    DroppedAfter(usize),
    CrashedAfter(usize),
    RacedBy(Settings),
    AfterAKill,
}

#[derive(Debug, Clone)]
struct Move {
    to: Index,
    via: Via,
    manner: Manner,
    fault: Option<Fault>,
}

fn moves(faults: f64) -> impl Strategy<Value = Vec<Move>> {
    let moment = || select(&[Moment::Before, Moment::After][..]);
    let error = select(vec![
        AgentError::TimedOut,
        AgentError::Refused("503, try again".into()),
        AgentError::Unavailable("log in".into()),
        AgentError::Disconnected("exit 1".into()),
    ]);
    let fault = prop_oneof![
        3 => (0..4usize, moment()).prop_map(|(call, moment)| Fault::Store(call, moment)),
        1 => Just(Fault::Start),
        3 => (0..5usize, moment(), error).prop_map(|(call, moment, error)| Fault::Agent(Habit::FailsCall { call, moment, error })),
    ];
    let manner = prop_oneof![
        3 => Just(Manner::Awaited),
        1 => (0..8usize).prop_map(Manner::DroppedAfter),
        1 => (0..8usize).prop_map(Manner::CrashedAfter),
        2 => strategy::settings().prop_map(Manner::RacedBy),
        1 => Just(Manner::AfterAKill),
    ];
    let via = prop_oneof![6 => Just(Via::Move), 1 => Just(Via::TurnStart), 1 => Just(Via::Event)];
    let one = (any::<Index>(), via, manner, weighted(faults, fault));
    proptest::collection::vec(
        one.prop_map(|(to, via, manner, fault)| Move { to, via, manner, fault }),
        1..16,
    )
}

/// Makes the move, and enters again where a host would. Gives the choice, if one was made.
async fn make(rig: &mut Rig, to: usize, Move { via, manner, .. }: Move) -> Option<Settings> {
    let enter = |rig: &Rig| rig.task().enter(&rig.workflow, to, via);
    let mut choice = None;
    let is_entered = match manner {
        Manner::Awaited => enter(rig).await.is_ok(),
        Manner::AfterAKill => {
            rig.agents.running("task").iter().for_each(|agent| agent.kill());
            enter(rig).await.is_ok()
        }
        Manner::DroppedAfter(pauses) => {
            advance(&mut Box::pin(enter(rig)), pauses).await;
            let _ = rig.task().prompt("Are you there?").await;
            rig.cue(None);
            let _ = rig.task().prompt("And now?").await;
            rig.task().current_step(&rig.workflow).await.unwrap() == Some(to)
        }
        Manner::CrashedAfter(pauses) => {
            rig.crash_entering(to, via, pauses).await;
            false
        }
        Manner::RacedBy(settings) => {
            let (entry, chosen) = tokio::join!(biased; enter(rig), rig.task().choose(&settings));
            choice = chosen.is_ok().then_some(settings);
            entry.is_ok()
        }
    };
    rig.cue(None);
    if !is_entered {
        let _ = enter(rig).await.unwrap();
    }
    choice
}

async fn follow(board: Board, moves: Vec<Move>) {
    let (mut rig, mut model, mut has_had_faults) =
        (Rig::new(board.to_json()), Reference::default(), false);
    let workflow = rig.workflow.clone();
    let mut ledger = Ledger::default();
    for next in moves {
        let to = next.to.index(board.columns.len());
        if model.step == Some(to) {
            continue;
        }
        has_had_faults |= next.fault.is_some();
        rig.cue(next.fault.clone());
        model.enter(&board, to, next.via);
        assert_eq!(
            ledger.enter(&workflow, Catalogue::builtin(), to, next.via).unwrap().session,
            model.active
        );
        if let Some(choice) = make(&mut rig, to, next).await {
            model.sessions[model.active].values.overlay(choice.values());
        }

        let (answer, sessions, expected) =
            (rig.answer().await, rig.sessions().await, &model.sessions[model.active]);
        assert_eq!(
            sessions.iter().map(|session| session.is_primary).collect::<Vec<_>>(),
            Vec::from_iter((0..model.sessions.len()).map(|index| index == model.active))
        );
        let mut stored = strategy::full_capabilities().current();
        stored.overlay(&sessions[model.active].effective());
        let history = rig.task().history().await.unwrap();
        let is_start = |at: &usize| {
            history[*at].event.cause == EventCause::Start && history[*at].event.occasion.is_some()
        };
        let since_start = &history[(0..history.len()).rfind(is_start).unwrap()..];
        let explains = |warning: &String| {
            [WarningCause::NotOriginal, WarningCause::RuleSkipped]
                .iter()
                .all(|cause| !warning.contains(&cause.to_string()))
        };
        let is_explained = since_start
            .iter()
            .any(|recorded| recorded.event.warning.as_ref().is_some_and(explains));
        assert!(
            answer == stored.to_string() || is_explained,
            "the agent has {answer}, and the store {stored}"
        );
        if !has_had_faults {
            assert_eq!((answer, is_explained), (expected.values.to_string(), false));
            assert_eq!(rig.agents.running("task").last().unwrap().mode().as_deref(), expected.mode);
        }
    }
}

fn run(board: Board, moves: Vec<Move>) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(follow(board, moves));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_step_runs_where_and_with_what_the_model_says(board in board(), moves in moves(0.000_001)) {
        run(board, moves);
    }

    #[test]
    fn under_faults_agent_and_store_agree_or_a_warning_says_why(board in board(), moves in moves(0.4)) {
        run(board, moves);
    }
}
