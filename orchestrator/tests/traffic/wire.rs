//! TLS and HTTP/2 in a race, and TLS to PostgreSQL.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use photofinish_testkit::race::{Race, SHORT, assert_mentions, shell};
use photofinish_testkit::services::{Certificate, Postgres, WebServer};

use crate::{each, number};

#[test]
fn each_built_in_server_speaks_what_it_can_and_is_skipped_for_the_rest() {
    let race = Race::new(&format!(
        r#"{SHORT}
        [servers]
        axum = {{ builtin = "async" }}
        tiny = {{ builtin = "blocking" }}
        async = {{ builtin = "async", http = "shared" }}
        blocking = {{ builtin = "blocking", http = "shared" }}
        coroutine = {{ builtin = "coroutine", http = "shared" }}
        callback = {{ builtin = "callback" }}
        [workloads.get]
        path = "/get"
        connections = 4
        tls = [false, true]
        protocol = ["http1", "http2"]
        multiplex = 4"#
    ));
    race.run().exits(0);
    let results = race.results();
    assert_eq!(results["cells"].as_array().unwrap().len(), 24);
    for cell in results["cells"].as_array().unwrap() {
        let (id, server) = (cell["id"].as_str().unwrap(), &cell["server"]);
        let has_tls = id.contains("tls=true");
        if id.contains("http2") && server != "axum" {
            assert_mentions(&cell["reason"], &["HTTP/2"]);
        } else if has_tls && server == "tiny" {
            assert_mentions(&cell["reason"], &["shared"]);
        } else {
            assert_eq!(cell["status"], "ok", "{id}: {}", cell["reason"]);
            assert_eq!(cell["requests"]["ok"], cell["requests"]["total"], "{id}");
            let handshakes = cell["handshakes"]["full"].as_u64();
            assert_eq!(handshakes, has_tls.then_some(4), "{id}");
            continue;
        }
        assert_eq!(cell["status"], "skipped");
    }
}

#[test]
fn full_and_resumed_handshakes_are_counted_apart() {
    let race = Race::new(&format!(
        r#"{SHORT}
        [servers.async]
        builtin = "async"
        [workloads.get]
        path = "/get"
        connections = 1
        requests = 20
        warmup = "0s"
        keep_alive = false
        tls = true
        resume_tls = [false, true]"#
    ));
    race.run().exits(0);
    let counts = |resumes| {
        let cell = race.cell(&format!("get[resume_tls={resumes}]/async"));
        assert_eq!(cell["handshakes"]["agreed"][0]["group"], "X25519");
        ["full", "resumed"].map(|kind| number(&cell["handshakes"][kind]))
    };
    assert_eq!([counts(false), counts(true)], [[20, 0], [1, 19]]);
}

#[test]
#[ignore = "needs Node.js"]
fn a_command_gets_a_certificate_and_a_different_version_of_tls_gets_a_warning() {
    let server = |name, version| shell(name, &format!("exec node tls.js {version}"));
    let race = Race::new(&format!(
        "{SHORT}{}{}[workloads.get]\npath = '/'\nconnections = 2\ntls = true",
        server("new", "TLSv1.3"),
        server("old", "TLSv1.2"),
    ));
    race.write(
        "tls.js",
        r#"const fs = require("fs");
        const [cert, key] = [process.env.TLS_CERT, process.env.TLS_KEY].map((it) => fs.readFileSync(it));
        require("https").createServer({ cert, key, maxVersion: process.argv[2] }, (_, reply) => reply.end("ok"))
          .listen(process.env.PORT, "127.0.0.1");"#,
    );
    race.run().exits(0);
    let old = race.cell("get/old");
    assert!(each(&old["warnings"], "code").contains(&"different-tls".into()));
    assert_mentions(&old["warnings"], &["1.2", "1.3"]);
    assert_eq!(race.temporary_files(), 0);
}

