//! Makes an edit in a Kandev's boards: shows it, asks, saves the old steps, and writes.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use kandev_acp_model::Quoted;
use kandev_live::{ApplyError, Board, Change, Kandev, Server};

use super::batch::{self, Edit, Reach, Source};
use super::patch;
use crate::args::{Editing, Undo};
use crate::error::{Error, Exit, tell};
use crate::interrupt::Deferred;
use crate::output::Output;
use crate::policies::Policies;
use crate::{input, live};

/// Whether it changed any board, or would have.
pub fn apply(
    edit: &dyn Edit,
    address: &str,
    editing: &Editing,
    policies: &mut Policies,
    output: &mut Output,
) -> Result<bool, Error> {
    let (server, base) =
        (live::server(address)?, policies.kandev_checker(&live::Address::Server(address))?);
    let kandev = server.read().map_err(|cause| Error::server(&server, cause))?;
    live::tell_notes(&kandev.notes);
    let (boards, mut change, mut synced) = (chosen(edit, &kandev)?, Change::default(), None);
    for board in &boards {
        let (name, text) = (format!("{} / {}", board.workspace, board.name), board.text());
        // Cards come from the workspace's other workflows. One with errors would make every edit decline.
        let mut neighbours = kandev.workspace_of(board);
        neighbours.boards.retain(|other| {
            other.id == board.id || edit.reach() != Reach::WholeDocument && other.is_valid()
        });
        let source = Source {
            name: &name,
            text: &neighbours.text(),
            workflow: neighbours.boards.iter().position(|other| other.id == board.id),
            checker: kandev.checker(&base, board),
            is_proposal: true,
        };
        let edited = source.edited(edit, editing)?;
        let new_text =
            board.text_in(&edited.document).ok_or_else(|| source.declined("the edit lost it"))?;
        match change.add(&kandev, board, &new_text) {
            Err(why @ ApplyError::Synced { .. }) => {
                synced
                    .replace(why)
                    .into_iter()
                    .for_each(|earlier| tell(&format!("warning: {earlier}")));
                continue;
            }
            added => added.map_err(|cause| Error::NotApplied { cause })?,
        }
        if editing.diff {
            batch::print(&patch::unified(Path::new("-"), Path::new(""), &text, &new_text), output)?;
        }
        if !edited.remarks.is_empty() {
            tell(&format!("{name}:"));
            edited.remarks.iter().for_each(|remark| tell(&format!("  {remark}")));
        }
    }
    edit.left_to_people(&kandev).iter().for_each(|line| tell(line));
    let places = change.places();
    match synced {
        Some(cause) if places.is_empty() => return Err(Error::NotApplied { cause }),
        Some(why) => tell(&format!("warning: {why}")),
        None if places.is_empty() => return Ok(false),
        None => {}
    }
    for task in server.stranded(&change).map_err(|cause| Error::server(&server, cause))? {
        tell(&format!("warning: {task}"));
    }
    if editing.diff {
        return Ok(true);
    }
    ask("Change", &places, &server, editing.yes)?;
    let deferred = Deferred::begin()?;
    let (file, result) = (save(&change)?, server.apply(&change, &|| deferred.has_signal()));
    match result {
        Ok(()) => {
            tell(&format!("Done, and read back. To go back: kandev-workflow undo {server} {file}"))
        }
        Err(ApplyError::Partial { .. }) => {
            tell(&format!("To go back: kandev-workflow undo {server} {file}"))
        }
        // The boards are as they were, so the file would only puzzle.
        Err(_) => _ = std::fs::remove_file(&file),
    }
    result.map(|()| true).map_err(|cause| Error::NotApplied { cause })
}

/// The boards that have the names on the command line.
fn chosen<'a>(edit: &dyn Edit, kandev: &'a Kandev) -> Result<Vec<&'a Board>, Error> {
    let mut boards = Vec::from_iter(
        kandev
            .boards
            .iter()
            .filter(|own| edit.workflow().is_none_or(|name| own.name == name || own.id == name)),
    );
    if let (Some(name), []) = (edit.workflow(), &boards[..]) {
        return Err(Error::unknown(
            "workflow",
            name,
            kandev.boards.iter().map(|board| board.name.as_str()),
        ));
    }
    let mut unknown = None;
    boards.retain(|board| {
        let found = board.read().document().map(|document| edit.find_names(document, None));
        !matches!(found.map(|found| found.map_err(|error| unknown = Some(error))), Some(Err(())))
    });
    match (unknown, &boards[..]) {
        (Some(error), []) => Err(error),
        (_, [_, _, ..]) if edit.reach() == Reach::OneWorkflow => {
            let names = boards.iter().map(|own| {
                format!("{} in {} (id {})", Quoted(&own.name), Quoted(&own.workspace), own.id)
            });
            let why = format!(
                "several workflows could be meant; name one, or its id, with --workflow: {}",
                Vec::from_iter(names).join(", ")
            );
            Err(Error::Declined { file: "the Kandev".to_owned(), why })
        }
        _ => Ok(boards),
    }
}

fn ask(verb: &str, places: &[String], server: &Server, has_agreed: bool) -> Result<(), Error> {
    tell(&format!("{verb} on {server}: {}", places.join(", ")));
    if has_agreed {
        return Ok(());
    } else if !io::stdin().is_terminal() {
        return Err(Error::NeedsYes);
    }
    write!(io::stderr(), "Go ahead? [y/N] ")?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_lowercase();
    let declined =
        || Error::Declined { file: server.to_string(), why: "the answer was no".to_owned() };
    ["y", "yes"].contains(&answer.as_str()).then_some(()).ok_or_else(declined)
}

/// Gives the name of a new file in the current folder, which is on the disk by then.
fn save(change: &Change) -> Result<String, Error> {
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
    let change: Change =
        serde_json::from_str(&input::text(&arguments.file)?).map_err(unreadable)?;
    let server = live::server(&arguments.server)?;
    ask("Put back", &change.places(), &server, arguments.yes)?;
    let deferred = Deferred::begin()?;
    server.undo(&change, &|| deferred.has_signal()).map_err(|cause| Error::NotApplied { cause })?;
    tell("Done, and read back.");
    Ok(Exit::Success)
}
