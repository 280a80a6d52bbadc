//! libpq's `sslmode` and certificate files, on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection_string::{ConnectionString, invalid};
use super::verifier::Verifier;
use crate::AddressError;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum TlsError {
    #[error("cannot read `{keyword}` {}: {cause}", path.display())]
    File { keyword: &'static str, path: PathBuf, cause: pem::Error },
    #[error("`sslmode=verify-ca` needs `sslrootcert`, or the file ~/.postgresql/root.crt")]
    NoRoots,
    #[error("`sslcert` and `sslkey` must be given together")]
    HalfAnIdentity,
    #[error("cannot set up TLS: {0}")]
    Rustls(#[from] rustls::Error),
}

pub(super) struct Tls {
    pub(super) mode: Mode,
    uses_system_roots: bool,
    roots: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Tls {
    pub(super) fn new(string: &ConnectionString) -> Result<Self, AddressError> {
        let uses_system_roots = string.get("sslrootcert") == Some("system");
        let default = if uses_system_roots { "verify-full" } else { "prefer" };
        let mode = match string.get("sslmode").unwrap_or(default) {
            "verify-full" => Mode::VerifyFull,
            // Anybody can get a certificate from one of those roots, for a name of their own.
            _ if uses_system_roots => {
                return Err(invalid("`sslrootcert=system` needs `sslmode=verify-full`"));
            }
            "disable" => Mode::Disable,
            "allow" => Mode::Allow,
            "prefer" => Mode::Prefer,
            "require" => Mode::Require,
            "verify-ca" => Mode::VerifyCa,
            _ => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(invalid(format!("`sslmode` must be {modes}")));
            }
        };
        Ok(Self {
            mode,
            uses_system_roots,
            roots: string.get("sslrootcert").map(PathBuf::from),
            certificate: string.get("sslcert").map(PathBuf::from),
            key: string.get("sslkey").map(PathBuf::from),
        })
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, TlsError> {
        // Named here, because the host may have compiled in a second provider.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier::new(self.roots()?, self.mode == Mode::VerifyFull, algorithms);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (self.mode, &self.certificate, &self.key) {
            (Mode::Disable, ..) | (_, None, None) => builder.with_no_client_auth(),
            (_, Some(certificate), Some(path)) => {
                let key = PrivateKeyDer::from_pem_file(path).map_err(in_file("sslkey", path))?;
                builder.with_client_auth_cert(certificates("sslcert", certificate)?, key)?
            }
            _ => return Err(TlsError::HalfAnIdentity),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// `None` if any server will do. As in libpq, `require` checks the chain once it has roots.
    fn roots(&self) -> Result<Option<Vec<CertificateDer<'static>>>, TlsError> {
        let system = || Ok(Some(rustls_native_certs::load_native_certs().certs));
        let in_home = || std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
        let file = self.roots.clone().or_else(|| in_home().filter(|path| path.exists()));
        match (self.mode, file) {
            (Mode::Disable | Mode::Allow | Mode::Prefer, _) | (Mode::Require, None) => Ok(None),
            _ if self.uses_system_roots => system(),
            (_, Some(path)) => certificates("sslrootcert", &path).map(Some),
            (Mode::VerifyCa, None) => Err(TlsError::NoRoots),
            (Mode::VerifyFull, None) => system(),
        }
    }
}

fn in_file(keyword: &'static str, path: &Path) -> impl FnOnce(pem::Error) -> TlsError {
    move |cause| TlsError::File { keyword, path: path.to_owned(), cause }
}

fn certificates(
    keyword: &'static str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let read = || {
        let all = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
        if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) }
    };
    read().map_err(in_file(keyword, path))
}
