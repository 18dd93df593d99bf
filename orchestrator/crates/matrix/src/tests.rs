mod files;
mod hosts;
mod keys;
mod service;
mod slices;

use std::time::Duration;

use photofinish_contract::{Builtin, Service};
use photofinish_model::plan::{Load, Program, Rounds, Source};

use super::*;

const SERVER: &str = "[servers.a]\nbuiltin = \"async\"\n";
const WORKLOAD: &str = "[workloads.w]\npath = \"/get\"\n";

fn read(bytes: impl AsRef<[u8]>, overrides: &Overrides) -> std::result::Result<Matrix, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.toml");
    std::fs::write(&path, bytes).unwrap();
    load(&path, overrides)
}

fn plan_of(text: &str, overrides: Overrides) -> Plan {
    read(text, &overrides)
        .unwrap_or_else(|mistake| panic!("{mistake}"))
        .plan
}

fn mistake(text: &str) -> String {
    read(text, &Overrides::default())
        .err()
        .unwrap_or_else(|| panic!("accepted:\n{text}"))
}

fn ids(plan: &Plan) -> Vec<&str> {
    plan.cells.iter().map(|cell| cell.id.as_str()).collect()
}

#[test]
fn axes_multiply_in_the_order_of_the_file() {
    let text = r#"
        [servers.z]
        builtin = "blocking"
        threads = [2, 17]
        [servers.a]
        builtin = "blocking"
        [workloads.primes]
        path = "/primes?num={num}"
        params = { num = [10, 0] }
        connections = 7
    "#;
    let plan = plan_of(text, Overrides::default());
    assert_eq!(
        ids(&plan),
        [
            "primes[num=10]/z[threads=2]",
            "primes[num=10]/z[threads=17]",
            "primes[num=10]/a",
            "primes[num=0]/z[threads=2]",
            "primes[num=0]/z[threads=17]",
            "primes[num=0]/a",
        ]
    );
    assert_eq!(plan.baseline, "z");
    assert_eq!(
        plan.cells[0].workload.streams[0].classes[0].path,
        "/primes?num=10"
    );
    assert!(matches!(
        plan.cells[1].server.program,
        Program::Builtin(Builtin {
            threads: Some(17),
            ..
        })
    ));
    assert!(matches!(
        plan.cells[2].server.program,
        Program::Builtin(Builtin {
            threads: Some(7),
            ..
        })
    ));
    assert!(plan.services.is_empty());
}

#[test]
fn only_declared_names_are_filled_and_only_once() {
    let workload = r#"params = { a = "{b}", b = 2 }
        body = '{"x": {"y": {a}}, "z": "{b}{c}{}", "p": {port}}'"#;
    let plan = plan_of(
        &format!("{SERVER}{WORKLOAD}{workload}"),
        Overrides::default(),
    );
    let filled = r#"{"x": {"y": {b}}, "z": "2{c}{}", "p": {port}}"#;
    assert_eq!(
        plan.cells[0].workload.streams[0].classes[0].body,
        Some(photofinish_model::plan::Body::Text(filled.into()))
    );
}

#[test]
fn a_service_and_its_pool_axis_reach_only_the_workloads_that_need_it() {
    let text =
        format!("[postgres]\npool = [5, 9]\n{SERVER}{WORKLOAD}[workloads.db]\npath = \"/db-fast\"");
    let plan = plan_of(&text, Overrides::default());
    assert_eq!(ids(&plan), ["w/a", "db[pool=5]/a", "db[pool=9]/a"]);
    assert_eq!(plan.cells[2].pools[&Service::Postgres], 9);
    assert_eq!(
        Vec::from_iter(plan.services),
        [(Service::Postgres, Source::Auto)]
    );

    let selected = Overrides {
        workloads: vec!["w".into()],
        ..Overrides::default()
    };
    assert!(plan_of(&text, selected).services.is_empty());
}

#[test]
fn each_kind_of_load_is_told_by_its_keys() {
    let load = |keys: &str| {
        plan_of(&format!("{SERVER}{WORKLOAD}{keys}"), Overrides::default())
            .cells
            .remove(0)
            .workload
            .load()
    };
    assert_eq!(load(""), Load::Closed { connections: 100 });
    assert_eq!(
        load("requests = 9\nconnections = 3"),
        Load::Count {
            connections: 3,
            requests: 9
        }
    );
    assert!(matches!(
        load("rate = 0.5"),
        Load::Open {
            rate: 0.5,
            connections: 256,
            ..
        }
    ));
    assert!(
        matches!(load("users = 4\nthink = \"0.5s..1s\""), Load::Users { users: 4, think_max, .. } if think_max.as_secs() == 1)
    );
    assert!(
        matches!(load("capacity = { p99 = \"10ms\" }"), Load::Capacity { p99, .. } if p99.as_millis() == 10)
    );
}

