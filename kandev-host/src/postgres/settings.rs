//! What a connection string's keywords mean, and the pool that follows from them.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use deadpool_postgres::tokio_postgres::config::{Host, LoadBalanceHosts, SslMode};
use deadpool_postgres::tokio_postgres::error::SqlState;
use deadpool_postgres::tokio_postgres::{self, Client, Config};
use deadpool_postgres::{ConfigConnectImpl, Connect, Manager, ManagerConfig, Pool};
use kandev_session::StoreError;
use tokio::task::JoinHandle;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection_string::{ConnectionString, invalid};
use super::server::failed;
use super::tls::{Mode, Tls};
use crate::AddressError;

/// Each keyword, and the environment variable that gives its default.
const VARIABLES: [(&str, &str); 28] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("options", "PGOPTIONS"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
    ("gssencmode", "PGGSSENCMODE"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
];

pub(super) struct Settings {
    config: Config,
    tls: Tls,
}

impl Settings {
    /// Checks every value, and reads no file.
    pub(super) fn new(string: &ConnectionString) -> Result<Self, AddressError> {
        let mut for_driver = String::new();
        for (keyword, value) in &string.0 {
            if let Some((keyword, value)) = in_drivers_terms(keyword, value)? {
                let value = value.replace('\\', r"\\").replace('\'', r"\'");
                for_driver += &format!("{keyword}='{value}' ");
            }
        }
        let mut config: Config = for_driver.parse().map_err(|error: tokio_postgres::Error| {
            invalid(error.source().unwrap_or(&error).to_string())
        })?;
        if config.get_application_name().is_none() {
            // Without a name, a direct connection can't be told from a pooler's.
            let name = string.get("fallback_application_name");
            config.application_name(name.unwrap_or("kandev-workflow"));
        }
        Ok(Self { config, tls: Tls::new(string)? })
    }
}

/// Reads a connection string, and checks its values too.
pub(crate) fn checked(text: &str) -> Result<ConnectionString, AddressError> {
    let string = text.parse()?;
    Settings::new(&string)?;
    Ok(string)
}

/// A setting as the driver spells it, or `None` if the driver needn't know it. A setting that we can't
/// honour is an error if it would restrict the connection or choose its server.
fn in_drivers_terms<'a>(
    keyword: &'a str,
    value: &'a str,
) -> Result<Option<(&'a str, &'a str)>, AddressError> {
    Ok(match (keyword, value) {
        ("keepalives_count", _) => Some(("keepalives_retries", value)),
        ("target_session_attrs", "primary") => Some((keyword, "read-write")),
        ("target_session_attrs", "standby") => Some((keyword, "read-only")),
        ("target_session_attrs", "prefer-standby") => None,
        (
            "application_name"
            | "channel_binding"
            | "connect_timeout"
            | "dbname"
            | "host"
            | "hostaddr"
            | "keepalives"
            | "keepalives_idle"
            | "keepalives_interval"
            | "keepalives_retries"
            | "load_balance_hosts"
            | "options"
            | "password"
            | "port"
            | "sslnegotiation"
            | "target_session_attrs"
            | "tcp_user_timeout"
            | "user",
            _,
        ) => Some((keyword, value)),
        (
            "client_encoding"
            | "fallback_application_name"
            | "gssdelegation"
            | "gsslib"
            | "krbsrvname"
            | "max_protocol_version"
            | "passfile"
            | "sslcert"
            | "sslcompression"
            | "sslkey"
            | "sslkeylogfile"
            | "sslmode"
            | "sslrootcert"
            | "sslsni",
            _,
        )
        | ("gssencmode", "disable" | "prefer")
        | ("min_protocol_version", "3.0")
        | ("replication" | "requiressl", "0" | "false" | "no" | "off")
        | ("ssl_max_protocol_version", "TLSv1.3")
        | ("ssl_min_protocol_version", "TLSv1" | "TLSv1.1" | "TLSv1.2")
        | ("sslcertmode", "allow") => None,
        _ => return Err(invalid(format!("this setting of `{keyword}` is not supported"))),
    })
}

/// The string, with what it leaves out taken from the environment, and always with a host.
fn with_defaults(string: &ConnectionString) -> Result<ConnectionString, StoreError> {
    let mut string = string.clone();
    for (keyword, variable) in VARIABLES {
        if let Some(value) = std::env::var(variable).ok().filter(|value| !value.is_empty()) {
            let value = string.0.entry(keyword.to_owned()).or_insert(value);
            let unsupported = |_| {
                StoreError::backend(format!(
                    "this setting of {variable} is not supported; unset it"
                ))
            };
            in_drivers_terms(keyword, value).map_err(unsupported)?;
        }
    }
    // The driver wants a name for TLS even where it has an address.
    let host = string.get("hostaddr").unwrap_or_else(|| default_host()).to_owned();
    string.0.entry("host".to_owned()).or_insert(host);
    Ok(string)
}

