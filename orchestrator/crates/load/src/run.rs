//! A run from start to finish: the threads, their common start and their merged outcome.

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use crate::driver::Driver;
use crate::engine::{Clock, Epoll, Reactor, Shared, Uring, main_loop, os};
use crate::http::Exchange;
use crate::pacer::Timeline;
use crate::probe::{Proven, prove_connections};
use crate::share::Share;
use crate::{
    Control, Engine, Error, MICROSECOND, MILLISECOND, Nanos, Outcome, Shape, Spec, Stats, nanos,
};

/// A thread's descriptors beside its connections.
const THREAD_DESCRIPTORS: u64 = 12;

/// Makes the load and blocks until it is over or stopped. Several runs can go side by side. A
/// part with no connection returns as soon as its start is known, with empty figures.
pub fn run(spec: &Spec, control: &Control) -> Result<Outcome, Error> {
    spec.validate()?;
    let _room = os::Descriptors::reserve(
        u64::from(spec.connections()) + u64::from(spec.threads()) * THREAD_DESCRIPTORS,
    )?;
    match spec.engine {
        // A missing io_uring shows before anything is sent, so it is safe to start again on epoll.
        Engine::Auto => match run_on(Engine::Uring, spec, control) {
            Err(Error::UringUnavailable(_)) => run_on(Engine::Epoll, spec, control),
            result => result,
        },
        engine => run_on(engine, spec, control),
    }
}

/// What a thread is told before the start. It acknowledges being set up, and each `Adopt`.
enum Instruction {
    Adopt(Proven),
    Begin(Timeline),
}

struct Worker<'a> {
    spec: &'a Spec,
    exchange: &'a Exchange<'a>,
    shared: &'a Shared<'a>,
    thread: u32,
    share: Share,
    instructions: Receiver<Instruction>,
    done: Sender<()>,
}

fn run_on(engine: Engine, spec: &Spec, control: &Control) -> Result<Outcome, Error> {
    let exchange = Exchange::new(spec);
    let threads = spec.threads();
    let shared = Shared {
        control,
        clock: Clock::start(),
        unsettled: threads.into(),
        abandoned: AtomicBool::new(false),
        spin: spec.own_cpus && matches!(spec.shape, Shape::Open { .. }),
        linger: if control.lingers() {
            nanos(spec.timeout)
        } else {
            0
        },
    };
    thread::scope(|scope| {
        let (mut handles, mut channels) = (Vec::new(), Vec::new());
        for thread in 0..threads {
            let ((instruction, instructions), (done, acknowledged)) = (channel(), channel());
            let worker = Worker {
                spec,
                exchange: &exchange,
                shared: &shared,
                thread,
                share: Share::new(spec, thread, threads),
                instructions,
                done,
            };
            let handle = thread::Builder::new()
                .name(format!("load-{thread}"))
                .spawn_scoped(scope, move || worker.work(engine));
            handles.push(handle.map_err(Error::system("start a load thread"))?);
            channels.push((instruction, acknowledged));
        }
        begin(spec, &exchange, &shared, channels);

        let mut outcome = Outcome {
            // A part without threads has used no engine, and must not speak for the others.
            engine: if threads > 0 { engine } else { Engine::Auto },
            classes: vec![Stats::default(); spec.classes.len()],
            ..Outcome::default()
        };
        for handle in handles {
            match handle.join() {
                Ok(part) => outcome.merge(&part?),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        outcome.note_offer(spec);
        Ok(outcome)
    })
}

/// Takes the threads to a common start. If one has failed, the rest end as their channels close.
fn begin(
    spec: &Spec,
    exchange: &Exchange,
    shared: &Shared,
    channels: Vec<(Sender<Instruction>, Receiver<()>)>,
) {
    let all_done = || channels.iter().all(|(_, done)| done.recv().is_ok());
    if !all_done() {
        return;
    }
    if let Some(path) = spec.ready.as_ref().filter(|_| exchange.keep_alive()) {
        let Proven { sockets, addr } = prove_connections(spec, path, shared.control);
        let mut hands: Vec<Vec<OwnedFd>> = channels.iter().map(|_| Vec::new()).collect();
        for (index, socket) in sockets.into_iter().enumerate() {
            hands[index % channels.len()].push(socket);
        }
        for ((instruction, _), sockets) in channels.iter().zip(hands) {
            let _ = instruction.send(Instruction::Adopt(Proven { sockets, addr }));
        }
        if !all_done() {
            return;
        }
    }
    // Time for every thread to wake and lay out its connections, so that none starts late.
    let lead = 3 * MILLISECOND
        + Nanos::from(spec.connections()) * 500
        + spec.classes.len() as Nanos * 100 * MICROSECOND;
    let begins = match shared.control.await_start() {
        Some(given) => shared.clock.time(given),
        None => shared.clock.now() + lead,
    };
    let timeline = Timeline::new(spec, begins);
    if channels.is_empty() {
        shared.control.announce_settled();
    }
    shared
        .control
        .announce_window(shared.clock.instant(timeline.opens));
    for (instruction, _) in &channels {
        let _ = instruction.send(Instruction::Begin(timeline));
    }
}

impl<'a> Worker<'a> {
    fn work(self, engine: Engine) -> Result<Outcome, Error> {
        let _guard = AbandonOnDrop(self.shared);
        if let Some(&cpu) = self.spec.cpus.get(self.thread as usize) {
            os::pin_thread(cpu)?;
        }
        os::sharpen_timers();
        let (connections, clock) = (self.share.connections(), self.shared.clock);
        if engine == Engine::Uring {
            let request_bytes = self.exchange.plain().map_or(0, |plain| plain.length);
            let in_flight = request_bytes * self.spec.pipeline as usize;
            self.drive(Uring::new(connections, in_flight, clock).map_err(Error::UringUnavailable)?)
        } else {
            self.drive(Epoll::new(connections, clock).map_err(Error::system("set up epoll"))?)
        }
    }

    fn drive(&self, mut reactor: impl Reactor<'a>) -> Result<Outcome, Error> {
        let (mut adopted, mut addr) = (0, 0);
        let timeline = loop {
            let _ = self.done.send(());
            match self.instructions.recv() {
                Ok(Instruction::Adopt(proven)) => {
                    (adopted, addr) = (proven.sockets.len(), proven.addr);
                    for (id, socket) in proven.sockets.into_iter().enumerate() {
                        let result = reactor.adopt(id, socket);
                        result.map_err(Error::system("watch a connection"))?;
                    }
                }
                Ok(Instruction::Begin(timeline)) => break timeline,
                Err(_) => return Ok(Outcome::default()),
            }
        };
        let driver = Driver::new(
            self.spec,
            self.exchange,
            self.share,
            timeline,
            adopted,
            addr,
        );
        main_loop(&mut reactor, driver, timeline, self.shared)
            .map_err(Error::system("wait for replies"))
    }
}

/// However a thread leaves, even by a panic, the others must not wait for it to settle.
struct AbandonOnDrop<'a>(&'a Shared<'a>);

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        self.0.abandoned.store(true, Relaxed);
    }
}
