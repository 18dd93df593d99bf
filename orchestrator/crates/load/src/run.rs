//! A run from start to finish: the threads, their common start and their merged outcome.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::thread;
use std::time::Duration;

use crate::driver::{Adopted, Driver, Prepared};
use crate::engine::{Clock, Epoll, Reactor, Shared, Uring, main_loop, os, take_turn, warm_up};
use crate::error::require;
use crate::pacer::Timeline;
use crate::probe::{Proven, prove_connections};
use crate::share::Share;
use crate::steady::await_steady;
use crate::{
    Control, Engine, Error, Lap, MICROSECOND, MILLISECOND, Nanos, Outcome, Shape, Sliced, Spec,
    Stats, Traffic, Turn, nanos,
};

/// A thread's descriptors beside its connections.
const THREAD_DESCRIPTORS: u64 = 12;

/// Makes the load and blocks until it is over or stopped. Several runs can go side by side. A
/// part with no connection returns as soon as its start is known, with empty figures.
pub fn run(spec: &Spec, control: &Control) -> Result<Outcome, Error> {
    let mut whole = Outcome::default();
    run_then(spec, control, false, &mut |outcome, _| {
        whole = outcome;
        control.await_leave();
    })?;
    Ok(whole)
}

/// The same for a closed loop or a rate, but the connections then stay open, with nothing in
/// flight. `direct` gets the window's outcome, and gives turns for as long as it likes. It is
/// called once, unless the run fails first.
pub fn run_in_turns(
    spec: &Spec,
    control: &Control,
    mut direct: impl FnMut(Outcome, &Turns),
) -> Result<Sliced, Error> {
    let is_paced = matches!(&spec.traffic, Traffic::Replay(it) if it.pace.is_some());
    let can = match spec.shape {
        Shape::Closed { .. } => true,
        Shape::Open { .. } => spec.journey().is_none() && spec.stages.is_none() && !is_paced,
        Shape::Count { .. } | Shape::Users { .. } => false,
    };
    require(
        can && spec.rate_changes.is_empty(),
        "only a closed loop or a steady rate can take turns",
    )?;
    run_then(spec, control, true, &mut direct)
}

fn run_then(
    spec: &Spec,
    control: &Control,
    takes_turns: bool,
    then: &mut dyn FnMut(Outcome, &Turns),
) -> Result<Sliced, Error> {
    spec.validate()?;
    let _room = os::Descriptors::reserve(
        u64::from(spec.connections()) + u64::from(spec.threads()) * THREAD_DESCRIPTORS,
    )?;
    let mut run_on = |engine| run_on(engine, spec, control, takes_turns, then);
    match spec.engine {
        // A missing io_uring shows before anything is sent, so it is safe to start again on epoll.
        Engine::Auto => match run_on(Engine::Uring) {
            Err(Error::UringUnavailable(_)) => run_on(Engine::Epoll),
            result => result,
        },
        engine => run_on(engine),
    }
}

/// The threads of a run whose window is over.
pub struct Turns(Vec<Channels>);

type Channels = (Sender<Instruction>, Receiver<Report>);

impl Turns {
    /// Blocks until nothing is in flight again. `None` if a thread has failed, which the run's
    /// result then explains.
    pub fn take(&self, turn: Turn) -> Option<Lap> {
        for (instruction, _) in &self.0 {
            instruction.send(Instruction::Take(turn)).ok()?;
        }
        let mut lap = Lap::default();
        for (_, reports) in &self.0 {
            let Ok(Report::Lap(own)) = reports.recv() else {
                return None;
            };
            lap.merge(&own);
        }
        Some(lap)
    }

    /// Waits for every thread's window. `None` if one has failed.
    fn outcome(&self, spec: &Spec, engine: Engine) -> Option<Outcome> {
        let mut outcome = Outcome {
            // A part without threads has used no engine, and must not speak for the others.
            engine: if self.0.is_empty() {
                Engine::Auto
            } else {
                engine
            },
            protocol: spec.address.protocol,
            classes: vec![Stats::default(); spec.classes.len()],
            ..Outcome::default()
        };
        for (_, reports) in &self.0 {
            let Ok(Report::Window(own)) = reports.recv() else {
                return None;
            };
            outcome.merge(&own);
        }
        outcome.note_offer(spec);
        Some(outcome)
    }
}

/// A thread reports once it is set up, and on each of these but `WarmUp`.
enum Instruction {
    Adopt(Proven),
    /// From this time until `Begin`.
    WarmUp(Nanos),
    Begin(Timeline),
    Take(Turn),
}

enum Report {
    Ready,
    Window(Box<Outcome>),
    Lap(Lap),
}

struct Worker<'a> {
    prepared: &'a Prepared<'a>,
    shared: &'a Shared<'a>,
    thread: u32,
    share: Share,
    instructions: Receiver<Instruction>,
    reports: Sender<Report>,
}

