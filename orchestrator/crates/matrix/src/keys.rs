//! Every key of a matrix file, by section.
//!
//! A key is its description, then `CONSTANT "name": Type = "default", Tag, Tag;`. The reader asks
//! for it by the constant. The keys that a section allows, its axes and the schema all come from
//! here, and messages list the keys in this order.

mod choices;
mod key;
mod types;

use photofinish_contract::{self as contract, Http, Io, Kind, Service};
use photofinish_load::{Arrivals, MAX_CONNECTIONS, MAX_PIPELINE, MAX_RATE, Order, Protocol};
use photofinish_model::plan::{
    Governor, JudgedOn, Layout, Quantity, Role, Source, Transport, Turbo,
};

pub(crate) use self::choices::variants;
use self::key::sections;
pub(crate) use self::key::{Key, Keys, Tag, names, tagged};
use self::types::*;
pub(crate) use self::types::{Count, Nested, Number, Plain};
use super::limits;

sections! {
    root {
        /// The name of the race in its reports. Default: the file's name.
        TITLE "title": Text;
        /// What holds for every cell.
        RUN "run": Nested(run::keys);
        /// The machine. By default its CPUs are split by physical core.
        HOST "host": Nested(host::keys);
        /// The machines of the run, by name. [host] gives their defaults.
        HOSTS "hosts": Named(&Nested(named_host_keys));
        /// The database of the servers.
        POSTGRES "postgres": Nested(postgres::keys);
        /// The cache of the servers.
        MEMCACHED "memcached": Nested(memcached::keys);
        /// The servers to race, by name. A list makes an axis.
        SERVERS "servers": Named(&Nested(server::keys));
        /// Routes that the built-in servers serve, by name.
        ROUTES "routes": Named(&Nested(route::keys));
        /// The loads to race under, by name. A list makes an axis.
        WORKLOADS "workloads": Named(&Nested(workload::keys));
        /// Cells that are not run: tables of server, workload and values on axes.
        EXCLUDE "exclude": List(&AnyTable);
        /// Statements that the run is to test, by name.
        CLAIMS "claims": Named(&Nested(claim::keys));
        /// A published table to stand beside.
        STUDY "study": Nested(study::keys);
        /// What --quick lays over the file. The keys of [run] may stand directly in it.
        QUICK "quick": Nested(quick_keys);
    }
    run {
        /// How often each cell is measured.
        ROUNDS "rounds": Either(&FIXED_ROUNDS, &Nested(rounds::keys)) = "5";
        /// Load that is not recorded: a time, or auto for as long as the server gets faster.
        WARMUP "warmup": WarmupLength = "2s";
        /// The measured window.
        DURATION "duration": PositiveTime = "10s";
        /// The length of the turns that servers take: auto, a time, or off for whole trials.
        SLICE "slice": SliceLength = "auto";
        /// Differences inside it are ties.
        MARGIN "margin": Percent = "5%";
        /// The server that the others are compared with. Default: the first.
        BASELINE "baseline": Text;
        /// Decides the order of the trials and any random arrivals. Default: random.
        SEED "seed": Count<u64>(0, i64::MAX as u64);
    }
    // At least two, since one round has no spread to stop on.
    rounds {
        /// Rounds that every cell runs.
        MIN "min": Count<u32>(2, limits::ROUNDS) = "4";
        /// The most rounds.
        MAX "max": Count<u32>(2, limits::ROUNDS) = "30";
        /// Stop once an interval is this narrow.
        PRECISION "precision": Percent = "3%";
    }

    host {
        /// The CPUs' frequency governor during the run.
        GOVERNOR "governor": Choice<Governor>(variants) = "performance";
        /// Whether to switch turbo off during the run.
        TURBO "turbo": Choice<Turbo>(variants) = "keep";
        /// The server's CPUs.
        SERVER_CPUS "server_cpus": Cpus;
        /// The load generator's CPUs.
        LOAD_CPUS "load_cpus": Cpus;
        /// The CPUs of PostgreSQL and memcached.
        SERVICE_CPUS "service_cpus": Cpus;
    }
    named_host {
        /// What runs there. Only load may be on several hosts.
        ROLES "roles": NonEmptyList(&ROLE);
        /// Where the other hosts reach it. Its servers and services listen only there.
        ADDRESS "address": Text;
        /// A destination for OpenSSH, or its arguments ending in one.
        SSH "ssh": Either(&Text, &NonEmptyList(&Scalar));
        /// A command that runs the words appended to it over there.
        VIA "via": NonEmptyList(&Scalar);
        /// The speed of its network link. Default: the kernel's figure.
        LINK_SPEED "link_speed": TextLike("1Gbit");
    }

    postgres {
        /// Where the service comes from.
        FROM "from": Choice<Source>(variants) = "auto";
        /// A service of your own, like postgres://user:password@host/db.
        URL "url": Text;
        /// Connections from the server to the service.
        POOL "pool": Count<u32>(1, contract::MAX_POOL as u32) = "50", ServiceAxis;
        /// How the servers reach it.
        TRANSPORT "transport": Choice<Transport>(variants) = "tcp";
        /// SQL that runs once.
        SETUP "setup": Text;
        /// A file that holds it.
        SETUP_FILE "setup_file": Text;
        /// SQL that runs before each trial.
        RESET "reset": Text;
        /// A file that holds it.
        RESET_FILE "reset_file": Text;
        /// Settings of a PostgreSQL that photofinish starts.
        SETTINGS "settings": AnyTable;
        /// How a database that photofinish creates sorts and folds text, like C or de_DE.UTF-8.
        LOCALE "locale": Text;
        /// Whether a database given by url may be written to.
        ALLOW_WRITES "allow_writes": Switch = "false";
        /// Added to each round trip to the database.
        DELAY "delay": Delay, ServiceAxis;
    }
    memcached {
        /// Where the service comes from.
        FROM "from": Choice<Source>(choices::memcached_sources) = "auto";
        /// A service of your own, like memcached://host:11211.
        URL "url": Text;
        /// Connections from the server to the service.
        POOL "pool": Count<u32>(1, contract::MAX_POOL as u32) = "50", ServiceAxis;
        /// Keys and values that are put in before each trial.
        ITEMS "items": Named(&Scalar);
    }

    server {
        /// One of the built-in servers.
        BUILTIN "builtin": Choice<Kind>(choices::builtins), Builtin;
        /// How async or coroutine waits.
        IO "io": Choice<Io>(variants) = "native", Axis, Builtin;
        /// The HTTP layer. Default: library, but callback has only shared.
        HTTP "http": Choice<Http>(variants), Axis, Builtin;
        /// The size of a blocking pool. Default: the workload's connections.
        THREADS "threads": Count<u32>(1, contract::MAX_THREADS), Axis, Builtin, ThreadPool;
        /// Lets the pool grow to this size.
        MAX_THREADS "max_threads": Count<u32>(1, contract::MAX_THREADS), Axis, Builtin, ThreadPool;
        /// The pool gains a thread this often while requests wait.
        GROW_EVERY "grow_every": PoolTime, Axis, Builtin, ThreadPool;
        /// An added thread ends after being idle this long.
        RETIRE_AFTER "retire_after": PoolTime, Axis, Builtin, ThreadPool;
        /// Executor threads of async, coroutine and callback. Default: the server's CPUs.
        WORKERS "workers": Count<u32>(1, contract::MAX_WORKERS), Axis, Builtin;
        /// Answer 503 after waiting this long for a pool. Default: no limit.
        POOL_TIMEOUT "pool_timeout": PoolTime, Axis, Builtin, ServicePool;
        /// Answer 503 when this many requests wait for a pool already. Default: no limit.
        MAX_WAITING "max_waiting": Count<u32>(0, contract::MAX_WAITING),
            Axis, Builtin, ServicePool;
        /// How many of the host's server CPUs it gets. Default: all.
        CPUS "cpus": Count<u32>(1, limits::CPU as u32 + 1), Axis, Builtin, Command;
        /// Your own program and its arguments. The port arrives as $PORT and as {port}.
        COMMAND "command": NonEmptyList(&Scalar), Command;
        /// The fixed port of a command that cannot take one. Default: a free one for each trial.
        PORT "port": Code(1, u16::MAX), Tie, Command;
        /// A server that is already running, like http://127.0.0.1:8080. A path goes before each request's.
        URL "url": Text, Url;
        /// A PEM file with the only certificates to trust under TLS.
        CA "ca": Text, Command, Url;
        /// Whether its certificate goes unchecked.
        INSECURE "insecure": Switch = "false", Command, Url;
        /// The name that TLS asks for. Default: the host of its url, or localhost.
        SNI "sni": Text, Command, Url;
        /// A toolchain without which the server is skipped.
        REQUIRES "requires": Nested(requires::keys), Command;
        /// A command that is run once, before anything is timed.
        BUILD "build": NonEmptyList(&Scalar), Command;
        /// Where command and build run. Default: the matrix's folder.
        CWD "cwd": Text, Command;
        /// Environment variables, on top of your own.
        ENV "env": Named(&Scalar), Builtin, Command;
        /// Values that fill {name} in this server's settings.
        PARAMS "params": Named(&PARAMETER), Builtin, Command, Url;
        /// The services that it is given. Default: those that the workload's endpoints use.
        SERVICES "services": List(&SERVICE), Command;
        /// A path that answers once the server is up. Default: any reply to /.
        READY "ready": Text, Command, Url;
        /// How long the server may take to start.
        READY_TIMEOUT "ready_timeout": PositiveTime = "30s", Builtin, Command, Url;
        /// The least warm-up for this server, as a JIT needs.
        WARMUP "warmup": Time, Builtin, Command, Url;
        /// The workloads that it enters: names, or tables that also fix an axis. Default: all.
        WORKLOADS "workloads": List(&Either(&Text, &AnyTable)), Builtin, Command, Url;
    }
    requires {
        /// A command that succeeds where the toolchain is installed.
        CHECK "check": NonEmptyList(&Scalar);
        /// How to get it.
        HINT "hint": Text;
        /// A command that gets it, for `photofinish fetch`.
        FETCH "fetch": NonEmptyList(&Scalar);
    }

    route {
        /// Like /orders/{id}. Default: /NAME.
        PATH "path": UrlPath;
        /// The method that it answers.
        METHOD "method": Choice<&str>(choices::methods) = "GET";
        /// What a request does, in order.
        STEPS "steps": NonEmptyList(&Nested(step::keys));
    }
    step {
        /// A statement, which each connection prepares once.
        SQL "sql": Text, Action, Statement;
        /// Statements that run in one transaction.
        TRANSACTION "transaction": NonEmptyList(&Nested(statement_keys)), Action;
        /// The key to get, like user:{id}.
        MEMCACHED "memcached": Text, Action;
        /// Compute for this much CPU time.
        CPU "cpu": PositiveTime, Action;
        /// Wait this long.
        WAIT "wait": PositiveTime, Action;
        /// The values for $1, $2 and so on, by name.
        BIND "bind": List(&Text), Statement;
        /// Columns of the first row that become values for what follows.
        KEEP "keep": List(&Text), Statement;
    }

    workload {
        /// Path and query, as sent.
        PATH "path": UrlPath, Request;
        /// The request's method.
        METHOD "method": Text = "GET", Request;
        /// The request's body.
        BODY "body": Scalar, Request;
        /// A file that holds the request's body.
        BODY_FILE "body_file": Text, Request;
        /// What makes a reply ok. Default: any 2xx.
        EXPECT "expect": Nested(expect::keys), Request;
        /// Request headers.
        HEADERS "headers": Named(&Scalar), AllRequests;
        /// What {name} in a path, a header or a body is drawn from, for every request.
        VALUES "values": Named(&Either(&TextLike("1..1000"), &Nested(value::keys))), AllRequests;
        /// The load's connections. Default: 100, or at most 256 with a rate or a capacity.
        CONNECTIONS "connections": Count<u32>(1, MAX_CONNECTIONS), Axis, Stream;
        /// End after this many requests, in place of a duration.
        REQUESTS "requests": Count<u64>(1, limits::REQUESTS), Axis;
        /// Requests a second on a schedule, or journeys begun a second.
        RATE "rate": Number(limits::LEAST_RATE, MAX_RATE), Axis, Stream;
        /// The schedule of a rate or a capacity.
        ARRIVALS "arrivals": Choice<Arrivals>(variants) = "even", Axis, Stream;
        /// Users with a connection each, who pause between requests.
        USERS "users": Count<u32>(1, MAX_CONNECTIONS), Axis, Stream;
        /// A user's pause, like 0.5s..1s.
        THINK "think": TimeRange, Axis, Stream;
        /// Users who join each second.
        SPAWN_RATE "spawn_rate": Number(limits::LEAST_RATE, MAX_RATE), Axis, Stream;
        /// Requests in flight on a connection.
        PIPELINE "pipeline": Count<u32>(1, MAX_PIPELINE) = "1", Axis, Stream;
        /// HTTP/2's requests in flight on a connection.
        MULTIPLEX "multiplex": Count<u32>(1, MAX_PIPELINE) = "1", Axis, Stream;
        /// Whether to speak TLS. Default: only to an https:// url.
        TLS "tls": Switch, Axis;
        /// By ALPN under TLS, and otherwise by prior knowledge.
        PROTOCOL "protocol": Choice<Protocol>(variants) = "http1", Axis;
        /// Whether a new connection resumes the last TLS session.
        RESUME_TLS "resume_tls": Switch = "false", Axis;
        /// When off, the client closes after each reply.
        KEEP_ALIVE "keep_alive": Switch = "true", Axis, Stream;
        /// Load that is not recorded. Default: that of [run].
        WARMUP "warmup": WarmupLength, Axis;
        /// The measured window. Default: that of [run].
        DURATION "duration": PositiveTime, Axis;
        /// The length of the servers' turns: auto, a time or off. Default: that of [run].
        SLICE "slice": SliceLength;
        /// For one request.
        TIMEOUT "timeout": PositiveTime = "30s", Axis, AllStreams;
        /// Values that fill {name} in the request and in expect.
        PARAMS "params": Named(&PARAMETER);
        /// Several requests under one load, by name.
        MIX "mix": Named(&Nested(mix_keys)), Stream;
        /// A journey: requests that each user makes in order, again and again.
        STEPS "steps": NonEmptyList(&Nested(journey_step_keys)), Stream;
        /// What each user asks once before the steps, and again after a 401.
        LOGIN "login": NonEmptyList(&Nested(journey_step_keys)), Stream;
        /// The requests to send: a list of paths or URLs, an access log or a HAR file.
        REPLAY "replay": Text, Stream;
        /// Send a log's requests at their recorded times, so many times faster.
        PACE "pace": Number(0.001, 1e6), Axis, Stream;
        /// Whether to replay the writes of a file that lacks their bodies.
        REPLAY_WRITES "replay_writes": Switch = "false", Stream;
        /// Ramps of a rate or of users, which fill the window.
        STAGES "stages": NonEmptyList(&Nested(stage::keys));
        /// Requests with a load and connections of their own, by name.
        STREAMS "streams": Named(&Nested(stream_keys));
        /// What happens during each trial.
        EVENTS "events": List(&Nested(event::keys));
        /// Search for the highest rate that keeps this target.
        CAPACITY "capacity": Nested(capacity::keys);
        /// What has to hold at the rate, or in each of the stages.
        TARGET "target": Nested(target::keys);
        /// Above this share of bad requests, a cell cannot be called better.
        MAX_ERRORS "max_errors": Percent = "1%";
    }
    expect {
        /// The reply's status.
        STATUS "status": Code(200, 599);
        /// The reply's whole body.
        BODY "body": Scalar;
        /// A part of the reply's body.
        BODY_CONTAINS "body_contains": Scalar;
    }
    value {
        /// A file with a value on each line.
        FILE "file": Text, Action;
        /// A CSV file, whose cells are {name.column}.
        CSV "csv": Text, Action;
        /// An environment variable, whose value is never saved.
        ENV "env": Text, Action;
        /// How the rows of a CSV file are taken. unique gives each user a row of its own.
        ORDER "order": Choice<Order>(variants) = "cycle";
    }
    journey_step {
        /// Its name in reports. Default: its method and path.
        NAME "name": Text;
        /// Values to take from its reply, by the name that later requests give them.
        CAPTURE "capture": Named(&Nested(capture::keys));
        /// Whether a redirect is followed, on the same server.
        FOLLOW_REDIRECTS "follow_redirects": Switch = "false";
    }
    capture {
        /// A JSON Pointer into the body, like /items/0/id.
        JSON "json": Text, Action;
        /// The name of a header.
        HEADER "header": Text, Action;
        /// The name of a cookie.
        COOKIE "cookie": Text, Action;
        /// A pattern in the body. Its first group is the value.
        REGEX "regex": Text, Action;
    }
    stage {
        /// Its length.
        FOR "for": PositiveTime, Tie;
        /// The rate at its end.
        RATE "rate": Number(0.0, MAX_RATE), Tie, Action;
        /// The users at its end.
        USERS "users": Count<u32>(0, MAX_CONNECTIONS), Tie, Action;
    }
    mix {
        /// Its share of the requests.
        WEIGHT "weight": Weight = "1", Tie;
    }
    event {
        /// Since the window opened.
        AT "at": Time, Tie;
        /// How long a pause or a rate lasts.
        FOR "for": PositiveTime, Tie;
        /// Stop this service for a while.
        PAUSE "pause": Choice<Service>(variants), Action;
        /// Restart this service.
        RESTART "restart": Choice<Service>(variants), Action;
        /// The new rate.
        RATE "rate": Number(limits::LEAST_RATE, MAX_RATE), Tie, Action;
        /// The stream whose rate changes.
        STREAM "stream": Text;
    }
    capacity {
        /// The highest p99 latency that a rate may have.
        P99 "p99": PositiveTime;
    }
    target {
        /// The highest p99 latency that meets it.
        P99 "p99": PositiveTime;
        /// Also search for each setting's capacity.
        HEADROOM "headroom": Switch = "true";
    }

    claim {
        /// The claim in words. Default: its name.
        TEXT "text": Text;
        /// Whether a published claim is judged on its original runtime, or carried over to Rust.
        JUDGED_ON "judged_on": Choice<JudgedOn>(variants);
        /// Why no run can test it.
        NOT_MEASURED "not_measured": Text;
        /// The figure that it is about.
        METRIC "metric": Choice<Quantity>(choices::metrics), Measured;
        /// The cells that it speaks of.
        OF "of": Selector, Measured;
        /// Makes it a claim about each cell's ratio to its counterpart here.
        AGAINST "against": Selector, Measured;
        /// Each figure is first divided by its own counterpart here.
        RELATIVE_TO "relative_to": Selector, Measured;
        /// The least that the claim allows.
        ABOVE "above": Number(0.0, 1e15), Measured;
        /// The most that the claim allows.
        BELOW "below": Number(0.0, 1e15), Measured;
        /// The CPUs that the server needs for the claim to apply.
        MIN_CPUS "min_cpus": Count<usize>(1, limits::CPU) = "1", Measured;
    }
    selector {
        /// The servers to select. Default: all.
        SERVER "server": Either(&Text, &NonEmptyList(&Text));
        /// The workloads to select. Default: all.
        WORKLOAD "workload": Either(&Text, &NonEmptyList(&Text));
        /// A part of the window in steps of 10%, like 10%..30%.
        DURING "during": Text;
    }
    selector_axis {
        /// Selects the value nearest to this many for each of the server's CPUs.
        PER_CPU "per_cpu": Number(0.001, 1e6);
    }
    study {
        /// The shape of the study's tables.
        LAYOUT "layout": Choice<Layout>(variants);
        /// Whose the published figures are.
        CREDIT "credit": Text;
        /// Sentences for under the tables.
        NOTES "notes": List(&Text);
        /// A CSV file of the published figures.
        PUBLISHED "published": Text;
        /// Keeps the published rows that have these values.
        ROWS "rows": Named(&Scalar);
        /// The published name of each of our servers that has one.
        NAMES "names": Named(&Scalar);
        /// How many times shorter than in the original every time is.
        TIME_SCALE "time_scale": Number(1.0, 1e6) = "1";
        /// The workloads that time_scale does not hold for.
        UNSCALED "unscaled": List(&Text);
    }
}

