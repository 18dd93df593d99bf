//! A second thread that does one job on request while the caller sleeps.

use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};

#[derive(PartialEq)]
enum Turn {
    Caller,
    Helper,
    Stop,
}

// Not a channel, which spins before it sleeps and so might never suspend.
struct Baton {
    turn: Mutex<Turn>,
    passed: Condvar,
}

impl Baton {
    fn pass(&self, to: Turn) {
        *self.turn.lock().unwrap() = to;
        self.passed.notify_one();
    }

    /// Sleeps while it is `other`'s turn. Returns false if it is time to stop.
    fn wait_out(&self, other: Turn) -> bool {
        let turn = self.turn.lock().unwrap();
        *self.passed.wait_while(turn, |turn| *turn == other).unwrap() != Turn::Stop
    }
}

pub(crate) struct Helper {
    baton: Arc<Baton>,
    thread: Option<JoinHandle<()>>,
}

impl Helper {
    pub(crate) fn start(job: impl Fn() + Send + 'static) -> Helper {
        let baton = Arc::new(Baton {
            turn: Mutex::new(Turn::Caller),
            passed: Condvar::new(),
        });
        let shared = Arc::clone(&baton);
        let thread = Some(thread::spawn(move || {
            while shared.wait_out(Turn::Caller) {
                job();
                shared.pass(Turn::Caller);
            }
        }));
        Helper { baton, thread }
    }

    /// There and back again: two hand-overs.
    pub(crate) fn run(&self) {
        self.baton.pass(Turn::Helper);
        self.baton.wait_out(Turn::Helper);
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.baton.pass(Turn::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_waits_for_the_job_on_another_thread() {
        let (sender, ran_on) = std::sync::mpsc::channel();
        let helper = Helper::start(move || sender.send(thread::current().id()).unwrap());
        for _ in 0..100 {
            helper.run();
            let threads = Vec::from_iter(ran_on.try_iter());
            assert_eq!(threads.len(), 1);
            assert_ne!(threads[0], thread::current().id());
        }
    }
}
