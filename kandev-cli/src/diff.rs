//! `kandev-workflow diff`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use kandev_acp_model::{Catalogue, Printable};
use kandev_lint::{StepChange, render};
use kandev_live::StoredBoard;
use kandev_rules::{Document, Workflow};

use crate::args::{ChangeFormat, Diff};
use crate::error::{Error, Exit};
use crate::json::{InFile, Lines};
use crate::live::Address;
use crate::output::Output;
use crate::policies::{Policies, ensure_placed};
use crate::sources::{self, Source};
use crate::{input, select};

/// The old documents and the new ones that are compared with each other.
#[derive(Default)]
struct Group<'a> {
    old: Vec<&'a Source>,
    new: Vec<&'a Source>,
}

enum Compared {
    /// Under `--only-workflows`, neither side is a workflow.
    NoWorkflow,
    /// The errors have been printed.
    Invalid,
    Changes(Vec<StepChange>),
}

/// The changes of one group. The name is a file's or a workspace's, and empty for a single comparison.
struct Changed<'a> {
    name: &'a str,
    changes: Vec<StepChange>,
}

pub fn execute(arguments: &Diff, output: &mut Output) -> Result<Exit, Error> {
    if input::is_standard(&arguments.old) && input::is_standard(&arguments.new) {
        return Err(Error::SharedInput);
    }
    let (old, new) = read(arguments)?;
    if old.is_empty() && new.is_empty() && !arguments.only_workflows {
        let names =
            format!("{} or {}", sources::name(&arguments.old), sources::name(&arguments.new));
        return Err(Error::NoWorkflowIn(names));
    }
    for source in new.iter().filter(|source| !source.bytes.is_empty()) {
        ensure_placed(&source.checker, &source.name)?;
    }
    let mut has_workflow = false;
    let mut is_invalid = false;
    let mut changed = Vec::new();
    for (name, group) in grouped(arguments, &old, &new) {
        match compare(&group, arguments.only_workflows) {
            Compared::NoWorkflow => continue,
            Compared::Invalid => is_invalid = true,
            Compared::Changes(changes) if changes.is_empty() => {}
            Compared::Changes(changes) => changed.push(Changed { name, changes }),
        }
        has_workflow = true;
    }
    if arguments.format != ChangeFormat::Json {
        if !has_workflow {
            return Ok(Exit::Success);
        }
        if let Some(title) = &arguments.title {
            heading(title, arguments.format, output)?;
        }
    }
    if is_invalid {
        return Ok(Exit::Findings);
    }
    print(&changed, arguments.format, output)?;
    Ok(if arguments.exit_code && !changed.is_empty() { Exit::Findings } else { Exit::Success })
}

/// The old documents and the new ones. The new side's policy is for both, so the old side is read without any.
fn read(arguments: &Diff) -> Result<(Vec<Source>, Vec<Source>), Error> {
    let old_policies = &mut Policies::none();
    let new_policies = &mut Policies::new(&arguments.checks);
    match (Address::of(&arguments.old), Address::of(&arguments.new)) {
        (None, None) => Ok((
            sources::read(&arguments.old, old_policies)?,
            sources::read(&arguments.new, new_policies)?,
        )),
        (Some(old), Some(new)) => {
            Ok((all_boards(&old, old_policies)?, all_boards(&new, new_policies)?))
        }
        (Some(old), None) => {
            let mut files = sources::read(&arguments.new, new_policies)?;
            Ok((boards_like(&mut files, &arguments.new, &old, old_policies)?, files))
        }
        (None, Some(new)) => {
            let mut files = sources::read(&arguments.old, old_policies)?;
            let boards = boards_like(&mut files, &arguments.old, &new, new_policies)?;
            Ok((files, boards))
        }
    }
}

fn all_boards(address: &Address<'_>, policies: &mut Policies) -> Result<Vec<Source>, Error> {
    let (_, kandev) = address.read()?;
    let checker = policies.kandev_checker(address)?;
    Ok(sources::of_kandev(&kandev, &checker, |board| Some(kandev.described(board))))
}

