//! Statements that write: each runs at most once, and no transaction outlives its request.

use photofinish_contract::Io;
use photofinish_contract::steps::{OwnRoute, Step};
use photofinish_testkit::client::Client;
use photofinish_testkit::services::{Postgres, wait_until};

use crate::own::{database, every_server, route, sql, statement};
use crate::server::Server;

const TABLES: &str = "
    CREATE TABLE stock (item int PRIMARY KEY, spare int CHECK (spare >= 0));
    CREATE TABLE orders (id int UNIQUE DEFERRABLE INITIALLY DEFERRED, item int);
    CREATE SEQUENCE tries";

const FAILED: (u16, &str) = (503, "PostgreSQL failed: the server's log has the cause");

/// An order is entered, and then taken from the stock, whose row a test can lock.
fn routes() -> [OwnRoute; 3] {
    let take = "UPDATE stock SET spare = spare - $2 WHERE item = $1 RETURNING spare";
    let order = Step::Transaction(vec![
        statement("INSERT INTO orders VALUES ($1, $2)", "id item", ""),
        statement(take, "item count", "spare"),
    ]);
    // A sequence is not rolled back, so it counts every try.
    let try_once = "SELECT nextval('tries') > 0 AS tried FROM pg_advisory_xact_lock_shared(1)";
    let counted = "SELECT nextval('tries'), pg_sleep(60)";
    [
        route("POST /orders/{id}", [order]),
        route("POST /try", [sql(try_once, "")]),
        route("POST /stuck", [sql(counted, "")]),
    ]
}

fn servers(url: String, pool: usize) -> Vec<Server> {
    let routes = routes();
    let servers = every_server(&routes, |command| {
        command
            .arg(format!("--pool={pool}"))
            .env("DATABASE_URL", &url)
    });
    servers.collect()
}

fn number(database: &mut postgres::Client, query: &str) -> i64 {
    database.query_one(query, &[]).unwrap().get(0)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_transaction_is_whole_or_undone_whatever_its_statements_and_its_client_do() {
    let postgres = Postgres::start();
    let mut database = database(&postgres, TABLES);
    let logged = format!("{}?options=-c%20log_statement%3Dall", postgres.url());
    for server in servers(logged, 1) {
        let reset = "TRUNCATE stock, orders; INSERT INTO stock VALUES (1, 5)";
        database.batch_execute(reset).unwrap();
        let backends = "SELECT sum(pid) FROM pg_stat_activity WHERE datname = 'race'";
        let first_backends = number(&mut database, backends);
        let mut client = server.client();
        #[rustfmt::skip]
        let cases = [
            ("1?item=1&count=2", 200, r#"[{"spare":3}]"#, "BEGIN INSERT UPDATE COMMIT"),
            ("2?item=1&count=4", 409, "violates check constraint", "BEGIN INSERT UPDATE ROLLBACK"),
            ("2?item=9&count=1", 404, "no row to keep spare", "BEGIN INSERT UPDATE ROLLBACK"),
            ("2?item=1&count=x", 400, "invalid input syntax", "BEGIN INSERT ROLLBACK"),
            ("1?item=1&count=1", 409, "duplicate key", "BEGIN INSERT UPDATE COMMIT ROLLBACK"),
            ("2?item=1", 400, "count is missing", ""),
            ("2?item=1&count=1", 200, r#"[{"spare":2}]"#, "BEGIN INSERT UPDATE COMMIT"),
        ];
        for (order, status, said, trips) in cases {
            let log_start = postgres.log().len();
            let response = client.call(&format!("POST /orders/{order}"), "");
            assert!(
                response.status == status && response.body.contains(said),
                "{response:?}"
            );
            let log = postgres.log();
            let executed = log[log_start..].lines().filter_map(|line| {
                let (_name, sql) = line.split_once("execute ")?.1.split_once(": ")?;
                sql.split(' ').next()
            });
            assert_eq!(executed.collect::<Vec<_>>().join(" "), trips);
        }
        let orders = "SELECT count(*) FROM orders";
        assert_eq!(number(&mut database, orders), 2);

        database
            .batch_execute("BEGIN; SELECT FROM stock FOR UPDATE")
            .unwrap();
        let mut quitter = server.client();
        quitter.send_with("POST /orders/3?item=1&count=1", "");
        wait_until("it waits for the row", || {
            postgres.connections("wait_event_type = 'Lock'") == 1
        });
        drop(quitter);
        // Time for the server to notice, and to do the wrong thing.
        std::thread::sleep(std::time::Duration::from_millis(50));
        database.batch_execute("COMMIT").unwrap();
        wait_until("the order is entered", || {
            number(&mut database, orders) == 3
        });
        client.check("/db-fast");
        assert_eq!(postgres.connections("state <> 'idle'"), 0);
        assert_eq!(number(&mut database, backends), first_backends);

        // Its backend must not be counted among the next server's first ones.
        let open = postgres.connections("true");
        drop(server);
        wait_until("its backend is gone", || {
            postgres.connections("true") < open
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lost_statement_is_never_repeated_and_a_restart_costs_one_request() {
    let mut postgres = Postgres::start();
    let setup = format!("{TABLES}; INSERT INTO stock VALUES (1, 100); SELECT nextval('tries')");
    database(&postgres, &setup);
    let servers = servers(postgres.url(), 3);
    let mut clients: Vec<_> = servers.iter().map(Server::client).collect();
    let tries =
        |postgres: &Postgres| number(&mut database(postgres, ""), "SELECT last_value FROM tries");

    let sleeping = "wait_event = 'PgSleep'";
    clients
        .iter_mut()
        .for_each(|it| it.send_with("POST /stuck", ""));
    wait_until("all sleep", || {
        postgres.connections(sleeping) == servers.len() as i64
    });
    postgres.execute(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {sleeping}"
    ));
    clients
        .iter_mut()
        .for_each(|it| assert_eq!(it.receive().parts(), FAILED));
    assert_eq!(tries(&postgres), 1 + servers.len() as i64);

    // Held up by a lock, these take every connection of a pool, unless they block the executor.
    let use_all = |postgres: &Postgres, server: &Server| {
        let mut holder = database(postgres, "SELECT pg_advisory_lock(1)");
        let inline = server.client().status().io == Io::Inline;
        let mut clients = server.clients(if inline { 1 } else { 3 });
        for (held, client) in (1..).zip(&mut clients) {
            client.send_with("POST /try", "");
            wait_until("it waits", || {
                postgres.connections("wait_event = 'advisory'") == held
            });
        }
        holder
            .batch_execute("SELECT pg_advisory_unlock(1)")
            .unwrap();
        assert!(
            clients
                .iter_mut()
                .map(Client::receive)
                .all(|it| it.status == 200)
        );
    };
    servers.iter().for_each(|server| use_all(&postgres, server));
    postgres.restart();
    for (server, client) in servers.iter().zip(&mut clients) {
        assert_eq!(client.call("POST /try", "").parts(), FAILED);
        use_all(&postgres, server);
    }

    // BEGIN can safely be repeated, so a lost connection costs a transaction no error.
    postgres.restart();
    for (id, (server, client)) in servers.iter().zip(&mut clients).enumerate() {
        let order = format!("POST /orders/{id}?item=1&count=1");
        assert_eq!(client.call(&order, "").status, 200);
        use_all(&postgres, server);
    }
}
