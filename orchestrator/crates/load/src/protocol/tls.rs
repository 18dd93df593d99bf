//! TLS 1.2 and 1.3 by rustls, as a layer that turns HTTP's bytes into records and back.

mod verifier;

use std::io::{BufRead, Write};
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::ServerName;
use rustls::{
    AlertDescription, CertificateError, CipherSuite, ClientConfig, ClientConnection, HandshakeKind,
    NamedGroup, ProtocolVersion,
};
use serde::{Deserialize, Serialize};

use self::verifier::Verifier;
use crate::{Agreed, Error, Failure, Protocol};

/// rustls needs room for a few servers to keep the tickets of one.
const TICKETS: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    /// The name that is asked for, and that the certificate has to bear. It may be an IP address.
    pub name: String,
    pub trust: Trust,
    /// Whether a connection that is opened again resumes its last session.
    pub resumes: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trust {
    /// The roots of this machine.
    System,
    /// The certificates in this PEM text, and no others.
    Only(String),
    /// The certificate is not verified.
    Anyone,
}

impl Trust {
    /// Refuses certificates that cannot be used.
    pub fn validate(&self) -> Result<(), Error> {
        self.config(true).map(drop)
    }

    /// Unless it `checks_name`, a certificate may bear any name.
    pub fn config(&self, checks_name: bool) -> Result<ClientConfig, Error> {
        self.config_with(cryptography(), checks_name)
    }

    fn config_with(&self, offer: CryptoProvider, checks_name: bool) -> Result<ClientConfig, Error> {
        Ok(ClientConfig::builder_with_provider(offer.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Invalid(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(self, checks_name)?))
            .with_no_client_auth())
    }
}

#[allow(deprecated, reason = "the post-quantum one takes minutes to compile")]
pub fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Clone, Copy)]
pub(crate) struct Handshake {
    pub is_resumed: bool,
    version: Option<ProtocolVersion>,
    cipher: Option<CipherSuite>,
    group: Option<NamedGroup>,
}

impl Handshake {
    pub(crate) fn agreed(&self) -> Agreed {
        let name = |name: Option<&str>| name.unwrap_or("unknown").to_owned();
        Agreed {
            version: name(self.version.and_then(|it| it.as_str())).replace("TLSv1_", "1."),
            cipher: name(self.cipher.and_then(|it| it.as_str())).replace("TLS13_", "TLS_"),
            group: name(self.group.and_then(|it| it.as_str())),
        }
    }

    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        (self.version, self.cipher, self.group) == (other.version, other.cipher, other.group)
    }
}

#[derive(Clone)]
pub(super) struct Client {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
    protocol: Protocol,
    resumes: bool,
}

impl Client {
    pub(super) fn new(tls: &Tls, protocol: Protocol) -> Result<Self, Error> {
        let name = ServerName::try_from(tls.name.clone()).map_err(|_| {
            Error::Invalid(format!("{:?} is not a name that TLS can ask for", tls.name))
        })?;
        // In the order of browsers. A server tends to take the first, and rustls's own first, P-384,
        // would make a handshake cost many times what it does in production.
        let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
        let offer = CryptoProvider {
            kx_groups,
            ..cryptography()
        };
        let mut config = tls.trust.config_with(offer, true)?;
        config.alpn_protocols = vec![protocol.alpn().into()];
        config.resumption = Resumption::disabled();
        Ok(Self {
            config: config.into(),
            name,
            protocol,
            resumes: tls.resumes,
        })
    }

    pub(super) fn session(&self) -> Session {
        let mut client = self.clone();
        // A ticket is good once, so connections that shared theirs would take each other's.
        if self.resumes {
            Arc::make_mut(&mut client.config).resumption = Resumption::in_memory_sessions(TICKETS);
        }
        Session {
            client,
            connection: None,
            is_secured: false,
        }
    }
}

/// The TLS of one connection, through all its sockets.
pub(super) struct Session {
    client: Client,
    connection: Option<ClientConnection>,
    is_secured: bool,
}

impl Session {
    pub(super) fn start(&mut self) -> Result<(), Failure> {
        let Client { config, name, .. } = &self.client;
        let connection = ClientConnection::new(config.clone(), name.clone());
        let connection = connection.map_err(|error| self.failure(&error))?;
        // We hand over a bounded amount at a time, and want all of it sealed.
        self.connection.insert(connection).set_buffer_limit(None);
        Ok(())
    }

