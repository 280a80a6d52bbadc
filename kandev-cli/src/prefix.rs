//! The line that puts the guard in front of a Kandev's agents, as `init` prints it.

use std::io::{self, Write};
use std::path::Path;

use kandev_acp_model::{Printable, Quoted};
use kandev_lint::ProfileState;
use kandev_live::Kandev;

/// Says what to paste into which profiles, for the policy at this path.
pub fn print(kandev: &Kandev, policy: &Path, output: &mut impl Write) -> io::Result<()> {
    let (program, policy) = (word(&std::env::current_exe()?), word(&std::path::absolute(policy)?));
    let line = format!("{program} guard --config {policy} --");
    let enabled = kandev.profiles.values().filter(|profile| profile.state == ProfileState::Enabled);
    let (terminals, others): (Vec<_>, Vec<_>) =
        enabled.filter(|profile| !profile.is_guarded()).partition(|profile| profile.is_terminal);
    if others.is_empty() {
        writeln!(
            output,
            "No profile lacks the guard. A new one needs this as its Command prefix:\n\n  {line}"
        )?;
    } else {
        writeln!(
            output,
            "To guard each prompt, paste this into Command prefix on a profile's settings page:\n\n  {line}\n\nThese profiles lack it:"
        )?;
    }
    for profile in others {
        let (name, agent) = (Quoted(&profile.name), Printable(&profile.settings.agent_name));
        match profile.command_prefix.trim() {
            "" => writeln!(output, "  {name} of {agent}")?,
            prefix => writeln!(
                output,
                "  {name} of {agent}, which keeps its own prefix behind ours:\n    {line} {}",
                Printable(prefix)
            )?,
        }
    }
    for profile in terminals {
        writeln!(output, "{} is a terminal, which can't be guarded.", Quoted(&profile.name))?;
    }
    Ok(())
}

/// Kandev splits a prefix into words.
fn word(path: &Path) -> String {
    let path = Printable(&path.to_string_lossy()).to_string();
    if path.contains([' ', '\'', '"']) {
        format!("'{}'", path.replace('\'', r"'\''"))
    } else {
        path
    }
}
