//! `kandev-workflow diff`.

use std::io::Write;

use kandev_acp_model::Printable;
use kandev_lint::render;
use kandev_rules::{Document, Reading};

use crate::args::{ChangeFormat, Diff};
use crate::error::{Error, Exit};
use crate::output::Output;
use crate::policies::Policies;
use crate::{input, select};

pub fn execute(arguments: &Diff, output: &mut Output) -> Result<Exit, Error> {
    if input::is_standard(&arguments.old) && input::is_standard(&arguments.new) {
        return Err(Error::SharedInput);
    }
    let inputs = [input::read(&arguments.old)?, input::read(&arguments.new)?];
    let readings = inputs.each_ref().map(|input| Document::read_bytes(&input.bytes));
    let is_other = |reading: &Reading<'_>| arguments.only_workflows && !reading.is_workflow();
    // Git stands `/dev/null` in for a file that is new or gone.
    let sides = [0, 1].map(|side| match inputs[side].bytes[..] {
        [] => Some(&[][..]),
        _ if is_other(&readings[side]) => Some(&[][..]),
        _ => select::valid_document(&readings[side], &inputs[side].name).map(Document::workflows),
    });
    match (arguments.format, &arguments.title) {
        (ChangeFormat::Json, _) => {}
        _ if readings.iter().all(is_other) => return Ok(Exit::Success),
        (ChangeFormat::Text, Some(title)) => writeln!(output, "# {}\n", Printable(title))?,
        (ChangeFormat::Markdown, Some(title)) => {
            writeln!(output, "## {}\n", render::markdown(title))?
        }
        (_, None) => {}
    }
    let [Some(old), Some(new)] = sides else { return Ok(Exit::Findings) };
    let checker = Policies::new(&arguments.checks).checker(&arguments.new)?;
    let (changes, catalogue) = (checker.diff(old, new), checker.catalogue());
    match arguments.format {
        ChangeFormat::Text => write!(output, "{}", render::changes(&changes, catalogue))?,
        ChangeFormat::Markdown => {
            write!(output, "{}", render::changes_as_markdown(&changes, catalogue))?
        }
        ChangeFormat::Json => {
            write!(output, r#"{{"changes": ["#)?;
            changes.iter().enumerate().try_for_each(|(at, own)| output.json_item(at, own))?;
            writeln!(output, "\n]}}")?;
        }
    }
    Ok(Exit::Success)
}
