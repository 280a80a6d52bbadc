//! `kandev-workflow session`.

use std::io::{self, Write};
use std::time::SystemTime;

use jiff::Timestamp;
use kandev_acp_model::{Printable, Quoted};
use kandev_lint::render::TextTable;
use kandev_live::Story;
use kandev_session::{
    Event, EventCause, FieldChange, Recorded, SessionRecord, SessionState, Totals, find_original,
};
use kandev_workflow::host::TaskSummary;
use serde_json::{Value, json};

use crate::args::{Format, Session};
use crate::database::Database;
use crate::error::{Error, Exit};
use crate::live;
use crate::output::{Output, configuration_json, configuration_text, write_totals};

pub async fn execute(arguments: &Session, output: &mut Output) -> Result<Exit, Error> {
    let database = Database::named(&arguments.db)?;
    let Some(task) = &arguments.task else {
        let tasks = database.read(async |opened| Ok(opened.store().tasks().await?)).await?;
        list(&tasks, arguments.format, output)?;
        return Ok(Exit::Success);
    };
    let Story { why, sessions, history, notes, .. } = database
        .read(async |opened| opened.story(task).await)
        .await?
        .ok_or_else(|| Error::UnknownTask(task.clone()))?;
    live::tell_notes(&notes);
    match arguments.format {
        Format::Text => {
            writeln!(output, "{why}\n")?;
            write_sessions(task, &sessions, output)?;
            write_history(&history, &sessions, output)?;
            write_totals(&Totals::of(&history, &sessions), output)?;
        }
        Format::Json => {
            let mut json = json(task, &sessions, &history);
            json["why"] = why.into();
            output.json(&json)?;
        }
    }
    Ok(Exit::Success)
}

fn time(at: SystemTime) -> Option<String> {
    Timestamp::try_from(at).ok().map(|at| format!("{at:.0}"))
}

fn list(tasks: &[TaskSummary], format: Format, output: &mut Output) -> io::Result<()> {
    if format == Format::Json {
        let describe = |task: &TaskSummary| json!({"task_id": task.id, "sessions": task.sessions, "updated_at": task.updated_at.and_then(time)});
        return output.json(&json!({"tasks": tasks.iter().map(describe).collect::<Value>()}));
    }
    if tasks.is_empty() {
        return writeln!(output, "The database has no task with a session.");
    }
    let mut table = TextTable::default();
    table.add_row(["Task", "Sessions", "Updated"]);
    for task in tasks {
        let updated = task.updated_at.and_then(time).unwrap_or_default();
        table.add_row([&task.id, &task.sessions.to_string(), &updated]);
    }
    write!(output, "{table}")
}

fn write_history(
    history: &[Recorded],
    sessions: &[SessionRecord],
    output: &mut Output,
) -> io::Result<()> {
    if history.is_empty() {
        return Ok(());
    }
    let mut table = TextTable::default();
    table.add_row(["Time", "Session", "Step", "What happened"]);
    for Recorded { at, session_id, event, .. } in history {
        let number = match sessions.iter().position(|session| session.id == *session_id) {
            Some(index) => (index + 1).to_string(),
            None => "-".to_owned(),
        };
        let step = event.step.as_deref().unwrap_or("-");
        table.add_row([&time(*at).unwrap_or_default(), &number, step, &what_happened(event)]);
        if let Some(warning) = &event.warning {
            table.add_remark(&format!("warning: {warning}"));
        }
    }
    write!(output, "\n{table}")
}

/// Such as "rule: model sol → luna".
fn what_happened(event: &Event) -> String {
    let in_words = |name: Value| name.as_str().unwrap_or_default().replace('_', " ");
    let mut text = in_words(json!(event.cause));
    if let Some(occasion) = event.occasion {
        text += &format!(" ({})", in_words(json!(occasion)));
    }
    let mut details = Vec::from_iter(event.changes.iter().map(change));
    if let Some(model) = &event.model
        && event.changes.is_empty()
    {
        details.push(format!("model={model}"));
    }
    if let Some(usage) = &event.usage {
        details.push(usage.to_string());
    }
    if let Some(tokens) = event.tokens {
        details.push(format!("tokens: {tokens}"));
    }
    if let Some(cost) = &event.cost {
        details.push(format!("cost {cost}"));
    }
    if details.is_empty() && event.cause == EventCause::Rule {
        details.push("no setting changed".to_owned());
    }
    if details.is_empty() { text } else { format!("{text}: {}", details.join(", ")) }
}

fn change(FieldChange { field, from, to, .. }: &FieldChange) -> String {
    let to = to.as_deref().unwrap_or("unknown");
    match from {
        Some(from) => format!("{field} {from} → {to}"),
        None => format!("{field}={to}"),
    }
}

fn write_sessions(task: &str, sessions: &[SessionRecord], output: &mut Output) -> io::Result<()> {
    let task = Quoted(task);
    let original = find_original(sessions);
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
    for (number, session) in (1..).zip(sessions) {
        let agent = session
            .agent_name()
            .map_or("an unknown agent".to_owned(), |name| Quoted(name).to_string());
        let role = if Some(&session.id) == id { ", the original" } else { "" };
        let terminal = if session.is_passthrough { ", in a terminal" } else { "" };
        let (id, state) = (Quoted(&session.id), state(session));
        writeln!(output, "\nSession {number}, {id}, of {agent}{role}{terminal}: {state}")?;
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
        if let Some(mode) = session.mode() {
            writeln!(output, "  mode       {}", Printable(mode))?;
        }
    }
    Ok(())
}

fn state(session: &SessionRecord) -> &'static str {
    match session.state {
        SessionState::Finished => "finished",
        _ if session.is_primary => "active",
        _ => "parked",
    }
}

fn json(task: &str, sessions: &[SessionRecord], history: &[Recorded]) -> Value {
    let tell = |recorded: &Recorded| {
        let mut entry = json!(recorded.event);
        entry["at"] = json!(time(recorded.at));
        entry["session_id"] = json!(recorded.session_id);
        entry
    };
    let describe = |session: &SessionRecord| {
        json!({
            "id": session.id,
            "agent_name": session.agent_name(),
            "state": state(session),
            "mode": session.mode(),
            "is_passthrough": session.is_passthrough,
            "snapshot": session.snapshot().map(configuration_json),
            "profile": configuration_json(&session.layers().profile),
            "reported": configuration_json(&session.layers().runtime),
            "overrides": configuration_json(&session.layers().overrides),
            "effective": configuration_json(&session.effective()),
        })
    };
    json!({
        "task_id": task,
        "original": find_original(sessions),
        "sessions": sessions.iter().map(describe).collect::<Value>(),
        "history": history.iter().map(tell).collect::<Value>(),
        "totals": Totals::of(history, sessions),
    })
}
