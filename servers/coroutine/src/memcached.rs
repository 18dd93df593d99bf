//! One connection to memcached.

use photofinish_contract::memcached::Get;
use photofinish_contract::{CallResult, SERVICE_TIMEOUT, Service};
use photofinish_sync::Connection;

use crate::waiting::{ParkingSocket, TimedStream};

pub(crate) struct Memcached(TimedStream);

impl Connection for Memcached {
    const SERVICE: Service = Service::Memcached;
    type Config = String;
    type Call = [u8];
    type Output = Vec<u8>;

    fn open(address: &String) -> CallResult<Memcached> {
        let socket = ParkingSocket::tcp(address.clone(), SERVICE_TIMEOUT)?;
        Ok(Memcached(TimedStream::new(socket)))
    }

    fn call(&mut self, key: &[u8]) -> CallResult<Vec<u8>> {
        Get::new(key)?.over(&mut self.0)
    }
}
