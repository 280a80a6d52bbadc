//! Requests, and what can go wrong with them.

use std::fmt::{self, Debug, Display, Formatter};
use std::sync::Arc;
use std::time::Duration;

use kandev_acp_model::Quoted;
use kandev_session::sanitize;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::CertificateError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderMap, HeaderName, Method, Request, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const MOST_BYTES: u64 = 256 << 20;
/// The characters that are percent-encoded where an id goes into a URL or a file's name.
pub(crate) const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Why a server is of no use. No text in it holds the token, or a header's value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// The address is not `http(s)://HOST[:PORT][/PATH]`.
    #[error("it must be http://HOST or https://HOST, with no login, query or fragment")]
    Address,
    /// No connection could be made, or it broke, for this reason.
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    /// The server stayed silent for this long.
    #[error("it did not answer within {0:?}")]
    TimedOut(Duration),
    /// The server has logins turned on, and there is no token.
    #[error("it wants a login (HTTP 401)")]
    NeedsToken,
    /// The token is wrong, or has expired.
    #[error("it does not accept the token (HTTP 401)")]
    BadToken,
    /// A header is not `Name: value`, or is an `Authorization` beside a token.
    #[error("a header must be `Name: value`, and `Authorization` can't stand beside a token")]
    BadHeader,
    /// The server redirects, perhaps to a login page. The token must not follow.
    #[error("it redirects to {} (HTTP {status}), which is not followed", Quoted(target))]
    Redirect {
        /// The HTTP status.
        status: u16,
        /// Where to, without any login or parameters.
        target: String,
    },
    /// Something else answers there, with this HTTP status. It may be a proxy that wants a login.
    #[error("its /health answers with HTTP {0}, and not as Kandev's does")]
    NotKandev(u16),
    /// The server doesn't speak the address's protocol.
    #[error("it doesn't answer in HTTP; check the port, and whether it is http:// or https://")]
    NotHttp,
    /// The server's certificate is refused, as this clause says.
    #[error("its certificate {0}")]
    Certificate(&'static str),
    /// A request was refused.
    #[error("{request} failed with HTTP {status}: {why}")]
    Refused {
        /// The request's method and path.
        request: String,
        /// The HTTP status.
        status: u16,
        /// The server's own words.
        why: String,
    },
    /// The reply to this request is not what Kandev sends.
    #[error("its reply to {0} cannot be read")]
    Unreadable(String),
}

/// A Kandev's API. Requests go only to its address: through no proxy, and after no redirect.
///
/// It displays as its address, which holds no secret.
#[derive(Clone)]
pub struct Server {
    address: String,
    token: Option<String>,
    headers: HeaderMap,
    agent: ureq::Agent,
    pub(super) timeout: Duration,
}

impl Server {
    /// The server at this address, such as `http://localhost:38429`. Nothing is sent yet.
    pub fn new(address: &str) -> Result<Self, ServerError> {
        let uri: Uri = address.parse().map_err(|_| ServerError::Address)?;
        if !is_plain(&uri) || address.contains(['@', '?', '#', '&', ';', '=']) {
            return Err(ServerError::Address);
        }
        let roots = if uri.scheme_str() == Some("https") {
            rustls_native_certs::load_native_certs().certs
        } else {
            Vec::new()
        };
        let roots = Vec::from_iter(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
        let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
        #[expect(deprecated, reason = "the other provider needs CMake to build")]
        let tls = tls
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .build();
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false);
        let address = address.trim_end_matches('/').trim_end_matches("/api/v1").to_owned();
        Ok(Self {
            address,
            token: None,
            headers: HeaderMap::new(),
            agent: config.build().into(),
            timeout: Duration::from_secs(15),
        })
    }

    /// This server, with a personal token. A blank one is none.
    #[must_use]
    pub fn with_token(self, token: &str) -> Self {
        let token = token.trim();
        Self { token: if token.is_empty() { None } else { Some(token.to_owned()) }, ..self }
    }

    /// This server, also sending a header such as `Cookie: session=…`, for a proxy that wants a login. Give any token first.
    pub fn with_header(mut self, header: &str) -> Result<Self, ServerError> {
        let (name, value) = header.split_once(':').ok_or(ServerError::BadHeader)?;
        let name: HeaderName = name.trim().parse().map_err(|_| ServerError::BadHeader)?;
        if name == AUTHORIZATION && self.token.is_some() {
            return Err(ServerError::BadHeader);
        }
        self.headers.append(name, value.trim().parse().map_err(|_| ServerError::BadHeader)?);
        Ok(self)
    }

    /// This server, waiting at most this long for one request; the default is 15 seconds. One that makes Kandev start an
    /// agent gets three times as long.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Checks that the server is a Kandev, and gives its version. The token is sent only if the server demands it.
    pub(super) fn greet(&self) -> Result<String, ServerError> {
        #[derive(Deserialize)]
        struct Health {
            service: String,
            #[serde(default)]
            version: String,
        }
        let ask =
            |server: &Self| server.request::<Health>(Method::GET, "/health", None, self.timeout);
        let health = match ask(&Self { token: None, ..self.clone() }) {
            // A gateway may guard every path.
            Err(ServerError::NeedsToken) if self.token.is_some() => ask(self),
            health => health,
        };
        match health {
            Ok(Health { service, version }) if service == "kandev" => Ok(version),
            Ok(_) | Err(ServerError::Unreadable(_)) => Err(ServerError::NotKandev(200)),
            Err(ServerError::Refused { status: status @ ..500, .. }) => {
                Err(ServerError::NotKandev(status))
            }
            Err(error) => Err(error),
        }
    }

