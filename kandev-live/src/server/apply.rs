//! Writes a change with care, since Kandev has no transaction and no compare-and-swap.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use kandev_acp_model::Quoted;
use serde_json::{Value, json};
use ureq::http::Method;

use super::change::{Write, place, written};
use super::client::api;
use super::{BoardChange, Server, ServerError};

/// Why a [`BoardChange`] was not made. The boards are then as they were, except after [`Self::ReadOnly`] and [`Self::Partial`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ApplyError {
    /// Kandev syncs the workflow from a repository.
    #[error("{} is synced from {}; change that file", Quoted(workflow), Quoted(path))]
    Synced {
        /// The workflow's name.
        workflow: String,
        /// The file's path in its repository.
        path: String,
    },
    /// The text for the workflow with this name differs in more than its default, pins and events.
    #[error("the new text of {} changes more than its default, pins and events", Quoted(.0))]
    NotAnEdit(String),
    /// Somebody else has changed this place since it was read.
    #[error("{0} has been changed meanwhile")]
    Changed(String),
    /// Kandev took the write to this place, but then showed something else.
    #[error("{0} does not read back as it was sent")]
    NotStored(String),
    /// The caller asked to stop.
    #[error("it was interrupted")]
    Interrupted,
    /// A request failed.
    #[error(transparent)]
    Server(#[from] ServerError),
    /// Kandev takes no write to some boards, and the others have been changed. It has a sentence for each, by the board's id.
    #[error("the other workflows are changed, but {}", Vec::from_iter(.0.values().cloned()).join("; "))]
    ReadOnly(BTreeMap<String, String>),
    /// The change failed, and not all that it had written could be put back.
    #[error("{cause}; and this may still have the change: {}", left.join(", "))]
    Partial {
        /// Why it failed.
        cause: Box<Self>,
        /// The places that were not put back.
        left: Vec<String>,
    },
}

impl ApplyError {
    /// Whether a board has been changed all the same.
    pub fn has_written(&self) -> bool {
        matches!(self, Self::ReadOnly(_) | Self::Partial { .. })
    }
}

/// How far the writes of one change have come.
#[derive(Default)]
struct Progress<'a> {
    sent: Vec<Sent<'a>>,
    /// The ids of the boards in which somebody else is changing pins or rules too.
    contested: BTreeSet<&'a str>,
    /// By a board's id, the refusal of its first write.
    refused: BTreeMap<&'a str, (&'a Write<'a>, ServerError)>,
}

struct Sent<'a> {
    write: &'a Write<'a>,
    /// False if Kandev's answer was lost. Such a write may still be made later.
    is_outcome_known: bool,
}

/// The place of a write, as it is now.
struct Present {
    /// The whole step; null for a workflow's default.
    step: Value,
    /// The fields that the write replaces.
    fields: Value,
}

impl Progress<'_> {
    /// The result of a change in which nothing has failed, though read-only boards may have refused it.
    fn outcome(&self) -> Result<(), ApplyError> {
        let Some((_, first_refusal)) = self.refused.values().next() else { return Ok(()) };
        if self.sent.is_empty() {
            return Err(first_refusal.clone().into());
        }
        let mut sentences = BTreeMap::new();
        for (&board_id, (write, refusal)) in &self.refused {
            let name = Quoted(&write.board.name);
            let workspace = Quoted(&write.board.workspace);
            sentences.insert(
                board_id.to_owned(),
                format!("{name} in {workspace} takes no change ({refusal})"),
            );
        }
        Err(ApplyError::ReadOnly(sentences))
    }
}