#[test]
#[ignore = "needs nginx"]
fn a_running_servers_certificate_is_checked_and_a_failure_names_the_remedy() {
    let nginx = WebServer::nginx("");
    let (url, ca) = (nginx.origin(true, true), &nginx.certificate.cert);
    let race = Race::new(&format!(
        r#"{SHORT}
        [servers]
        known = {{ url = "{url}", ca = {ca:?} }}
        unchecked = {{ url = "{url}", insecure = true }}
        unknown = {{ url = "{url}" }}
        misnamed = {{ url = "{url}", ca = {ca:?}, sni = "other.invalid" }}
        [workloads.get]
        path = "/get"
        connections = 2
        protocol = "http2""#
    ));
    race.run().exits(1);
    for (server, cause) in [
        ("unknown", ["unknown issuer", "`ca`"]),
        ("misnamed", ["another name", "`sni`"]),
    ] {
        assert_mentions(&race.cell(&format!("get/{server}"))["reason"], &cause);
    }
    for server in ["get/known", "get/unchecked"] {
        assert_eq!(race.cell(server)["handshakes"]["protocol"], "http2");
    }
    assert_mentions(
        race.call(&format!("load {url}/get -n 1")).exits(1).stderr,
        &["unknown issuer", "--ca"],
    );
    let flags = format!("-n 3000 -c 2 --http2 --multiplex 8 --ca {}", ca.display());
    let ended = race
        .call(&format!("load {url}/get {flags} --json"))
        .exits(0);
    let report: serde_json::Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!(report["requests"]["ok"], 3000);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_takes_only_tls_serves_commands_by_the_sslmode_of_its_url() {
    let mut postgres = Postgres::start();
    let data = postgres.socket_folder().join("data");
    let Certificate { cert, key } = Certificate::write(&data, &["db.invalid"]);
    chown(&key, Some(data.metadata().unwrap().uid()), None).unwrap();
    fs::set_permissions(&key, fs::Permissions::from_mode(0o600)).unwrap();
    for setting in [
        "ssl = on",
        "ssl_cert_file = 'cert.pem'",
        "ssl_key_file = 'key.pem'",
    ] {
        postgres.execute(&format!("ALTER SYSTEM SET {setting}"));
    }
    let rules = "local all all trust\nhostssl all all all trust\n";
    fs::write(data.join("pg_hba.conf"), rules).unwrap();
    postgres.restart();

    let mine = shell("mine", "echo $DATABASE_URL > url; exec $SCRIPTED");
    for (query, outcome) in [
        ("sslmode=require", Ok(())),
        ("sslmode=allow", Ok(())),
        ("sslmode=prefer", Ok(())),
        ("sslmode=verify-ca&sslrootcert=ca.pem", Ok(())),
        ("sslmode=verify-full&sslrootcert=ca.pem", Err("verify-ca")),
        ("sslmode=verify-ca", Err("sslrootcert=FILE")),
        ("sslmode=disable", Err("`sslmode`")),
    ] {
        let race = Race::new(&format!(
            "{SHORT}[postgres]\nurl = '{}?{query}'\n{mine}services = ['postgres']\n\
             [servers.async]\nbuiltin = 'async'\n[workloads.db]\npath = '/db-fast'\nconnections = 2",
            postgres.url()
        ));
        fs::copy(&cert, race.path("ca.pem")).unwrap();
        let ended = race.run();
        let (mine, ours) = (race.cell("db/mine"), race.cell("db/async"));
        if let Err(advice) = outcome {
            assert_mentions(&mine["reason"], &[advice]);
            continue;
        }
        assert_eq!(mine["status"], "ok", "{query}: {}", mine["reason"]);
        assert_mentions(race.read("url"), &[query.split('&').next().unwrap()]);
        assert_ne!(ours["status"], "ok");
        assert_mentions(ended.stdout + &ended.stderr, &["no TLS to PostgreSQL"]);
    }
}
