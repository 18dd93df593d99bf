//! A request allocates nothing, so memory cannot grow with the requests made.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use photofinish_load::*;
use photofinish_testkit::wire_server::has_uring;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

/// Counts the allocations of the load threads alone, which it knows by name.
struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut name = [0u8; 16];
        // SAFETY: PR_GET_NAME writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        ALLOCATIONS.fetch_add(name.starts_with(b"load-").into(), SeqCst);
        // SAFETY: the caller's promises are those that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System.alloc` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// In turn: a good reply, a chunked one, an error and a wrong body.
const REPLIES: [&[u8]; 4] = [
    b"HTTP/1.1 200 OK\r\nSet-Cookie: a=b\r\nContent-Length: 12\r\n\r\n{\"a\":\"good\"}",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\ngo\r\n2\r\nod\r\n0\r\n\r\n",
    b"HTTP/1.1 503 Unavailable\r\nContent-Length: 0\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nbad",
];

fn serve(mut stream: TcpStream, served: &AtomicU64) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = [0; 4096];
    while let count @ 1.. = stream.read(&mut buffer)? {
        // The path is the only place where a request has this byte.
        for _ in buffer[..count].iter().filter(|&&byte| byte == b'!') {
            stream.write_all(REPLIES[served.fetch_add(1, SeqCst) as usize % 4])?;
        }
    }
    Ok(())
}

/// Changes a plain load into another kind.
type Change = fn(&mut Spec);

fn mix(spec: &mut Spec) {
    let mut drawn = spec.classes[0].clone();
    drawn.request.path = "/!/{id}/{word}".into();
    drawn.request.body = r#"{"word": "{word}"}"#.into();
    let words = Values::Lines(vec!["a \"b\"".into(), "c".repeat(500)]);
    drawn.values = vec![
        ("id".into(), Values::Range(1, 100_000)),
        ("word".into(), words),
    ];
    spec.classes.push(drawn);
    spec.trace = true;
}

fn replay(spec: &mut Spec) {
    let recording = Recording::read("/!/1\n/!/2\n/!/long?x=1", false).unwrap();
    spec.classes = recording.classes(&spec.classes[0]);
    spec.traffic = Traffic::Replay(Replay {
        recording: recording.into(),
        pace: None,
        prefix: String::new(),
    });
}

fn journey(spec: &mut Spec) {
    let mut second = spec.classes[0].clone();
    second.request.headers = vec![("Token".into(), "{token}".into())];
    spec.classes[0].captures = vec![Capture {
        name: "token".into(),
        from: Place::Json("/a".into()),
    }];
    spec.classes.push(second);
    spec.traffic = Traffic::Journey(Journey::default());
}

/// The load threads' allocations over 2,000 requests that follow the first 500.
fn steady_allocations(
    engine: Engine,
    shape: Shape,
    pipeline: u32,
    keep_alive: bool,
    change: Change,
) -> u64 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = listener.local_addr().unwrap();
    let address = ServerAddress::new(vec![addr], "test");
    let expect = Expect {
        body_contains: Some(b"good".into()),
        ..Expect::default()
    };
    let mut spec = Spec {
        keep_alive,
        pipeline,
        duration: Duration::from_secs(60),
        engine,
        ..Spec::new(address, Class::new(Request::get("/!"), expect), shape)
    };
    change(&mut spec);
    let (control, served) = (Control::default(), AtomicU64::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            for stream in listener.incoming().take_while(|_| !control.is_stopped()) {
                scope.spawn(|| serve(stream?, &served));
            }
        });
        let load = scope.spawn(|| run(&spec, &control));
        let allocations_after = |more| {
            let goal = served.load(SeqCst) + more;
            while served.load(SeqCst) < goal && !load.is_finished() {
                thread::sleep(Duration::from_millis(2));
            }
            ALLOCATIONS.load(SeqCst)
        };
        let (before, after) = (allocations_after(500), allocations_after(2000));
        control.stop();
        let _ = TcpStream::connect(addr);
        assert!(load.join().unwrap().unwrap().stats().requests.ok > 1000);
        assert!(
            ALLOCATIONS.load(SeqCst) > after,
            "the counter sees the load threads"
        );
        after - before
    })
}

#[test]
fn no_kind_of_load_allocates_in_steady_state() {
    let closed = Shape::Closed { connections: 1 };
    let open = Shape::Open {
        rate: 10_000.0,
        arrivals: Arrivals::Poisson,
        connections: 1,
    };
    let users = Shape::Users {
        users: 1,
        think: (Duration::ZERO, Duration::from_micros(50)),
        spawn_rate: None,
    };
    let uring = has_uring().then_some(Engine::Uring);
    for engine in uring.into_iter().chain([Engine::Epoll]) {
        let plain: Change = |_| {};
        let kinds = [
            (closed, 1, true, plain),
            (closed, 16, true, plain),
            (closed, 1, false, plain),
            (open, 1, true, plain),
            (users, 1, true, plain),
            (closed, 16, true, mix),
            (open, 1, true, mix),
            (closed, 1, true, replay),
            (closed, 1, true, journey),
        ];
        for (nth, (shape, pipeline, keep_alive, change)) in kinds.into_iter().enumerate() {
            let allocations = steady_allocations(engine, shape, pipeline, keep_alive, change);
            assert_eq!(allocations, 0, "{engine:?}, kind {nth}");
        }
    }
}
