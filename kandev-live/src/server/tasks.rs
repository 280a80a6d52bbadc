//! What a change means for the tasks that are under way.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::Quoted;
use serde::Deserialize;

use super::{Change, Server, ServerError};

/// A task under way that a [`Change`] cuts off from a conversation, or that its rules can't reach. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stranded {
    /// The task's id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// How many of its sessions have a profile that no step will name.
    pub sessions: usize,
    /// Whether its first session has another profile than the default. Steps that lose their pins then run it on the default,
    /// in a session that rules don't configure.
    pub misses_rules: bool,
}

impl Display for Stranded {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let sessions = (self.sessions > 0)
            .then(|| format!("no step will return to {} of its sessions", self.sessions));
        let rules = self.misses_rules.then(|| {
            "it began on another profile, so it will get no rules and run on the default".to_owned()
        });
        write!(
            f,
            "task {} is under way: {}",
            Quoted(&self.title),
            Vec::from_iter(sessions.into_iter().chain(rules)).join("; ")
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Task {
    id: String,
    title: String,
    state: String,
    session_count: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Session {
    agent_profile_id: String,
    started_at: String,
}

impl Server {
    /// The tasks under way that a change of pins or of a default would strand. It asks for the sessions of each.
    pub fn stranded(&self, change: &Change) -> Result<Vec<Stranded>, ServerError> {
        let mut stranded = Vec::new();
        for versions in &change.boards {
            let ([old, new], default) = (
                [&versions.old, &versions.new].map(|own| own.profile_ids()),
                &versions.new.agent_profile_id,
            );
            if old == new {
                continue;
            }
            let tasks =
                self.list::<Task>("/workflows/{}/tasks", &versions.old.id, "tasks")?.into_iter();
            for task in tasks.filter(|own| {
                own.session_count != Some(0)
                    && !["COMPLETED", "CANCELLED"].contains(&own.state.as_str())
            }) {
                let all = self.list::<Session>("/tasks/{}/sessions", &task.id, "sessions")?;
                let first =
                    all.iter().min_by_key(|own| own.started_at.parse::<jiff::Timestamp>().ok());
                let misses_rules = first
                    .is_some_and(|own| !default.is_empty() && own.agent_profile_id != *default);
                let sessions = all
                    .iter()
                    .filter(|own| {
                        old.contains(&own.agent_profile_id) && !new.contains(&own.agent_profile_id)
                    })
                    .count();
                stranded.extend((sessions > 0 || misses_rules).then_some(Stranded {
                    id: task.id,
                    title: task.title,
                    sessions,
                    misses_rules,
                }));
            }
        }
        Ok(stranded)
    }
}
