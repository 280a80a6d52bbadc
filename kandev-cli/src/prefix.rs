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

/// Where a profile's guard takes its policy from.
enum GuardPolicy {
    /// The path after `--config`.
    Named(PathBuf),
    /// The file in Kandev's home folder.
    InHome,
}

impl GuardPolicy {
    /// `None` if the profile lacks the guard.
    fn of(profile: &StoredProfile) -> Option<Self> {
        let mut arguments = profile.guard_arguments()?.into_iter();
        // The first word that is no flag begins the agent's command.
        while let Some(flag) = arguments.next().filter(|word| word.starts_with("--")) {
            let (name, value) = match flag.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None => (flag.as_str(), arguments.next().unwrap_or_default()),
            };
            if name == "--config" {
                return Some(Self::Named(value.into()));
            }
        }
        Some(Self::InHome)
    }

    /// The file, if Kandev's home folder is the one that this command sees.
    fn path(&self) -> PathBuf {
        match self {
            Self::Named(path) => path.clone(),
            Self::InHome => live::home().unwrap_or_default().join(FILE_NAME),
        }
    }

    /// `is_local` says whether the Kandev is known to run on this machine.
    fn compare_with(&self, checked: &Policy, is_local: bool) -> Comparison {
        let path = self.path();
        if path.is_relative() {
            return Comparison::Fails("is no absolute path");
        }
        if !is_local && matches!(self, Self::InHome) {
            return Comparison::OnOtherMachine;
        }
        match policies::read_file(&path) {
            Ok(policy) if policy.enforces_all_of(checked) => Comparison::Holds,
            Ok(_) => Comparison::Fails("lacks a requirement of this policy"),
            Err(_) if is_local => Comparison::Fails("can't be read here as a policy"),
            Err(_) => Comparison::OnOtherMachine,
        }
    }
}

/// Whether a guard's policy holds every prompt that the checked policy does.
enum Comparison {
    Holds,
    /// The guard's file can't be seen from here.
    OnOtherMachine,
    /// The text completes "its guard reads a file, which…".
    Fails(&'static str),
}

/// A guard holds only the prompts that its own policy forbids. So this marks each profile whose guard has no policy, or
/// one that lacks a requirement of `policy`. It says why, and also says what it could not make sure of.
pub fn discount_guards_without(policy: &Policy, kandev: &mut Kandev, address: &Address<'_>) {
    if !policy.enforces() {
        return;
    }
    let is_local = address.is_local();
    let enabled =
        kandev.profiles.values_mut().filter(|profile| profile.state == ProfileState::Enabled);
    for profile in enabled {
        let Some(source) = GuardPolicy::of(profile) else { continue };
        let path = source.path();
        let (name, file) = (Quoted(&profile.name), path.display());
        match source.compare_with(policy, is_local) {
            Comparison::Holds if matches!(source, GuardPolicy::InHome) => tell(&format!(
                "note: the guard of {name} has no `--config`, and reads {file} only if that is in Kandev's home folder"
            )),
            Comparison::Holds => {}
            Comparison::OnOtherMachine => tell(&format!(
                "note: the policy of the guard of {name} can't be read from here; check on Kandev's machine"
            )),
            Comparison::Fails(fault) => {
                tell(&format!(
                    "note: {name} counts as unguarded: its guard reads {file}, which {fault}"
                ));
                profile.has_guard_with_other_policy = true;
            }
        }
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
        match GuardPolicy::of(profile).map(|source| source.path()) {
            None if profile.is_terminal => terminals.push(profile),
            None => unguarded.push(profile),
            Some(path) if path.is_absolute() && input::placed(&path) == input::placed(&policy) => {}
            Some(path) => on_other_policy.push((profile, path)),
        }
    }
    if unguarded.is_empty() && on_other_policy.is_empty() {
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
        let (name, agent) = (Quoted(&profile.name), Printable(&profile.settings.agent_name));
        writeln!(
            output,
            "  {name} of {agent}, whose guard reads {} instead",
            Printable(&path.to_string_lossy())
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
    if path.contains([' ', '\'', '"', '\\']) {
        format!("'{}'", path.replace('\'', r"'\''"))
    } else {
        path
    }
}
