//! A Kandev in place of a file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kandev_live::Kandev;

use crate::error::{Error, tell};

#[cfg(feature = "server")]
pub const TOKEN_VARIABLE: &str = "KANDEV_TOKEN";
/// The environment variable for HTTP headers, with one `Name: value` on each line. Headers have no flag, since other
/// users can read a command's arguments.
#[cfg(feature = "server")]
pub const HEADERS_VARIABLE: &str = "KANDEV_HEADERS";

/// The home folder of the local Kandev.
pub fn home() -> Option<PathBuf> {
    let named =
        std::env::var_os("KANDEV_HOME_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".kandev")))
}

/// The path that a Kandev's boards count as having, so that the policy is the current folder's.
pub fn policy_path() -> &'static Path {
    Path::new("-")
}

pub enum Address<'a> {
    Server(&'a str),
    Database(&'a str),
}

impl<'a> Address<'a> {
    /// `None` for anything that is no URL and no SQLite file.
    pub fn of(path: &'a Path) -> Option<Self> {
        let text = path.to_str()?;
        match text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
            Some("http" | "https") => Some(Self::Server(text)),
            Some("postgres" | "postgresql") => Some(Self::Database(text)),
            _ if is_sqlite(path) => Some(Self::Database(text)),
            _ => None,
        }
    }

    /// Whether it is this machine's own Kandev.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Server(address) => {
                let place = address.split('/').nth(2).unwrap_or_default();
                let host = place
                    .rsplit_once(':')
                    .filter(|(_, port)| port.parse::<u16>().is_ok())
                    .map_or(place, |(host, _)| host);
                ["localhost", "127.0.0.1", "[::1]"].contains(&host)
            }
            Self::Database(path) => {
                let Ok(path) = Path::new(path).canonicalize() else { return false };
                let real = |path: PathBuf| path.canonicalize().ok();
                let configured = crate::local_database::find().ok().and_then(real);
                let is_in_home = home().and_then(real).is_some_and(|home| path.starts_with(home));
                is_in_home || configured == Some(path)
            }
        }
    }

    /// Returns the Kandev's name for messages, which has no password, and its boards. Tells the user what could not be
    /// read.
    pub fn read(&self) -> Result<(String, Kandev), Error> {
        let (name, kandev) = match *self {
            Self::Server(address) => from_server(address)?,
            Self::Database(address) => from_database(address)?,
        };
        tell_notes(&kandev.notes);
        Ok((name, kandev))
    }
}

fn is_sqlite(path: &Path) -> bool {
    const HEADER: [u8; 16] = *b"SQLite format 3\0";
    let mut start = [0; HEADER.len()];
    // Only a plain file is opened, since a pipe would lose its first bytes.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == HEADER
}

pub fn tell_notes(notes: &[String]) {
    for note in notes {
        tell(&format!("note: {note}"));
    }
}

#[cfg(feature = "server")]
pub fn server(address: &str) -> Result<kandev_live::Server, Error> {
    let server = kandev_live::Server::new(address)
        .map_err(|cause| Error::Server { name: "the server's address".to_owned(), cause })?;
    let mut server = server.with_token(&std::env::var(TOKEN_VARIABLE).unwrap_or_default());
    let headers = std::env::var(HEADERS_VARIABLE).unwrap_or_default();
    for header in headers.lines().filter(|line| !line.trim().is_empty()) {
        let refused = |cause| Error::Server { name: HEADERS_VARIABLE.to_owned(), cause };
        server = server.with_header(header).map_err(refused)?;
    }
    Ok(server)
}

#[cfg(feature = "server")]
fn from_server(address: &str) -> Result<(String, Kandev), Error> {
    let server = server(address)?;
    let kandev = server.read().map_err(|cause| Error::server(&server, cause))?;
    Ok((server.to_string(), kandev))
}

#[cfg(not(feature = "server"))]
fn from_server(_: &str) -> Result<(String, Kandev), Error> {
    Err(Error::NotBuiltIn("server"))
}

#[cfg(any(feature = "postgres", feature = "sqlite"))]
fn from_database(address: &str) -> Result<(String, Kandev), Error> {
    let database = crate::database::Database::named(address)?;
    let kandev =
        crate::interrupt::runtime()?.block_on(database.read(async |opened| opened.read().await))?;
    Ok((database.name(), kandev))
}

#[cfg(not(any(feature = "postgres", feature = "sqlite")))]
fn from_database(_: &str) -> Result<(String, Kandev), Error> {
    Err(Error::NotBuiltIn("sqlite"))
}

/// `probe URL`.
#[cfg(feature = "server")]
pub fn probe(
    address: &str,
    family: Option<&str>,
    output: &mut crate::output::Output,
) -> Result<(), Error> {
    let server = server(address)?;
    let kandev = server.probe(family).map_err(|cause| Error::server(&server, cause))?;
    tell_notes(&kandev.notes);
    if kandev.capabilities.is_empty() {
        return Err(Error::NoAgents(server.to_string()));
    }
    Ok(output.json(&kandev.capabilities)?)
}

#[cfg(not(feature = "server"))]
pub fn probe(_: &str, _: Option<&str>, _: &mut crate::output::Output) -> Result<(), Error> {
    Err(Error::NotBuiltIn("server"))
}
