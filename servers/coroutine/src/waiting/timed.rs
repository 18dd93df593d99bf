//! A socket as an ordinary stream with a timeout.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use photofinish_contract::SERVICE_TIMEOUT;

use super::{ParkingSocket, SocketIo, spawn};

/// How often a waiting read looks at the clock, and so how late its timeout can be.
const TICK: Duration = Duration::from_secs(1);

/// may's own read timeout is unsound with several workers: any of them may unlink a timer from a
/// list that only its owner is allowed to change. So a ticking coroutine stands in for it.
pub(crate) struct TimedStream {
    socket: ParkingSocket,
    io: SocketIo,
    _ticking: Arc<()>,
}

impl TimedStream {
    pub(crate) fn new(socket: ParkingSocket) -> TimedStream {
        let ticking = Arc::new(());
        let (wanted, alarm) = (Arc::downgrade(&ticking), socket.alarm());
        spawn(move || {
            while wanted.strong_count() > 0 {
                may::coroutine::sleep(TICK);
                alarm.wakeup();
            }
        });
        TimedStream {
            io: socket.io(),
            socket,
            _ticking: ticking,
        }
    }

    fn in_time<T>(&self, mut poll: impl FnMut() -> Poll<io::Result<T>>) -> io::Result<T> {
        let start = Instant::now();
        self.socket.block_on(|_| match poll() {
            Poll::Pending if start.elapsed() >= SERVICE_TIMEOUT => {
                Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
            }
            polled => polled,
        })
    }
}

impl Read for TimedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.in_time(|| self.io.read(buffer))
    }
}

impl Write for TimedStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.in_time(|| self.io.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
