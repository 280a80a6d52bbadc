//! The switches of the simulated agent.

use kandev_acp_model::{Capabilities, Field};
use kandev_session::AgentError;
use serde::{Deserialize, Serialize};

/// When an injected failure strikes; or, of an update, whether it comes before or after the reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// Before the call takes effect.
    Before,
    /// After it took effect, so that only the answer is lost.
    After,
}

/// Something that real agents and transports do, switched on with
/// [`SimulatedAgent::with`](crate::SimulatedAgent::with).
///
/// In JSON it is its name in snake case, or an object with that one key and its fields inside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Habit {
    /// Options come and go with the model, as in Codex and Claude.
    ModelOffers {
        /// The model.
        model: String,
        /// What it offers. An option whose value it lacks takes the current value given here.
        options: Capabilities,
    },
    /// A model switch returns every option but the permission mode to its default.
    SwitchResetsOptions,
    /// A model switch changes the permission mode, as in Claude.
    SwitchChangesMode {
        /// The model switched to.
        model: String,
        /// The mode that results.
        mode: String,
    },
    /// The starting model leaves the list at the first switch, as Codex's configured one does.
    SwitchUnlistsStartingModel,
    /// An unlisted model is taken for a listed one that it contains, as in Claude.
    MatchesModelsLoosely,
    /// A listed value is refused, as in Claude when the API lacks the model.
    Refuses {
        /// The field.
        field: Field,
        /// The value.
        value: String,
        /// The error's text.
        message: String,
    },
    /// Calls for this field succeed and change nothing.
    Ignores(Field),
    /// Replies have no option list, as with Kandev's transport.
    AcknowledgesWithoutList,
    /// One call fails. Over ACP, a timeout is silence, and a lost connection ends the agent.
    FailsCall {
        /// Its number, counted from 0 over the agent's life.
        call: usize,
        /// Whether it takes effect first.
        moment: Moment,
        /// How it fails.
        error: AgentError,
    },
    /// Over ACP, a `config_option_update` comes before each reply, as from Codex.
    NotifiesBeforeReply,
    /// Over ACP, models are only in the older `models` field, and set with `session/set_model`.
    HasLegacyModels,
    /// Over ACP, neither `session/load` nor `session/resume` is offered.
    CannotReopen,
    /// Over ACP, each prompt asks for a permission, and its answer tells what was decided.
    AsksPermission,
    /// Over ACP, each prompt makes the agent fall back to this model by itself.
    FallsBackTo(String),
    /// Over ACP, a session opens without its options. They come as an update, or not at all.
    OpensWithoutList(Option<Moment>),
    /// The same, only for a session that is reopened; `session/load` then replies `null`.
    ReopensWithoutList(Option<Moment>),
}
