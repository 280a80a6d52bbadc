//! Writes a change to a Kandev: names the tasks under way, asks, saves the old steps, writes, and sets those tasks right.

use std::io::{self, IsTerminal, Write};

use kandev_acp_model::Quoted;
use kandev_live::{ApplyError, BoardChange, Server, TaskUnderWay};

use crate::args::{Asking, Undo};
use crate::error::{Error, Exit, tell};
use crate::interrupt::Deferred;
use crate::{input, live};

/// Whether it changed any board or session, or would have.
pub fn carry_out(
    server: &Server,
    change: &BoardChange,
    only_shows: bool,
    asking: &Asking,
) -> Result<bool, Error> {
    let places = change.places();
    let mut tasks = server.tasks_under_way(change).map_err(|cause| Error::server(server, cause))?;
    for task in &tasks {
        tell(&format!("warning: {task}"));
    }
    tasks.retain(|task| !task.leftovers.is_empty() && !asking.leave_tasks);
    let has_work = !places.is_empty() || !tasks.is_empty();
    if only_shows || !has_work {
        return Ok(has_work);
    }
    if !places.is_empty() {
        tell(&format!("Change on {server}: {}", places.join(", ")));
        if !agrees("Go ahead?", asking)? {
            return Err(Error::Declined {
                file: server.to_string(),
                why: "the answer was no".to_owned(),
            });
        }
    }
    if !tasks.is_empty() && !agrees("Set the sessions of those tasks right too?", asking)? {
        tasks.clear();
    }

    let deferred = Deferred::begin()?;
    let result = if places.is_empty() { Ok(()) } else { write(server, change, &deferred)? };
    match &result {
        Ok(()) => {}
        Err(ApplyError::ReadOnly(boards)) => {
            tasks.retain(|task| !boards.contains_key(&task.board_id))
        }
        Err(_) => tasks.clear(),
    }
    let tasks_result = set_right(server, &tasks);
    result.map_err(|cause| Error::NotApplied { cause })?;
    tasks_result.map(|()| true)
}

/// The outer error comes before any write.
fn write(
    server: &Server,
    change: &BoardChange,
    deferred: &Deferred,
) -> Result<Result<(), ApplyError>, Error> {
    let file = save(change)?;
    let result = server.apply(change, &|| deferred.has_signal());
    match &result {
        Ok(()) => {
            tell(&format!("Done, and read back. To go back: kandev-workflow undo {server} {file}"))
        }
        Err(error) if error.has_written() => {
            tell(&format!("To go back: kandev-workflow undo {server} {file}"))
        }
        // The boards are as they were, so the file would only puzzle.
        Err(_) => _ = std::fs::remove_file(&file),
    }
    Ok(result)
}

fn set_right(server: &Server, tasks: &[TaskUnderWay]) -> Result<(), Error> {
    let mut failures = 0;
    for task in tasks {
        match server.set_right(task) {
            Ok(()) => tell(&format!("Task {} is set right.", Quoted(&task.title))),
            Err(why) => {
                tell(&format!("error: task {} is not set right: {why}", Quoted(&task.title)));
                failures += 1;
            }
        }
    }
    if failures == 0 { Ok(()) } else { Err(Error::TasksLeft) }
}

fn agrees(question: &str, asking: &Asking) -> Result<bool, Error> {
    if asking.yes {
        return Ok(true);
    } else if !io::stdin().is_terminal() {
        return Err(Error::NeedsYes);
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_lowercase();
    Ok(["y", "yes"].contains(&answer.as_str()))
}

/// Gives the name of a new file in the current folder, which is on the disk by then.
fn save(change: &BoardChange) -> Result<String, Error> {
    let prefix = format!("kandev-undo-{}-", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let saved = || {
        // No `.json`, or `check` would take it for a workflow.
        let (file, path) =
            tempfile::Builder::new().prefix(&prefix).rand_bytes(3).tempfile_in(".")?.keep()?;
        (&file).write_all(&serde_json::to_vec_pretty(change)?)?;
        file.sync_all().map(|()| path.file_name().unwrap_or_default().display().to_string())
    };
    saved().map_err(|cause| Error::Save {
        file: "the old steps in the current folder".to_owned(),
        cause,
    })
}

pub fn undo(arguments: &Undo) -> Result<Exit, Error> {
    let unreadable =
        |cause| Error::NotAChange { file: arguments.file.display().to_string(), cause };
    let change: BoardChange =
        serde_json::from_str(&input::text(&arguments.file)?).map_err(unreadable)?;
    let server = live::server(&arguments.server)?;
    let reversal = server.reversal(&change).map_err(|cause| Error::server(&server, cause))?;
    for why in &reversal.left {
        tell(&format!("warning: {why}, so it is left as it is"));
    }
    if !carry_out(&server, &reversal.change, false, &arguments.asking)? {
        tell("there is nothing to put back");
    }
    Ok(if reversal.left.is_empty() { Exit::Success } else { Exit::Findings })
}