/// A pool for the string and the environment. It connects when it is first used.
pub(super) fn pool(string: &ConnectionString) -> Result<Pool, StoreError> {
    let string = with_defaults(string)?;
    let Settings { config, mut tls } = Settings::new(&string).map_err(StoreError::backend)?;
    let uses_tcp = config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)))
        || !config.get_hostaddrs().is_empty();
    if !uses_tcp {
        // As in libpq, a Unix socket has no TLS whatever the mode.
        tls.mode = Mode::Disable;
    }
    let driver = ConfigConnectImpl { tls: tls.connector().map_err(StoreError::backend)? };
    let mut hosts = Vec::new();
    for single_host in each_host(&string) {
        hosts.push(Settings::new(&single_host).map_err(StoreError::backend)?.config);
    }
    let connector = Connector { driver, mode: tls.mode, hosts };
    let manager = Manager::from_connect(config, connector, ManagerConfig::default());
    Pool::builder(manager).build().map_err(failed)
}

/// The string once for each of its hosts; none if it has only one, or its lists don't match.
fn each_host(string: &ConnectionString) -> Vec<ConnectionString> {
    let list = |keyword| match string.get(keyword) {
        Some(list) => list.split(',').collect(),
        None => Vec::new(),
    };
    let hosts = list("host");
    let addresses = list("hostaddr");
    let ports = list("port");
    let count = hosts.len();
    let addresses_match = addresses.is_empty() || addresses.len() == count;
    // A single port serves every host.
    let ports_match = ports.len() <= 1 || ports.len() == count;
    if count <= 1 || !addresses_match || !ports_match {
        return Vec::new();
    }
    let mut strings = vec![string.clone(); count];
    for (keyword, values) in [("host", hosts), ("hostaddr", addresses), ("port", ports)] {
        if values.len() == count {
            for (single_host, value) in strings.iter_mut().zip(values) {
                single_host.0.insert(keyword.to_owned(), value.to_owned());
            }
        }
    }
    strings
}

/// Where the Linux distributions' libpq looks for a socket, else where PostgreSQL's own does.
fn default_host() -> &'static str {
    let folders = ["/var/run/postgresql", "/tmp"];
    folders
        .into_iter()
        .find(|folder| cfg!(unix) && Path::new(folder).is_dir())
        .unwrap_or("localhost")
}

/// Adds what the driver doesn't do: the second attempt of `allow` and `prefer`, and a `connect_timeout` that covers the handshake.
struct Connector {
    driver: ConfigConnectImpl<MakeRustlsConnect>,
    mode: Mode,
    /// The settings for each host. Empty if there is only one host.
    hosts: Vec<Config>,
}

type Connected = Result<(Client, JoinHandle<()>), tokio_postgres::Error>;

impl Connect for Connector {
    fn connect(&self, config: &Config) -> Pin<Box<dyn Future<Output = Connected> + Send + '_>> {
        let whole = config.clone();
        let mut hosts = self.hosts.clone();
        if config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            let order = RandomState::new();
            hosts.sort_by_cached_key(|host| {
                order.hash_one(format!("{:?}", (host.get_hosts(), host.get_ports())))
            });
        }
        Box::pin(async move {
            // The store's own patience bounds the wait for the last host.
            let last = hosts.pop().unwrap_or(whole);
            for host in hosts {
                let limit = host.get_connect_timeout().copied().unwrap_or(Duration::MAX);
                if let Ok(Ok(connected)) = tokio::time::timeout(limit, self.connect_to(host)).await
                {
                    return Ok(connected);
                }
            }
            self.connect_to(last).await
        })
    }
}

impl Connector {
    async fn connect_to(&self, mut config: Config) -> Connected {
        let mut attempt = |mode| self.driver.connect(config.ssl_mode(mode));
        match self.mode {
            Mode::Disable => attempt(SslMode::Disable).await,
            Mode::Allow => match attempt(SslMode::Disable).await {
                Err(error) if may_differ(&error) => attempt(SslMode::Prefer).await,
                result => result,
            },
            Mode::Prefer => match attempt(SslMode::Prefer).await {
                Err(error) if may_differ(&error) => attempt(SslMode::Disable).await.or(Err(error)),
                result => result,
            },
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => attempt(SslMode::Require).await,
        }
    }
}

/// Whether the server might answer otherwise with TLS than without.
fn may_differ(error: &tokio_postgres::Error) -> bool {
    error.code() != Some(&SqlState::INVALID_PASSWORD)
}
