//! The TLS settings of every server.

use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// It offers only the one protocol.
pub(crate) fn config(cert: &Path, key: &Path, http2: bool) -> Result<Arc<ServerConfig>, String> {
    let unreadable = |path: &Path, error| format!("cannot read {}: {error}", path.display());
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unreadable(cert, error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
    let build = || {
        #[allow(deprecated, reason = "the post-quantum one takes minutes to compile")]
        let mut cryptography = ring::default_provider();
        // rustls would choose P-384 whatever the client leads with, at the cost of a second hello.
        cryptography.kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1];
        let mut config = ServerConfig::builder_with_provider(cryptography.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        config.alpn_protocols = vec![if http2 { "h2" } else { "http/1.1" }.into()];
        // Tickets need no cache, which would be too small for many connections and take a lock.
        config.ticketer = ring::Ticketer::new()?;
        Ok(config.into())
    };
    build().map_err(|error: rustls::Error| format!("cannot use --cert and --key: {error}"))
}