    /// `{}` in the path stands for the id.
    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str, id: &str) -> Result<T, ServerError> {
        self.request(Method::GET, &api(path, id), None, self.timeout)
    }

    /// The list under one key of a reply. Go writes an empty one as null.
    pub(crate) fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        id: &str,
        key: &str,
    ) -> Result<Vec<T>, ServerError> {
        let unreadable = || ServerError::Unreadable(format!("GET {}", api(path, id)));
        let mut reply: Value = self.get(path, id)?;
        let list = reply.get_mut(key).ok_or_else(unreadable)?.take();
        let list = Option::<Vec<T>>::deserialize(list).map_err(|_| unreadable())?;
        Ok(list.unwrap_or_default())
    }

    pub(super) fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> Result<T, ServerError> {
        let name = format!("{method} {path}");
        let failed = |error| self.transport_error(error, timeout);
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.address));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let result = match body {
            Some(body) => request
                .header("Content-Type", "application/json")
                .body(body.to_string())
                .map(|request| self.run(request, timeout)),
            None => request.body(()).map(|request| self.run(request, timeout)),
        };
        // The address has been parsed, so only the token can make a request invalid.
        let mut reply = result.map_err(|_| ServerError::BadToken)?.map_err(failed)?;
        let bytes =
            reply.body_mut().with_config().limit(MOST_BYTES).read_to_vec().map_err(failed)?;
        match reply.status().as_u16() {
            200..=299 => serde_json::from_slice(&bytes).map_err(|_| ServerError::Unreadable(name)),
            status @ 300..=399 => {
                let location = reply
                    .headers()
                    .get("Location")
                    .and_then(|value| value.to_str().ok())
                    .unwrap_or_default();
                Err(ServerError::Redirect {
                    status,
                    target: self.without_logins(&without_secrets(location)),
                })
            }
            401 if self.token.is_some() => Err(ServerError::BadToken),
            401 => Err(ServerError::NeedsToken),
            status => {
                let error = serde_json::from_slice::<Value>(&bytes).unwrap_or_default();
                let why = error["error"]
                    .as_str()
                    .or(reply.status().canonical_reason())
                    .unwrap_or_default();
                Err(ServerError::Refused { request: name, status, why: self.harmless(why) })
            }
        }
    }

    fn transport_error(&self, error: ureq::Error, timeout: Duration) -> ServerError {
        match error {
            ureq::Error::Timeout(_) => ServerError::TimedOut(timeout),
            ureq::Error::Protocol(_) => ServerError::NotHttp,
            ureq::Error::Io(error) => {
                match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                    Some(rustls::Error::InvalidCertificate(fault)) => {
                        ServerError::Certificate(in_words(fault))
                    }
                    Some(rustls::Error::InvalidMessage(_)) => ServerError::NotHttp,
                    _ => ServerError::Unreachable(error.to_string()),
                }
            }
            error => ServerError::Unreachable(self.harmless(&error.to_string())),
        }
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        timeout: Duration,
    ) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        self.agent.run(self.agent.configure_request(request).timeout_global(Some(timeout)).build())
    }

    /// Hides the token and each header's value, and also a header's secret without its scheme or its cookie's name.
    fn without_logins(&self, text: &str) -> String {
        const SHORTEST_SECRET: usize = 8;
        let values = || self.headers.values().filter_map(|value| value.to_str().ok());
        let parts = values().flat_map(|value| value.split([' ', '=', ';']));
        let secrets = values().chain(parts.filter(|part| part.len() >= SHORTEST_SECRET));
        let mut text = text.to_owned();
        for secret in secrets.chain(self.token.as_deref()).filter(|secret| !secret.is_empty()) {
            text = text.replace(secret, "[hidden]");
        }
        text
    }

    /// The server's words, fit to show.
    pub(super) fn harmless(&self, text: &str) -> String {
        sanitize(&self.without_logins(text))
    }
}

/// What is wrong with a certificate, as a clause that follows "its certificate".
fn in_words(fault: &CertificateError) -> &'static str {
    use CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
    match fault {
        Expired | ExpiredContext { .. } => "has expired",
        NotValidForName | NotValidForNameContext { .. } => "is for another host name",
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is self-signed, or is from an authority that this machine doesn't trust; name that certificate's file in SSL_CERT_FILE"
        }
        CertificateError::Other(_) => {
            "can't be a server's, as when it is self-signed with CA:TRUE; make one with CA:FALSE, and name its file in SSL_CERT_FILE"
        }
        _ => "is not valid",
    }
}

/// Whether a URI is HTTP or HTTPS, with at most a port after its host. In `http://me:secret`, a password stands there.
fn is_plain(uri: &Uri) -> bool {
    let (Some(authority), Some("http" | "https")) = (uri.authority(), uri.scheme_str()) else {
        return false;
    };
    authority.port_u16().is_some() || authority.as_str() == authority.host()
}

/// A redirect's target without its login, parameters and fragment.
fn without_secrets(location: &str) -> String {
    let Ok(uri) = location.parse::<Uri>() else { return "another place".to_owned() };
    let path = uri.path().split(';').next().unwrap_or_default();
    let port = uri.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
    match (uri.scheme_str(), uri.host()) {
        (Some(scheme), Some(host)) => format!("{scheme}://{host}{port}{path}"),
        _ if path.is_empty() || path.contains('@') => "another place".to_owned(),
        _ => path.to_owned(),
    }
}

/// The full path of an API call. `{}` in `path` stands for the id.
pub(super) fn api(path: &str, id: &str) -> String {
    format!("/api/v1{}", path.replace("{}", &utf8_percent_encode(id, ESCAPED).to_string()))
}

impl Display for Server {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

impl Debug for Server {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
