//! `kandev-workflow session`.

use std::io::{self, Write};
use std::time::SystemTime;

use jiff::Timestamp;
use kandev_acp_model::{Printable, Quoted};
use kandev_live::Story;
use kandev_session::{
    EventCause, FieldChange, Recorded, SessionRecord, SessionState, Totals, find_original,
};
use kandev_workflow::host::TaskSummary;
use serde_json::{Value, json};

use crate::args::{Format, Session};
use crate::database::Database;
use crate::error::{Error, Exit};
use crate::live;
use crate::output::{Output, column_width, configuration_json, configuration_text, write_totals};

pub async fn execute(arguments: &Session, output: &mut Output) -> Result<Exit, Error> {
    let database = Database::named(&arguments.db)?;
    let Some(task) = &arguments.task else {
        list(
            &database.read(async |opened| Ok(opened.store().tasks().await?)).await?,
            arguments.format,
            output,
        )?;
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
            text(task, &sessions, output)?;
            story(&history, &sessions, output)?;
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
    let width = column_width(tasks.iter().map(|task| task.id.as_str()).chain(["Task"]));
    writeln!(output, "{:width$}  Sessions  Updated", "Task")?;
    tasks.iter().try_for_each(|task| {
        let (id, updated) = (Printable(&task.id).to_string(), task.updated_at.and_then(time));
        writeln!(output, "{id:width$}  {:<8}  {}", task.sessions, updated.unwrap_or_default())
    })
}

fn story(history: &[Recorded], sessions: &[SessionRecord], output: &mut Output) -> io::Result<()> {
    if history.is_empty() {
        return Ok(());
    }
    let steps = history.iter().filter_map(|recorded| recorded.event.step.as_deref());
    let width = column_width(steps.chain(["Step"]));
    writeln!(output, "\n{:20}  Session  {:width$}  What happened", "Time", "Step")?;
    for Recorded { at, session_id, event, .. } in history {
        let number = sessions
            .iter()
            .position(|session| session.id == *session_id)
            .map_or("-".to_owned(), |index| (index + 1).to_string());
        let step = Printable(event.step.as_deref().unwrap_or("-")).to_string();
        let word = |value: Value| value.as_str().unwrap_or_default().replace('_', " ");
        let occasion = event.occasion.map(|occasion| format!(" ({})", word(json!(occasion))));
        let model = event
            .model
            .iter()
            .filter(|_| event.changes.is_empty())
            .map(|model| format!("model={model}"));
        let usage = event
            .usage
            .iter()
            .map(ToString::to_string)
            .chain(event.tokens.map(|tokens| format!("tokens: {tokens}")));
        let cost = event.cost.iter().map(|cost| format!("cost {cost}"));
        let changes = match Vec::from_iter(
            event.changes.iter().map(change).chain(model).chain(usage).chain(cost),
        )
        .join(", ")
        {
            none if none.is_empty() && event.cause == EventCause::Rule => {
                ": no setting changed".to_owned()
            }
            none if none.is_empty() => none,
            changes => format!(": {changes}"),
        };
        let (at, cause) = (time(*at).unwrap_or_default(), word(json!(event.cause)));
        writeln!(
            output,
            "{at:20}  {number:<7}  {step:width$}  {cause}{}{}",
            occasion.unwrap_or_default(),
            Printable(&changes)
        )?;
        event
            .warning
            .iter()
            .try_for_each(|warning| writeln!(output, "  warning: {}", Printable(warning)))?;
    }
    Ok(())
}

fn change(FieldChange { field, from, to, .. }: &FieldChange) -> String {
    let to = to.as_deref().unwrap_or("unknown");
    from.as_ref().map_or_else(|| format!("{field}={to}"), |from| format!("{field} {from} → {to}"))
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
        session
            .mode()
            .iter()
            .try_for_each(|mode| writeln!(output, "  mode       {}", Printable(mode)))?;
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
        (entry["at"], entry["session_id"]) = (json!(time(recorded.at)), json!(recorded.session_id));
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
