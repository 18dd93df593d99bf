//! One connection to memcached.

use photofinish_contract::memcached::Get;
use photofinish_contract::{Failure, SERVICE_TIMEOUT, Service};
use photofinish_sync::Connection;

use crate::waiting::{Link, TimedStream};

pub struct Memcached(TimedStream);

impl Connection for Memcached {
    const SERVICE: Service = Service::Memcached;
    type Target = String;
    type Call = [u8];
    type Output = Vec<u8>;

    fn open(target: &String) -> Result<Memcached, Failure> {
        let link = Link::tcp(target.clone(), SERVICE_TIMEOUT)?;
        Ok(Memcached(TimedStream::new(link)))
    }

    fn call(&mut self, key: &[u8]) -> Result<Vec<u8>, Failure> {
        Get::new(key)?.over(&mut self.0)
    }
}
