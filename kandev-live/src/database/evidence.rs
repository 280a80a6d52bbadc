//! What Kandev's rows say of one turn, and which of them to believe.

use std::borrow::Cow;
use std::time::SystemTime;

use kandev_host::rows::Row;
use kandev_session::{Cost, Tokens};
use serde::Deserialize;
use serde_json::Value;

use super::query::{END, FIRST_NUMBER, FIRST_TEXT, TIME};
use super::task_log::{Author, StepKey, Turn};
use super::{filled, text};

const SUBCENTS_IN_A_DOLLAR: f64 = 10_000.0;

// The text columns of each kind of row, as `query` selects them.
const TURN_SESSION_ID: usize = FIRST_TEXT + 1;
const TURN_METADATA: usize = FIRST_TEXT + 2;
const TURN_ANSWER_METADATA: usize = FIRST_TEXT + 3;
const USAGE_SESSION_ID: usize = FIRST_TEXT + 1;
const USAGE_AGENT_TYPE: usize = FIRST_TEXT + 2;
const USAGE_MODEL: usize = FIRST_TEXT + 3;
const USAGE_COST_SOURCE: usize = FIRST_TEXT + 4;
const MESSAGE_AUTHOR_TYPE: usize = FIRST_TEXT + 1;
const MESSAGE_TYPE: usize = FIRST_TEXT + 2;
const MESSAGE_CONTENT: usize = FIRST_TEXT + 4;

