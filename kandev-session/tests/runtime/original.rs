//! Which session the rules configure, and which rule.

use std::time::{Duration, SystemTime};

use kandev_acp_model::{Catalogue, Family};
use kandev_rules::Step;
use kandev_session::{Outcome, Session, SessionRecord, Start, WarningCause, find_original};
use pollster::block_on;
use serde_json::{Value, json};

use crate::host::*;

/// Sessions are named by their index, and start at the given second.
fn original_of(sessions: &[(Value, Option<u64>)]) -> Value {
    let record = |(index, (metadata, start)): (usize, &(Value, Option<u64>))| {
        let mut record = SessionRecord::new(&index.to_string(), metadata, &Value::Null).unwrap();
        record.started_at =
            start.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        record
    };
    let found = json!(find_original(&sessions.iter().enumerate().map(record).collect::<Vec<_>>()));
    json!([found["session_id"], found["basis"]])
}

fn untouched(host: &Host, outcome: Outcome) -> Vec<WarningCause> {
    assert_eq!((host.calls().len(), host.overrides()), (0, Value::Null));
    outcome.warning.unwrap().causes
}

#[test]
fn the_marker_beats_an_earlier_start_and_two_markers_give_none() {
    let marked = json!({"origin": "task_initial", "created_by": "workflow_switch"});
    assert_eq!(
        original_of(&[(json!({}), Some(1)), (marked.clone(), Some(2))]),
        json!(["1", "marked"])
    );
    assert_eq!(
        original_of(&[(marked.clone(), Some(1)), (marked, Some(2))]),
        json!([null, "several_marked"])
    );
}

#[test]
fn a_legacy_task_has_the_earliest_session_that_no_switch_created() {
    let switch = (json!({"created_by": "workflow_switch"}), Some(0));
    let sessions = [switch.clone(), (json!({}), None), (json!({}), Some(9)), (json!({}), Some(5))];
    assert_eq!(original_of(&sessions), json!(["3", "earliest"]));
    assert_eq!(original_of(&[switch]), json!([null, "no_candidate"]));
}

#[test]
fn a_tie_is_never_broken() {
    assert_eq!(original_of(&[(json!({}), Some(5)), (json!({}), Some(5))]), json!([null, "tied"]));
}

#[test]
fn a_session_from_a_profile_switch_is_left_alone_with_a_warning() {
    let host = Host::new();
    host.store.create_session("task", "switched", "claude-acp");
    let session = host.named("switched");
    assert_eq!(block_on(session.initialize(&host.agent, Start::First, None)).warning, None);
    assert_eq!(
        untouched(&host, block_on(session.enter_step(&host.agent, &luna_max()))),
        [WarningCause::NotOriginal]
    );
    assert_eq!(host.kandevs_keys("switched"), json!({}));
}

#[test]
fn a_task_without_an_identifiable_original_gets_a_warning() {
    let host = Host::new();
    host.store.create_session("task", "second", "codex-acp");
    host.store.set_metadata("second", json!({"origin": "task_initial"}));
    assert_eq!(untouched(&host, host.enter(&luna_max())), [WarningCause::NoOriginal]);
}

#[test]
fn a_passthrough_session_is_not_configured() {
    let host = Host::new();
    host.store.set_passthrough("original");
    assert_eq!(untouched(&host, host.enter(&luna_max())), [WarningCause::Passthrough]);
}

#[test]
fn a_session_without_a_family_gets_a_warning() {
    let host = Host::prepared("", offered("sol", "high"), []);
    assert_eq!(untouched(&host, host.enter(&luna_max())), [WarningCause::NoFamily]);
}

#[test]
fn two_spellings_of_one_family_cancel_each_other() {
    let host = Host::new();
    let rules = ["codex", "codex-acp"]
        .map(|name| json!({"agent_name": name, "operation": "set", "model": "luna"}));
    assert_eq!(
        untouched(&host, host.enter(&step(json!(rules)))),
        [WarningCause::ConflictingRules(2)]
    );
}

#[test]
fn a_name_that_two_families_share_applies_to_neither() {
    let host = Host::new();
    let catalogue: Catalogue = Catalogue::builtin()
        .families()
        .iter()
        .cloned()
        .chain([Family::new("mine", "Codex", "Mine")])
        .collect();
    let session = Session::new(&host.store, &catalogue, "task", "original");
    assert_eq!(
        untouched(&host, block_on(session.enter_step(&host.agent, &luna_max()))),
        [WarningCause::AmbiguousName("codex".into())]
    );
}

#[test]
fn a_stored_step_with_an_invalid_action_warns() {
    let host = Host::new();
    let step: Step = serde_json::from_value(
        json!({"name": "Old", "events": {"on_enter": [{"type": "configure_session"}]}}),
    )
    .unwrap();
    assert_eq!(untouched(&host, host.enter(&step)), [WarningCause::InvalidRules]);
}
