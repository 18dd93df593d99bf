//! Shows that one host reaches another at its address. The listener only sends a token.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use photofinish_model::units::show_duration;
use photofinish_protocol::TestPort;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

const TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct TestListener {
    pub port: TestPort,
    task: JoinSet<()>,
}

impl TestListener {
    pub(crate) async fn new(address: SocketAddr) -> Result<Self> {
        let listener = match TcpListener::bind(address).await {
            // What holds a server's fixed port is for that server's trial to report.
            Err(_) => TcpListener::bind((address.ip(), 0)).await,
            bound => bound,
        };
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        let port = TestPort {
            address: listener.local_addr()?,
            token: rand::random(),
        };
        let mut task = JoinSet::new();
        task.spawn(async move {
            // The clients close first, or the port would be held in TIME_WAIT against a server.
            let mut clients = Vec::new();
            while let Ok((mut stream, _)) = listener.accept().await {
                let _ = stream.write_u64(port.token).await;
                clients.push(stream);
            }
        });
        Ok(Self { port, task })
    }

    pub(crate) async fn close(mut self) {
        self.task.shutdown().await;
    }
}

pub(crate) async fn connect(TestPort { address, token }: TestPort) -> Result<()> {
    let reading = async { TcpStream::connect(address).await?.read_u64().await };
    let seen = timeout(TIMEOUT, reading).await.ok();
    let seen = seen.with_context(|| format!("no answer within {}", show_duration(TIMEOUT)))??;
    ensure!(seen == token, "something else answers there");
    Ok(())
}