    pub(super) fn stop(&mut self) {
        (self.connection, self.is_secured) = (None, false);
    }

    #[inline]
    pub(super) fn wants_to_write(&self) -> bool {
        self.connection.as_ref().is_some_and(|it| it.wants_write())
    }

    /// The records for `plain`, after any that TLS itself has to send.
    pub(super) fn seal<'s>(&mut self, plain: &[u8], sealed: &'s mut Vec<u8>) -> &'s [u8] {
        sealed.clear();
        if let Some(connection) = &mut self.connection {
            // Neither can fail, with no limit on the buffer and only memory to write to.
            let _ = connection.writer().write_all(plain);
            while connection.wants_write() && connection.write_tls(sealed).is_ok() {}
        }
        sealed
    }

    /// The same, with the notice that we will send no more.
    pub(super) fn close<'s>(&mut self, plain: &[u8], sealed: &'s mut Vec<u8>) -> &'s [u8] {
        if let Some(connection) = self.connection.as_mut().filter(|_| self.is_secured) {
            let _ = connection.writer().write_all(plain);
            connection.send_close_notify();
        }
        self.seal(&[], sealed)
    }

    /// Fills `plain`, even if an error follows. Returns whether the server will send no more.
    pub(super) fn open(&mut self, mut input: &[u8], plain: &mut Vec<u8>) -> Result<bool, Failure> {
        plain.clear();
        while let (Some(connection), [_, ..]) = (&mut self.connection, input) {
            let read = connection.read_tls(&mut input);
            let state = connection.process_new_packets();
            let mut reader = connection.reader();
            while let Ok(piece @ [_, ..]) = reader.fill_buf() {
                plain.extend_from_slice(piece);
                let length = piece.len();
                reader.consume(length);
            }
            match (state, read) {
                (Err(error), _) => return Err(self.failure(&error)),
                (Ok(state), _) if state.peer_has_closed() => return Ok(true),
                (_, Ok(0) | Err(_)) => return Err(Failure::BadRecord),
                (_, Ok(_)) => {}
            }
        }
        Ok(false)
    }

    /// Once, when the handshake has just ended.
    #[inline]
    pub(super) fn take_handshake(&mut self) -> Result<Option<Handshake>, Failure> {
        let connection = self.connection.as_ref();
        let Some(connection) = connection.filter(|it| !self.is_secured && !it.is_handshaking())
        else {
            return Ok(None);
        };
        self.is_secured = true;
        // A server that names no protocol speaks HTTP/1.1.
        if self.client.protocol == Protocol::Http2 && connection.alpn_protocol().is_none() {
            return Err(Failure::NotHttp2);
        }
        Ok(Some(Handshake {
            is_resumed: connection.handshake_kind() == Some(HandshakeKind::Resumed),
            version: connection.protocol_version(),
            cipher: connection.negotiated_cipher_suite().map(|it| it.suite()),
            group: (connection.negotiated_key_exchange_group()).map(|it| it.name()),
        }))
    }

    #[cold]
    fn failure(&self, error: &rustls::Error) -> Failure {
        use rustls::Error::*;
        use rustls::InvalidMessage::{InvalidContentType, UnknownProtocolVersion};
        match error {
            InvalidCertificate(error) => match error {
                CertificateError::UnknownIssuer => Failure::UnknownIssuer,
                CertificateError::NotValidForName
                | CertificateError::NotValidForNameContext { .. } => Failure::WrongName,
                CertificateError::Expired
                | CertificateError::ExpiredContext { .. }
                | CertificateError::NotValidYet
                | CertificateError::NotValidYetContext { .. } => Failure::Expired,
                _ => Failure::BadCertificate,
            },
            InvalidMessage(InvalidContentType | UnknownProtocolVersion) if !self.is_secured => {
                Failure::NotTls
            }
            AlertReceived(AlertDescription::NoApplicationProtocol) => match self.client.protocol {
                Protocol::Http1 => Failure::OnlyHttp2,
                Protocol::Http2 => Failure::NotHttp2,
            },
            AlertReceived(AlertDescription::CertificateRequired) => Failure::ClientCertificate,
            AlertReceived(_) | PeerIncompatible(_) if !self.is_secured => Failure::TlsRefused,
            _ => Failure::BadRecord,
        }
    }
}
