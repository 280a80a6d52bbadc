//! Judges a server's certificate as libpq does, which is not quite as a browser does.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate};

#[derive(Debug)]
pub(super) struct Verifier {
    /// `None` if any server will do.
    roots: Option<Vec<CertificateDer<'static>>>,
    anchors: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        roots: Option<Vec<CertificateDer<'static>>>,
        checks_name: bool,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.iter().flatten().cloned());
        Self { roots, anchors, checks_name, algorithms }
    }
}

fn fields(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, Error> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

/// The common name counts only in a certificate without alternative names.
fn has_common_name(fields: &TbsCertificate, server: &ServerName<'_>) -> bool {
    let mut extensions = fields.extensions.iter().flatten();
    if extensions.any(|extension| extension.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME) {
        return false;
    }
    let mut attributes = fields.subject.0.iter().flat_map(|names| names.0.iter());
    let Some(name) = attributes.find(|attribute| attribute.oid == rfc4519::CN) else {
        return false;
    };
    name.value.value().eq_ignore_ascii_case(server.to_str().as_bytes())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        if roots.iter().any(|root| root == certificate) {
            // A self-signed certificate as its own root, which rustls refuses for being a CA's.
            check_dates(&fields(certificate)?, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.anchors,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name
            && !fields(certificate).is_ok_and(|fields| has_common_name(&fields, server))
        {
            verify_server_name(&parsed, server)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// Verifies by the bare key, so that `require` also takes the X.509 version 1 that rustls can't parse.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = fields(certificate)?.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
