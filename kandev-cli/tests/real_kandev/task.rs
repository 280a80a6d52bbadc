//! A task in Kandev, and the turns that its agents logged.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::board::{Board, starts_agent};
use crate::server::{AGENTS, KANDEV, Profile, poll};

/// Kandev announces no end of an entry, so a task counts as settled once nothing has changed for this long.
const QUIET: Duration = Duration::from_millis(1200);
const MOST_TASKS: usize = 16;
static TASKS: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Creation {
    Started,
    Prepared,
    Bare,
}

/// What an agent was prompted on.
#[derive(Debug, Clone)]
pub struct Turn {
    pub step: usize,
    pub agent: &'static str,
    pub model: String,
    pub effort: String,
    pub mode: String,
    pub session: String,
}

impl Turn {
    /// Whether a row of `may_run_with` describes it, for a task that was created with this profile.
    pub fn is(&self, row: &Value, picked: Profile) -> bool {
        let (command, _, option, _) = AGENTS.into_iter().find(|own| own.1 == self.agent).unwrap();
        let is_agent = row["family"]
            .as_str()
            .map_or(picked.0 == self.agent, |id| id == format!("{command}-acp"));
        is_agent
            && row["model"].as_str().unwrap_or(picked.1) == self.model
            && row["config_options"][option].as_str().unwrap_or("low") == self.effort
            && row["mode"].as_str().unwrap_or("default") == self.mode
    }
}

impl std::fmt::Display for Turn {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mode = if self.mode == "default" { String::new() } else { format!(" {}", self.mode) };
        write!(formatter, "{} {} {}{mode}", self.step, self.model, self.effort)
    }
}

pub struct Task<'a> {
    pub board: &'a Board,
    pub picked: Profile,
    /// What was done to it, for a failure's message.
    pub story: String,
    pub id: String,
    marker: String,
}

impl<'a> Task<'a> {
    /// Creates it in the first step, and waits for its turn where many are under way.
    pub fn create(board: &'a Board, creation: Creation, picked: Profile) -> Self {
        *TASKS.1.wait_while(TASKS.0.lock().unwrap(), |count| *count >= MOST_TASKS).unwrap() += 1;
        let (marker, profile) = (format!("@task {}@", KANDEV.unique()), KANDEV.profile_id(picked));
        let body = json!({
            "workspace_id": KANDEV.workspace(), "workflow_id": board.id, "workflow_step_id": board.step_ids[0],
            "title": "Task", "description": marker, "agent_profile_id": profile, "metadata": {"agent_profile_id": profile},
            "start_agent": creation == Creation::Started, "prepare_session": creation == Creation::Prepared,
        });
        let id = KANDEV.post("/tasks", &body).unwrap()["id"].as_str().unwrap().to_owned();
        let task =
            Self { board, picked, story: format!("{creation:?} with {}", picked.1), id, marker };
        task.settle(0, creation == Creation::Started);
        task
    }

    /// Follows words: a step's number moves the card there, and `say` sends a message.
    pub fn after(board: &'a Board, creation: Creation, picked: Profile, words: &str) -> Self {
        let mut task = Self::create(board, creation, picked);
        for word in words.split_whitespace() {
            match word.parse() {
                Ok(step) => task.move_to(step),
                Err(_) => task.say(),
            }
        }
        task
    }

    pub fn step(&self) -> usize {
        let id = KANDEV
            .query("SELECT workflow_step_id FROM tasks WHERE id = $1", &self.id)
            .concat()
            .concat();
        self.board.step_ids.iter().position(|own| *own == id).unwrap()
    }

    pub fn move_to(&mut self, step: usize) {
        let (earlier, is_prompted) =
            (self.turns().len(), step != self.step() && starts_agent(self.board.step(step)));
        self.story += &format!(", {step}");
        let body =
            json!({"workflow_id": self.board.id, "workflow_step_id": self.board.step_ids[step]});
        // It is refused while a turn runs.
        let path = format!("/tasks/{}/move", self.id);
        poll(20, || KANDEV.post(&path, &body).ok())
            .unwrap_or_else(|| panic!("{}: {} can't move", self.board.label, self.story));
        self.settle(earlier, is_prompted);
    }