#[test]
fn a_mistake_shows_file_line_text_and_suggestion() {
    let shown = mistake(&format!("{SERVER}{WORKLOAD}conections = 5\n"));
    for part in [
        "m.toml:5:1",
        "conections = 5",
        "^^^^^^^^^^",
        "did you mean `connections`?",
    ] {
        assert!(shown.contains(part), "{part} in\n{shown}");
    }
}

#[test]
fn mistakes_name_their_cause() {
    let axis = format!("{:?}", Vec::from_iter(0..200));
    for (keys, cause) in [
        ("duration = 10", "needs a unit"),
        ("duration = \"10\"", "needs a unit"),
        ("duration = 10s", "in quotes: \"10s\""),
        ("duration\u{a0}= \"1s\"", "no-break space"),
        ("duration = “1s”", "straight quotes"),
        ("pipeline = 1000\nconnections = 9000", "times pipeline"),
        ("```", "Markdown fence"),
        ("duration = \"0s\"", "longer than zero"),
        ("duration = \"3 days\"", "limit"),
        ("connections = 0", "out of range"),
        ("connections = 99999999999", "limit"),
        ("connections = \"5\"", "without quotes"),
        ("connections = []", "empty list"),
        ("connections = [1, 1]", "twice"),
        ("rate = nan", "not finite"),
        ("rate = 5\nusers = 5", "cannot be combined"),
        ("think = \"1s\"", "only with `users`"),
        ("pipeline = 2\nkeep_alive = false", "needs `keep_alive`"),
        ("headers = { A = [\"1\", \"2\"] }", "found a list"),
        ("headers = { A = \"1\\r\\nB: 2\" }", "m.toml:5"),
        ("body_file = \"absent\"", "cannot read"),
        ("expect = { satus = 200 }", "did you mean `status`?"),
        (
            "[workloads.x]\npath = \"/p?n={nmu}\"\nparams = { num = 1 }",
            "did you mean `num`?",
        ),
        ("[workloads.x]\npath = \"get\"", "starts with `/`"),
        ("[workloads.x]", "needs a `path`"),
        ("[servers.b]\nbuiltin = \"asink\"", "did you mean `async`?"),
        (
            "[servers.b]\nbuiltin = \"async\"\nthreads = 2",
            "takes `workers`",
        ),
        ("[servers.b]\ncommand = \"node app.js\"", "list of words"),
        ("[servers.b]\ncommand = [\"x\"]\nport = 0", "out of range"),
        ("[servers.b]\nbuiltin = \"async\"\nport = 80", "built-in"),
        ("[servers.b]\nurl = \"ftp://a\"", "http://"),
        (
            "[servers.b]\nurl = \"https://a\"\nca = \"m.toml\"",
            "no whole certificate",
        ),
        (
            "[servers.b]\nbuiltin = \"async\"\ninsecure = true",
            "built-in",
        ),
        ("multiplex = 2", "needs HTTP/2"),
        ("protocol = \"http2\"\npipeline = 2", "needs HTTP/1.1"),
        (
            "[servers.b]\nurl = \"http://a\"\ncommand = [\"x\"]",
            "already running",
        ),
        ("[memcached]\nfrom = \"download\"", "unknown value"),
        ("[host]\nturbo = \"of\"", "did you mean `off`?"),
        ("[run]\nbaseline = \"b\"", "did you mean `a`?"),
        ("[run]\nmargin = 5", "like \"5%\""),
        ("[run]\nrounds = { min = 9, max = 4 }", "the least is 9"),
        ("[host]\nload_cpus = \"3-1\"", "range of CPUs"),
        ("[quick]\nruonds = 1", "did you mean `rounds`?"),
        ("[quick.workloads.w]\nwarmup = 1", "needs a unit"),
        (
            &format!("params = {{ a = {axis}, b = {axis}, c = {axis} }}"),
            "limit of 10000 cells",
        ),
        (&format!("# {}", "x".repeat(1 << 20)), "limit is 1 MiB"),
    ] {
        let shown = mistake(&format!("{SERVER}{WORKLOAD}{keys}"));
        assert!(shown.contains(cause), "{cause} in\n{shown}");
    }
    assert!(mistake(SERVER).contains("has no workloads"));
}

#[test]
fn a_mistake_does_not_show_a_password() {
    let shown = mistake(&format!(
        "[postgres]\nurl = \"postgres://me:hunter2@db:x/y\"\n{SERVER}{WORKLOAD}"
    ));
    assert!(
        shown.contains("postgres://me:") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let text = format!("title = \"Žltý\"\n[run]\nseed = 1\n{SERVER}{WORKLOAD}");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        assert_eq!(
            read(bytes, &Overrides::default()).unwrap().plan,
            plan_of(&text, Overrides::default())
        );
    }
    assert!(
        read(b"\n# \xe9", &Overrides::default())
            .err()
            .unwrap()
            .contains("line 2")
    );
}

