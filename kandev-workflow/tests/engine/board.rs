//! Random boards with pins, targets and policies, and a plain model of where their steps run.

use std::collections::HashMap;
use std::ops::Range;

use kandev_testkit::strategy;
use kandev_workflow::model::Configuration;
use kandev_workflow::rules::Settings;
use kandev_workflow::{Document, Via};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::rig::{export, mode, pin, reset, restore, rule};

pub type Profile = (&'static str, &'static str);
pub const PROFILES: [Profile; 3] = [("Codex", "luna"), ("Codex", "terra"), ("Claude", "luna")];
const EVENTS: [&str; 7] = [
    "on_comment",
    "on_blocker_resolved",
    "on_children_completed",
    "on_approval_resolved",
    "on_heartbeat",
    "on_budget_alert",
    "on_agent_error",
];

#[derive(Debug, Clone)]
pub enum Kind {
    Plain,
    Set(Settings),
    Restore,
    Pin(Profile),
    Initial,
    /// An earlier pinned step, once the board is whole.
    Target(usize),
}

#[derive(Debug, Clone)]
pub struct Column {
    pub kind: Kind,
    pub is_new: bool,
    pub completes: bool,
    pub resets: bool,
    pub mode: Option<&'static str>,
    /// A trigger and where it leads.
    pub moves: Vec<(&'static str, Index)>,
    pub has_prompt: bool,
    pub starts_agent: bool,
}

#[derive(Debug, Clone)]
pub struct Board {
    pub start: Option<Index>,
    pub default: Option<Profile>,
    pub columns: Vec<Column>,
    /// A second workflow of the document. Its steps are numbered after this one's.
    pub other: Option<Box<Board>>,
}

pub fn board() -> impl Strategy<Value = Board> {
    board_of(1..8, 3, 0.2)
}

/// A board with a second workflow beside it.
pub fn two_boards(steps: Range<usize>) -> impl Strategy<Value = Board> {
    (board_of(steps.clone(), 3, 0.2), board_of(steps, 3, 0.2))
        .prop_map(|(board, other)| Board { other: Some(Box::new(other)), ..board })
}

/// `pins` weighs pinned steps against nine others, and `oddity` is how often a step has each policy.
pub fn board_of(steps: Range<usize>, pins: u32, oddity: f64) -> impl Strategy<Value = Board> {
    let kind = prop_oneof![
        1 => Just(Kind::Plain),
        3 => strategy::settings().prop_map(Kind::Set),
        1 => Just(Kind::Restore),
        pins => select(&PROFILES[..]).prop_map(Kind::Pin),
        2 => Just(Kind::Initial),
        2 => Just(Kind::Target(0)),
    ];
    let rare = || proptest::bool::weighted(oddity);
    let trigger = prop_oneof![4 => Just("on_turn_complete"), 2 => Just("on_turn_start"), 3 => select(&EVENTS[..])];
    let moves = proptest::collection::vec((trigger, any::<Index>()), 0..=2);
    let column = (
        kind,
        rare(),
        rare(),
        rare(),
        weighted(0.15, select(&["plan", "ask"][..])),
        any::<Index>(),
        (moves, any::<bool>(), any::<bool>()),
    );
    (
        weighted(0.3, select(&PROFILES[..])),
        weighted(0.3, any::<Index>()),
        proptest::collection::vec(column, steps),
    )
        .prop_map(|(default, start, drawn)| {
            let mut columns: Vec<Column> = Vec::new();
            for (kind, is_new, completes, resets, mode, index, (moves, has_prompt, starts_agent)) in
                drawn
            {
                let pinned: Vec<usize> = (0..columns.len())
                    .filter(|&at| matches!(columns[at].kind, Kind::Pin(_)))
                    .collect();
                let kind = match kind {
                    Kind::Target(_) if pinned.is_empty() => Kind::Plain,
                    Kind::Target(_) => Kind::Target(*index.get(&pinned)),
                    kind => kind,
                };
                columns.push(Column {
                    kind,
                    is_new,
                    completes,
                    resets,
                    mode,
                    moves,
                    has_prompt,
                    starts_agent,
                });
            }
            Board { start, default, columns, other: None }
        })
}

impl Board {
    pub fn document(&self) -> Document {
        let mut document = export(self.to_json());
        if let Some(other) = &self.other {
            let mut workflow = export(other.to_json())["workflows"][0].take();
            workflow["name"] = json!("Other");
            document["workflows"].as_array_mut().unwrap().push(workflow);
        }
        Document::read_value(&document).into_valid().unwrap()
    }

    /// The steps of both workflows.
    pub fn all_steps(&self) -> Range<usize> {
        0..self.columns.len() + self.other.as_ref().map_or(0, |other| other.columns.len())
    }

    /// A step's workflow, and the number of that workflow's first step.
    pub fn workflow_of(&self, step: usize) -> (&Self, usize) {
        match &self.other {
            Some(other) if step >= self.columns.len() => (other, self.columns.len()),
            _ => (self, 0),
        }
    }

    pub fn column(&self, step: usize) -> &Column {
        let (workflow, first) = self.workflow_of(step);
        &workflow.columns[step - first]
    }

