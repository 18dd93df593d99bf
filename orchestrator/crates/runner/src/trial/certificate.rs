//! The throw-away certificate of the servers that a run starts.

use std::io::Write;
use std::net::IpAddr;
use std::path::Path;

use anyhow::Result;
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use tempfile::{NamedTempFile, TempPath};

/// Self-signed, with a P-256 key. Only this user can read its files.
pub(crate) struct Certificate {
    pub pem: String,
    pub cert_file: TempPath,
    pub key_file: TempPath,
}

impl Certificate {
    /// For loopback, and for `address`.
    pub(crate) fn new(address: Option<IpAddr>, folder: &Path) -> Result<Self> {
        let mut names = Vec::from(["localhost", "127.0.0.1", "::1"].map(String::from));
        names.extend(address.map(|ip| ip.to_string()));
        // rcgen's own choice, P-384, is rare in production and makes a handshake four times as costly.
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let pem = CertificateParams::new(names)?.self_signed(&key)?.pem();
        let write = |suffix, text: &str| -> Result<TempPath> {
            let mut file = NamedTempFile::with_suffix_in(suffix, folder)?;
            file.write_all(text.as_bytes())?;
            Ok(file.into_temp_path())
        };
        Ok(Self {
            cert_file: write("-cert.pem", &pem)?,
            key_file: write("-key.pem", &key.serialize_pem())?,
            pem,
        })
    }
}
