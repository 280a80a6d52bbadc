//! `kandev-workflow session`.

use std::io::{self, Write};

use kandev_acp_model::Quoted;
use kandev_session::{SessionRecord, Store, find_original};
use serde_json::{Value, json};

use crate::args::{Format, Session};
use crate::database::Access;
use crate::error::{Error, Exit};
use crate::output::{Output, configuration_json, configuration_text};

pub async fn execute(arguments: &Session, output: &mut Output) -> Result<Exit, Error> {
    let sessions = arguments.db.open(Access::Read).await?.sessions(&arguments.task).await;
    let mut sessions = sessions.map_err(|cause| arguments.db.failed(cause))?;
    if sessions.is_empty() {
        return Err(Error::UnknownTask(arguments.task.clone()));
    }
    sessions.sort_by_key(|session| (session.started_at, session.id.clone()));
    match arguments.format {
        Format::Text => text(&arguments.task, &sessions, output)?,
        Format::Json => output.json(&json(&arguments.task, &sessions))?,
    }
    Ok(Exit::Success)
}

fn text(task: &str, sessions: &[SessionRecord], output: &mut Output) -> io::Result<()> {
    let (task, original) = (Quoted(task), find_original(sessions));
    let id = original.session().map(|session| &session.id);
    match id {
        Some(id) => writeln!(
            output,
            "The original session of task {task} is {}: {}.",
            Quoted(id),
            original.reason()
        )?,
        None => writeln!(
            output,
            "Task {task} has no original session, so no rule applies: {}.",
            original.reason()
        )?,
    }
    for session in sessions {
        let agent = session
            .agent_name()
            .map_or("an unknown agent".to_owned(), |name| Quoted(name).to_string());
        let role = if Some(&session.id) == id { ", the original" } else { "" };
        let terminal = if session.is_passthrough { ", in a terminal" } else { "" };
        writeln!(output, "\nSession {} of {agent}{role}{terminal}", Quoted(&session.id))?;
        let layers = session.layers();
        writeln!(
            output,
            "  snapshot   {}",
            session.snapshot().map_or("(none)".to_owned(), configuration_text)
        )?;
        for (name, values) in [
            ("profile", &layers.profile),
            ("reported", &layers.runtime),
            ("overrides", &layers.overrides),
            ("effective", &session.effective()),
        ] {
            writeln!(output, "  {name:9}  {}", configuration_text(values))?;
        }
    }
    Ok(())
}

fn json(task: &str, sessions: &[SessionRecord]) -> Value {
    let describe = |session: &SessionRecord| {
        json!({
            "id": session.id,
            "agent_name": session.agent_name(),
            "is_passthrough": session.is_passthrough,
            "snapshot": session.snapshot().map(configuration_json),
            "profile": configuration_json(&session.layers().profile),
            "reported": configuration_json(&session.layers().runtime),
            "overrides": configuration_json(&session.layers().overrides),
            "effective": configuration_json(&session.effective()),
        })
    };
    json!({"task_id": task, "original": find_original(sessions), "sessions": sessions.iter().map(describe).collect::<Value>()})
}