fn run_on(
    engine: Engine,
    spec: &Spec,
    control: &Control,
    takes_turns: bool,
    then: &mut dyn FnMut(Outcome, &Turns),
) -> Result<Sliced, Error> {
    let prepared = Prepared::new(spec)?;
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
        takes_turns,
    };
    thread::scope(|scope| {
        let (mut handles, mut channels) = (Vec::new(), Vec::new());
        for thread in 0..threads {
            let ((instruction, instructions), (reports, reported)) = (channel(), channel());
            let worker = Worker {
                prepared: &prepared,
                shared: &shared,
                thread,
                share: Share::new(spec, thread, threads),
                instructions,
                reports,
            };
            let handle = thread::Builder::new()
                .name(format!("load-{thread}"))
                .spawn_scoped(scope, move || worker.work(engine));
            handles.push(handle.map_err(Error::system("start a load thread"))?);
            channels.push((instruction, reported));
        }
        let turns = Turns(channels);
        if let Some(warmed) = begin(&prepared, &shared, &turns.0)
            && let Some(mut outcome) = turns.outcome(spec, engine)
        {
            outcome.steady_after_s = spec.awaits_steady.then_some(warmed.as_secs_f64());
            then(outcome, &turns);
        }
        // The threads end as their channels close.
        drop(turns);

        let mut sliced = Sliced::default();
        for handle in handles {
            match handle.join() {
                Ok(part) => sliced.merge(&part?),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        Ok(sliced)
    })
}

/// Takes the threads to a common start, and says how long they waited for the server to be steady.
/// `None` if one has failed.
fn begin(prepared: &Prepared, shared: &Shared, channels: &[Channels]) -> Option<Duration> {
    let (spec, mut warmed) = (prepared.spec, Duration::ZERO);
    let all_done = || {
        channels
            .iter()
            .try_for_each(|(_, done)| done.recv().ok().map(drop))
    };
    all_done()?;
    if let Some(path) = spec.ready.as_ref().filter(|_| spec.keeps_connections()) {
        let hands = prove_connections(prepared, path, channels.len(), shared.control);
        for ((instruction, _), proven) in channels.iter().zip(hands) {
            let _ = instruction.send(Instruction::Adopt(proven));
        }
        all_done()?;
    }
    // Time for every thread to wake and lay out its connections, so that none starts late.
    let lead = 3 * MILLISECOND
        + Nanos::from(spec.connections()) * 500
        + spec.classes.len() as Nanos * 100 * MICROSECOND;
    if spec.awaits_steady && !channels.is_empty() {
        let begins = shared.clock.now() + lead;
        for (instruction, _) in channels {
            let _ = instruction.send(Instruction::WarmUp(begins));
        }
        warmed = await_steady(shared.control, || shared.abandoned.load(Relaxed));
    }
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
    for (instruction, _) in channels {
        let _ = instruction.send(Instruction::Begin(timeline));
    }
    Some(warmed)
}

impl Worker<'_> {
    fn work(self, engine: Engine) -> Result<Sliced, Error> {
        let _guard = AbandonOnDrop(self.shared);
        if let Some(&cpu) = self.prepared.spec.cpus.get(self.thread as usize) {
            os::pin_thread(cpu)?;
        }
        os::sharpen_timers();
        let (connections, clock) = (self.share.connections(), self.shared.clock);
        if engine == Engine::Uring {
            self.drive(Uring::new(connections, clock).map_err(Error::UringUnavailable)?)
        } else {
            self.drive(Epoll::new(connections, clock).map_err(Error::system("set up epoll"))?)
        }
    }

    fn drive(&self, mut reactor: impl Reactor) -> Result<Sliced, Error> {
        let mut adopted = Adopted::default();
        let mut timeline = loop {
            let _ = self.reports.send(Report::Ready);
            match self.instructions.recv() {
                Ok(Instruction::Adopt(proven)) => {
                    adopted = proven.adopted;
                    for (id, socket) in proven.sockets.into_iter().enumerate() {
                        let result = reactor.adopt(id, socket);
                        result.map_err(Error::system("watch a connection"))?;
                    }
                }
                Ok(Instruction::WarmUp(begins)) => break Timeline::endless(begins),
                Ok(Instruction::Begin(timeline)) => break timeline,
                Ok(Instruction::Take(_)) | Err(_) => return Ok(Sliced::default()),
            }
        };
        let mut driver = Driver::new(self.prepared, self.share, timeline, adopted);
        let waiting = || Error::system("wait for replies");
        if self.prepared.spec.awaits_steady {
            let ask = || match self.instructions.try_recv()? {
                Instruction::Begin(timeline) => Ok(timeline),
                _ => Err(TryRecvError::Disconnected),
            };
            match warm_up(&mut reactor, &mut driver, self.shared, ask).map_err(waiting())? {
                Some(given) => timeline = given,
                None => return Ok(Sliced::default()),
            }
            driver.restart(timeline);
        }
        let ended = main_loop(&mut reactor, &mut driver, timeline, self.shared);
        let (outcome, mut is_drained) = ended.map_err(waiting())?;
        if is_drained {
            driver.prepare_turns();
        }
        let _ = self.reports.send(Report::Window(outcome.into()));
        while let Ok(Instruction::Take(turn)) = self.instructions.recv() {
            let lap = match is_drained {
                true => {
                    take_turn(&mut reactor, &mut driver, turn, self.shared).map_err(waiting())?
                }
                false => Lap {
                    is_stuck: true,
                    ..Lap::default()
                },
            };
            is_drained = !lap.is_stuck;
            let _ = self.reports.send(Report::Lap(lap));
        }
        Ok(driver.finish_turns())
    }
}

/// However a thread leaves, even by a panic, the others must not wait for it to settle.
struct AbandonOnDrop<'a>(&'a Shared<'a>);

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        self.0.abandoned.store(true, Relaxed);
    }
}
