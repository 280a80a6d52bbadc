//! Which database a person's text names.

use std::fmt::{self, Debug, Display, Formatter};
use std::str::FromStr;

#[cfg(feature = "postgres")]
use crate::postgres::ConnectionString;

/// libpq's, and the driver's own `keepalives_retries`.
const KEYWORDS: &str = "application_name channel_binding client_encoding connect_timeout dbname \
    fallback_application_name gssdelegation gssencmode gsslib host hostaddr keepalives \
    keepalives_count keepalives_idle keepalives_interval keepalives_retries krbsrvname \
    load_balance_hosts max_protocol_version min_protocol_version oauth_client_id \
    oauth_client_secret oauth_issuer oauth_scope options passfile password port replication \
    require_auth requirepeer requiressl scram_client_key scram_server_key service \
    ssl_max_protocol_version ssl_min_protocol_version sslcert sslcertmode sslcompression sslcrl \
    sslcrldir sslkey sslkeylogfile sslmode sslnegotiation sslpassword sslrootcert sslsni \
    target_session_attrs tcp_user_timeout user";

/// An SQLite file's path, or a PostgreSQL URL or `key=value` string, for
/// [`AnyStore::open`](crate::AnyStore::open). `Display` and `Debug` never show a password.
///
/// ```
/// # #[cfg(feature = "postgres")] {
/// let address: kandev_host::Address = "host = db user = me password = 'a b'".parse().unwrap();
/// assert_eq!(address.to_string(), "PostgreSQL (host=db user=me)");
/// # }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Address(pub(crate) Place);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Place {
    #[cfg(feature = "sqlite")]
    Sqlite(String),
    #[cfg(feature = "postgres")]
    Postgres(ConnectionString),
}

/// Why a text is no [`Address`]. It never holds a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AddressError {
    /// It is empty, or one of SQLite's names for a database in memory.
    #[error(
        "an empty or in-memory database would store nothing; name a file or a PostgreSQL server"
    )]
    StoresNothing,
    /// It looks like a URL, but not like PostgreSQL's.
    #[error("expected an SQLite file, a `postgres://` URL or a `key=value` connection string")]
    UnknownKind,
    /// The crate was built without the feature that is named here.
    #[error("this kind of database needs the `{0}` feature of kandev-host, which is off")]
    FeatureOff(&'static str),
    /// It is meant for PostgreSQL, but has this fault.
    #[error("invalid PostgreSQL connection string: {0}")]
    ConnectionString(String),
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let place = if after_postgres_scheme(text).is_some() {
            postgres(text)
        } else if text.starts_with("file:") && !has_keyword(text) {
            sqlite(text)
        } else if has_keyword(text) && !is_url(text.split('=').next().unwrap_or_default()) {
            postgres(text)
        } else if is_url(text) {
            Err(AddressError::UnknownKind)
        } else {
            sqlite(text)
        };
        place.map(Self)
    }
}

pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

pub(crate) fn after_postgres_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.trim_start().split_once("://")?;
    matches!(scheme.to_ascii_lowercase().as_str(), "postgres" | "postgresql").then_some(rest)
}

/// Wider than libpq's syntax, so that a mistyped string, with its password, is no file's name.
fn has_keyword(text: &str) -> bool {
    text.match_indices('=').any(|(at, _)| {
        let is_break = |c: char| c.is_whitespace() || ";&?'\"".contains(c);
        let word = text[..at].trim_end().rsplit(is_break).next().unwrap_or_default();
        is_keyword(&word.to_ascii_lowercase())
    })
}

/// Also one that has lost its scheme or a slash, such as `me:secret@db/kandev`.
fn is_url(text: &str) -> bool {
    let start = text.split(['/', '\\']).next().unwrap_or_default();
    let has_login = start.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
    has_login || text.contains("://") || matches!(start, "postgres:" | "postgresql:")
}

#[cfg(feature = "postgres")]
fn postgres(text: &str) -> Result<Place, AddressError> {
    text.parse().map(Place::Postgres)
}

#[cfg(not(feature = "postgres"))]
fn postgres(_: &str) -> Result<Place, AddressError> {
    Err(AddressError::FeatureOff("postgres"))
}

fn sqlite(text: &str) -> Result<Place, AddressError> {
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    let is_no_file = |path: &str| matches!(path.trim(), "" | ":memory:");
    let stores_nothing = text.strip_prefix("file:").map_or(is_no_file(text), |uri| {
        let uri = uri.split('#').next().unwrap_or_default();
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let is_memory = |pair| matches!(&*decode(pair), "mode=memory" | "vfs=memdb");
        is_no_file(&decode(path))
            || matches!(path, "//" | "//localhost")
            || query.split('&').any(is_memory)
    });
    if stores_nothing {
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
