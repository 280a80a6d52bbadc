//! Which database a person's text names.

use std::fmt::{self, Debug, Display, Formatter};
use std::str::FromStr;

use crate::address_shape::{is_url, looks_like_address};
use crate::address_syntax::{AddressError, after_postgres_scheme, is_keyword};
#[cfg(feature = "postgres")]
use crate::postgres::{ConnectionString, checked};

/// An SQLite file's path, or a PostgreSQL URL or `key=value` string, for
/// [`AnyStore::open`](crate::AnyStore::open). `Display` and `Debug` never show a password.
///
/// ```
/// # #[cfg(feature = "postgres")] {
/// let address: kandev_host::Address = "host = db user = me password = 'a b'".parse().unwrap();
/// assert_eq!(address.to_string(), "PostgreSQL (host=db user=me)");
/// # }
/// ```
///
/// Whatever isn't PostgreSQL's is a path or a `file:` URI. A name that looks like a connection string or a mistyped URL
/// is refused, unless it begins with `./`. So is an empty or in-memory address, which would store nothing. A URI loses
/// the parameters that SQLite doesn't read.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(pub(crate) Place);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Place {
    #[cfg(feature = "sqlite")]
    Sqlite(String),
    #[cfg(feature = "postgres")]
    Postgres(ConnectionString),
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let place = if after_postgres_scheme(text).is_some() {
            postgres(text)
        } else if text.starts_with("file:") && !has_keyword(text) {
            sqlite(&cleaned_uri(text)?)
        } else if has_keyword(text) && !is_url(text.split('=').next().unwrap_or_default()) {
            postgres(text)
        } else if looks_like_address(text) {
            Err(AddressError::UnknownKind)
        } else {
            sqlite(text)
        };
        place.map(Self)
    }
}

/// Whether one of libpq's keywords stands before a `=`. This accepts more than libpq does, so that a mistyped
/// connection string never becomes a file that has the password in its name.
fn has_keyword(text: &str) -> bool {
    text.match_indices('=').any(|(equals_sign, _)| {
        let is_break = |c: char| c.is_whitespace() || ";&?'\"".contains(c);
        let word = text[..equals_sign].trim_end().rsplit(is_break).next().unwrap_or_default();
        is_keyword(&word.to_ascii_lowercase())
    })
}

/// A `file:` URI without what SQLite would ignore, which may be a secret that is meant for another driver.
fn cleaned_uri(uri: &str) -> Result<String, AddressError> {
    const PARAMETERS: [&str; 7] = ["cache", "immutable", "mode", "modeof", "nolock", "psow", "vfs"];
    let authority = uri.strip_prefix("file://").and_then(|rest| rest.split('/').next());
    if !matches!(authority, None | Some("" | "localhost")) {
        return Err(AddressError::UnknownKind);
    }
    let uri = uri.split('#').next().unwrap_or_default();
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    let is_read = |pair: &&str| {
        let key = pair.split('=').next().unwrap_or_default();
        PARAMETERS.contains(&&*percent_encoding::percent_decode_str(key).decode_utf8_lossy())
    };
    let query = Vec::from_iter(query.split('&').filter(is_read)).join("&");
    Ok(if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") })
}

#[cfg(feature = "postgres")]
fn postgres(text: &str) -> Result<Place, AddressError> {
    checked(text).map(Place::Postgres)
}

#[cfg(not(feature = "postgres"))]
fn postgres(_: &str) -> Result<Place, AddressError> {
    Err(AddressError::FeatureOff("postgres"))
}

/// Whether SQLite would open a temporary or in-memory database for this path or `file:` URI.
fn stores_nothing(text: &str) -> bool {
    let is_no_file = |path: &str| matches!(path.trim(), "" | ":memory:");
    let Some(uri) = text.strip_prefix("file:") else { return is_no_file(text) };
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    let is_memory = |pair| matches!(&*decode(pair), "mode=memory" | "vfs=memdb");
    is_no_file(&decode(path))
        || matches!(path, "//" | "//localhost")
        || query.split('&').any(is_memory)
}

fn sqlite(text: &str) -> Result<Place, AddressError> {
    if stores_nothing(text) {
        return Err(AddressError::StoresNothing);
    }
    #[cfg(feature = "sqlite")]
    return Ok(Place::Sqlite(text.to_owned()));
    #[cfg(not(feature = "sqlite"))]
    Err(AddressError::FeatureOff("sqlite"))
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            #[cfg(feature = "sqlite")]
            Place::Sqlite(path) => f.write_str(path),
            #[cfg(feature = "postgres")]
            Place::Postgres(server) => Display::fmt(server, f),
        }
    }
}

impl Debug for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Address").field(&self.to_string()).finish()
    }
}
