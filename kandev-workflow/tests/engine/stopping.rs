//! Shutdowns, and handles that are cancelled. Turns that take time need a process, and are among the command's tests.

use kandev_workflow::session::EventCause;
use kandev_workflow::{Cancellation, Error, Via};
use serde_json::json;

use crate::rig::{Rig, advance, mode, restore, set, step};

fn board() -> Rig {
    Rig::of(json!([step("Build", &[set("luna")]), step("Review", &[restore(), mode("plan")])]))
}

#[tokio::test]
async fn a_shutdown_refuses_new_work() {
    let rig = board();
    let _ = rig.pass("Build").await;
    let queued = rig.task().prompt("Late");
    rig.engine.try_shut_down().await.unwrap();
    assert!(matches!(queued.await, Err(Error::ShutDown)));
    assert!(matches!(rig.task().enter(&rig.workflow, 1, Via::Move).await, Err(Error::ShutDown)));
    assert!(matches!(rig.task().spawn(&rig.workflow, None).await, Err(Error::ShutDown)));
    assert!(rig.agents.running("task").is_empty() && rig.engine.busy_tasks().is_empty());
}

#[tokio::test]
async fn wherever_a_cancellation_meets_an_entry_the_step_has_its_rule_or_is_not_entered() {
    let mut steps = Vec::new();
    for pauses in [None, Some(0), Some(1), Some(2), Some(3)] {
        let (rig, flag) = (board(), Cancellation::new());
        let _ = rig.pass("Build").await;
        let task = rig.task().with_cancellation(&flag);
        let mut entry = Box::pin(task.enter(&rig.workflow, "Review", Via::Move));
        if let Some(pauses) = pauses {
            assert!(!advance(&mut entry, pauses).await);
        }
        flag.cancel();
        let result = entry.await;

        let step = rig.task().current_step(&rig.workflow).await.unwrap().unwrap();
        let model = rig.task().prompt("Go").await.unwrap().model.unwrap();
        let mode = rig.agents.running("task")[0].mode();
        assert_eq!((&*model, mode.as_deref()), [("luna", None), ("sol", Some("plan"))][step]);
        steps.push((step, matches!(result, Err(Error::Cancelled))));
    }
    assert_eq!(steps, [(0, true), (1, true), (1, true), (1, false), (1, false)]);
}

#[tokio::test]
async fn a_prompt_that_a_cancellation_kept_back_is_no_turn() {
    for pauses in 0..4 {
        let (rig, flag) = (board(), Cancellation::new());
        let _ = rig.pass("Build").await;
        let mut prompt = Box::pin(rig.task().with_cancellation(&flag).prompt("Go"));
        advance(&mut prompt, pauses).await;
        flag.cancel();
        assert!(matches!(prompt.await, Err(Error::Cancelled)));
        let history = rig.task().history().await.unwrap();
        assert!(history.iter().all(|recorded| recorded.event.cause != EventCause::Prompt));
        assert_eq!(rig.agents.prompts(), []);
        assert_eq!(rig.task().prompt("Go").await.unwrap().warning, None);
    }
}