    /// Sends a message, or starts an agent with it if the task has no session.
    pub fn say(&mut self) {
        let (earlier, step) = (self.turns().len(), self.step());
        self.story += ", say";
        let primary = KANDEV
            .query("SELECT id FROM task_sessions WHERE task_id = $1 AND is_primary = 1", &self.id)
            .concat();
        let text = |step: usize| format!("{} @said in {step}@", self.marker);
        match primary.first() {
            Some(session) => {
                let content = text(self.board.after_turn_start(step));
                KANDEV.request(
                    "message.add",
                    &json!({"task_id": self.id, "session_id": session, "content": content}),
                )
            }
            None => {
                let profile = KANDEV.profile_id(self.picked);
                KANDEV.request(
                    "session.launch",
                    &json!({"task_id": self.id, "agent_profile_id": profile, "prompt": text(step)}),
                )
            }
        };
        self.settle(earlier, true);
    }

    /// Each session's state, oldest first.
    pub fn sessions(&self) -> Vec<String> {
        KANDEV
            .query(
                "SELECT state FROM task_sessions WHERE task_id = $1 ORDER BY started_at",
                &self.id,
            )
            .concat()
    }

    /// Waits until nothing more happens; and longer for a prompt that is due after these earlier turns.
    fn settle(&self, earlier: usize, is_prompted: bool) {
        let look = || {
            let sql = "SELECT state, CAST(updated_at AS TEXT) || metadata FROM task_sessions WHERE task_id = $1
                UNION SELECT 'RUNNING', id FROM task_session_turns WHERE task_id = $1 AND completed_at IS NULL";
            (self.step(), self.turns().len(), KANDEV.query(sql, &self.id))
        };
        let (mut seen, mut since) = (look(), Instant::now());
        let is_settled = || {
            let now = look();
            if now != seen {
                (seen, since) = (now, Instant::now());
            }
            let is_busy =
                seen.2.iter().any(|own| ["STARTING", "RUNNING"].contains(&own[0].as_str()));
            let last = self.turns().pop().filter(|_| seen.1 > earlier).map(|turn| turn.step);
            let next =
                last.map(|step| self.board.after_turn(step)).filter(|&next| Some(next) != last);
            let is_moving =
                next.is_some_and(|next| seen.0 != next || starts_agent(self.board.step(next)));
            let patience =
                if is_busy || is_moving || is_prompted && seen.1 == earlier { 10 } else { 1 };
            (since.elapsed() > QUIET * patience).then_some(())
        };
        poll(120, is_settled)
            .unwrap_or_else(|| panic!("{}: {} never settles", self.board.label, self.story));
    }

    /// A prompt names its step, but for the one that a started task begins with in an idle column.
    pub fn turns(&self) -> Vec<Turn> {
        let log = std::fs::read_to_string(KANDEV.path("turns.log")).unwrap_or_default();
        let turn = |turn: Value| {
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let (prompt, session) = (text(&turn["prompt"]), text(&turn["session"]));
            let (_, agent, option, _) =
                AGENTS.into_iter().find(|own| session.starts_with(own.0)).unwrap();
            let mut labels = prompt
                .split('@')
                .filter_map(|own| own.strip_prefix("step ").or(own.strip_prefix("said in ")));
            let step = labels
                .next_back()
                .map_or(self.board.after_turn_start(0), |step| step.parse().unwrap());
            let options = &turn["config_options"];
            Turn {
                step,
                agent,
                model: text(&turn["model"]),
                effort: text(&options[option]),
                mode: text(&options["mode"]),
                session,
            }
        };
        log.lines()
            .filter(|line| line.contains(&self.marker))
            .filter_map(|line| serde_json::from_str(line).ok())
            .map(turn)
            .collect()
    }

    /// Such as `0 turbo low; 1 gpt-6-luna max plan`: each turn's step, model, effort and any mode.
    pub fn summary(&self) -> String {
        Vec::from_iter(self.turns().iter().map(Turn::to_string)).join("; ")
    }

    pub fn conversations(&self) -> usize {
        BTreeSet::from_iter(self.turns().into_iter().map(|turn| turn.session)).len()
    }

    /// A line for each turn that an answer lacks.
    pub fn surprises(&self, answer: &[Vec<Value>]) -> Vec<String> {
        let is_missing =
            |turn: &Turn| !answer[turn.step].iter().any(|row| turn.is(row, self.picked));
        let line = |turn: Turn| {
            format!(
                "{}: {}: the answer lacks `{turn}` of `{}`",
                self.board.label,
                self.story,
                self.summary()
            )
        };
        self.turns().into_iter().filter(is_missing).map(line).collect()
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        *TASKS.0.lock().unwrap() -= 1;
        TASKS.1.notify_one();
        if !std::thread::panicking() {
            KANDEV.delete(&format!("/tasks/{}", self.id));
        }
    }
}

/// Runs a job for each item at once, and gives the results in order.
pub fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    job: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.into_iter().map(|item| scope.spawn(|| job(item))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
