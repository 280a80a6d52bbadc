//! Where each step of a board runs, and with what, written as plainly as possible.

use std::collections::HashMap;

use kandev_acp_model::Configuration;
use kandev_rules::Via;

use super::{Board, Column, Kind, Pin};
use crate::strategy;

/// What one of a task's sessions should have.
#[derive(Debug)]
#[non_exhaustive]
pub struct ExpectedSession {
    /// The model and options.
    pub values: Configuration,
    /// The permission mode, if a step has set one.
    pub mode: Option<&'static str>,
    /// The profile that launched the session. `None` is the Codex that the person picked.
    profile: Option<Pin>,
    is_finished: bool,
    first_values: Configuration,
}

/// A task on a [`Board`]'s first workflow. Its agents offer [`strategy::full_capabilities`], and a person has
/// picked Codex for it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reference {
    /// Oldest first.
    pub sessions: Vec<ExpectedSession>,
    /// The index of the session that the task is in.
    pub active: usize,
    /// The step that the task is in.
    pub step: Option<usize>,
    /// By step, the session that it last ran in.
    last_ran: HashMap<usize, usize>,
}

impl Reference {
    /// Moves the task to the step `to`, which must not be the step that it is in.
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
            Kind::Initial if is_open(&0) => (Some(0), self.sessions[0].profile),
            Kind::Initial => (None, self.sessions[0].profile),
            Kind::Target(source) => (self.last_ran.get(&source).copied().filter(is_open), profile),
            _ if profile.is_none() || self.sessions[self.active].profile == profile => {
                (Some(self.active), profile)
            }
            _ => {
                let mut open = (0..self.sessions.len()).filter(is_open);
                (open.rfind(|&session| self.sessions[session].profile == profile), profile)
            }
        };
        let asks_nothing = profile.is_none() && !matches!(column.kind, Kind::Initial);
        let session = match reusable {
            Some(session) if asks_nothing || !column.is_new => session,
            _ => self.create(profile),
        };
        if session != self.active && board.columns[from].completes {
            self.sessions[self.active].is_finished = true;
        }
        self.active = session;
        self.last_ran.insert(to, session);
        if via == Via::Move {
            self.run_on_enter(column);
        }
    }

    fn create(&mut self, profile: Option<Pin>) -> usize {
        let mut values = strategy::full_capabilities().current();
        if let Some((_, model)) = profile {
            values = values.with_model(model);
        }
        let first_values = values.clone();
        let session =
            ExpectedSession { values, mode: None, profile, is_finished: false, first_values };
        self.sessions.push(session);
        self.sessions.len() - 1
    }

    fn run_on_enter(&mut self, column: &Column) {
        let session = &mut self.sessions[self.active];
        session.mode = column.mode.or(session.mode);
        // Rules apply only to the task's original session, and every rule of a board is for Codex.
        let is_codex = session.profile.is_none_or(|(agent, _)| agent == "Codex");
        if self.active == 0 && is_codex {
            match &column.kind {
                Kind::Set(settings) => session.values.overlay(settings.values()),
                Kind::Restore => session.values = session.first_values.clone(),
                _ => {}
            }
        }
    }
}
