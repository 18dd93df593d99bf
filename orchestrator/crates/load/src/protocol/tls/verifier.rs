//! Decides whether to trust a server's certificate.

use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::Trust;
use crate::Error;

#[derive(Debug)]
pub(super) struct Verifier {
    /// `None` trusts anyone.
    chains: Option<Arc<WebPkiServerVerifier>>,
    /// Those that the user gave. A server may show one of them as its own.
    given: Vec<CertificateDer<'static>>,
    /// A load meets the same certificate again and again, and follows its chain only once. The
    /// server still has to prove in every handshake that it has the key.
    verified: OnceLock<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(trust: &Trust, checks_name: bool) -> Result<Self, Error> {
        // Reading them takes milliseconds, and a race makes many single requests.
        static SYSTEM: OnceLock<Arc<RootCertStore>> = OnceLock::new();
        let (roots, given) = match trust {
            Trust::Anyone => (None, Vec::new()),
            Trust::System => {
                let read = || store(rustls_native_certs::load_native_certs().certs);
                (Some(SYSTEM.get_or_init(read).clone()), Vec::new())
            }
            Trust::Only(text) => {
                let given = CertificateDer::pem_slice_iter(text.as_bytes());
                let given = given.collect::<Result<Vec<_>, _>>().unwrap_or_default();
                (Some(store(given.clone())), given)
            }
        };
        let provider = Arc::new(super::cryptography());
        let build = |roots| WebPkiServerVerifier::builder_with_provider(roots, provider.clone());
        let chains = roots.map(|roots| build(roots).build()).transpose();
        Ok(Self {
            chains: chains.map_err(|_| Error::Invalid(without_roots(trust).into()))?,
            given,
            checks_name,
            verified: OnceLock::new(),
            algorithms: provider.signature_verification_algorithms,
        })
    }
}

fn store(certificates: Vec<CertificateDer<'static>>) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    roots.into()
}

fn without_roots(trust: &Trust) -> &'static str {
    match trust {
        Trust::Only(_) => {
            "it has no whole certificate in PEM form, from -----BEGIN CERTIFICATE----- to its END"
        }
        _ => {
            "this machine has no root certificates: install ca-certificates, or give the server's \
             with --ca (in a matrix, `ca`)"
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let is_new = self.verified.get().is_none_or(|known| known != own);
        if let Some(chains) = self.chains.as_ref().filter(|_| is_new) {
            let verified = match chains.verify_server_cert(own, chain, name, ocsp, now) {
                // `openssl req -x509` marks a self-signed certificate as an authority, which
                // webpki refuses in a server, after it has checked the dates.
                Err(error) if is_authority(&error) && self.given.iter().any(|it| it == own) => {
                    rustls::client::verify_server_name(&ParsedCertificate::try_from(own)?, name)
                }
                Err(error) if is_authority(&error) => Err(CertificateError::UnknownIssuer.into()),
                // The issuer has a trusted one's name but another key, as one made anew has.
                Err(rustls::Error::InvalidCertificate(CertificateError::BadSignature)) => {
                    Err(CertificateError::UnknownIssuer.into())
                }
                verified => verified.map(|_| ()),
            };
            // The name is the last thing that is checked.
            match verified {
                Err(rustls::Error::InvalidCertificate(
                    CertificateError::NotValidForName
                    | CertificateError::NotValidForNameContext { .. },
                )) if !self.checks_name => {}
                verified => verified?,
            }
            let _ = self.verified.set(own.clone().into_owned());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.chains {
            Some(_) => crypto::verify_tls12_signature(message, own, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.chains {
            Some(_) => crypto::verify_tls13_signature(message, own, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn is_authority(error: &rustls::Error) -> bool {
    matches!(error, rustls::Error::InvalidCertificate(CertificateError::Other(other))
        if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)))
}
