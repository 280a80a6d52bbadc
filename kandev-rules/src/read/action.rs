//! Reads a `configure_session` action.

use kandev_acp_model::Quoted;

use super::Reader;
use super::types::{not_text, wrong_type};
use crate::format::OPERATIONS;
use crate::path::Place;
use crate::syntax::Node;
use crate::syntax::keys::Seen;
use crate::{Code, Operation, Problem, Rule, RuleError, Rules, Settings, nearest};

const SETTINGS_KEYS: [&str; 2] = ["model", "config_options"];

/// Advice for a map that lacks `wanted` but has a key that looks like it.
fn misspelt(map: &Node, wanted: &str) -> Option<String> {
    let mut keys = map.entries().iter().map(|(key, _)| key.written());
    let is_like = |key: &&str| {
        let is_part = key.len() >= 4 && wanted.split('_').any(|part| part == *key);
        *key != wanted && (is_part || nearest(key, [wanted]).is_some())
    };
    keys.find(is_like).map(|key| format!("did you mean `{wanted}` for {}?", Quoted(key)))
}

/// A faster `str::trim`: a text that starts and ends with visible ASCII needs no decoding.
#[inline]
fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

/// A rule's map, and the values in it.
struct RuleFields<'a> {
    map: &'a Node,
    operation: Option<&'a Node>,
    model: Option<&'a Node>,
    options: Option<&'a Node>,
}

fn rule_problem(error: &RuleError) -> Problem {
    let code = match error {
        RuleError::NothingToSet => Code::EmptySet,
        RuleError::TooManyOptions => Code::LimitExceeded,
        _ => Code::MissingValue,
    };
    Problem::new(code, error.to_string())
}

/// Why an action has no rules to read. `list` is what stands under `config.rules`.
fn no_rules(action: &Node, config: Option<&Node>, list: Option<&Node>) -> Problem {
    if let Some(list) = list
        && !list.is_list()
    {
        return wrong_type("`rules`", list, "a list").help("start each rule with `- `");
    }
    let help = match config {
        None if action.entry("rules").is_some() => Some("put `rules` under `config`".to_owned()),
        None => misspelt(action, "config"),
        Some(config) => misspelt(config, "rules"),
    };
    let help =
        help.unwrap_or_else(|| "add one under `config.rules`, or remove the action".to_owned());
    Problem::new(Code::EmptyRules, "`configure_session` has no rules").help(help)
}

impl Reader {
    /// An action's rules, if it has some and all are valid.
    pub(super) fn rules(&mut self, place: Place<'_>, action: &Node) -> Option<Rules> {
        let config = action.get("config");
        if config.is_some_and(|config| !config.is_map()) {
            // The check of field types has reported this.
            return None;
        }
        let place = place.key("config");
        let list = config.and_then(|config| config.get("rules"));
        let items = list.map_or(&[][..], Node::items);
        if items.is_empty() {
            let problem = no_rules(action, config, list);
            self.report_key(place, config.unwrap_or(action), "rules", problem);
            return None;
        }
        let place = place.key("rules");
        let mut rules = Vec::with_capacity(items.len().min(crate::limits::FAMILIES));
        let mut names = Seen::default();
        for (index, item) in items.iter().enumerate() {
            if self.has_given_up {
                break;
            }
            let rule = self.rule(place.index(index), item);
            let name = item.get("agent_name").and_then(Node::as_string).map_or("", trimmed);
            if !name.is_empty() && names.repeats(name) {
                let problem = Problem::new(
                    Code::DuplicateAgent,
                    format!("there is already a rule for {}", Quoted(name)),
                )
                .help("merge the two into one");
                self.report_key(place.index(index), item, "agent_name", problem);
            } else if let Some(rule) = rule {
                rules.push(rule);
            }
        }
        if rules.len() == items.len() { Some(Rules(rules.into())) } else { None }
    }

    pub(super) fn rule(&mut self, place: Place<'_>, node: &Node) -> Option<Rule> {
        if !self.expect_map(place, node) {
            return None;
        }
        let [name, operation, model, options] =
            node.pick(["agent_name", "operation", "model", "config_options"]);
        let name = self.required_text(place, node, "agent_name", name);
        let operation = self.operation(place, &RuleFields { map: node, operation, model, options });
        Rule::new(name?, operation?).ok()
    }

