//! TLS and HTTP/2, by hyper itself. axum's own loop has no TLS, and would offer every client both
//! versions of HTTP.

use std::io::Result;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use photofinish_contract::Site;
use photofinish_sync::ACCEPT_PAUSE;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::http::Respond;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) async fn serve(
    listener: TcpListener,
    site: Site,
    is_http2: bool,
    respond: Respond,
) -> Result<()> {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(stream, site, is_http2, respond))),
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn converse(stream: TcpStream, site: Site, is_http2: bool, respond: Respond) -> Option<()> {
    let stream: Box<dyn Stream> = match site.tls {
        Some(config) => Box::new(
            TlsAcceptor::from(config.clone())
                .accept(stream)
                .await
                .ok()?,
        ),
        None => Box::new(stream),
    };
    let service =
        service_fn(move |request: hyper::Request<Incoming>| respond(request.map(Body::new)));
    let stream = TokioIo::new(stream);
    match is_http2 {
        true => http2::Builder::new(TokioExecutor::new())
            .serve_connection(stream, service)
            .await
            .ok(),
        false => http1::Builder::new()
            .serve_connection(stream, service)
            .await
            .ok(),
    }
}
