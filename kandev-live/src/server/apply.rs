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
    /// It failed, and not all that it had written could be put back.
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
    /// Each write that was sent, and whether its fate is known. One whose answer is lost may still be made later.
    sent: Vec<(&'a Write<'a>, bool)>,
    /// The ids of the boards in which somebody else is changing pins or rules too.
    contested: BTreeSet<&'a str>,
    /// By a board's id, the refusal of its first write.
    refused: BTreeMap<&'a str, (&'a Write<'a>, ServerError)>,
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
        let (writes, mut progress) = (Vec::from_iter(change.writes()), Progress::default());
        let result =
            writes.iter().try_for_each(|write| self.write(write, &mut progress, should_stop));
        // The other writer may have put back what it wrote first.
        let mut contested =
            writes.iter().filter(|write| progress.contested.contains(&*write.board.id));
        if let Err(cause) =
            result.and_then(|()| contested.try_for_each(|write| self.read_back(write)))
        {
            self.look_for_other_writers(&writes, &mut progress);
            return Err(self.roll_back(&progress, cause));
        }
        let sentence = |(id, (write, refusal)): (&&str, &(&Write<'_>, ServerError))| {
            let (name, workspace) = (Quoted(&write.board.name), Quoted(&write.board.workspace));
            ((*id).to_owned(), format!("{name} in {workspace} takes no change ({refusal})"))
        };
        match progress.refused.values().next() {
            None => Ok(()),
            Some((_, refusal)) if progress.sent.is_empty() => Err(refusal.clone().into()),
            Some(_) => Err(ApplyError::ReadOnly(progress.refused.iter().map(sentence).collect())),
        }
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
            } else if (&now.agent_profile_id, now.steps.len())
                != (&old.agent_profile_id, old.steps.len())
            {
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
        let (whole, now) = self.present(write)?;
        if now != write.old {
            progress.contested.insert(board_id);
        }
        if now == write.new {
            return Ok(());
        } else if now != write.old || write.step.is_some_and(|step| !is_same_step(step, &whole)) {
            return Err(ApplyError::Changed(write.place()));
        } else if should_stop() {
            return Err(ApplyError::Interrupted);
        }
        let is_first = progress.sent.last().is_none_or(|(last, _)| last.board.id != board_id);
        match self.send(write, &write.new) {
            Err(refusal @ ServerError::Refused { status: 403 | 409, .. }) if is_first => {
                progress.refused.insert(board_id, (write, refusal));
                Ok(())
            }
            answer => {
                let is_known = matches!(
                    answer,
                    Ok(())
                        | Err(ServerError::Refused { status: ..=500, .. } | ServerError::BadToken)
                );
                progress.sent.push((write, is_known));
                answer?;
                self.read_back(write)
            }
        }
    }

    fn read_back(&self, write: &Write<'_>) -> Result<(), ApplyError> {
        let is_stored = self.present(write)?.1 == write.new;
        if is_stored { Ok(()) } else { Err(ApplyError::NotStored(write.place())) }
    }

    /// Before a roll-back: a board is contested if a step that was still to be written has changed, or can't be read.
    fn look_for_other_writers<'a>(&self, writes: &'a [Write<'a>], progress: &mut Progress<'a>) {
        let is_sent =
            |write: &Write<'_>| progress.sent.iter().any(|(sent, _)| ptr::eq(*sent, write));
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
        // Anything but our own value may be somebody's edit, and stays.
        let put_back = |write: &Write<'_>, is_known: bool| -> Result<bool, ServerError> {
            let (_, now) = self.present(write)?;
            if now != write.new {
                return Ok(is_known && now == write.old);
            }
            self.send(write, &write.old)?;
            Ok(self.present(write)?.1 == write.old)
        };
        let (mut left, mut is_silent) = (Vec::<&Write<'_>>::new(), false);
        for &(write, is_known) in progress.sent.iter().rev() {
            let has_step_left = || left.iter().any(|step| step.board.id == write.board.id);
            // A step that has lost its pin runs on the default.
            let is_relied_on = progress.contested.contains(&*write.board.id)
                || write.step.is_none() && has_step_left();
            let result =
                if is_silent || is_relied_on { Ok(false) } else { put_back(write, is_known) };
            is_silent |= matches!(result, Err(ServerError::TimedOut(_)));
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

    /// The whole step or workflow as it is now, and those of its fields that a write replaces.
    fn present(&self, write: &Write<'_>) -> Result<(Value, Value), ServerError> {
        let reply: Value = self.request(Method::GET, &path(write), None, self.timeout)?;
        Ok(match write.step {
            Some(_) => (reply["step"].clone(), written(&reply["step"])),
            None => (
                Value::Null,
                json!({"agent_profile_id": reply["agent_profile_id"].as_str().unwrap_or_default()}),
            ),
        })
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

/// Kandev raises `order_revision` when the cards in a step are moved.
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
