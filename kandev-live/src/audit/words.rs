//! The figures and sentences that the text and the page share. Users' text is left as it is.

use kandev_acp_model::Quoted;
use kandev_session::Cost;

use super::{Audit, LoopingTask, Pattern, SwitchingOnModel, Tally};

/// Such as `950`, `12.4k` or `3.1M`.
fn short(count: f64) -> String {
    match count {
        ..1e3 => format!("{count:.0}"),
        ..999_950.0 => format!("{:.1}k", count / 1e3),
        _ => format!("{:.1}M", count / 1e6),
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn money(amount: f64, currency: &str) -> String {
    let digits = if amount > 0.0 && amount < 0.01 { 4 } else { 2 };
    format!("{amount:.digits$} {currency}")
}

/// A sum's marks: `~` if part of it is an estimate, and `+` if turns are missing from it.
fn marked(sum: Option<String>, estimates: usize, missing: usize) -> String {
    let Some(sum) = sum else { return "unknown".to_owned() };
    let prefix = if estimates > 0 { "~" } else { "" };
    let suffix = if missing > 0 { "+" } else { "" };
    format!("{prefix}{sum}{suffix}")
}

impl Tally {
    pub(super) fn cost_words(&self) -> String {
        let sum = self.cost.as_ref().map(|cost| money(cost.amount(), cost.currency()));
        marked(sum, self.turns_with_estimated_cost, self.turns_without_cost)
    }

    pub(super) fn token_words(&self) -> String {
        marked(self.tokens.map(|tokens| short(tokens.total() as f64)), 0, self.turns_without_tokens)
    }

    /// What a turn took on average, such as "0.05 USD and 1.2k cache writes (3 turns)".
    fn mean_words(&self) -> String {
        let mut means = Vec::new();
        if let Some(cost) = &self.cost
            && let Some(mean) = self.cost_per_turn()
        {
            means.push(money(mean, cost.currency()));
        }
        if let Some(writes) = self.cache_writes_per_turn() {
            means.push(format!("{} cache writes", short(writes)));
        }
        format!("{} ({})", means.join(" and "), counted(self.turns, "turn"))
    }

    /// Such as "3 turns, 0.15 USD".
    pub(super) fn turns_and_cost(&self) -> String {
        match self.cost {
            Some(_) => format!("{}, {}", counted(self.turns, "turn"), self.cost_words()),
            None => counted(self.turns, "turn"),
        }
    }
}

/// What shares and bars stand for.
#[derive(Clone, Copy)]
pub(super) enum Measure<'a> {
    /// In this currency.
    Cost(&'a str),
    Tokens,
    Turns,
}

impl Measure<'_> {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cost(_) => "cost",
            Self::Tokens => "tokens",
            Self::Turns => "turns",
        }
    }

    pub(super) fn of(self, tally: &Tally) -> f64 {
        match self {
            Self::Cost(currency) => tally
                .cost
                .as_ref()
                .filter(|cost| cost.currency() == currency)
                .map_or(0.0, Cost::amount),
            Self::Tokens => tally.tokens.map_or(0.0, |tokens| tokens.total() as f64),
            Self::Turns => tally.turns as f64,
        }
    }

    pub(super) fn words(self, amount: f64) -> String {
        match self {
            Self::Cost(currency) => money(amount, currency),
            Self::Tokens | Self::Turns => format!("{} {}", short(amount), self.name()),
        }
    }
}

