//! The promises of [`Agent`].

use kandev_acp_model::{Capabilities, Field};
use kandev_session::{Agent, AgentError};

use super::{Broken, Verdict, expect};

/// Checks a transport whose agent offers at least two models, a real one or
/// [`SimulatedAgent::serve`](crate::SimulatedAgent::serve). It sends no prompt and never a
/// permission, and ends on the model that it found.
///
/// The transport must see the agent's list. It may acknowledge calls without one.
pub async fn check_agent(agent: &impl Agent) -> Result<(), Broken> {
    let (original, other) = match two_models(agent).await {
        Ok(models) => models,
        failure => return Broken::among([("the agent's list is known", failure.map(drop))]),
    };
    Broken::among([
        ("an option can be set, and the list follows", options_are_set(agent).await),
        (
            "the model can be set, and the list follows",
            check_set(agent, &Field::Model, &other).await,
        ),
        (
            "a value that is in effect can be set again",
            check_set(agent, &Field::Model, &other).await,
        ),
        ("a refusal is reported as one, and changes nothing", refusal_is_reported(agent).await),
        ("calls work after a refusal", check_set(agent, &Field::Model, &original).await),
    ])
}

async fn list(agent: &impl Agent) -> Verdict<Capabilities> {
    Ok(agent.capabilities().await?.ok_or("`capabilities` gave no list")?)
}

/// The current model, and another that the agent offers.
async fn two_models(agent: &impl Agent) -> Verdict<(String, String)> {
    let list = list(agent).await?;
    let model = list.model().ok_or("the list has no model")?;
    let other = model.choices.iter().find(|choice| choice.value != model.current_value);
    let other = other.ok_or("the list has no second model")?;
    Ok((model.current_value.clone(), other.value.clone()))
}

/// Sets a field, and checks that the list and the reply show the new value.
async fn check_set(agent: &impl Agent, field: &Field, value: &str) -> Verdict {
    let reply = agent.set(field, value).await?;
    let after = list(agent).await?;
    expect(&format!("`{}` afterwards", field.name()), after.value(field), Some(value))?;
    match reply {
        Some(reply) => expect(
            "the values in the reply, which is the complete list",
            reply.current(),
            after.current(),
        ),
        None => Ok(()),
    }
}

/// Sets each option to another value and back. Permissions are left alone.
async fn options_are_set(agent: &impl Agent) -> Verdict {
    let list = list(agent).await?;
    for option in list.other_options() {
        if option.is_permission() || !option.offers(&option.current_value) {
            continue;
        }
        let field = Field::option(&option.id);
        if let Some(other) =
            option.choices.iter().find(|choice| choice.value != option.current_value)
        {
            check_set(agent, &field, &other.value).await?;
        }
        check_set(agent, &field, &option.current_value).await?;
    }
    Ok(())
}

async fn refusal_is_reported(agent: &impl Agent) -> Verdict {
    let before = list(agent).await?.current();
    match agent.set(&Field::option("no such option"), "value").await {
        Err(AgentError::Refused(_)) => {
            expect("the values afterwards", list(agent).await?.current(), before)
        }
        Err(other) => Err(format!("an unknown option gave {other:?}").into()),
        Ok(_) => Err("setting an unknown option succeeded".into()),
    }
}
