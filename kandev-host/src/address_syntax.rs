//! The words of a database's address, and what can be wrong with one.

/// libpq's keywords, and the driver's own `keepalives_retries`.
const KEYWORDS: &str = "application_name channel_binding client_encoding connect_timeout dbname \
    fallback_application_name gssdelegation gssencmode gsslib host hostaddr keepalives \
    keepalives_count keepalives_idle keepalives_interval keepalives_retries krbsrvname \
    load_balance_hosts max_protocol_version min_protocol_version oauth_client_id \
    oauth_client_secret oauth_issuer oauth_scope options passfile password port replication \
    require_auth requirepeer requiressl scram_client_key scram_server_key service \
    ssl_max_protocol_version ssl_min_protocol_version sslcert sslcertmode sslcompression sslcrl \
    sslcrldir sslkey sslkeylogfile sslmode sslnegotiation sslpassword sslrootcert sslsni \
    target_session_attrs tcp_user_timeout user";

/// Why a text is no [`Address`](crate::Address). It never holds a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AddressError {
    /// The text is empty, or one of SQLite's names for a database in memory.
    #[error(
        "an empty or in-memory database would store nothing; name a file or a PostgreSQL server"
    )]
    StoresNothing,
    /// The text looks like a URL, but not like PostgreSQL's.
    #[error("expected an SQLite file, a `postgres://` URL or a `key=value` connection string")]
    UnknownKind,
    /// The crate was built without the feature that is named here.
    #[error("this kind of database needs the `{0}` feature of kandev-host, which is off")]
    FeatureOff(&'static str),
    /// The text is meant for PostgreSQL, but has this fault.
    #[error("invalid PostgreSQL connection string: {0}")]
    ConnectionString(String),
}

pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

pub(crate) fn after_postgres_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.trim_start().split_once("://")?;
    matches!(scheme.to_ascii_lowercase().as_str(), "postgres" | "postgresql").then_some(rest)
}
