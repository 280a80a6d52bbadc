//! A task in Kandev, and what people and agents do to it.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::agents::{self, Profile};
use crate::board::{Board, Requirement};
use crate::requests::{self, Action, Creation};
use crate::server::{KANDEV, is_guarded, poll};
use crate::turn::{Settings, Turn};

/// Kandev announces no end of an entry, so a task counts as settled once nothing has changed for this long.
const QUIET: Duration = Duration::from_millis(1200);
const MOST_TASKS: usize = 24;
static TASKS: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// A place among the tasks that are under way at once.
struct Slot;

impl Slot {
    fn wait() -> Arc<Self> {
        *TASKS.1.wait_while(TASKS.0.lock().unwrap(), |count| *count >= MOST_TASKS).unwrap() += 1;
        Arc::new(Self)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *TASKS.0.lock().unwrap() -= 1;
        TASKS.1.notify_one();
    }
}

pub struct Session {
    pub id: String,
    pub state: String,
}

pub struct Task<'a> {
    pub board: &'a Board,
    /// What was done to it, for a failure's message.
    pub story: String,
    pub id: String,
    /// Whether a move into a step that prompts brought no prompt.
    pub has_missed_entry: bool,
    profile: Profile,
    /// The settings that no board shows: those of the profile that was sent, and those of an agent that created the task.
    pub given: Vec<Settings>,
    /// For each start on the bare description, the number of earlier turns and the step.
    starts: Vec<(usize, usize)>,
    slot: Arc<Slot>,
}

impl<'a> Task<'a> {
    /// Waits for its turn where many are under way.
    pub fn create(board: &'a Board, creation: Creation, picked: Profile) -> Self {
        Self::create_through(board, creation, picked, |body| KANDEV.post("/tasks", body).unwrap())
    }

    /// `send` gets the driver's request, has the task created, and gives Kandev's reply.
    pub fn create_through(
        board: &'a Board,
        creation: Creation,
        picked: Profile,
        send: impl FnOnce(&Value) -> Value,
    ) -> Self {
        let (slot, profile) = (Slot::wait(), creation.sent_profile(board, picked));
        let reply = send(&requests::create(board, creation, picked));
        let step = board.step_number(reply["workflow_step_id"].as_str().unwrap());
        let task = Self {
            board,
            story: format!("{creation:?} with {}", profile.1),
            id: reply["id"].as_str().unwrap().to_owned(),
            has_missed_entry: false,
            profile,
            given: vec![Settings::of(profile)],
            starts: vec![(0, board.steps[step].after_turn_start)],
            slot,
        };
        task.settle(0, creation.starts_agent());
        task
    }

    /// The task that this one's agent creates with `create_task_kandev`.
    /// There is none unless that agent had the last turn, in the present step, so that it is running with known settings.
    pub fn create_by_agent(&self, step: Option<usize>) -> Option<Self> {
        let (last, session) = (self.turns().pop()?, self.session()?);
        if last.step != self.step() || !last.conversation.contains(&session.id) {
            return None;
        }
        let arguments = requests::create_by_agent(self.board, step);
        let reply =
            KANDEV.call_tool(&agents::tools_url(&session.id), "create_task_kandev", &arguments);
        let step = self.board.step_number(reply["workflow_step_id"].as_str().unwrap());
        let sql = "SELECT model FROM agent_profiles WHERE id = (SELECT agent_profile_id FROM task_sessions WHERE id = $1)";
        let model = agents::profile(&KANDEV.query(sql, &session.id)[0][0]).1;
        let profile = (last.settings.agent, model);
        let task = Self {
            board: self.board,
            story: format!("created in {step} by the agent of ({}) on `{last}`", self.story),
            id: reply["id"].as_str().unwrap().to_owned(),
            has_missed_entry: false,
            profile,
            given: vec![Settings::of(profile), last.settings],
            starts: vec![(0, step)],
            slot: Arc::clone(&self.slot),
        };
        task.settle(0, true);
        Some(task)
    }

    pub fn after(board: &'a Board, creation: Creation, picked: Profile, words: &str) -> Self {
        let mut task = Self::create(board, creation, picked);
        task.follow(words);
        task
    }

    /// A step's number moves the card there. Each other word calls the method of its name, some with `=MODEL`;
    /// `during=STEP` moves it during a turn.
    pub fn follow(&mut self, words: &str) {
        for word in words.split_whitespace() {
            match word.split_once('=').unwrap_or((word, "")) {
                ("say", "") => self.say(),
                ("say", model) => self.say_with(model),
                ("pick", model) => self.pick(model),
                ("during", step) => self.move_during_turn(step.parse().unwrap()),
                ("open", _) => self.open(),
                ("stop", _) => self.stop(),
                ("resume", _) => self.resume(),
                ("start", _) => self.start(),
                (step, _) => self.move_to(step.parse().unwrap()),
            }
        }
    }

