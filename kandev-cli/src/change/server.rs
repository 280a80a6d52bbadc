//! Works out what an edit changes in a Kandev's boards.

use std::path::Path;

use kandev_acp_model::Quoted;
use kandev_lint::Checker;
use kandev_live::{ApplyError, BoardChange, Kandev, StoredBoard, Workspace};

use super::edit::{Edit, Outcome, Reach, Source};
use super::{patch, writing};
use crate::args::Editing;
use crate::error::{Error, tell};
use crate::live;
use crate::output::Output;
use crate::policies::Policies;

/// An edit of a Kandev, as far as it has been worked out.
struct Proposal<'a> {
    edit: &'a dyn Edit,
    editing: &'a Editing,
    kandev: &'a Kandev,
    checker: &'a Checker<'static>,
    change: BoardChange,
    /// Why each board that the edit would change can't be written.
    unwritable: Vec<ApplyError>,
    is_whole: bool,
}

pub fn apply(
    edit: &dyn Edit,
    address: &str,
    editing: &Editing,
    policies: &mut Policies,
    output: &mut Output,
) -> Result<Outcome, Error> {
    let server = live::server(address)?;
    let checker = &policies.kandev_checker(&live::Address::Server(address))?;
    let kandev = &server.read().map_err(|cause| Error::server(&server, cause))?;
    live::tell_notes(&kandev.notes);
    let chosen = chosen(edit, kandev)?;
    let mut proposal = Proposal {
        edit,
        editing,
        kandev,
        checker,
        change: BoardChange::default(),
        unwritable: Vec::new(),
        is_whole: true,
    };
    for workspace in kandev.workspaces() {
        proposal.add(workspace, &chosen, output)?;
    }
    let Proposal { mut change, mut unwritable, is_whole, .. } = proposal;
    if let Some((family, models)) = edit.retired_model() {
        change.retire(kandev, family, models);
    }
    let is_whole = is_whole && unwritable.is_empty();
    let refusal = if change.places().is_empty() { unwritable.pop() } else { None };
    for why in &unwritable {
        tell(&format!("warning: {why}"));
    }
    if let Some(cause) = refusal {
        return Err(Error::NotApplied { cause });
    }
    let has_changed = writing::carry_out(&server, &change, editing.diff, &editing.asking)?;
    Ok(Outcome { has_changed, is_whole })
}

impl<'a> Proposal<'a> {
    /// Makes the edit in a workspace's chosen boards. Cards are sent between all its boards, so those are checked together.
    fn add(
        &mut self,
        mut workspace: Workspace<'_>,
        chosen: &[&StoredBoard],
        output: &mut Output,
    ) -> Result<(), Error> {
        let is_chosen = |board: &StoredBoard| chosen.iter().any(|other| other.id == board.id);
        // A board with errors would make every edit of its workspace decline.
        for invalid in workspace.boards.extract_if(.., |board| !board.is_valid()) {
            let name = format!("{} / {}", invalid.workspace, invalid.name);
            if is_chosen(invalid) && chosen.len() == 1 {
                return Err(Error::Declined { file: name, why: "it has errors".to_owned() });
            } else if is_chosen(invalid) {
                tell(&format!("warning: {name} has errors, and is left as it is"));
                self.is_whole = false;
            }
        }
        let mut targets = Vec::from_iter(workspace.boards.iter().copied().enumerate());
        targets.retain(|(_, board)| is_chosen(board));
        let Some(&(_, first)) = targets.iter().min_by_key(|(_, board)| board.synced_from()) else {
            return Ok(());
        };
        let old_text = workspace.text();
        let whole = self.source(workspace.name, &old_text, first);
        let mut text = old_text.clone();
        if self.edit.reach() == Reach::AllWorkflowsAtOnce && self.edit.workflow().is_none() {
            text = self.edited(&whole)?;
        } else {
            for &(index, board) in &targets {
                let name = format!("{} / {}", workspace.name, board.name);
                text = self.edited(&Source {
                    workflow: Some(index),
                    ..self.source(&name, &text, board)
                })?;
            }
        }

        let added = self.change.add_workspace(self.kandev, &workspace, &text);
        let added = added.map_err(|cause| Error::NotApplied { cause })?;
        self.unwritable.extend(added.refusals);
        let mut new_workspace = workspace.clone();
        new_workspace.boards = added.boards.iter().collect();
        whole.ensure_harmless(&new_workspace.text(), self.editing)?;
        if self.editing.diff {
            for (old, new) in workspace.boards.iter().zip(&added.boards) {
                output.document(&patch::unified(
                    Path::new("-"),
                    Path::new(""),
                    &old.text(),
                    &new.text(),
                ))?;
            }
        }
        Ok(())
    }

    /// The policy knows a workspace's text by the path that `board` is synced from.
    fn source<'s>(&self, name: &'s str, text: &'s str, board: &StoredBoard) -> Source<'s>
    where
        'a: 's,
    {
        let checker = self.kandev.checker(self.checker, board);
        Source { name, text, workflow: None, checker, kandev: Some(self.kandev) }
    }

    /// Gives the new text, and tells what the edit has to say.
    fn edited(&mut self, source: &Source<'_>) -> Result<String, Error> {
        let edited = source.edited(self.edit)?;
        self.is_whole &= edited.is_whole;
        if self.edit.names_its_workflows() {
            for remark in &edited.remarks {
                tell(remark);
            }
        } else if !edited.remarks.is_empty() {
            tell(&format!("{}:", source.name));
            for remark in &edited.remarks {
                tell(&format!("  {remark}"));
            }
        }
        Ok(edited.document)
    }
}

/// The boards that have the names on the command line.
fn chosen<'a>(edit: &dyn Edit, kandev: &'a Kandev) -> Result<Vec<&'a StoredBoard>, Error> {
    let mut boards =
        Vec::from_iter(kandev.boards.iter().filter(|board| {
            edit.workflow().is_none_or(|name| board.name == name || board.id == name)
        }));
    if let (Some(name), []) = (edit.workflow(), &boards[..]) {
        return Err(Error::unknown(
            "workflow",
            name,
            kandev.boards.iter().map(|board| board.name.as_str()),
        ));
    }
    let mut unknown = None;
    boards.retain(|board| {
        let reading = board.read();
        // A board that can't be read stays, so that it is reported as having errors.
        let Some(document) = reading.document() else { return true };
        let Err(error) = edit.find_names(document, None) else { return true };
        unknown = Some(error);
        false
    });
    match (unknown, &boards[..]) {
        (Some(error), []) => Err(error),
        (_, [_, _, ..]) if edit.reach() == Reach::OneWorkflow => {
            let names = boards.iter().map(|board| {
                format!("{} in {} (id {})", Quoted(&board.name), Quoted(&board.workspace), board.id)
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
