//! A team's own service: routes, mixes, streams, events, targets, ties and exclusions.

use photofinish_model::plan::{Action, Values};

use super::*;

const ROUTES: &str = r#"
    [routes]
    order = { path = "/orders/{id}", steps = [{ sql = "SELECT $1::int", bind = ["id"] }, { wait = "5ms" }] }
    newest = { path = "/orders/newest", steps = [{ memcached = "newest" }] }
    orders = { method = "post", steps = [{ transaction = [{ sql = "SELECT 1" }, { sql = "SELECT 2" }] }] }
"#;

fn whole(text: &str) -> Plan {
    plan_of(text, Overrides::default())
}

fn threads(cell: &photofinish_model::plan::Cell) -> Option<u32> {
    match cell.server.program {
        Program::Builtin(builtin) => builtin.threads,
        _ => None,
    }
}

#[test]
fn each_request_of_a_mix_finds_its_route_its_values_and_its_services() {
    let plan = whole(&format!(
        r#"{SERVER}{ROUTES}
        [workloads.shop]
        params = {{ rows = 50, writes = 0.5 }}
        values = {{ id = "1..{{rows}}" }}
        headers = {{ A = "all", B = "all" }}
        mix.read = {{ weight = 9, path = "/orders/{{id}}" }}
        mix.new = {{ path = "/orders/newest", headers = {{ b = "own" }} }}
        mix.write = {{ weight = "{{writes}}", method = "POST", path = "/orders", body = '{{"id": {{id}}}}' }}
        mix.fixed = {{ path = "/db-slow?ms={{id}}" }}
        "#
    ));
    let cell = &plan.cells[0];
    let classes = Vec::from_iter(cell.workload.classes());
    let routes = cell.routes().into_iter().map(|route| route.name.as_str());
    assert_eq!(Vec::from_iter(routes), ["order", "newest", "orders"]);
    assert_eq!(
        Vec::from_iter(classes.iter().map(|class| class.weight)),
        [9.0, 1.0, 0.5, 1.0]
    );
    assert_eq!(classes[2].values["id"], Values::Range(1, 50));
    assert!(classes[1].values.is_empty());
    assert_eq!(
        classes[1].headers,
        [("A".into(), "all".into()), ("b".into(), "own".into())]
    );
    let calls = classes
        .iter()
        .map(|class| class.service_calls(Service::Postgres));
    assert_eq!(Vec::from_iter(calls), [1, 0, 1, 1]);
    assert_eq!(
        Vec::from_iter(cell.pools.keys()),
        [&Service::Postgres, &Service::Memcached]
    );
    assert_eq!(cell.workload.longest_wait(), Duration::from_millis(5));

    let saved = serde_json::to_string(&plan).unwrap();
    assert_eq!(serde_json::from_str::<Plan>(&saved).unwrap(), plan);
}

#[test]
fn the_hash_follows_every_file_that_the_matrix_names() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write(
        "m.toml",
        &format!(
            "postgres.setup_file = 'setup'\n{SERVER}{WORKLOAD}body_file = 'body'\nvalues.word.file = 'words'"
        ),
    );
    let hash = || {
        load(&folder.path().join("m.toml"), &Overrides::default()).map(|matrix| matrix.file.sha256)
    };
    let names = ["setup", "body", "words"];
    names.iter().for_each(|name| write(name, "{word}"));
    let mut seen = std::collections::HashSet::from([hash().unwrap()]);
    for name in names {
        write(name, "{word} again");
        assert!(seen.insert(hash().unwrap()), "{name}");
    }
    write("words", "\r\n\n");
    assert!(hash().unwrap_err().contains("has no lines"));
}

