//! axum: listening, and requests in and replies out.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;

use axum::ServiceExt;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use photofinish_contract::{MAX_BODY, Reply, Router, Work, cannot_listen};
use tokio::net::{TcpListener, TcpSocket};

/// Our own handlers, or the blocking ones under another `io`.
pub(crate) trait Handlers: Sync + 'static {
    fn answer(&'static self, work: Work) -> impl Future<Output = Reply> + Send;
}

/// Claims the port without listening yet.
pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this.
    socket.set_nodelay(true)?;
    let bound = socket.bind(address);
    bound.map_err(|error| cannot_listen(address, error))?;
    Ok(socket)
}

pub(crate) async fn serve(
    listener: TcpListener,
    router: &'static Router,
    app: &'static impl Handlers,
) -> io::Result<()> {
    // None of axum's routing or extractors: the contract does their work, and this server would pay twice.
    let service = tower::service_fn(move |request| respond(request, router, app));
    axum::serve(listener, service.into_make_service()).await
}

/// So that the code for TLS and HTTP/2 is compiled once, and not for each kind of handlers.
pub(crate) type Respond = &'static (dyn Fn(Request) -> Responding + Send + Sync);
type Responding = Pin<Box<dyn Future<Output = Result<Response, Infallible>> + Send>>;

pub(crate) fn boxed(router: &'static Router, app: &'static impl Handlers) -> Respond {
    Box::leak(Box::new(move |request| -> Responding {
        Box::pin(respond(request, router, app))
    }))
}

fn respond<H: Handlers>(
    request: Request,
    router: &'static Router,
    app: &'static H,
) -> impl Future<Output = Result<Response, Infallible>> {
    let method = request.method().as_str();
    let target = request.uri().path_and_query().map_or("", |it| it.as_str());
    let mut work = router.find(method, target);
    let body = Some(request.into_body()).filter(|body| !body.is_end_stream());
    async move {
        if let Some(body) = body {
            // Boxed, or every request's future would carry room for this.
            work = Box::pin(read_body(work, body)).await;
        }
        Ok(response(match work {
            Ok(work) => app.answer(work).await,
            Err(refused) => refused,
        }))
    }
}

/// Reads to the end even what is not to be kept, or hyper would close the connection.
async fn read_body(mut work: Result<Work, Reply>, mut body: Body) -> Result<Work, Reply> {
    let length = body.size_hint().exact().map(|length| length as usize);
    let wanted = matches!(work, Ok(Work::Own(_))) && length.is_some_and(|it| it <= MAX_BODY);
    let mut kept = Vec::new();
    while !body.is_end_stream()
        && let Some(Ok(frame)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await
    {
        if let Some(bytes) = frame.data_ref().filter(|_| wanted) {
            kept.extend_from_slice(bytes);
        }
    }
    if let Ok(Work::Own(own)) = &mut work {
        own.read_body(length, &kept[..])?;
    }
    work
}

fn response(reply: Reply) -> Response {
    let mut response = Response::new(Body::from(reply.body));
    *response.status_mut() = StatusCode::from_u16(reply.status).expect("our statuses are valid");
    let headers = response.headers_mut();
    let content_type = HeaderValue::from_static(reply.content_type.name());
    headers.insert(header::CONTENT_TYPE, content_type);
    if let Some(allow) = reply.allow {
        headers.insert(header::ALLOW, HeaderValue::from_static(allow.methods()));
    }
    response
}
