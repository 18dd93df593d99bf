//! Our own connections to PostgreSQL, encrypted as the URL's `sslmode` asks.

use anyhow::{Context, Result};
use photofinish_contract::sslmode::{Encryption, Mode};
use photofinish_load::Trust;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

pub(crate) async fn connect(url: &str) -> Result<Client> {
    let (url, encryption) = Encryption::of(url);
    let (mut config, tls) = (url.parse::<Config>()?, connector(&encryption)?);
    let (first, fallback) = match encryption.mode {
        Mode::Disable => (SslMode::Disable, None),
        Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
        Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
        Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
    };
    let mut result = config.ssl_mode(first).connect(tls.clone()).await;
    if let Some(fallback) = fallback.filter(|_| result.as_ref().is_err_and(is_about_tls)) {
        result = config.ssl_mode(fallback).connect(tls).await.or(result);
    }
    let (client, connection) = result.map_err(explain)?;
    tokio::spawn(connection);
    Ok(client)
}

/// A request to cancel carries no secret but a key for that one purpose.
pub(super) fn for_cancelling() -> Result<MakeRustlsConnect> {
    connector(&Encryption::default())
}

fn connector(encryption: &Encryption) -> Result<MakeRustlsConnect> {
    let trust = match &encryption.roots {
        _ if encryption.mode < Mode::VerifyCa => Trust::Anyone,
        Some(path) => {
            let text = std::fs::read_to_string(path);
            Trust::Only(text.with_context(|| format!("cannot read {path}, the `sslrootcert`"))?)
        }
        None => Trust::System,
    };
    let config = trust.config(encryption.mode == Mode::VerifyFull);
    let mut config = config.context("cannot use the `sslrootcert`")?;
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(MakeRustlsConnect::new(config))
}

/// A database says so in the words of its version, or of its pooler.
fn is_about_tls(error: &tokio_postgres::Error) -> bool {
    let said = super::complaint(error);
    ["encryption", "SSL", "TLS"]
        .iter()
        .any(|sign| said.contains(sign))
}

fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let said = super::complaint(&error);
    let advice = if said.contains("UnknownIssuer") {
        "Add `sslrootcert=FILE` to the `url`, with the certificate of the database's issuer"
    } else if said.contains("not valid for name") {
        "Use a name that the certificate bears, or `sslmode=verify-ca`"
    } else if is_about_tls(&error) {
        "See the `sslmode` of the `url`"
    } else {
        return error.into();
    };
    anyhow::anyhow!("{said}. {advice}")
}