// Sections that share the keys of another.

pub(crate) fn quick_keys() -> Keys {
    let mut keys = [run::keys(), root::keys()].concat();
    keys.retain(|key| !key.is_one_of(&[root::TITLE, root::QUICK]));
    keys
}

pub(crate) fn named_host_keys() -> Keys {
    [named_host::keys(), host::keys()].concat()
}

pub(crate) fn statement_keys() -> Keys {
    tagged(&step::keys(), &[Tag::Statement])
}

fn request_keys() -> Keys {
    tagged(&workload::keys(), &[Tag::Request, Tag::AllRequests])
}

pub(crate) fn mix_keys() -> Keys {
    [request_keys(), mix::keys()].concat()
}

pub(crate) fn journey_step_keys() -> Keys {
    [journey_step::keys(), request_keys()].concat()
}

pub(crate) fn stream_keys() -> Keys {
    let tags = [Tag::Request, Tag::AllRequests, Tag::Stream, Tag::AllStreams];
    tagged(&workload::keys(), &tags)
}

// Types that are a part of a key's type.

pub(crate) const FIXED_ROUNDS: Count<u32> = Count(1, limits::ROUNDS);
pub(crate) const ROLE: Choice<Role> = Choice(variants);
pub(crate) const SERVICE: Choice<Service> = Choice(variants);
const PARAMETER: Either = Either(&Scalar, &NonEmptyList(&Scalar));
