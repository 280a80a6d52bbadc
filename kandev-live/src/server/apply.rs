//! Writes a change with care, since Kandev has no transaction and no compare-and-swap.

use kandev_acp_model::Quoted;
use serde_json::{Value, json};
use ureq::http::Method;

use super::change::{Write, place, written};
use super::client::api;
use super::{Change, Server, ServerError};

/// Why a [`Change`] was not made. The boards are then as they were, except after [`Self::Partial`].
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
    /// It failed, and not all that it had written could be put back.
    #[error("{cause}; and this may still have the change: {}", left.join(", "))]
    Partial {
        /// Why it failed.
        cause: Box<Self>,
        /// The places that were not put back.
        left: Vec<String>,
    },
}

impl Server {
    /// Makes a change, unless any of its boards or their profiles differs from what was read. Each place is read again just before its write,
    /// and read back after it. On a failure, or once `should_stop` says so, what has been written is put back.
    pub fn apply(&self, change: &Change, should_stop: &dyn Fn() -> bool) -> Result<(), ApplyError> {
        // A rule may have been made of a profile's settings.
        let profiles = self.profiles()?;
        if let Some((_, old)) =
            change.profiles.iter().find(|(id, old)| profiles.get(*id) != Some(old))
        {
            return Err(ApplyError::Changed(format!("profile {}", Quoted(&old.name))));
        }
        for old in change.boards.iter().map(|own| &own.old) {
            let now = self.read_again(old)?;
            let is_gone = |step: &&Value| !now.steps.iter().any(|own| is_same_step(own, step));
            if let Some(step) = old.steps.iter().find(is_gone) {
                return Err(ApplyError::Changed(place(old, Some(step))));
            } else if (&now.agent_profile_id, now.steps.len())
                != (&old.agent_profile_id, old.steps.len())
            {
                return Err(ApplyError::Changed(format!("workflow {}", Quoted(&old.name))));
            }
        }
        self.write_all(&Vec::from_iter(change.writes()), true, should_stop)
    }

    /// Puts back what a change replaced, as carefully. It passes over a place that is as it was, so it also ends a change that
    /// broke off. It stops at one whose pin or events somebody has edited since.
    pub fn undo(&self, change: &Change, should_stop: &dyn Fn() -> bool) -> Result<(), ApplyError> {
        self.greet()?;
        let mut due = Vec::new();
        for write in change.writes() {
            match self.present(&write)?.1 {
                now if now == write.old => {}
                now if now == write.new => {
                    due.insert(0, Write { old: write.new, new: write.old, ..write })
                }
                _ => return Err(ApplyError::Changed(write.place())),
            }
        }
        self.write_all(&due, false, should_stop)
    }

    /// With `compares_all`, a difference in any field of a step stops it, and not only one in those to be written.
    fn write_all(
        &self,
        writes: &[Write<'_>],
        compares_all: bool,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(), ApplyError> {
        // Each write that was sent, and whether its fate is known. One whose answer is lost may still be made later.
        let mut sent = Vec::new();
        // The board in which somebody else has changed a pin or a rule meanwhile.
        let mut contested = None;
        let result = writes.iter().try_for_each(|write| {
            let (whole, now) = self.present(write)?;
            if now != write.old {
                contested = Some(&write.board.id);
            }
            if now != write.old
                || compares_all && write.step.is_some_and(|step| !is_same_step(step, &whole))
            {
                return Err(ApplyError::Changed(write.place()));
            } else if should_stop() {
                return Err(ApplyError::Interrupted);
            }
            let answer = self.send(write, &write.new);
            sent.push((
                write,
                matches!(
                    answer,
                    Ok(())
                        | Err(ServerError::Refused { status: ..=500, .. } | ServerError::BadToken)
                ),
            ));
            answer?;
            if self.present(write)?.1 == write.new {
                Ok(())
            } else {
                Err(ApplyError::NotStored(write.place()))
            }
        });
        let Err(cause) = result else { return Ok(()) };
        // Anything but our own value may be somebody's edit, and stays.
        let is_back = |write: &Write<'_>, is_known: bool| match self.present(write)?.1 {
            now if now == write.new => self
                .send(write, &write.old)
                .and_then(|()| self.present(write))
                .map(|own| own.1 == write.old),
            now => Ok(is_known && now == write.old),
        };
        let mut is_silent = false;
        let left = sent.iter().rev().filter(|(write, is_known)| {
            // The other writer may have taken pins away because this default is there.
            let is_relied_on = write.step.is_none()
                && contested == Some(&write.board.id)
                && write.old["agent_profile_id"] == "";
            let result =
                if is_silent || is_relied_on { Ok(false) } else { is_back(write, *is_known) };
            is_silent |= matches!(result, Err(ServerError::TimedOut(_)));
            result != Ok(true)
        });
        let left = Vec::from_iter(left.map(|(write, _)| write.place()));
        Err(if left.is_empty() {
            cause
        } else {
            ApplyError::Partial { cause: Box::new(cause), left }
        })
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