#[derive(Default, Deserialize)]
#[serde(default)]
struct TurnMetadata {
    workflow_step_id_at_start: Option<String>,
    agent_type: Option<String>,
    model: Option<String>,
    runtime_config_snapshot: Option<Snapshot>,
    prompt_usage: Option<PromptUsage>,
    /// Kandev opens such a turn as it restarts an agent.
    lifecycle_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PromptUsage {
    total_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    model: Option<String>,
    mode: Option<String>,
    config_options: Option<Vec<Setting>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Setting {
    id: String,
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MessageMetadata<'a> {
    model: Option<String>,
    auto_start: bool,
    /// In a `model_selection_warning`, the model that the agent was started on.
    effective_model: Option<String>,
    /// Whether the message is a warning about a step's rule.
    pub(super) workflow_session_config: bool,
    #[serde(borrow)]
    pub(super) workflow_step_id: Option<Cow<'a, str>>,
}

pub(super) fn parsed<'a, T: Deserialize<'a> + Default>(json: Option<&'a str>) -> T {
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn known(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

/// The tokens of one usage row.
#[derive(Clone)]
struct UsedTokens {
    /// Input, output, thought, cache reads and cache writes.
    counts: [u64; 5],
    /// The row's total, unless that is just Kandev's sum of the counts.
    total: Option<u64>,
}

/// The rows of one turn, in any order.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    turn: Turn,
    /// False for usage that has outlived its turn, whose session is deleted.
    has_turn_row: bool,
    pub(super) started_at: Option<SystemTime>,
    pub(super) completed_at: Option<SystemTime>,
    is_restart: bool,
    /// Kandev writes this after the turn's end, when the next step's rule may have run.
    model_afterwards: Option<String>,
    /// The model of each usage row, which is empty if the row names none.
    used_models: Vec<String>,
    /// An entry for each usage row that has tokens.
    used_tokens: Vec<UsedTokens>,
    /// The total that the agent has reported last.
    reported_total: Option<u64>,
    first_usage_at: Option<SystemTime>,
    has_answer: bool,
    answered_model: Option<String>,
    prompted_at: Option<SystemTime>,
    first_notice_at: Option<SystemTime>,
    /// What the agent was started on, since its profile's model wasn't offered.
    substituted_model: Option<String>,
    /// The guard's line in the chat.
    correction: Option<String>,
    /// Whether the guard has held the prompt.
    is_held: bool,
}

fn keep_earliest(earliest: &mut Option<SystemTime>, time: Option<SystemTime>) {
    if let Some(time) = time
        && earliest.is_none_or(|earliest| time < earliest)
    {
        *earliest = Some(time);
    }
}

impl Evidence {
    pub(super) fn add_turn(&mut self, row: &dyn Row) {
        let metadata: TurnMetadata = parsed(row.text(TURN_METADATA));
        let snapshot = metadata.runtime_config_snapshot.unwrap_or_default();
        let turn = &mut self.turn;
        turn.session = text(row, TURN_SESSION_ID);
        turn.step = known(metadata.workflow_step_id_at_start).map(StepKey::Id);
        turn.family = known(metadata.agent_type).or(turn.family.take());
        turn.intended_model = known(snapshot.model);
        for setting in snapshot.config_options.into_iter().flatten() {
            if let Value::String(value) = setting.value {
                turn.options.insert(setting.id, value);
            }
        }
        turn.mode = known(snapshot.mode).or(turn.options.remove("mode"));
        self.started_at = row.time(TIME);
        self.completed_at = row.time(END);
        self.has_turn_row = true;
        self.is_restart = metadata.lifecycle_only;
        self.reported_total = metadata.prompt_usage.and_then(|usage| usage.total_tokens);
        self.model_afterwards = known(metadata.model);
        let answer = row.text(TURN_ANSWER_METADATA);
        self.has_answer = answer.is_some();
        self.answered_model = known(parsed::<MessageMetadata<'_>>(answer).model);
    }

    pub(super) fn add_usage(&mut self, row: &dyn Row) {
        let numbers: [Option<u64>; 12] =
            std::array::from_fn(|index| row.integer(FIRST_NUMBER + index)?.try_into().ok());
        let [input, output, thought, read, written, total, subcents, is_estimated, rates @ ..] =
            numbers;
        let turn = &mut self.turn;
        if turn.session.is_empty() {
            turn.session = text(row, USAGE_SESSION_ID);
        }
        turn.family = turn.family.take().or_else(|| filled(row, USAGE_AGENT_TYPE));
        self.used_models.push(text(row, USAGE_MODEL));
        keep_earliest(&mut self.first_usage_at, row.time(TIME));

        let counts = [input, output, thought, read, written].map(Option::unwrap_or_default);
        // Kandev writes zeros for an agent that reports only a cost.
        if counts != [0; 5] {
            let total = total.filter(|&total| total > 0 && total != Tokens::new(counts).total());
            self.used_tokens.push(UsedTokens { counts, total });
        }
        let source = row.text(USAGE_COST_SOURCE);
        if let Some(subcents) = subcents
            && (subcents > 0 || source.is_some_and(|source| source != "unpriced"))
        {
            let earlier = turn.cost.as_ref().map_or(0.0, Cost::amount);
            turn.cost = Cost::new(earlier + subcents as f64 / SUBCENTS_IN_A_DOLLAR, "USD");
            turn.is_estimate |= source != Some("provider_reported") || is_estimated > Some(0);
        }
        if let [Some(input), Some(output), read, written] = rates {
            // A model without a price for its cache pays for those tokens as for any input.
            let rates = [input, output, read.unwrap_or(input), written.unwrap_or(input)];
            turn.rates = Some(rates.map(|rate| rate as f64));
        }
    }

    pub(super) fn add_message(&mut self, row: &dyn Row, metadata: &MessageMetadata<'_>) {
        let content = row.text(MESSAGE_CONTENT).unwrap_or_default();
        if row.text(MESSAGE_AUTHOR_TYPE) == Some("user") {
            keep_earliest(&mut self.prompted_at, row.time(TIME));
            self.turn.is_automatic |= metadata.auto_start;
        } else if row.text(MESSAGE_TYPE) == Some("message") {
            // Of the agent's messages, the query selects only those that begin with the guard's line.
            self.correction = content.lines().next().map(str::to_owned);
        } else {
            keep_earliest(&mut self.first_notice_at, row.time(TIME));
            self.is_held |= content.contains("error: kandev-workflow: ");
            if let Some(model) = known(metadata.effective_model.clone()) {
                self.substituted_model = Some(model);
            }
        }
    }

    /// The turn and its time; `None` if no prompt has reached an agent in it.
    ///
    /// A notice, such as a warning or that of a context reset, opens a turn that the next prompt joins. The turn's step
    /// and settings are then out of date, and are left out.
    pub(super) fn conclude(mut self) -> Option<(Option<SystemTime>, Turn)> {
        let is_opened_by_notice = self.first_notice_at.is_some()
            && (self.prompted_at.is_none() || self.first_notice_at < self.prompted_at);
        let is_only_notice = is_opened_by_notice && self.prompted_at.is_none() && !self.has_answer;
        let looks_unprompted =
            !self.has_turn_row || self.is_restart || self.is_held || is_only_notice;
        if self.used_models.is_empty() && looks_unprompted {
            return None;
        }
        let mut turn = std::mem::take(&mut self.turn);
        let mut at = self.started_at.or(self.first_usage_at);
        if is_opened_by_notice {
            at = self.prompted_at.or(self.first_usage_at).or(at);
            turn.step = None;
            turn.intended_model = None;
            turn.mode = None;
            turn.options.clear();
        }
        turn.is_dated_by_its_end = !self.has_turn_row;
        self.add_tokens_to(&mut turn);
        let corrected_model = self.apply_correction(&mut turn);
        self.settle_model(&mut turn, corrected_model);
        Some((at, turn))
    }

    fn add_tokens_to(&self, turn: &mut Turn) {
        // The agent's last total belongs to the last usage row, so it is of use only where there is no other.
        let reported_total = match self.reported_total {
            Some(total) if total > 0 && self.used_tokens.len() == 1 => Some(total),
            _ => None,
        };
        for used in &self.used_tokens {
            let tokens = Tokens::reported(
                used.counts,
                used.total.or(reported_total),
                turn.family.as_deref(),
            );
            turn.tokens = Tokens::sum(turn.tokens, Some(tokens));
        }
    }

    /// Gives the turn the mode and the options that the guard has set, and returns the model that it has set.
    fn apply_correction(&self, turn: &mut Turn) -> Option<String> {
        let line = self.correction.as_deref()?;
        let mut corrected_model = None;
        for (name, value) in corrections(line) {
            match name {
                None => corrected_model = Some(value.to_owned()),
                Some("mode") => turn.mode = Some(value.to_owned()),
                Some(id) => {
                    turn.options.insert(id.to_owned(), value.to_owned());
                }
            }
        }
        corrected_model
    }

    /// Decides which model the turn ran on, and who chose it.
    fn settle_model(mut self, turn: &mut Turn, corrected_model: Option<String>) {
        let expected = corrected_model.clone().or_else(|| turn.intended_model.clone());

        self.used_models.retain(|model| !model.is_empty());
        // If a turn has used several models, one that nobody expected comes first.
        self.used_models.sort_by_key(|model| Some(model) == expected.as_ref());
        let mut used_models = self.used_models.into_iter();
        turn.model = used_models
            .next()
            .or(self.answered_model)
            .or_else(|| self.substituted_model.clone())
            .or_else(|| expected.clone())
            .or(self.model_afterwards);
        turn.other_models =
            used_models.filter(|model| Some(model) != turn.model.as_ref()).collect();
        if expected.is_some() && turn.model != expected {
            // A change of model may reset the options.
            turn.options.clear();
        }
        if turn.model.is_some() && turn.model == corrected_model {
            turn.author = Some(Author::Policy);
        } else if turn.model.is_some() && turn.model == self.substituted_model {
            turn.author = Some(Author::Agent);
        }
    }
}

/// Each option's id, or `None` for the model, and its new value, from a line of the guard's such as
/// "the model is set to 'sol' in place of 'luna', and 'effort' is set to 'high' in place of 'low'".
fn corrections(line: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    const VERB: &str = " is set to '";
    line.match_indices(VERB).filter_map(|(verb_start, _)| {
        let (value, _) = line[verb_start + VERB.len()..].split_once('\'')?;
        let id =
            line[..verb_start].strip_suffix('\'').and_then(|before| before.rsplit('\'').next());
        Some((id, value))
    })
}
