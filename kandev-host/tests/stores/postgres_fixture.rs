//! What format 0.3 stored in PostgreSQL opens whole, and can be written to.

use kandev_acp_model::Field;
use kandev_session::{Event, EventCause, Recorded, TaskStore, Totals};
use serde_json::{Value, json};

use crate::common::setting;
use crate::postgres::Postgres;
use crate::{Fixture, block_on};

fn stored_by_0_3() -> Postgres {
    let fixture = Postgres::empty();
    fixture.execute(include_str!("../fixtures/0.3-postgres.sql"));
    fixture
}

fn causes(history: &[Recorded]) -> Value {
    history.iter().map(|recorded| json!(recorded.event.cause)).collect()
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn opens_what_version_0_3_wrote() {
    let store = stored_by_0_3().any();
    let sessions = block_on(store.load("fixture")).unwrap();
    let [session] = &sessions[..] else { panic!("{sessions:?}") };
    assert!(session.is_primary);
    assert_eq!(session.conversation(), Some("session-1"));
    assert_eq!(session.place.step_name.as_deref(), Some("Release"));
    assert_eq!(session.effective().to_string(), "model=gpt-6-luna", "a fallback is no override");

    let history = block_on(store.history("fixture")).unwrap();
    assert_eq!(
        causes(&history),
        json!([
            "start", "rule", "prompt", "enforce", "enforce", "enforce", "prompt", "replay",
            "enforce", "held"
        ])
    );
    assert_eq!(
        json!(history[4].event.changes),
        json!([{"field": "model", "from": "gpt-6-luna", "to": "gpt-5.6-sol"}])
    );
    let warning = |index: usize| history[index].event.warning.as_deref().unwrap();
    assert!(warning(5).contains("runs on the fallback `gpt-5.6-sol`"));
    assert!(warning(9).contains("the policy requires `gpt-7`"));

    let mut booked = Vec::new();
    for total in Totals::of(&history, &sessions).as_slice() {
        booked.push(json!([total.model, total.cost, total.tokens.unwrap().cache_write]));
    }
    let cost = json!({"amount": 0.02, "currency": "USD"});
    assert_eq!(booked, [json!(["gpt-6-luna", cost, 30]), json!(["gpt-5.6-sol", cost, 900])]);
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_write_keeps_all_else_that_version_0_3_wrote() {
    let fixture = stored_by_0_3();
    let store = fixture.with_history();
    let session_id = block_on(store.load("fixture")).unwrap().remove(0).id;
    let mut expected = fixture.stored(&session_id);
    expected["runtime_config_overrides"]["model"] = json!("gpt-5.6-luna");

    let mut patch = setting(Field::Model, "gpt-5.6-luna");
    block_on(store.save(&session_id, patch.record(Event::new(EventCause::Choice, None)))).unwrap();

    assert_eq!(fixture.stored(&session_id), expected);
    let history = block_on(store.history("fixture")).unwrap();
    assert_eq!(causes(&history[9..]), json!(["held", "choice"]));
}
