//! One connection to memcached.

use photofinish_contract::memcached::{Get, READ_SIZE};
use photofinish_contract::{CallResult, Service};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::pool::Connection;
use crate::waiting::Timeout;

pub(crate) struct Memcached {
    stream: TcpStream,
    timeout: Timeout,
}

impl Connection for Memcached {
    const SERVICE: Service = Service::Memcached;
    type Config = String;
    type Call = [u8];
    type Output = Vec<u8>;

    async fn open(address: &String) -> CallResult<Memcached> {
        let mut timeout = Timeout::new();
        let stream = timeout.limit(TcpStream::connect(address)).await?;
        stream.set_nodelay(true)?;
        Ok(Memcached { stream, timeout })
    }

    async fn call(&mut self, key: &[u8]) -> CallResult<Vec<u8>> {
        let mut get = Get::new(key)?;
        self.stream.write_all(&get.request()).await?;
        let mut chunk = [0; READ_SIZE];
        loop {
            let length = self.timeout.limit(self.stream.read(&mut chunk)).await?;
            if let Some(value) = get.receive(&chunk[..length])? {
                return Ok(value);
            }
        }
    }
}