#[test]
fn streams_have_axes_of_their_own_and_events_come_in_order() {
    let text = format!(
        r#"{SERVER}
        [workloads.day]
        duration = "20s"
        timeout = "2s"
        params.stall = "3s"
        streams.health = {{ path = "/get", rate = 5, timeout = "1s" }}
        streams.query = {{ path = "/db-fast", rate = [10, 20] }}
        events = [
          {{ at = "9s", stream = "query", rate = 70, for = "2s" }},
          {{ at = "2s", pause = "postgres", for = "{{stall}}" }},
          {{ at = "4s", stream = "query", rate = 30 }},
        ]
        "#
    );
    let plan = whole(&text);
    assert_eq!(
        ids(&plan),
        [
            "day[query.rate=10,stall=3s]/a",
            "day[query.rate=20,stall=3s]/a"
        ]
    );
    let (workload, seconds) = (&plan.cells[1].workload, Duration::from_secs);
    assert!(matches!(
        workload.load(),
        Load::Open {
            rate: 25.0,
            connections: 512,
            ..
        }
    ));
    let timeouts = workload
        .streams
        .iter()
        .map(|stream| stream.settings.timeout);
    assert_eq!(Vec::from_iter(timeouts), [seconds(1), seconds(2)]);
    let first = workload.events[0];
    assert_eq!(
        (first.action, first.lasts),
        (Action::Pause(Service::Postgres), Some(seconds(3)))
    );
    assert_eq!(
        workload.rate_changes(1),
        [(seconds(4), 30.0), (seconds(9), 70.0), (seconds(11), 30.0)]
    );
    assert!(workload.rate_changes(0).is_empty());

    let quick = Overrides {
        quick: true,
        ..Overrides::default()
    };
    assert_eq!(
        plan_of(&text, quick).cells[0].workload.duration,
        seconds(20)
    );
}

#[test]
fn a_target_adds_one_search_for_all_its_rates() {
    let text = |target: &str| {
        format!(
            "exclude = [{{ server = 'a', rate = 100 }}]\n{SERVER}[servers.b]\nbuiltin = 'coroutine'\n\
            {WORKLOAD}rate = [100, 200]\ntarget = {{ p99 = '25ms'{target} }}"
        )
    };
    let plan = whole(&text(""));
    let measured = ["w[rate=100]/b", "w[rate=200]/a", "w[rate=200]/b"];
    assert_eq!(
        ids(&plan),
        [&measured[..], &["w[rate=capacity]/a", "w[rate=capacity]/b"]].concat()
    );
    let search = &plan.cells[3].workload;
    assert!(matches!(search.load(), Load::Capacity { p99, .. } if p99.as_millis() == 25));
    let served = plan.cells.iter().map(|cell| !cell.workload.is_headroom());
    assert_eq!(Vec::from_iter(served), [true, true, true, false, false]);
    assert_eq!(ids(&whole(&text(", headroom = false"))), measured);
}

#[test]
fn axes_can_be_tied_and_single_cells_excluded() {
    let text = r#"
        exclude = [{ server = "mine", cpus = 2, delay = "2ms" }, { pool = 16, delay = "2ms" }]
        postgres = { pool = [4, 16], delay = ["0ms", "2ms"] }
        workloads.db.path = "/db-fast"
        [servers]
        tied = { builtin = "blocking", threads = "{pool}", max_threads = "{threads}" }
        mine = { command = ["serve", "-w", "{cpus}"], cpus = [1, 2], workloads = [{ pool = 4 }] }
    "#;
    let plan = whole(text);
    assert_eq!(
        ids(&plan),
        [
            "db[delay=0ms,pool=4]/tied",
            "db[delay=0ms,pool=4]/mine[cpus=1]",
            "db[delay=0ms,pool=4]/mine[cpus=2]",
            "db[delay=2ms,pool=4]/tied",
            "db[delay=2ms,pool=4]/mine[cpus=1]",
            "db[delay=0ms,pool=16]/tied",
        ]
    );
    assert_eq!(
        [0, 5].map(|at| threads(&plan.cells[at])),
        [Some(4), Some(16)]
    );
    assert_eq!(plan.cells[5].server.growth().unwrap().max_threads, 16);
    assert_eq!(plan.cells[3].delay, Some(Duration::from_millis(2)));
    let mine = &plan.cells[2].server;
    assert_eq!(mine.cpus, Some(2));
    assert!(matches!(&mine.program, Program::Command { command, .. } if command[2] == "2"));

    // The first exclusion now has nothing to exclude, which is no mistake of the file's.
    let selected = Overrides {
        servers: vec!["tied".into()],
        ..Overrides::default()
    };
    assert_eq!(plan_of(text, selected).cells.len(), 3);
}

