//! One connection to memcached.

use std::net::TcpStream;

use photofinish_contract::memcached::Get;
use photofinish_contract::{CallResult, SERVICE_TIMEOUT, Service};

use crate::pool::Connection;
use crate::waiting::connect;

pub(crate) struct Memcached(TcpStream);

impl Connection for Memcached {
    const SERVICE: Service = Service::Memcached;
    type Config = String;
    type Call = [u8];
    type Output = Vec<u8>;

    fn open(address: &String) -> CallResult<Memcached> {
        let stream = connect(address, SERVICE_TIMEOUT)?;
        stream.set_read_timeout(Some(SERVICE_TIMEOUT))?;
        Ok(Memcached(stream))
    }

    fn call(&mut self, key: &[u8]) -> CallResult<Vec<u8>> {
        Get::new(key)?.over(&mut self.0)
    }
}
