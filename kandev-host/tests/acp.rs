//! The adapter, on a connection that the test owns, against the simulated agent's ACP.
#![cfg(test)]
#![cfg(feature = "acp")]

use std::io::{BufReader, pipe};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use blocking::Unblock;
use kandev_acp_model::{Capabilities, Field};
use kandev_host::acp::AcpSession;
use kandev_host::acp::agent_client_protocol::v1::ConnectionTo;
use kandev_host::acp::agent_client_protocol::v1::schema::SessionNotification;
use kandev_host::acp::agent_client_protocol::{self as sdk, ByteStreams, Client, UntypedMessage};
use kandev_session::{Agent, AgentError};
use kandev_testkit::conformance::check_agent;
use kandev_testkit::{Habit, Moment, SimulatedAgent, strategy};
use serde_json::json;

const PATIENT: Duration = Duration::from_secs(60);

fn connect(
    list: Capabilities,
    habits: &[Habit],
    timeout: Duration,
    test: impl AsyncFnOnce(&AcpSession, &ConnectionTo<sdk::Agent>),
) {
    let agent = habits.iter().cloned().fold(SimulatedAgent::new(list), SimulatedAgent::with);
    let ((agent_input, output), (input, agent_output)) = (pipe().unwrap(), pipe().unwrap());
    std::thread::spawn(move || agent.serve(BufReader::new(agent_input), agent_output));
    let slot: Arc<OnceLock<AcpSession>> = Arc::default();
    let observer = Arc::clone(&slot);
    let observe = async move |notification: SessionNotification, _| {
        observer.get().unwrap().observe(&notification);
        Ok(())
    };
    let client = Client.v1().on_receive_notification(observe, sdk::on_receive_notification!());
    let main = async |connection: ConnectionTo<sdk::Agent>| {
        let reply = connection
            .send_request(UntypedMessage::new("session/new", json!({}))?)
            .block_task()
            .await?;
        let session = AcpSession::new(connection.clone(), "session-1", &reply, timeout);
        test(slot.get_or_init(|| session), &connection).await;
        Ok(())
    };
    pollster::block_on(
        client.connect_with(ByteStreams::new(Unblock::new(output), Unblock::new(input)), main),
    )
    .unwrap();
}

fn first_call_fails(error: AgentError) -> [Habit; 1] {
    [Habit::FailsCall { call: 0, moment: Moment::Before, error }]
}

#[test]
fn the_adapter_conforms_with_each_kind_of_agent() {
    let kinds = [
        vec![],
        vec![Habit::NotifiesBeforeReply],
        vec![Habit::AcknowledgesWithoutList],
        vec![Habit::HasLegacyModels],
        vec![Habit::HasLegacyModels, Habit::NotifiesBeforeReply],
    ];
    for habits in kinds {
        connect(strategy::full_capabilities(), &habits, PATIENT, async |session, _| {
            check_agent(session).await.unwrap()
        });
    }
}

#[test]
fn a_grouped_model_option_with_another_id_is_the_model() {
    let groups = ["big", "small"].map(|group| json!({"group": group, "name": group, "options": [{"value": format!("{group}-1"), "name": "1"}]}));
    let list = json!([{"id": "engine", "name": "Engine", "category": "model", "type": "select", "currentValue": "big-1", "options": groups}]);
    connect(serde_json::from_value(list).unwrap(), &[], PATIENT, async |session, _| {
        let list = session.set(&Field::Model, "small-1").await.unwrap().unwrap();
        assert_eq!(list.value(&Field::Model), Some("small-1"));
        assert!(!list.model().unwrap().offers("small"));
    });
}

#[test]
fn an_update_from_the_agent_replaces_the_list_of_its_session_only() {
    connect(
        strategy::full_capabilities(),
        &[Habit::FallsBackTo("terra".into())],
        PATIENT,
        async |session, connection| {
            for (id, model) in [("another", "sol"), (session.id(), "terra")] {
                let prompt =
                    UntypedMessage::new("session/prompt", json!({"sessionId": id})).unwrap();
                connection.send_request(prompt).block_task().await.unwrap();
                assert_eq!(
                    session.capabilities().await.unwrap().unwrap().value(&Field::Model),
                    Some(model)
                );
            }
        },
    );
}

#[test]
fn silence_is_a_timeout() {
    connect(
        strategy::full_capabilities(),
        &first_call_fails(AgentError::TimedOut),
        Duration::from_millis(50),
        async |session, _| {
            assert_eq!(session.set(&Field::Model, "luna").await, Err(AgentError::TimedOut));
        },
    );
}

#[test]
fn a_malformed_list_is_not_taken_for_an_empty_one() {
    connect(
        strategy::full_capabilities(),
        &first_call_fails(AgentError::Unreadable("oops".into())),
        PATIENT,
        async |session, _| {
            assert!(matches!(
                session.set(&Field::Model, "luna").await,
                Err(AgentError::Unreadable(_))
            ));
            assert_eq!(session.capabilities().await, Ok(Some(strategy::full_capabilities())));
        },
    );
}

#[test]
fn an_agent_that_exits_is_gone_for_every_later_call() {
    connect(
        strategy::full_capabilities(),
        &first_call_fails(AgentError::Disconnected(String::new())),
        PATIENT,
        async |session, _| {
            for _ in 0..2 {
                assert!(matches!(
                    session.set(&Field::Model, "luna").await,
                    Err(AgentError::Disconnected(_))
                ));
            }
        },
    );
}

#[test]
fn an_agent_with_no_way_to_set_a_model_refuses() {
    connect(Capabilities::default(), &[], PATIENT, async |session, _| {
        assert_eq!(
            session.set(&Field::Model, "luna").await,
            Err(AgentError::Refused("method not found".into()))
        );
    });
}

#[test]
fn a_missing_login_is_no_refusal_of_the_value() {
    let error = AgentError::Unavailable("log in".into());
    connect(
        strategy::full_capabilities(),
        &first_call_fails(error.clone()),
        PATIENT,
        async |session, _| {
            assert_eq!(session.set(&Field::Model, "luna").await, Err(error));
        },
    );
}

#[test]
fn one_unreadable_option_does_not_hide_the_others() {
    connect(Capabilities::default(), &[], PATIENT, async |_, connection| {
        let list = |options| {
            AcpSession::new(connection.clone(), "id", &json!({"configOptions": options}), PATIENT)
        };
        let options = json!([{"id": "odd", "type": "select", "currentValue": null}, {"id": "model", "type": "select", "currentValue": "sol"}]);
        assert_eq!(
            list(options).capabilities().await.unwrap().unwrap().current().to_string(),
            "model=sol"
        );
        assert!(matches!(list(json!(7)).capabilities().await, Err(AgentError::Unreadable(_))));
    });
}