    fn required_text<'a>(
        &mut self,
        place: Place<'_>,
        rule: &Node,
        key: &str,
        value: Option<&'a Node>,
    ) -> Option<&'a str> {
        let problem = match value.and_then(Node::present) {
            Some(value) if value.as_string().is_none() => not_text(&format!("`{key}`"), value),
            Some(value) if !trimmed(value.written()).is_empty() => return Some(value.written()),
            _ => Problem {
                help: misspelt(rule, key),
                ..Problem::new(Code::MissingValue, format!("the rule has no `{key}`"))
            },
        };
        self.report_key(place, rule, key, problem);
        None
    }

    fn operation(&mut self, place: Place<'_>, fields: &RuleFields<'_>) -> Option<Operation> {
        let rule = fields.map;
        let operation = match self.required_text(place, rule, "operation", fields.operation) {
            Some("set") => return self.settings(place, fields).map(Operation::Set),
            Some("keep") => Operation::Keep,
            Some("restore_original") => Operation::RestoreOriginal,
            other => {
                if let Some(typed) = other {
                    self.report_key(place, rule, "operation", unknown_operation(typed));
                }
                // Report the settings' mistakes too, whichever operation was meant.
                self.check_settings(place, fields);
                return None;
            }
        };
        if fields.model.is_none() && fields.options.is_none() {
            return Some(operation);
        }
        for (key, _) in SETTINGS_KEYS.iter().filter_map(|key| rule.entry(key)) {
            let message = format!("`{}` takes no `{}`", operation.name(), key.written());
            let problem = Problem::new(Code::UnexpectedSettings, message)
                .help("remove it, or use `operation: set`");
            self.report(place.key(key.written()), key, problem);
        }
        None
    }

    fn settings(&mut self, place: Place<'_>, fields: &RuleFields<'_>) -> Option<Settings> {
        let rule = fields.map;
        if !self.check_settings(place, fields) {
            return None;
        }
        let options = fields.options.map_or(&[][..], Node::entries);
        let options = options.iter().map(|(id, value)| (id.written(), value.written()));
        let error = match Settings::from_parts(fields.model.map(Node::written), options) {
            Ok(settings) => return Some(settings),
            Err(error) => error,
        };
        let mut problem = rule_problem(&error);
        if error == RuleError::NothingToSet {
            let help = SETTINGS_KEYS.iter().find_map(|key| misspelt(rule, key));
            problem =
                problem.help(help.unwrap_or_else(|| {
                    "add `model` or `config_options`, or use `keep`".to_owned()
                }));
        }
        self.report_key(place, rule, "operation", problem);
        None
    }

    /// Reports a model or option of the wrong type, and a blank option. Says whether there was nothing to report.
    fn check_settings(&mut self, place: Place<'_>, fields: &RuleFields<'_>) -> bool {
        let mut is_valid = true;
        if let Some(model) = fields.model
            && model.as_string().is_none()
        {
            self.report(place.key("model"), model, not_text("`model`", model));
            is_valid = false;
        }
        let Some(options) = fields.options else {
            return is_valid;
        };
        let place = place.key("config_options");
        is_valid &= self.expect_map(place, options);
        for (id, value) in options.entries() {
            let (node, problem) = match (id.as_string(), value.as_string()) {
                (None, _) => (id, not_text("an option's name", id)),
                (Some(id), None) => (value, not_text(&format!("option {}", Quoted(id)), value)),
                (Some(id), Some(text)) => match Settings::trim_option(id, text) {
                    Ok(_) => continue,
                    Err(error) => (value, rule_problem(&error)),
                },
            };
            self.report(place.key(id.written()), node, problem);
            is_valid = false;
        }
        is_valid
    }
}

fn unknown_operation(typed: &str) -> Problem {
    let is_shortened =
        |name: &&str| name.split('_').any(|part| part.eq_ignore_ascii_case(typed.trim()));
    let meant = OPERATIONS.into_iter().find(is_shortened).or_else(|| nearest(typed, OPERATIONS));
    Problem::new(Code::InvalidOperation, format!("{} is not an operation", Quoted(typed)))
        .correcting(meant, "use `set`, `keep` or `restore_original`")
}