#[test]
fn quick_uses_the_files_overrides_or_three_short_rounds_and_set_wins() {
    let quick = |text: &str, set: &[&str]| {
        let set = set.iter().map(ToString::to_string).collect();
        let plan = plan_of(
            text,
            Overrides {
                quick: true,
                set,
                ..Overrides::default()
            },
        );
        (plan.rounds, plan.cells[0].workload.duration)
    };
    let seconds = Duration::from_secs;
    let plain = format!("{SERVER}{WORKLOAD}");
    assert_eq!(quick(&plain, &[]), (Rounds::Fixed(3), seconds(6) / 10));
    assert_eq!(
        quick(&plain, &["run.rounds=6", "run.duration=4s"]),
        (Rounds::Fixed(6), seconds(4))
    );
    let own = format!("{plain}[quick]\nrounds = 2\n[quick.workloads.w]\nduration = \"3s\"");
    assert_eq!(quick(&own, &[]), (Rounds::Fixed(2), seconds(3)));
    assert_eq!(quick(&own, &["run.rounds=4"]).0, Rounds::Fixed(4));
    assert_eq!(plan_of(&own, Overrides::default()).rounds, Rounds::Fixed(5));
}

#[test]
fn the_hash_follows_the_text_and_the_overrides_but_not_the_random_seed() {
    let hash = |text: &str, quick| {
        read(
            text,
            &Overrides {
                quick,
                ..Overrides::default()
            },
        )
        .unwrap()
        .file
        .sha256
    };
    let text = format!("{SERVER}{WORKLOAD}");
    assert_eq!(hash(&text, false), hash(&text, false));
    assert_ne!(hash(&text, false), hash(&text, true));
    assert_ne!(
        hash(&text, false),
        hash(&format!("{text}connections = 9"), false)
    );
}

#[test]
fn a_pools_axes_multiply_only_the_io_that_has_a_pool() {
    let server = "io = [\"native\", \"offload\"]\nthreads = [2, 8]\nmax_threads = 9\n";
    let plan = plan_of(&format!("{SERVER}{server}{WORKLOAD}"), Overrides::default());
    assert_eq!(
        ids(&plan),
        [
            "w/a[io=native]",
            "w/a[io=offload,threads=2]",
            "w/a[io=offload,threads=8]"
        ]
    );
    let grows = plan.cells.iter().map(|cell| cell.server.growth().is_some());
    assert_eq!(Vec::from_iter(grows), [false, true, true]);
}

#[test]
fn a_server_can_tie_a_count_to_a_parameter_and_keep_to_some_workloads() {
    let text = r#"
        [servers]
        a = { builtin = "async", params.n = 3, workers = "{n}", workloads = ["x"] }
        b = { builtin = "async", workloads = [{ workload = "y", connections = 2 }] }
        [workloads]
        x.path = "/get"
        y = { path = "/get", connections = [1, 2] }
    "#;
    let plan = plan_of(text, Overrides::default());
    assert_eq!(ids(&plan), ["x/a[n=3]", "y[connections=2]/b"]);
    assert!(matches!(
        plan.cells[0].server.program,
        Program::Builtin(Builtin {
            workers: Some(3),
            ..
        })
    ));
}

#[test]
fn mistakes_in_models_claims_and_studies_are_named() {
    let offload = "io = 'offload'\n";
    let claim = "[claims.c]\nmetric = 'p50_us'\nabove = 2\n";
    for (keys, expected) in [
        ("io = 'ofload'".into(), "did you mean `offload`?"),
        ("threads = 2".into(), "io = \"offload\""),
        (format!("{offload}max_threads = 9"), "needs `threads`"),
        (
            format!("{offload}threads = 9\nmax_threads = 8"),
            "the least is 9",
        ),
        (
            format!("{offload}grow_every = '1s'"),
            "only with `max_threads`",
        ),
        ("workloads = ['ww']".into(), "did you mean `w`?"),
        (claim.into(), "needs `of`"),
        (format!("{claim}of.server = 'aa'"), "did you mean `a`?"),
        (format!("{claim}of.thread = 1"), "did you mean `threads`?"),
        (format!("{claim}of = {{}}\nbelow = 1"), "the least is 2"),
        (format!("{claim}of.during = '5%..20%'"), "steps of 10%"),
        (
            format!("{claim}of.during = '0%..20%'"),
            "`throughput` or `threads`",
        ),
        (
            "[study]\nlayout = 'ab'\npublished = 'none.csv'".into(),
            "none.csv",
        ),
    ] {
        let found = mistake(&format!("{WORKLOAD}{SERVER}{keys}"));
        assert!(found.contains(expected), "{found}");
    }
}
