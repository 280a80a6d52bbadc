//! Keeps what was typed as an address out of all output, since it may hold a password or a token.
//!
//! A command prints an address only as its parser gives it back. This module stops those that no parser would get.

use std::path::{Path, PathBuf};

use clap::ArgMatches;
use clap::error::{ContextKind, ContextValue};
use kandev_host::looks_like_address;

use crate::error::Error;
use crate::live::Address;

const HIDDEN: &str = "[hidden]";

/// Refuses an address that stands where a file is read, before any message can name that file.
pub fn refuse_misplaced_addresses(matches: &ArgMatches) -> Result<(), Error> {
    let Some((command, arguments)) = matches.subcommand() else { return Ok(()) };
    for id in arguments.ids().map(clap::Id::as_str) {
        let Ok(Some(paths)) = arguments.try_get_many::<PathBuf>(id) else { continue };
        let takes_kandev = matches!(id, "paths" | "file" | "folder" | "old" | "new")
            && !matches!(command, "run" | "undo");
        for path in paths.filter(|path| is_address(&path.to_string_lossy())) {
            if !takes_kandev {
                return Err(Error::AddressForFile);
            } else if Address::of(path).is_none() {
                return Err(Error::UnknownAddress);
            }
        }
    }
    Ok(())
}

/// Clap's message, unless that would quote an address or a part of one.
pub fn usage_message(error: &clap::Error) -> String {
    let addresses = typed_addresses();
    let quotes_address = |(_, value): (ContextKind, &ContextValue)| match value {
        ContextValue::String(text) if !text.is_empty() => {
            addresses.iter().any(|address| address.contains(text) || text.contains(address))
        }
        _ => false,
    };
    if error.context().any(quotes_address) {
        let advice = "For more information, try '--help'.";
        return format!("error: an address stands where none is expected\n\n{advice}\n");
    }
    without_secrets(&error.to_string())
}

/// Hides each address with a login or parameters that the text quotes, as when it was given for a task's or a step's name.
pub fn without_secrets(text: &str) -> String {
    let mut text = text.to_owned();
    for address in typed_addresses() {
        if address.contains(['@', '?', '#', '=']) {
            text = text.replace(&address, HIDDEN);
        }
    }
    text
}

/// A name for a message: itself, unless it is an address.
pub fn shown(name: &str) -> &str {
    if is_address(name) { HIDDEN } else { name }
}

fn is_address(text: &str) -> bool {
    looks_like_address(text) && !Path::new(text).exists()
}

fn typed_addresses() -> Vec<String> {
    let mut addresses = Vec::new();
    for argument in std::env::args_os().skip(1) {
        let argument = argument.to_string_lossy();
        let option = argument.strip_prefix("--").and_then(|option| option.split_once('='));
        let value = option.map_or(&*argument, |(_, value)| value);
        if is_address(value) {
            addresses.push(value.to_owned());
        }
    }
    addresses
}
