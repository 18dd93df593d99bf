//! One connection to memcached.

use std::net::TcpStream;

use photofinish_contract::memcached::Get;
use photofinish_contract::{Failure, SERVICE_TIMEOUT, Service};

use crate::pool::Connection;
use crate::waiting::connect;

pub struct Memcached(TcpStream);

impl Connection for Memcached {
    const SERVICE: Service = Service::Memcached;
    type Target = String;
    type Call = [u8];
    type Output = Vec<u8>;

    fn open(target: &String) -> Result<Memcached, Failure> {
        let stream = connect(target, SERVICE_TIMEOUT)?;
        stream.set_read_timeout(Some(SERVICE_TIMEOUT))?;
        Ok(Memcached(stream))
    }

    fn call(&mut self, key: &[u8]) -> Result<Vec<u8>, Failure> {
        Get::new(key)?.over(&mut self.0)
    }
}