impl Server {
    /// Makes a change, unless any of its boards or their profiles differs from what was read. Each place is read again just
    /// before its write, and read back after it. On a failure, or once `should_stop` says so, what has been written is put back;
    /// but not in a board that somebody else is changing too, who may rely on it.
    pub fn apply(
        &self,
        change: &BoardChange,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(), ApplyError> {
        self.ensure_unchanged(change)?;
        let writes = Vec::from_iter(change.writes());
        let mut progress = Progress::default();
        if let Err(cause) = self.write_all(&writes, &mut progress, should_stop) {
            self.look_for_other_writers(&writes, &mut progress);
            return Err(self.roll_back(&progress, cause));
        }
        progress.outcome()
    }

    fn write_all<'a>(
        &self,
        writes: &'a [Write<'a>],
        progress: &mut Progress<'a>,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(), ApplyError> {
        for write in writes {
            self.write(write, progress, should_stop)?;
        }
        // In a contested board, the other writer may since have rolled back what it wrote first.
        for write in writes {
            if progress.contested.contains(write.board.id.as_str()) {
                self.read_back(write)?;
            }
        }
        Ok(())
    }

    fn ensure_unchanged(&self, change: &BoardChange) -> Result<(), ApplyError> {
        // A rule may have been made of a profile's settings.
        let profiles = self.profiles_with_tools()?;
        if let Some((_, old)) =
            change.profiles.iter().find(|(id, old)| profiles.get(*id) != Some(old))
        {
            return Err(ApplyError::Changed(format!("profile {}", Quoted(&old.name))));
        }
        for old in change.boards.iter().map(|versions| &versions.old) {
            let now = self.read_again(old)?;
            let is_gone = |step: &&Value| !now.steps.iter().any(|other| is_same_step(other, step));
            if let Some(step) = old.steps.iter().find(is_gone) {
                return Err(ApplyError::Changed(place(old, Some(step))));
            }
            if now.agent_profile_id != old.agent_profile_id || now.steps.len() != old.steps.len() {
                return Err(ApplyError::Changed(format!("workflow {}", Quoted(&old.name))));
            }
        }
        Ok(())
    }

    fn write<'a>(
        &self,
        write: &'a Write<'a>,
        progress: &mut Progress<'a>,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(), ApplyError> {
        let board_id = write.board.id.as_str();
        if progress.refused.contains_key(board_id) {
            return Ok(());
        }
        let now = self.present(write)?;
        if now.fields != write.old {
            progress.contested.insert(board_id);
        }
        if now.fields == write.new {
            return Ok(());
        }
        let has_changed = now.fields != write.old
            || write.step.is_some_and(|step| !is_same_step(step, &now.step));
        if has_changed {
            return Err(ApplyError::Changed(write.place()));
        }
        if should_stop() {
            return Err(ApplyError::Interrupted);
        }
        let is_first_in_board =
            progress.sent.last().is_none_or(|last| last.write.board.id != board_id);
        match self.send(write, &write.new) {
            Err(refusal @ ServerError::Refused { status: 403 | 409, .. }) if is_first_in_board => {
                progress.refused.insert(board_id, (write, refusal));
                Ok(())
            }
            answer => {
                let is_outcome_known = matches!(
                    answer,
                    Ok(())
                        | Err(ServerError::Refused { status: ..=500, .. } | ServerError::BadToken)
                );
                progress.sent.push(Sent { write, is_outcome_known });
                answer?;
                self.read_back(write)
            }
        }
    }

    fn read_back(&self, write: &Write<'_>) -> Result<(), ApplyError> {
        let is_stored = self.present(write)?.fields == write.new;
        if is_stored { Ok(()) } else { Err(ApplyError::NotStored(write.place())) }
    }

    /// Before a roll-back: a board is contested if a step that was still to be written has changed, or can't be read.
    fn look_for_other_writers<'a>(&self, writes: &'a [Write<'a>], progress: &mut Progress<'a>) {
        let is_sent =
            |write: &Write<'_>| progress.sent.iter().any(|sent| ptr::eq(sent.write, write));
        for in_board in writes.chunk_by(|a, b| a.board.id == b.board.id) {
            let unsent = Vec::from_iter(in_board.iter().filter(|write| !is_sent(write)));
            if unsent.is_empty() || unsent.len() == in_board.len() {
                continue;
            }
            let board = in_board[0].board;
            let is_untouched = self.read_again(board).is_ok_and(|now| {
                unsent.iter().filter_map(|write| write.step).all(|old| {
                    let step = now.steps.iter().find(|step| step["id"] == old["id"]);
                    step.is_none_or(|step| written(step) == written(old))
                })
            });
            if !is_untouched {
                progress.contested.insert(&board.id);
            }
        }
    }

    /// Puts back what was written, the last first, and gives the error for the caller.
    fn roll_back(&self, progress: &Progress<'_>, cause: ApplyError) -> ApplyError {
        let mut left: Vec<&Write<'_>> = Vec::new();
        let mut has_timed_out = false;
        for sent in progress.sent.iter().rev() {
            let write = sent.write;
            let is_contested = progress.contested.contains(write.board.id.as_str());
            // A step that has lost its pin, and wasn't put back, runs on the default.
            let is_needed_default =
                write.step.is_none() && left.iter().any(|step| step.board.id == write.board.id);
            if has_timed_out || is_contested || is_needed_default {
                left.push(write);
                continue;
            }
            let result = self.put_back(sent);
            has_timed_out = matches!(result, Err(ServerError::TimedOut(_)));
            if result != Ok(true) {
                left.push(write);
            }
        }
        if left.is_empty() {
            return cause;
        }
        ApplyError::Partial {
            cause: Box::new(cause),
            left: left.into_iter().map(Write::place).collect(),
        }
    }

    /// Undoes one write. Returns whether its place is sure to have the old value.
    fn put_back(&self, sent: &Sent<'_>) -> Result<bool, ServerError> {
        let write = sent.write;
        let now = self.present(write)?.fields;
        // Anything but the value that we wrote may be somebody's edit, and stays.
        if now != write.new {
            return Ok(sent.is_outcome_known && now == write.old);
        }
        self.send(write, &write.old)?;
        Ok(self.present(write)?.fields == write.old)
    }

    fn present(&self, write: &Write<'_>) -> Result<Present, ServerError> {
        let reply: Value = self.request(Method::GET, &path(write), None, self.timeout)?;
        if write.step.is_some() {
            return Ok(Present { step: reply["step"].clone(), fields: written(&reply["step"]) });
        }
        let default = reply["agent_profile_id"].as_str().unwrap_or_default();
        Ok(Present { step: Value::Null, fields: json!({"agent_profile_id": default}) })
    }

    fn send(&self, write: &Write<'_>, fields: &Value) -> Result<(), ServerError> {
        let method = if write.step.is_some() { Method::PUT } else { Method::PATCH };
        self.request::<Value>(method, &path(write), Some(fields), self.timeout).map(drop)
    }
}

fn path(write: &Write<'_>) -> String {
    match write.step {
        Some(step) => api("/workflow/steps/{}", step["id"].as_str().unwrap_or_default()),
        None => api("/workflows/{}", &write.board.id),
    }
}

/// Compares all but the times and `order_revision`, which Kandev raises when the cards in a step are moved.
fn is_same_step(a: &Value, b: &Value) -> bool {
    let fields = |step: &Value| {
        let mut fields = step.as_object().cloned().unwrap_or_default();
        fields.retain(|key, _| {
            !["order_revision", "created_at", "updated_at"].contains(&key.as_str())
        });
        fields
    };
    fields(a) == fields(b)
}