    pub fn step(&self) -> usize {
        let rows = KANDEV.query("SELECT workflow_step_id FROM tasks WHERE id = $1", &self.id);
        self.board.step_number(&rows[0][0])
    }

    /// The session that the task's chat shows.
    pub fn session(&self) -> Option<Session> {
        let sql = "SELECT id, state FROM task_sessions WHERE task_id = $1 AND is_primary = 1";
        let [id, state] = KANDEV.query(sql, &self.id).pop()?.try_into().unwrap();
        Some(Session { id, state })
    }

    pub fn move_to(&mut self, step: usize) {
        let failure = format!("{}: {} can't move", self.board.label, self.story);
        // A move is refused while a turn runs.
        self.move_through(step, |path, body| {
            poll(20, || KANDEV.post(path, body).ok()).expect(&failure);
        });
    }

    /// `send` gets the driver's request, and has the card moved.
    pub fn move_through(&mut self, step: usize, send: impl FnOnce(&str, &Value)) {
        let (earlier, from, steps) = (self.turns().len(), self.step(), &self.board.steps);
        let is_prompted = step != from && steps[step].prompts;
        self.story += &format!(", {step}");
        let (path, body) = requests::move_card(&self.id, &steps[from], &steps[step]);
        send(&path, &body);
        self.settle(earlier, is_prompted);
        if is_prompted && self.turns().len() == earlier {
            self.story += " (no prompt)";
            self.has_missed_entry = true;
        }
    }

    /// Sends a message, and moves the card before the agent has ended its turn.
    pub fn move_during_turn(&mut self, step: usize) {
        let (earlier, from, steps) = (self.turns().len(), self.step(), &self.board.steps);
        self.story += &format!(", {step} during a turn");
        let stall = KANDEV.path(&format!("stalls/{}", self.id));
        std::fs::write(&stall, "").unwrap();
        let (action, payload) =
            requests::message(&self.id, &self.session().unwrap().id, &format!("@step {from}@"));
        KANDEV.request(action, &payload);
        poll(60, || (self.turns().len() > earlier).then_some(())).expect("no turn has begun");

        let (path, body) = requests::move_card(&self.id, &steps[from], &steps[step]);
        KANDEV.post(&path, &body).unwrap();
        assert_eq!((self.step(), self.session().unwrap().state.as_str()), (step, "RUNNING"));
        // If the turn ended before Kandev got round to the step's actions, this would be an ordinary move.
        let sql = "SELECT id FROM tasks WHERE id = $1 AND metadata LIKE '%manual_move_lifecycle_pending%'";
        poll(8, || KANDEV.query(sql, &self.id).is_empty().then_some(()));
        std::thread::sleep(QUIET);
        std::fs::remove_file(stall).unwrap();
        self.settle(earlier + 1, false);
    }

    /// Ends the session's agent.
    pub fn stop(&mut self) {
        self.act("stop", requests::stop(&self.session().unwrap().id), false);
    }

    /// Gives a stopped session a new agent.
    pub fn resume(&mut self) {
        self.act("resume", requests::resume(&self.id, &self.session().unwrap().id), false);
    }

    /// Sends a message, or starts an agent with it if the task has no session.
    pub fn say(&mut self) {
        let step = self.step();
        let action = match self.session() {
            Some(session) => {
                let content = format!("@step {}@", self.board.steps[step].after_turn_start);
                requests::message(&self.id, &session.id, &content)
            }
            None => requests::launch(&self.id, self.profile, &format!("@step {step}@")),
        };
        self.act("say", action, true);
    }

    /// Sends a message from a page that remembers a pick.
    pub fn say_with(&mut self, model: &str) {
        let content = format!("@step {}@", self.board.steps[self.step()].after_turn_start);
        let (action, mut payload) =
            requests::message(&self.id, &self.session().unwrap().id, &content);
        payload["model"] = json!(model);
        self.act(&format!("say={model}"), (action, payload), true);
    }

    /// Picks a model in the chat's selector.
    pub fn pick(&mut self, model: &str) {
        self.story += &format!(", pick={model}");
        let (path, body) = requests::pick(&self.session().unwrap().id, model);
        // Kandev refuses a pick while it is between two agents, as after a failed prompt.
        poll(20, || KANDEV.post(&path, &body).ok()).expect("Kandev takes no pick");
        self.settle(self.turns().len(), false);
    }

    /// The messages in the task's chats, oldest first.
    pub fn chat(&self) -> Vec<String> {
        let sql =
            "SELECT content FROM task_session_messages WHERE task_id = $1 ORDER BY created_at";
        KANDEV.query(sql, &self.id).concat()
    }

    /// How many prompts the guard has held, by its word in the chat.
    pub fn holds(&self) -> usize {
        self.chat().iter().filter(|text| text.contains("error: kandev-workflow: ")).count()
    }

