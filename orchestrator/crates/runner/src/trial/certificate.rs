//! The throw-away certificate of the servers that a run starts.

use std::io::Write;
use std::net::IpAddr;
use std::path::Path;

use anyhow::Result;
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
        let made = rcgen::generate_simple_self_signed(names)?;
        let write = |suffix, text: &str| -> Result<TempPath> {
            let mut file = NamedTempFile::with_suffix_in(suffix, folder)?;
            file.write_all(text.as_bytes())?;
            Ok(file.into_temp_path())
        };
        let pem = made.cert.pem();
        Ok(Self {
            cert_file: write("-cert.pem", &pem)?,
            key_file: write("-key.pem", &made.signing_key.serialize_pem())?,
            pem,
        })
    }
}