    pub fn default_at(&self, step: usize) -> Option<Profile> {
        self.workflow_of(step).0.default
    }

    /// The step that this one's `session_target` names.
    pub fn target(&self, step: usize) -> Option<usize> {
        let Kind::Target(source) = self.column(step).kind else { return None };
        Some(self.workflow_of(step).1 + source)
    }

    /// The step's pin, that of the step that it targets, or else the default.
    pub fn profile(&self, step: usize) -> Option<Profile> {
        match self.column(self.target(step).unwrap_or(step)).kind {
            Kind::Pin(profile) => Some(profile),
            _ => self.default_at(step),
        }
    }

    pub fn to_json(&self) -> Value {
        let step = |(at, column): (usize, &Column)| {
            let mut step = json!({
                "name": format!("Step {at}"),
                "profile_session_start_policy": if column.is_new { "new" } else { "reuse" },
                "profile_session_end_policy": if column.completes { "complete" } else { "park" },
            });
            let mut on_enter =
                Vec::from_iter(column.mode.map(mode).into_iter().chain(column.resets.then(reset)));
            match &column.kind {
                Kind::Plain => {}
                Kind::Set(settings) => {
                    let mut values = json!(settings.values());
                    (values["agent_name"], values["operation"]) = (json!("codex"), json!("set"));
                    on_enter.push(rule(values));
                }
                Kind::Restore => on_enter.push(restore()),
                Kind::Pin((agent, model)) => step["agent_profile"] = pin(agent, model),
                Kind::Initial => step["session_target"] = json!({"kind": "initial"}),
                Kind::Target(at) => {
                    step["session_target"] = json!({"kind": "step", "step_position": at})
                }
            }
            on_enter.extend(column.starts_agent.then(|| json!({"type": "auto_start_agent"})));
            step["events"] = json!({"on_enter": on_enter});
            step["prompt"] = json!(if column.has_prompt { "Go" } else { "" });
            step["is_start_step"] =
                json!(self.start.is_some_and(|start| start.index(self.columns.len()) == at));
            for (trigger, to) in &column.moves {
                let action = json!({"type": "move_to_step", "config": {"step_position": to.index(self.columns.len())}});
                let actions = step["events"][trigger].as_array().into_iter().flatten().cloned();
                step["events"][trigger] = actions.chain([action]).collect();
            }
            step
        };
        let steps: Value = self.columns.iter().enumerate().map(step).collect();
        json!({"agent_profile": self.default.map(|(agent, model)| pin(agent, model)), "steps": steps})
    }
}

#[derive(Debug)]
pub struct Session {
    /// `None` is the Codex that the person picked.
    profile: Option<Profile>,
    is_finished: bool,
    first: Configuration,
    pub values: Configuration,
    pub mode: Option<&'static str>,
}

#[derive(Debug, Default)]
pub struct Model {
    pub sessions: Vec<Session>,
    pub active: usize,
    pub step: Option<usize>,
    last_ran: HashMap<usize, usize>,
}

impl Model {
    /// `to` is not the step that the task is in.
    pub fn enter(&mut self, board: &Board, to: usize, via: Via) {
        let column = &board.columns[to];
        let profile = board.profile(to);
        let Some(from) = self.step.replace(to) else {
            self.active = self.create(profile);
            self.last_ran.insert(to, 0);
            return self.run_on_enter(column);
        };
        if via == Via::Event {
            return;
        }
        let is_open = |session: &usize| !self.sessions[*session].is_finished;
        let (reusable, profile) = match column.kind {
            Kind::Initial => (Some(0).filter(is_open), self.sessions[0].profile),
            Kind::Target(at) => (self.last_ran.get(&at).copied().filter(is_open), profile),
            _ if profile.is_none() || self.sessions[self.active].profile == profile => {
                (Some(self.active), profile)
            }
            _ => (
                (0..self.sessions.len())
                    .filter(is_open)
                    .rfind(|&session| self.sessions[session].profile == profile),
                profile,
            ),
        };
        let asks_nothing = profile.is_none() && !matches!(column.kind, Kind::Initial);
        let session = reusable
            .filter(|_| asks_nothing || !column.is_new)
            .unwrap_or_else(|| self.create(profile));
        self.sessions[self.active].is_finished |=
            session != self.active && board.columns[from].completes;
        self.active = session;
        self.last_ran.insert(to, session);
        if via == Via::Move {
            self.run_on_enter(column);
        }
    }

    fn create(&mut self, profile: Option<Profile>) -> usize {
        let first = strategy::full_capabilities()
            .current()
            .with_model(profile.map_or("sol", |(_, model)| model));
        self.sessions.push(Session {
            profile,
            is_finished: false,
            values: first.clone(),
            first,
            mode: None,
        });
        self.sessions.len() - 1
    }

    fn run_on_enter(&mut self, column: &Column) {
        let session = &mut self.sessions[self.active];
        session.mode = column.mode.or(session.mode);
        if self.active == 0 && session.profile.is_none_or(|(agent, _)| agent == "Codex") {
            match &column.kind {
                Kind::Set(settings) => session.values.overlay(settings.values()),
                Kind::Restore => session.values = session.first.clone(),
                _ => {}
            }
        }
    }
}
