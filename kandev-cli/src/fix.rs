//! `kandev-workflow fix`.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use kandev_acp_model::{Catalogue, Printable, Quoted};
use kandev_lint::{Remedy, Scope, fix};
use kandev_rules::{Document, Workflow};
use similar::TextDiff;

use crate::args::{Fix, With};
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::{input, select};

pub fn execute(arguments: &Fix, output: &mut Output) -> Result<Exit, Error> {
    let input = input::read(&arguments.file)?;
    let reading = Document::read_bytes(&input.bytes);
    let Some(document) = select::valid_document(&reading, &input.name) else {
        return Ok(Exit::Findings);
    };
    let mut scope = Scope::default();
    if let Some(name) = &arguments.step {
        select::step(document.workflows().iter().flat_map(Workflow::steps), name)?;
        scope.step = Some(name.clone());
    }
    scope.family = arguments
        .family
        .as_deref()
        .map(|name| select::family(name, document))
        .transpose()?
        .map(str::to_owned);
    // `fix` reads the text itself, and a second copy of a large document would double the memory.
    drop(reading);
    let remedy = match arguments.with {
        With::Keep => Remedy::Keep,
        With::Restore => Remedy::Restore,
    };
    let decline = |why: &str| {
        tell(&format!("error: {} was left as it is: {why}", input.name));
        Ok(Exit::Findings)
    };
    let Ok(text) = str::from_utf8(&input.bytes) else {
        return decline("save it as UTF-8 first");
    };
    let fixed = match fix(text, Catalogue::builtin(), remedy, &scope) {
        Ok(fixed) => fixed,
        Err(error) => return decline(&error.to_string()),
    };

    if arguments.diff {
        // The prefixes are those that `git apply` and `patch -p1` strip.
        let name = Printable(input.name.trim_start_matches("./").trim_start_matches('/'));
        print(
            &TextDiff::from_lines(text, &fixed.document)
                .unified_diff()
                .header(&format!("a/{name}"), &format!("b/{name}"))
                .to_string(),
            output,
        )?;
        return Ok(Exit::Success);
    }
    if arguments.file == Path::new("-") {
        print(&fixed.document, output)?;
    } else if !fixed.added.is_empty() {
        replace(&arguments.file, &fixed.document)
            .map_err(|cause| Error::Save { file: input.name.clone(), cause })?;
    }
    for addition in &fixed.added {
        tell(&format!("added to {}: {}", Quoted(&addition.step), addition.rule));
    }
    if fixed.added.is_empty() {
        tell(
            "there is no carry-forward warning to resolve; for a carry-on-board note, name its step with --step",
        );
    }
    Ok(Exit::Success)
}

/// Exact for a pipe or a file, and harmless on a terminal.
fn print(text: &str, output: &mut Output) -> io::Result<()> {
    if io::stdout().is_terminal() {
        text.lines().try_for_each(|line| writeln!(output, "{}", Printable(line)))
    } else {
        output.write_all(text.as_bytes())
    }
}

/// Replaces the file in one step, through any link, and with its permissions.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let permissions = fs::metadata(&path)?.permissions();
    if permissions.readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
