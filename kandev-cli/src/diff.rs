//! `kandev-workflow diff`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use kandev_acp_model::{Catalogue, Printable};
use kandev_lint::{StepChange, render};
use kandev_live::StoredBoard;
use kandev_rules::{Document, Workflow};

use crate::args::{ChangeFormat, Diff};
use crate::error::{Error, Exit};
use crate::live::Address;
use crate::output::Output;
use crate::policies::{Policies, ensure_placed};
use crate::sources::{self, Source};
use crate::{input, select};

/// The old documents and the new ones that are compared with each other.
type Sides<'a> = [Vec<&'a Source>; 2];

enum Compared {
    /// Under `--only-workflows`, neither side is a workflow.
    Other,
    /// The errors have been printed.
    Invalid,
    Changes(Vec<StepChange>),
}

pub fn execute(arguments: &Diff, output: &mut Output) -> Result<Exit, Error> {
    if input::is_standard(&arguments.old) && input::is_standard(&arguments.new) {
        return Err(Error::SharedInput);
    }
    let [old, new] = read(arguments)?;
    if old.is_empty() && new.is_empty() && !arguments.only_workflows {
        let names = [&arguments.old, &arguments.new].map(|path| sources::name(path));
        return Err(Error::NoWorkflowIn(names.join(" or ")));
    }
    for source in new.iter().filter(|source| !source.bytes.is_empty()) {
        ensure_placed(&source.checker, &source.name)?;
    }
    let groups = grouped([&arguments.old, &arguments.new], [&old, &new]);
    let compared = Vec::from_iter(
        groups.into_iter().map(|(file, sides)| (file, compare(&sides, arguments.only_workflows))),
    );
    let is_invalid = compared.iter().any(|(_, comparison)| matches!(comparison, Compared::Invalid));
    if arguments.format != ChangeFormat::Json {
        if compared.iter().all(|(_, comparison)| matches!(comparison, Compared::Other)) {
            return Ok(Exit::Success);
        }
        arguments.title.iter().try_for_each(|title| heading(title, arguments.format, output))?;
    }
    if is_invalid {
        return Ok(Exit::Findings);
    }
    let changed = compared.iter().filter_map(|(file, comparison)| match comparison {
        Compared::Changes(changes) if !changes.is_empty() => Some((*file, &changes[..])),
        _ => None,
    });
    let changed = Vec::from_iter(changed);
    print(&changed, arguments, output)?;
    Ok(if arguments.exit_code && !changed.is_empty() { Exit::Findings } else { Exit::Success })
}

/// A Kandev that is compared with files shows only the workflows that those have.
fn read(arguments: &Diff) -> Result<[Vec<Source>; 2], Error> {
    // The new version's policy is for both.
    let mut policies = [Policies::none(), Policies::new(&arguments.checks)];
    let (paths, mut sides) = ([&arguments.old, &arguments.new], <[Vec<Source>; 2]>::default());
    let is_live = paths.map(|path| Address::of(path).is_some());
    for side in if is_live[0] { [1, 0] } else { [0, 1] } {
        let Some(address) = Address::of(paths[side]) else {
            sides[side] = sources::read(paths[side], &mut policies[side])?;
            continue;
        };
        let ((_, kandev), mut names) = (address.read()?, Vec::new());
        for file in sides[1 - side].iter_mut().filter(|_| !is_live[1 - side]) {
            if let Ok(document) = Document::read_bytes(&file.bytes).into_valid() {
                names
                    .extend(document.workflows().iter().map(|workflow| workflow.name().to_owned()));
                file.bytes = kandev.completed(&document).into_bytes();
            }
        }
        if !is_live[1 - side] && sides[1 - side].iter().all(|file| file.bytes.is_empty()) {
            return Err(Error::NoWorkflowIn(sources::name(paths[1 - side])));
        }
        let text = |board: &StoredBoard| {
            (is_live[1 - side] || names.contains(&board.name)).then(|| kandev.described(board))
        };
        sides[side] = sources::of_kandev(&kandev, &policies[side].kandev_checker(&address)?, text);
    }
    Ok(sides)
}

/// Two folders are compared file by file, and a Kandev workspace by workspace. Otherwise all workflows are matched by name.
fn grouped<'a>(paths: [&Path; 2], sides: [&'a [Source]; 2]) -> BTreeMap<&'a str, Sides<'a>> {
    let is_live = paths.map(|path| Address::of(path).is_some());
    let is_split = if paths.iter().all(|path| path.is_dir()) { [true; 2] } else { is_live };
    let mut groups = BTreeMap::<&str, Sides<'_>>::new();
    for side in [0, 1].into_iter().filter(|&side| is_split[side]) {
        sides[side]
            .iter()
            .for_each(|source| groups.entry(&source.place).or_default()[side].push(source));
    }
    if groups.is_empty() {
        groups.insert("", Sides::default());
    }
    for side in [0, 1].into_iter().filter(|&side| !is_split[side]) {
        groups.values_mut().for_each(|group| group[side].extend(sides[side]));
    }
    groups
}

fn compare(sides: &Sides<'_>, only_workflows: bool) -> Compared {
    let (mut workflows, mut has_workflow, mut is_invalid) =
        (<[Vec<Workflow>; 2]>::default(), false, false);
    for (sources, workflows) in sides.iter().zip(&mut workflows) {
        for source in sources {
            let reading = Document::read_bytes(&source.bytes);
            let is_other = only_workflows && !reading.is_workflow();
            has_workflow |= !is_other;
            // Git stands `/dev/null` in for a file that is new or gone.
            if !is_other && !source.bytes.is_empty() {
                let document = select::valid_document(&reading, &source.name);
                is_invalid |= document.is_none();
                workflows.extend(document.into_iter().flat_map(Document::workflows).cloned());
            }
        }
    }
    match sides[1].first().or(sides[0].first()).filter(|_| has_workflow) {
        None => Compared::Other,
        Some(_) if is_invalid => Compared::Invalid,
        Some(source) => Compared::Changes(source.checker.diff(&workflows[0], &workflows[1])),
    }
}

fn heading(title: &str, format: ChangeFormat, output: &mut Output) -> std::io::Result<()> {
    match format {
        ChangeFormat::Markdown => writeln!(output, "## {}\n", render::markdown(title)),
        _ => writeln!(output, "# {}\n", Printable(title)),
    }
}

/// Each file's changes; its name is a workspace's for a Kandev, and empty for a single comparison.
fn print(
    changed: &[(&str, &[StepChange])],
    arguments: &Diff,
    output: &mut Output,
) -> Result<(), Error> {
    let render = match arguments.format {
        ChangeFormat::Text => render::changes,
        ChangeFormat::Markdown => render::changes_as_markdown,
        ChangeFormat::Json => {
            write!(output, r#"{{"changes": ["#)?;
            for (at, (file, change)) in changed
                .iter()
                .flat_map(|(file, all)| all.iter().map(move |change| (file, change)))
                .enumerate()
            {
                if file.is_empty() {
                    output.json_item(at, change)?
                } else {
                    output.json_item_in(file, at, change)?
                }
            }
            return Ok(writeln!(output, "\n]}}")?);
        }
    };
    for (index, (file, changes)) in
        changed.iter().chain(changed.is_empty().then_some(&("", &[][..]))).enumerate()
    {
        write!(output, "{}", if index == 0 { "" } else { "\n" })?;
        if !file.is_empty() {
            heading(file, arguments.format, output)?;
        }
        write!(output, "{}", render(changes, Catalogue::builtin()))?;
    }
    Ok(())
}
