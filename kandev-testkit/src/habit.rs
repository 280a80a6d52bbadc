//! The ways in which the simulated agent can be told to behave.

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
        /// The options under that model. An option that no longer offers its old value takes the current value
        /// given here.
        options: Capabilities,
    },
    /// A model switch returns every option but permissions and a provider to its default.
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
    /// Calls for this one model succeed and change nothing.
    IgnoresModel(String),
    /// Replies have no option list, as with Kandev's transport.
    AcknowledgesWithoutList,
    /// A single call fails. Over ACP, a timeout is silence, and a lost connection ends the agent.
    FailsCall {
        /// The call's number, counted from 0 over the agent's life.
        call: usize,
        /// Whether the call takes effect first.
        moment: Moment,
        /// How the call fails.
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
    /// Like [`Self::OpensWithoutList`], but for a session that is reopened; `session/load` then replies `null`.
    ReopensWithoutList(Option<Moment>),
    /// An option's value decides which models are listed, as a provider does. Its other values list
    /// the starting models. A model that leaves the list gives way to the first.
    OptionListsModels {
        /// The option's id.
        option: String,
        /// The option's value.
        value: String,
        /// The models that are listed while the option has that value.
        models: Vec<String>,
    },
    /// The older `session/set_model` takes any name, as in Gemini.
    TakesUnlistedModels,
    /// No list has the model, and the older call takes any, as in Copilot with one model.
    ListsNoModels,
    /// Each turn reports usage, and costs this many US cents.
    CostsCents(u32),
    /// A reopened conversation's cost goes on from this many cents, and not from zero.
    ReopensAtCents(u32),
    /// Over ACP, a `config_option_update` comes 30 ms after each reply to a set.
    NotifiesAfterReply,
    /// Over ACP, a turn's `usage_update` comes 30 ms after its reply.
    ReportsUsageLate,
    /// Over ACP, sessions are refused with -32000 until `authenticate` names this method.
    NeedsLogin(String),
    /// Over ACP, `session/resume` is offered and fails, while `session/load` works.
    FailsResume,
    /// Over ACP, only a client that declares `parameterizedModelPicker` gets options, as from Cursor.
    NeedsModelPicker,
    /// Over ACP, `session/close` is offered.
    OffersClose,
    /// Over ACP, a permission request can only be rejected for always.
    OnlyRejectsAlways,
    /// Over ACP, an answer is two messages, each with a `messageId`: `Working.`, and the settings.
    AnswersInTwoMessages,
    /// Over ACP, the agent claims this version of the protocol.
    SpeaksVersion(u16),
    /// Over ACP, the first turn is silent until it is cancelled.
    StallsUntilCancelled,
    /// Over ACP, no turn ever ends.
    StallsForGood,
    /// Over ACP, the answer to a prompt is a line without an end.
    WritesEndlessLine,
    /// Over ACP, each message has the escape sequence of a terminal's title before it.
    WritesTitle,
    /// Over ACP, each reply holds half of a surrogate pair.
    WritesLoneSurrogate,
    /// Over ACP, each result has `"error": null` beside it.
    WritesNullError,
    /// Over ACP, a line that isn't UTF-8 comes before each message.
    WritesBinaryLine,
    /// Over ACP, each turn is logged to standard error as a line of JSON: its `session`, its `prompt`,
    /// and the `model` and `config_options` that served it.
    LogsTurns,
    /// Over ACP, session ids begin with this, so that those of several processes can differ.
    PrefixesSessions(String),
    /// Over ACP, each prompt's reply has tokens: 100 in, 50 out and 600 read from the cache. It also has 30 written to the
    /// cache, or 900 on another model than the last turn's.
    ReportsTokens,
    /// Each turn on a model fails, as when that is out of quota. Over ACP, the agent logs why.
    FailsTurnsOn {
        /// The model.
        model: String,
        /// Whether the agent writes some text first.
        after_output: bool,
    },
    /// A model is selected and listed, and another answers for it, which only the turn's `_meta` says.
    ServesWithOther {
        /// The selected model.
        model: String,
        /// The model that answers.
        other: String,
    },
    /// Each turn ends with this stop reason.
    StopsWith(String),
    /// Each turn reports 450,000 tokens in a window of 200,000.
    OverflowsContext,
    /// A permission mode changes the model, as Claude's `plan` can.
    ModeChangesModel {
        /// The mode.
        mode: String,
        /// The model that results.
        model: String,
    },
    /// The agent dies when it is asked for this model.
    DiesOnModel(String),
    /// Over ACP, these modes are listed in the older `modes` field, and any is taken.
    HasLegacyModes(Vec<String>),
    /// Over ACP, `session/load` is offered and fails.
    FailsToReopen,
    /// Over ACP, a cancelled turn still writes some text, 30 ms later, before it ends.
    AnswersAfterCancel,
    /// Over ACP, each answer ends with the names of the session's MCP servers.
    NamesMcpServers,
    /// As an `Agent`, replies have no list, and the one that the host holds is this many changes old, as in Kandev's server.
    /// A restart is a change. See [`SimulatedAgent::catch_up`](crate::SimulatedAgent::catch_up).
    ListLags(usize),
    /// Over ACP, each turn announces this model before its answer, and the selected one again after it.
    AnswersOn(String),
}