#[test]
fn an_axis_is_kept_exactly_where_something_is_tied_to_it() {
    let cells = |keys: &str| {
        let plan = whole(&format!(
            "{SERVER}io = ['native', 'offload']\n{keys}\n{WORKLOAD}"
        ));
        ids(&plan).join(" ").replace("w/a", "")
    };
    let offload = "[io=offload,n=1] [io=offload,n=2]";
    let through_n = "params.n = [1, 2]\nthreads = '{n}'";
    let mut idle = Vec::from_iter(cells(through_n).split(' ').map(String::from));
    idle.sort();
    assert_eq!(idle.join(" "), format!("[io=native] {offload}"));
    for used in ["cpus = '{threads}'", "env.N = 'x{n}'"] {
        let all = cells(&format!("{through_n}\n{used}"));
        assert!(
            all.contains("[io=native,n=1]") && all.contains("[io=native,n=2]"),
            "{all}"
        );
    }
    let by_workload = format!(
        "{SERVER}io = '{{mode}}'\nthreads = 3\n{WORKLOAD}params.mode = ['native', 'offload']"
    );
    assert_eq!(
        Vec::from_iter(whole(&by_workload).cells.iter().map(threads)),
        [None, Some(3)]
    );
}

#[test]
fn a_form_for_a_route_is_sent_as_one() {
    let types = |body: &str| {
        let plan = whole(&format!(
            "{SERVER}{ROUTES}[workloads.w]\nmethod = 'POST'\npath = '/orders'\nbody = '{body}'"
        ));
        plan.cells[0].workload.streams[0].classes[0].headers.len()
    };
    assert_eq!(["q=1", r#"{"q": "a=b"}"#].map(types), [1, 0]);
}

#[test]
fn what_concerns_a_pool_makes_no_cells_where_there_is_none() {
    let plan = whole(&format!(
        "postgres.delay = ['0ms', '1ms']\n{SERVER}max_waiting = [0, 9]\n{WORKLOAD}[workloads.db]\npath = '/db-fast'"
    ));
    assert_eq!(
        ids(&plan)[..3],
        [
            "w/a",
            "db[delay=0ms]/a[max_waiting=0]",
            "db[delay=0ms]/a[max_waiting=9]"
        ]
    );
    assert_eq!((plan.cells.len(), plan.cells[0].delay), (5, None));
}

#[test]
fn a_database_given_by_url_is_changed_only_with_leave() {
    let url = "[postgres]\nurl = 'postgres://me@127.0.0.1/db'\n";
    let text = |keys: &str, events: &str| {
        format!("{url}{keys}\n{SERVER}[workloads.w]\npath = '/db-fast'\n{events}")
    };
    for keys in [
        "setup = 'DROP TABLE t'",
        "reset = 'TRUNCATE t'\nallow_writes = false",
    ] {
        assert!(mistake(&text(keys, "")).contains("allow_writes = true"));
    }
    let allowed = "allow_writes = true\nreset = 'TRUNCATE t'";
    assert!(whole(&text(allowed, "")).database.reset.is_some());
    assert!(
        mistake(&text("allow_writes = true\nsettings.fsync = false", ""))
            .contains("not to a `url`")
    );
    let restart = "events = [{ at = '1s', restart = 'postgres' }]";
    assert!(mistake(&text(allowed, restart)).contains("given by `url`"));
}

#[test]
fn a_url_that_cannot_work_is_refused_with_its_cause() {
    let text = |rest: &str| format!("postgres.url = 'postgres://{rest}'\n{SERVER}{WORKLOAD}");
    for (rest, cause) in [
        ("u:p?@h/d?sslcert=me.pem", "client certificates"),
        ("h/d?gssencmode=require", "GSSAPI"),
        ("h/d?sslrootcert=ca.pem", "cannot read ca.pem"),
        ("h/d?port=5433", "write it after the host"),
        ("h:1/d?port=5433", "write it after the host"),
        ("h/d?gssencmode=disable", "`gssencmode`"),
        ("h/d?target_session_attrs=standby", "`target_session_attrs`"),
    ] {
        let found = mistake(&text(rest));
        assert!(found.contains(cause), "{cause} in\n{found}");
    }
    for rest in [
        "h/d?sslmode=prefer&channel_binding=prefer",
        "h/d?sslmode=disable",
        "h/d?sslmode=require",
        "u:p?@h/d?sslmode=verify-full",
        "h/d?user=u&sslmode=verify-ca",
        "h/d?channel_binding=require",
        "h/d?sslnegotiation=direct",
        "h/d?ssl=true",
        "u@/d?host=/run&port=5433",
        "a:1,b:2/d?target_session_attrs=read-write",
    ] {
        assert_eq!(whole(&text(rest)).cells.len(), 1);
    }
}

#[test]
fn mistakes_in_a_service_are_named() {
    let steps = |steps: &str| format!("[routes.r]\nsteps = [{steps}]");
    let path = |path: &str| format!("[routes.r]\nsteps = [{{ cpu = '1ms' }}]\npath = '{path}'");
    let events = |events: &str| format!("rate = 5\nevents = [{events}]");
    let other = |keys: &str| format!("{ROUTES}[workloads.x]\n{keys}");
    for (keys, cause) in [
        (steps(""), "has no steps"),
        (steps("{}"), "needs one of `sql`"),
        (steps("{ sql = 'x', wait = '1s' }"), "cannot be combined with `sql`"),
        (steps("{ cpu = '1ms', bind = ['a'] }"), "only beside `sql`"),
        (steps("{ sql = 'x', bind = ['{id}'] }"), "cannot name a value"),
        (steps("{ memcached = 'a b' }"), "memcached key"),
        (steps("{ wait = '2m' }"), "at most 60s"),
        (steps("{ sql = 'BEGIN' }"), "a `transaction` step"),
        (path("/quote"), "fixed endpoint"),
        (path("/a?b={b}"), "no query"),
        (path("/a/x{b}"), "whole segment"),
        (format!("{ROUTES}{}", path("/orders/{other}")), "takes the same requests"),
        (other("path = '/orders'"), "route `orders` takes POST"),
        (other("path = '/orders/{id}'"), "`{id}` has no value"),
        (other("mix.a.weight = 2"), "request `a` needs a `path`"),
        (other("mix.a = { path = '/', weight = 0 }"), "out of range"),
        (other("mix = {}"), "has no requests"),
        (other("rate = 5\nstreams.a.path = '/'"), "give it in each stream"),
        ("mix.a.path = '/'".into(), "give it in each request"),
        ("values.id = '1..9'".into(), "no request draws `id`"),
        ("values.id = '9..1'".into(), "not a range"),
        ("values.id = { file = 'm.toml', order = 'random' }".into(), "only with `csv`"),
        ("values.id = '1..9'\nparams.id = 1".into(), "something else"),
        ("rate = [5, 9]\nconnections = '{rate}'\ntarget.p99 = '1s'".into(), "tied to `rate`"),
        ("target.p99 = '1ms'".into(), "needs the `rate`"),
        ("rate = '{rat}'\nparams.rate = 5".into(), "did you mean `rate`?"),
        (events("{ at = '1s', pause = 'postgres' }"), "a pause needs `for`"),
        (events("{ at = '8s', rate = 9, for = '2s' }"), "not inside the window"),
        (events("{ at = '1s', rate = 9, for = '2s' }, { at = '2s', rate = 1 }"), "before another"),
        (events("{ at = '1s', restart = 'memcached' }"), "server `a` does not get"),
        ("events = [{ at = '1s', rate = 9 }]".into(), "has a `rate`"),
        ("[servers.b]\nbuiltin = 'blocking'\nthreads = '{pol}'".into(), "no value called `pol`"),
        ("[servers.b]\nbuiltin = 'blocking'\nthreads = '{max_threads}'\nmax_threads = '{threads}'".into(), "no value called"),
        ("[servers.b]\nurl = 'http://a'\ncpus = 1".into(), "already running"),
        ("[servers.b]\ncommand = ['x']\nmax_waiting = 1".into(), "only to a built-in"),
        ("[[exclude]]\nserver = 'a'\nthreads = 3".into(), "matches no cell"),
        ("[[exclude]]".into(), "every cell"),
        ("[postgres]\nlocale = 'en US'".into(), "not a locale"),
        ("[postgres]\nlocale = 'C'\nurl = 'postgres://h/d'".into(), "not to a `url`"),
        ("[postgres]\ndelay = '5s'".into(), "limit for a delay"),
        ("[postgres.settings]\n'a=b' = 1".into(), "not the name of a setting"),
    ] {
        let found = mistake(&format!("{SERVER}{WORKLOAD}{keys}"));
        assert!(found.contains(cause), "{cause} in\n{found}");
    }
}

#[test]
fn the_recipes_are_read_in_full_and_quick_form() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../harness-config/recipes");
    for (name, cells) in [("target", 8), ("stall", 5), ("cores", 16), ("tls", 17)] {
        for quick in [false, true] {
            let overrides = Overrides {
                quick,
                ..Overrides::default()
            };
            let matrix = load(&folder.join(name).with_extension("toml"), &overrides);
            let plan = matrix.unwrap_or_else(|mistake| panic!("{mistake}")).plan;
            assert_eq!(plan.cells.len(), cells, "{name}");
        }
    }
}
