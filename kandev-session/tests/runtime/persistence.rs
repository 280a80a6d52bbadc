//! What survives, and what happens when the store fails.

use kandev_acp_model::Catalogue;
use kandev_session::{Outcome, Session, SessionRecord, Start, WarningCause};
use kandev_testkit::{FaultyStore, MemoryStore, Moment, SimulatedAgent};
use pollster::block_on;
use serde_json::{Value, json};

use crate::host::*;

/// Runs an operation on a store that fails one call, and gives the one cause and the number of calls.
fn failing(
    host: &Host,
    call: usize,
    operation: impl AsyncFnOnce(Session<'_, FaultyStore<MemoryStore>>) -> Outcome,
) -> (Outcome, usize) {
    let store = FaultyStore::new(host.store.clone()).failing(call, Moment::Before);
    (
        block_on(operation(Session::new(&store, Catalogue::builtin(), "task", "original"))),
        store.calls(),
    )
}

#[test]
fn set_values_survive_a_new_process_or_a_context_reset() {
    let host = Host::new();
    let _ = host.pass(&luna_max());
    assert_eq!((host.restart().warning, host.current().as_str()), (None, "model=luna, effort=max"));
}

#[test]
fn restored_values_survive_a_change_of_the_profile_and_of_the_defaults() {
    let mut host = Host::new();
    let _ = host.pass(&luna_max());
    let _ = host.pass(&restore());
    host.agent = SimulatedAgent::new(offered("terra", "low"));
    assert_eq!((host.restart().warning, host.current().as_str()), (None, "model=sol, effort=high"));
}

#[test]
fn the_snapshot_is_never_replaced() {
    let mut host = Host::new();
    let snapshot = host.snapshot();
    host.agent = SimulatedAgent::new(offered("terra", "low"));
    assert!(message(&host.initialize(Start::First)).contains("from `sol` to `terra`"));
    let _ = host.pass(&luna_max());
    let _ = block_on(host.session().choose(&host.agent, &choice(json!({"model": "terra"}))));
    assert_eq!(host.snapshot(), snapshot);
}

#[test]
fn a_resume_never_captures_a_snapshot() {
    let host = Host::unstarted();
    assert_eq!(host.restart().warning, None);
    assert_eq!(host.kandevs_keys("original"), json!({"origin": "task_initial"}));
}

#[test]
fn deleting_the_session_deletes_its_snapshot() {
    let host = Host::new();
    host.store.delete_session("original");
    host.store.create_session("task", "original", "codex-acp");
    assert_eq!(host.enter(&restore()).warning.unwrap().causes, [WarningCause::NoSnapshot]);
}

#[test]
fn replay_puts_overrides_over_the_providers_report_and_leaves_other_keys() {
    let host = Host::new();
    host.put("runtime_config", json!({"model": "terra", "mode": "plan", "config_options": {"effort": "low", "mode": "plan", "old": "x", "odd": 1}}));
    host.put("runtime_config_overrides", json!({"model": "luna"}));
    host.put("acp_model_state", json!({"models": [null]}));
    let before = host.kandevs_keys("original");
    assert_eq!(host.restart().warning, None);
    assert_eq!(
        (host.calls(), host.kandevs_keys("original")),
        (vec!["model=luna".to_owned(), "effort=low".to_owned()], before)
    );
}

#[test]
fn a_set_makes_a_call_for_each_field_one_read_and_one_write() {
    let host = Host::new();
    let (outcome, store_calls) = failing(&host, usize::MAX, async |session| {
        session.enter_step(&host.agent, &luna_max()).await
    });
    assert_eq!((outcome.warning, host.calls().len(), store_calls), (None, 2, 2));
}

#[test]
fn a_live_change_that_cannot_be_stored_may_not_survive_a_restart() {
    let host = Host::new();
    let (outcome, _) =
        failing(&host, 1, async |session| session.enter_step(&host.agent, &luna_max()).await);
    assert!(outcome.warning.unwrap().message.contains("may not survive a restart"));
    assert_eq!(host.current(), "model=luna, effort=max");
}

#[test]
fn a_store_that_cannot_be_read_changes_nothing() {
    let host = Host::new();
    let (outcome, _) =
        failing(&host, 0, async |session| session.enter_step(&host.agent, &luna_max()).await);
    assert!(matches!(outcome.warning.unwrap().causes[..], [WarningCause::StoreUnreadable(_)]));
    assert!(host.calls().is_empty());
}

#[test]
fn a_snapshot_or_a_recording_that_cannot_be_stored_is_reported() {
    let host = Host::unstarted();
    let (outcome, _) =
        failing(&host, 1, async |session| session.record_step(&luna_max(), Start::First).await);
    assert!(matches!(outcome.warning.unwrap().causes[..], [WarningCause::NotRecorded(_)]));
    let (outcome, _) = failing(&host, 1, async |session| {
        session.initialize(&host.agent, Start::First, None).await
    });
    assert!(matches!(outcome.warning.unwrap().causes[..], [WarningCause::SnapshotNotStored(_)]));
}

#[test]
fn the_snapshot_schema_accepts_exactly_the_trustworthy_snapshots() {
    let schema = jsonschema::validator_for(&kandev_rules::schema::snapshot()).unwrap();
    let models = [None, Some(json!(null)), Some(json!("")), Some(json!("sol")), Some(json!(1))];
    let options = [
        None,
        Some(json!(null)),
        Some(json!({})),
        Some(json!({"a": ""})),
        Some(json!({"a": 1})),
        Some(json!([])),
    ];
    for (model, options) in
        models.iter().flat_map(|model| options.iter().map(move |options| (model, options)))
    {
        let fields = [("model", model), ("config_options", options)].into_iter();
        let snapshot: Value =
            fields.filter_map(|(key, value)| Some((key, value.clone()?))).collect();
        let record =
            SessionRecord::new("id", &json!({"original_effective_config": snapshot}), &Value::Null)
                .unwrap();
        assert_eq!(schema.is_valid(&snapshot), record.snapshot().is_some(), "{snapshot}");
    }
}

#[test]
fn the_places_of_format_0_4_are_read() {
    use kandev_session::{SessionRecord, Stage};

    let stored: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/0.4-places.json")).unwrap();
    let place = |id: &str| {
        let place = SessionRecord::new(id, &stored[id], &serde_json::Value::Null).unwrap().place;
        (place.stage, place.has_prompted, place.is_helper)
    };
    assert_eq!(place("chosen"), (Stage::Chosen, true, false));
    assert_eq!(place("arrived"), (Stage::Arrived, false, false));
    assert_eq!(place("helper"), (Stage::Entered, false, true));
}
