//! Journeys, replays and stages from two load hosts, over TLS and HTTP/2.

use photofinish_testkit::network::Network;
use photofinish_testkit::race::Race;

/// Writes down the protocol and the path of each request, before it answers.
const SERVER: &str = r#"
const fs = require("fs"), { TLS_CERT, TLS_KEY, PORT, HOST } = process.env;
const [cert, key] = [TLS_CERT, TLS_KEY].map((it) => fs.readFileSync(it));
require("http2").createSecureServer({ cert, key, allowHTTP1: true }, (request, reply) => {
  fs.appendFileSync("seen", `${request.httpVersion} ${request.url}\n`);
  reply.end(JSON.stringify({ path: request.url }));
}).listen(PORT, HOST);
"#;

#[test]
#[ignore = "needs sshd and Node.js"]
fn two_load_hosts_share_accounts_recorded_requests_and_stages() {
    let race = Race::new("");
    let Some(network) = Network::new(&["app", "one", "two"]) else {
        return;
    };
    let network = network.with_sshd(&race);
    network.write("app/server.js", SERVER);
    race.write("accounts.csv", "name\na\nb\nc\nd\ne\n");
    let paths = Vec::from_iter((10..50).map(|number| format!("/page/{number}")));
    race.write("paths.txt", &paths.join("\n"));
    race.write(
        "matrix.toml",
        &format!(
            r#"
            run = {{ rounds = 1, warmup = "0s", duration = "1s" }}
            servers.mine.command = ["sh", "-c", "cd && exec node server.js"]
            [workloads.shop]
            tls = true
            users = 5
            think = "10ms"
            values.account = {{ csv = "accounts.csv", order = "unique" }}
            login = [{{ path = "/login/{{account.name}}", capture.path.json = "/path" }}]
            steps = [{{ path = "/shop", headers.From = "{{path}}" }}]
            [workloads.pages]
            tls = true
            protocol = "http2"
            replay = "paths.txt"
            connections = 2
            multiplex = 4
            requests = 40
            [workloads.ramp]
            tls = true
            protocol = "http2"
            path = "/ramp"
            connections = 2
            rate = 40
            stages = [{{ for = "1s", rate = 40 }}, {{ for = "1s", rate = 80 }}]
            {}{}{}"#,
            network.over_ssh("app", "server"),
            network.over_ssh("one", "load"),
            network.over_ssh("two", "load"),
        ),
    );
    let running = network.start(&race, "matrix.toml --out out");
    running.wait().exits(0);

    let seen = network.read("app/seen");
    let sorted = |start: &str| {
        let mut rest = Vec::from_iter(seen.lines().filter_map(|line| line.strip_prefix(start)));
        rest.sort();
        rest
    };
    // The check before the race logs in as the first account, and asks for the first page.
    assert_eq!(sorted("1.1 /login/"), ["a", "a", "b", "c", "d", "e"]);
    let pages = sorted("2.0 ");
    let pages = pages.iter().filter(|path| path.starts_with("/page"));
    assert_eq!(Vec::from_iter(pages.skip(1).copied()), paths);

    for (workload, connections) in [("shop", 5), ("pages", 2), ("ramp", 2)] {
        let cell = race.cell(&format!("{workload}/mine"));
        assert_eq!(cell["requests"]["ok"], cell["requests"]["total"], "{cell}");
        assert_eq!(cell["handshakes"]["full"], connections, "{cell}");
    }
    let stages = &race.cell("ramp/mine")["stages"];
    for (at, due) in [40, 60].into_iter().enumerate() {
        let ok = stages["list"][at]["ok"].as_u64().unwrap();
        assert!(ok.abs_diff(due) <= 2, "stage {at}: {ok}");
    }
}