/// The boards of a Kandev that have the name of a workflow in the files at `path`. The files get the options of that
/// Kandev's profiles, which an export may leave out, so that those don't count as a change.
fn boards_like(
    files: &mut [Source],
    path: &Path,
    address: &Address<'_>,
    policies: &mut Policies,
) -> Result<Vec<Source>, Error> {
    let (_, kandev) = address.read()?;
    if files.iter().all(|file| file.bytes.is_empty()) {
        return Err(Error::NoWorkflowIn(sources::name(path)));
    }
    let mut names = Vec::new();
    for file in files {
        if let Ok(document) = Document::read_bytes(&file.bytes).into_valid() {
            names.extend(document.workflows().iter().map(|workflow| workflow.name().to_owned()));
            file.bytes = kandev.completed(&document).into_bytes();
        }
    }
    let text_if_named =
        |board: &StoredBoard| names.contains(&board.name).then(|| kandev.described(board));
    Ok(sources::of_kandev(&kandev, &policies.kandev_checker(address)?, text_if_named))
}

/// Two folders are compared file by file, and a Kandev workspace by workspace. Otherwise all workflows form one group.
fn grouped<'a>(
    arguments: &Diff,
    old: &'a [Source],
    new: &'a [Source],
) -> BTreeMap<&'a str, Group<'a>> {
    let are_folders = arguments.old.is_dir() && arguments.new.is_dir();
    let splits_old = are_folders || Address::of(&arguments.old).is_some();
    let splits_new = are_folders || Address::of(&arguments.new).is_some();
    let mut groups = BTreeMap::<&str, Group<'_>>::new();
    if splits_old {
        for source in old {
            groups.entry(&source.place).or_default().old.push(source);
        }
    }
    if splits_new {
        for source in new {
            groups.entry(&source.place).or_default().new.push(source);
        }
    }
    if groups.is_empty() {
        groups.insert("", Group::default());
    }
    // A side that isn't split is compared as a whole with each group of the other.
    for group in groups.values_mut() {
        if !splits_old {
            group.old.extend(old);
        }
        if !splits_new {
            group.new.extend(new);
        }
    }
    groups
}

/// What the documents on one side of a group hold.
#[derive(Default)]
struct Side {
    workflows: Vec<Workflow>,
    has_workflow_file: bool,
    is_invalid: bool,
}

fn read_side(sources: &[&Source], only_workflows: bool) -> Side {
    let mut side = Side::default();
    for source in sources {
        let reading = Document::read_bytes(&source.bytes);
        if only_workflows && !reading.is_workflow() {
            continue;
        }
        side.has_workflow_file = true;
        // Git stands `/dev/null` in for a file that is new or gone.
        if source.bytes.is_empty() {
            continue;
        }
        match select::valid_document(&reading, &source.name) {
            Some(document) => side.workflows.extend_from_slice(document.workflows()),
            None => side.is_invalid = true,
        }
    }
    side
}

fn compare(group: &Group<'_>, only_workflows: bool) -> Compared {
    let old = read_side(&group.old, only_workflows);
    let new = read_side(&group.new, only_workflows);
    let Some(source) = group.new.first().or(group.old.first()) else { return Compared::NoWorkflow };
    if !old.has_workflow_file && !new.has_workflow_file {
        Compared::NoWorkflow
    } else if old.is_invalid || new.is_invalid {
        Compared::Invalid
    } else {
        Compared::Changes(source.checker.diff(&old.workflows, &new.workflows))
    }
}

fn heading(title: &str, format: ChangeFormat, output: &mut Output) -> io::Result<()> {
    match format {
        ChangeFormat::Markdown => writeln!(output, "## {}\n", render::markdown(title)),
        _ => writeln!(output, "# {}\n", Printable(title)),
    }
}

fn print(changed: &[Changed<'_>], format: ChangeFormat, output: &mut Output) -> io::Result<()> {
    let render = match format {
        ChangeFormat::Text => render::changes,
        ChangeFormat::Markdown => render::changes_as_markdown,
        ChangeFormat::Json => {
            let changes = Lines(|| {
                changed.iter().flat_map(|group| {
                    group.changes.iter().map(|item| InFile { file: group.name, item })
                })
            });
            return output.json(&BTreeMap::from([("changes", changes)]));
        }
    };
    if changed.is_empty() {
        // This says that nothing has changed.
        return write!(output, "{}", render(&[], Catalogue::builtin()));
    }
    for (index, group) in changed.iter().enumerate() {
        if index > 0 {
            writeln!(output)?;
        }
        if !group.name.is_empty() {
            heading(group.name, format, output)?;
        }
        write!(output, "{}", render(&group.changes, Catalogue::builtin()))?;
    }
    Ok(())
}
