//! Every endpoint and refusal has the same status, content type and body on every server.

use photofinish_testkit::client::request;
use photofinish_testkit::services::{Memcached, PASSWORD, Postgres};

use crate::server::{Server, every_model};

#[test]
fn the_endpoints_that_need_no_service_answer_rightly() {
    for (_, mut command) in every_model() {
        let server = Server::start(&mut command);
        let mut client = server.client();
        assert_eq!(client.get("/primes?num=5").body, "[2,3,5,7,11]");
        assert!(client.get("/primes?num=100000").body.ends_with(",1299709]"));
        for target in [
            "/get?anything=else",
            "/primes",
            "/primes?",
            "/primes?num=0",
            "/primes?num=007",
            "/primes?num=%31%30",
            "/primes?n%75m=4",
            "/primes?other=1&&num=3&",
            "/primes?num=3#fragment",
            "http://test/primes?num=3",
            "/primes?num=100000",
            "/wait",
            "/wait?ms=3",
            "/status",
        ] {
            client.check(target);
        }
    }
}

#[test]
fn bad_requests_are_refused_alike_and_the_connection_lives_on() {
    let values = [
        "",
        "abc",
        "-1",
        "+1",
        "%2B1",
        "1.5",
        "1e3",
        "0x10",
        "1%20",
        "%",
        "%zz",
        "%ff",
        "%00",
        "100001",
        "4294967296",
        "99999999999999999999999",
    ];
    let parameters = [
        "/primes?num",
        "/db-fast?num",
        "/db-slow?num",
        "/db-slow?ms",
        "/db-rows?ms",
        "/wait?ms",
    ];
    let mut cases = Vec::new();
    for parameter in parameters {
        cases.extend(values.map(|value| ("GET", format!("{parameter}={value}"), 400)));
    }
    for target in ["/wait?ms=60001", "/primes?num", "/primes?num=1&num=1"] {
        cases.push(("GET", target.into(), 400));
    }
    for target in [
        "/",
        "/get/",
        "//get",
        "/GET",
        "/%67et",
        "/primes/3",
        "/no?num=x",
    ] {
        cases.extend(["GET", "POST"].map(|method| (method, target.into(), 404)));
    }
    for method in ["POST", "PUT", "DELETE", "OPTIONS", "PATCH", "BREW", "get"] {
        cases.extend(["/get", "/quote", "/primes?num=x"].map(|it| (method, it.into(), 405)));
    }
    for (_, mut command) in every_model() {
        let server = Server::start(&mut command);
        let mut client = server.client();
        for (method, target, status) in &cases {
            client.write(request(method, target));
            let response = client.receive();
            assert_eq!(response.status, *status, "{method} {target}");
            assert_eq!(response.header("allow"), (*status == 405).then_some("GET"));
            response.assert_right(method, target);
        }
        client.check("/get");
    }
}

#[test]
fn a_service_that_is_not_configured_gives_503_and_names_its_variable() {
    let postgres = "PostgreSQL is not configured: set DATABASE_URL";
    let memcached = "memcached is not configured: set MEMCACHED_ADDR";
    for (_, mut command) in every_model() {
        let server = Server::start(&mut command);
        let mut client = server.client();
        for (target, reason) in [
            ("/db-fast", postgres),
            ("/db-slow", postgres),
            ("/db-rows", postgres),
            ("/quote", memcached),
        ] {
            let response = client.get(target);
            assert_eq!((response.status, response.body.as_str()), (503, reason));
            assert_eq!(response.header("content-type"), Some("text/plain"));
        }
        let status = client.status();
        assert_eq!((status.postgres, status.memcached), (None, None));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_queries_answer_rightly_however_postgres_is_reached() {
    let postgres = Postgres::start();
    postgres.execute(&format!(
        "SET password_encryption = 'scram-sha-256'; CREATE ROLE scram LOGIN PASSWORD '{PASSWORD}'"
    ));
    let by_name_with_scram = postgres
        .url()
        .replace("racer", "scram")
        .replace("127.0.0.1", "localhost");
    for url in [postgres.url(), postgres.socket_url(), by_name_with_scram] {
        for (_, mut command) in every_model() {
            let server = Server::start(command.env("DATABASE_URL", &url).args(["--pool", "2"]));
            let mut client = server.client();
            for target in [
                "/db-fast",
                "/db-fast?num=10",
                "/db-fast?num=10000",
                "/db-slow?num=3&ms=0",
                "/db-slow?ms=5",
                "/db-rows?ms=0",
                "/db-rows?ms=5",
            ] {
                client.check(target);
            }
            assert_eq!(server.log(), "");
        }
    }
}

#[test]
#[ignore = "needs memcached"]
fn the_quote_is_whatever_memcached_holds() {
    let memcached = Memcached::start();
    let long = "long ".repeat(20_000);
    for (_, mut command) in every_model() {
        memcached.seed();
        let server = Server::start(command.env("MEMCACHED_ADDR", memcached.address()));
        let mut client = server.client();
        client.check("/quote");
        memcached.set("elsewhere", &long);
        memcached.set("msg_var", "elsewhere");
        assert!(client.get("/quote").body == long);
        for pointer in ["missing", "not a key"] {
            memcached.set("msg_var", pointer);
            assert_eq!(client.get("/quote").status, 503);
        }
    }
}