impl Audit {
    /// Cost if at least half of the turns have one, else tokens on the same terms, else the number of turns.
    pub(super) fn measure(&self) -> Measure<'_> {
        let Tally { turns, cost, tokens, turns_without_cost, turns_without_tokens, .. } =
            &self.total;
        match cost {
            Some(cost) if cost.amount() > 0.0 && 2 * turns_without_cost <= *turns => {
                Measure::Cost(cost.currency())
            }
            _ if tokens.is_some() && 2 * turns_without_tokens <= *turns => Measure::Tokens,
            _ => Measure::Turns,
        }
    }

    /// The period that was asked for, and the days that its turns are on.
    fn period_words(&self) -> String {
        let scope = &self.scope;
        // The zone is named once, and midnight goes without saying.
        let local =
            |time: &String| time.get(..16).unwrap_or(time).replace("T00:00", "").replace('T', " ");
        let mut period = match (scope.since.as_ref().map(local), scope.until.as_ref().map(local)) {
            (Some(since), Some(until)) => format!("from {since}, before {until}"),
            (Some(since), None) => format!("from {since}"),
            (None, Some(until)) => format!("before {until}"),
            (None, None) => "all".to_owned(),
        };
        if let (Some(first), Some(last)) = (self.total.first_day, self.total.last_day) {
            period += &if first == last {
                format!("; turns on {first}")
            } else {
                format!("; turns from {first} to {last}")
            };
        }
        format!("{period} ({})", scope.time_zone)
    }

    /// What was audited, as labels and values.
    pub(super) fn heading(&self) -> Vec<(&'static str, String)> {
        let scope = &self.scope;
        let policy = match (&scope.policy, scope.has_requirements) {
            (Some(name), true) => name.clone(),
            (Some(name), false) => format!("{name}, which requires nothing"),
            (None, true) => "the caller's".to_owned(),
            (None, false) => "none, so nothing is required of any turn".to_owned(),
        };
        let mut lines = vec![("Database", scope.database.clone()), ("Period", self.period_words())];
        if let Some(name) = &scope.workflow {
            lines.push(("Workflow", name.clone()));
        }
        lines.push(("Policy", policy));
        lines
    }

    /// What the marks in the sums mean, and what kind of price they are.
    pub(super) fn legend(&self) -> Vec<String> {
        let total = &self.total;
        let marks = [
            (total.turns_with_estimated_cost, "~ Kandev estimated the cost of"),
            (total.turns_without_cost, "+ No cost in this currency was reported for"),
            (total.turns_without_tokens, "+ No tokens were reported for"),
        ];
        let mut lines = Vec::new();
        for (turns, words) in marks {
            if turns > 0 {
                lines.push(format!("{words} {}.", counted(turns, "turn")));
            }
        }
        if total.cost.is_some() {
            lines.push(
                "Costs are list prices. A profile on a subscription is not billed so.".to_owned(),
            );
        }
        lines
    }

    /// How many surprises there are, and among how many turns that could be judged.
    pub(super) fn verdict(&self) -> String {
        let surprises = self.surprises.len() + self.surprises_left_out;
        let all_turns = counted(self.total.turns, "turn");
        let judged = if self.turns_judged == self.total.turns {
            all_turns
        } else {
            format!("the {} of {all_turns} that could be judged", self.turns_judged)
        };
        match (surprises, self.turns_judged) {
            (0, 0) => "No turn was judged: none could be held to a requirement, a rule or a pin."
                .to_owned(),
            (0, _) if !self.passes() => {
                format!("Not all is known to be well, though nothing was wrong in {judged}.")
            }
            (0, _) => format!("No surprises in {judged}."),
            _ => format!("{} in {judged}.", counted(surprises, "surprise")),
        }
    }

    /// What could not be judged, a sentence each.
    pub(super) fn doubts(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(
            self.idle_requirements.iter().map(|idle| format!("The policy is in error: {idle}.")),
        );
        if self.turns_not_checked > 0 {
            lines.push(format!(
                "Too little was recorded to hold {} to the policy.",
                counted(self.turns_not_checked, "turn")
            ));
        }
        if self.turns_before_edits > 0 {
            let turns = counted(self.turns_before_edits, "turn");
            lines.push(format!(
                "Steps were edited after {turns}, so those are not held to a rule or a pin."
            ));
        }
        lines
    }

    pub(super) fn savings_words(&self) -> Option<String> {
        let savings = self.savings.as_ref()?;
        let saved = money(savings.saved.amount(), savings.saved.currency());
        let turns = counted(savings.turns, "turn");
        let mut words = format!(
            "Cheaper models saved about {saved} in {turns}. That is an estimate: {}.",
            savings.method
        );
        if savings.turns_without_rates > 0 {
            words += &format!(
                " It leaves out {} for want of rates.",
                counted(savings.turns_without_rates, "turn")
            );
        }
        Some(words)
    }

    pub(super) fn loops_words(&self) -> Option<String> {
        if self.loops.tasks == 0 {
            return None;
        }
        let tasks = counted(self.loops.tasks, "task");
        let rounds = self.loops.tally.turns_and_cost();
        Some(format!("{tasks} came back to a step; those rounds took {rounds}."))
    }
}

impl Pattern {
    pub(super) fn headline(&self) -> String {
        match &self.workflow {
            Some(name) => format!("{name}: {}", self.message),
            None => self.message.clone(),
        }
    }

    /// Such as "2 turns, 0.10 USD, in `Add login`, `Fix search` and 4 more tasks".
    pub(super) fn extent(&self) -> String {
        let titles =
            Vec::from_iter(self.example_titles.iter().map(|title| Quoted(title).to_string()));
        let mut words = format!("{}, in {}", self.tally.turns_and_cost(), titles.join(", "));
        if self.tasks > titles.len() {
            words += &format!(" and {}", counted(self.tasks - titles.len(), "more task"));
        }
        words
    }
}

impl LoopingTask {
    pub(super) fn title(&self) -> &str {
        self.task_title.as_deref().unwrap_or(&self.task_id)
    }

    /// Such as "Implement 2×, Review 2×".
    pub(super) fn return_words(&self) -> String {
        let each = self
            .returns
            .iter()
            .map(|back| format!("{} {}×", back.step.as_deref().unwrap_or("(deleted)"), back.times));
        Vec::from_iter(each).join(", ")
    }
}

impl SwitchingOnModel {
    pub(super) fn words(&self) -> String {
        format!(
            "On {}, a turn after a change of model took {}, and any other {}.",
            Quoted(&self.model),
            self.after_change.mean_words(),
            self.others.mean_words()
        )
    }
}