    /// Opens the page of a task that has no session.
    pub fn open(&mut self) {
        self.act("open", requests::open(&self.id), self.board.steps[self.step()].prompts);
    }

    /// Presses *Start agent* in a session that has not started.
    pub fn start(&mut self) {
        self.starts.push((self.turns().len(), self.step()));
        self.act("start", requests::start(&self.id, &self.session().unwrap().id), true);
    }

    fn act(&mut self, word: &str, (action, payload): Action, prompts: bool) {
        let earlier = self.turns().len();
        self.story += &format!(", {word}");
        let is_refused = KANDEV.request(action, &payload)["code"].is_string();
        self.settle(earlier, prompts && !is_refused);
    }

    /// Waits until nothing more happens; and longer for a prompt that is due after these earlier turns.
    pub fn settle(&self, earlier: usize, is_prompted: bool) {
        let look = || {
            let sql = "SELECT state, CAST(updated_at AS TEXT) || metadata FROM task_sessions WHERE task_id = $1
                UNION SELECT 'RUNNING', id FROM task_session_turns WHERE task_id = $1 AND completed_at IS NULL
                UNION SELECT 'STARTING', id FROM task_environments WHERE task_id = $1 AND status = 'creating'
                UNION SELECT 'TASK', COALESCE(metadata, '') FROM tasks WHERE id = $1";
            let turns = Vec::from_iter(self.turns().iter().map(|turn| turn.step));
            (self.step(), turns, KANDEV.query(sql, &self.id))
        };
        let (mut seen, mut since, earlier_holds) = (look(), Instant::now(), self.holds());
        let is_settled = || {
            let now = look();
            if now != seen {
                (seen, since) = (now, Instant::now());
            }
            let (step, turns, states) = &seen;
            let is_busy = states.iter().any(|row| row[0] == "STARTING" || row[0] == "RUNNING");
            // Kandev marks a move as pending until the step's actions have run, and a move that overtakes it is lost.
            // The mark may stay beside that of an earlier completion, and then only a turn shows that the entry is over.
            let is_marked = |mark: &str| states.iter().any(|row| row[1].contains(mark));
            let is_entering = is_marked("manual_move_lifecycle_pending")
                && (!is_marked("manual_move_lifecycle_completed") || turns.len() == earlier);
            let is_more_due = match turns[earlier..].last() {
                Some(&last) => {
                    let next = self.board.steps[last].after_turn;
                    next != last && (*step != next || self.board.steps[next].prompts)
                }
                None => is_prompted,
            };
            let is_waiting =
                is_busy || ((is_entering || is_more_due) && self.holds() == earlier_holds);
            // Two guarded Kandevs run side by side, so a prompt that is due can be much later there.
            let longest = if is_guarded() { QUIET * 25 } else { QUIET * 10 };
            let patience = if is_waiting { longest } else { QUIET };
            (since.elapsed() > patience).then_some(())
        };
        poll(120, is_settled)
            .unwrap_or_else(|| panic!("{}: {} never settles", self.board.label, self.story));
    }

    pub fn turns(&self) -> Vec<Turn> {
        let mut turns = Vec::new();
        for line in agents::logged_turns(&self.id) {
            let (_, step) =
                self.starts.iter().rfind(|(earlier, _)| *earlier <= turns.len()).unwrap();
            turns.push(Turn::read(&line, *step));
        }
        turns
    }

    /// Such as `0 turbo low; 1 gpt-6-luna max plan`: each turn's step, model, effort and any mode.
    pub fn summary(&self) -> String {
        Vec::from_iter(self.turns().iter().map(Turn::to_string)).join("; ")
    }

    pub fn conversations(&self) -> usize {
        BTreeSet::from_iter(self.turns().into_iter().map(|turn| turn.conversation)).len()
    }

    /// A line for each turn that an answer lacks.
    pub fn surprises(&self, answer: &[Vec<Value>]) -> Vec<String> {
        self.report("the answer lacks", |turn| {
            let describes = |row| self.given.iter().any(|given| turn.is(row, given));
            !answer[turn.step].iter().any(describes)
        })
    }

    /// A line for each turn that breaks a requirement.
    pub fn breaches(&self, requirement: Requirement) -> Vec<String> {
        self.report("the requirement is broken by", |turn| {
            turn.step == requirement.step && turn.settings.model != requirement.model
        })
    }

    /// A line for each turn that is wrong.
    pub fn report(&self, complaint: &str, is_wrong: impl Fn(&Turn) -> bool) -> Vec<String> {
        let (label, story, summary) = (&self.board.label, &self.story, self.summary());
        let line = |turn: Turn| format!("{label}: {story}: {complaint} `{turn}` of `{summary}`");
        self.turns().into_iter().filter(is_wrong).map(line).collect()
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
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
