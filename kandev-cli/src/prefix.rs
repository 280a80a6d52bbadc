//! The guard in a profile's *Command prefix*: the line that `init` prints, and the policy that a pasted line reads.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kandev_acp_model::{Printable, Quoted};
use kandev_lint::{Policy, ProfileState, StoredProfile};
use kandev_live::Kandev;

use crate::error::tell;
use crate::input;
use crate::live::{self, Address};
use crate::policies::{self, FILE_NAME};

/// The file that a profile's guard takes its policy from, if the profile has the guard.
fn policy_path_of(profile: &StoredProfile) -> Option<PathBuf> {
    let mut arguments = profile.guard_arguments()?.into_iter();
    while let Some(argument) = arguments.next() {
        if argument == "--config" {
            return Some(arguments.next().unwrap_or_default().into());
        } else if let Some(path) = argument.strip_prefix("--config=") {
            return Some(path.into());
        }
    }
    Some(live::home().unwrap_or_default().join(FILE_NAME))
}

/// A guard holds only the prompts that its own policy forbids. So this marks each profile whose guard has no policy, or
/// one that lacks a requirement of `policy`, and says why. The files of another machine's Kandev can't be read.
pub fn discount_guards_without(policy: &Policy, kandev: &mut Kandev, address: &Address<'_>) {
    if !policy.enforces() {
        return;
    }
    let enabled =
        kandev.profiles.values_mut().filter(|profile| profile.state == ProfileState::Enabled);
    for profile in enabled {
        let Some(path) = policy_path_of(profile) else { continue };
        if !address.is_local() {
            tell(
                "note: the guards of another machine's Kandev are taken to read this policy, which can't be checked from here",
            );
            return;
        }
        let fault = match policies::read_file(&path) {
            _ if path.is_relative() => "is no absolute path",
            Ok(guards_policy) if guards_policy.enforces_all_of(policy) => continue,
            Ok(_) => "lacks a requirement of this policy",
            Err(_) => "can't be read here as a policy",
        };
        profile.has_guard_with_other_policy = true;
        let name = Quoted(&profile.name);
        tell(&format!(
            "warning: {name} counts as unguarded: its guard reads {}, which {fault}",
            path.display()
        ));
    }
}

/// Says what to paste into which profiles, for the policy at this path.
pub fn print(kandev: &Kandev, policy: &Path, output: &mut impl Write) -> io::Result<()> {
    let policy = std::path::absolute(policy)?;
    let line = format!("{} guard --config {} --", word(&std::env::current_exe()?), word(&policy));
    let mut terminals = Vec::new();
    let mut unguarded = Vec::new();
    let mut on_other_policy = Vec::new();
    for profile in kandev.profiles.values().filter(|profile| profile.state == ProfileState::Enabled)
    {
        match policy_path_of(profile) {
            None if profile.is_terminal => terminals.push(profile),
            None => unguarded.push(profile),
            Some(path) if input::placed(&path) == input::placed(&policy) => {}
            Some(path) => on_other_policy.push((profile, path)),
        }
    }
    if unguarded.is_empty() {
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
    for profile in unguarded {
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
    for (profile, path) in on_other_policy {
        let path = path.to_string_lossy();
        writeln!(
            output,
            "The guard of {} doesn't read this policy, but {}.",
            Quoted(&profile.name),
            Printable(&path)
        )?;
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
