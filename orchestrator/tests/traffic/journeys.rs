//! Users with accounts from a spreadsheet, against a shop that checks who is who.

use std::collections::BTreeSet;

use photofinish_testkit::race::{Race, SHORT, assert_mentions};

use crate::{each, number, saved};

/// A token lasts for 40 requests. An order can be read only by its owner, with the cookie.
const SHOP: &str = r#"
const fs = require("fs"), sessions = new Map(), orders = [];
require("http").createServer(async (request, reply) => {
  let body = "";
  for await (const chunk of request) body += chunk;
  const send = (status, json, headers) => reply.writeHead(status, headers).end(JSON.stringify(json));
  if (request.url == "/") return send(200, {});
  if (request.url == "/login") {
    const { name, password } = JSON.parse(body), token = "minted" + Math.random();
    if (password != `pass;"${name}"`) return send(403, {});
    fs.appendFileSync("logins", name + "\n");
    sessions.set(token, { name, uses: 0 });
    return send(200, { token }, { "Set-Cookie": `who=${encodeURIComponent(name)}; Path=/` });
  }
  const session = sessions.get(request.headers.authorization?.slice(7));
  if (!session || ++session.uses > 40) return send(401, {});
  if (request.headers.cookie != `who=${encodeURIComponent(session.name)}`) return send(400, {});
  if (request.url == "/orders") return send(201, { id: orders.push(session.name) - 1 });
  send(orders[request.url.split("/")[2]] == session.name ? 200 : 404, {});
}).listen(process.env.PORT, "127.0.0.1");
"#;

const JOURNEY: &str = r#"
[workloads.shop]
values = { account = { csv = "accounts.csv", order = "unique" } }

[[workloads.shop.login]]
method = "POST"
path = "/login"
body = '{"name": "{account.name}", "password": "{account.password}"}'
capture = { token = { json = "/token" } }

[[workloads.shop.steps]]
name = "create"
method = "POST"
path = "/orders"
headers = { Authorization = "Bearer {token}" }
capture = { id = { json = "/id" } }

[[workloads.shop.steps]]
name = "fetch"
path = "/orders/{id}"
headers = { Authorization = "Bearer {token}" }
"#;

const NAMES: [&str; 4] = ["ann", "bob", "zoë", "o'neil"];

fn shop(run: &str, servers: &[&str], load: &str) -> Race {
    let server = |name| format!("[servers.{name}]\ncommand = ['node', 'shop.js']\n");
    let servers = String::from_iter(servers.iter().map(server));
    let journey = JOURNEY.replacen("values =", &format!("{load}\nvalues ="), 1);
    let race = Race::new(&format!("{run}{servers}{journey}"));
    race.write("shop.js", SHOP);
    let rows = NAMES.map(|name| format!("{name};\"pass;\"\"{name}\"\"\"\r\n"));
    race.write(
        "accounts.csv",
        &format!("\u{feff}name;password\r\n{};\r\n", rows.concat()),
    );
    race
}

#[test]
#[ignore = "needs Node.js"]
fn each_user_keeps_its_own_account_token_cookie_and_order() {
    let in_slices = "[run]\nrounds = 1\nwarmup = '0.3s'\nduration = '2.4s'\nslice = '200ms'\n";
    for (run, servers, load) in [
        (SHORT, &["one"][..], "users = 4"),
        (SHORT, &["one"], "rate = 100\nconnections = 4"),
        (in_slices, &["one", "two"], "connections = 4"),
    ] {
        let race = shop(run, servers, load);
        let ended = race.call("matrix.toml --out out --verbose").exits(0);
        assert_mentions(&ended.stdout, &["create", "fetch", "whole journey"]);
        let cell = race.cell("shop/one");
        assert!(number(&cell["requests"]["ok"]) > 0, "{load}");
        assert_eq!(cell["requests"]["ok"], cell["requests"]["total"], "{load}");
        assert_eq!(each(&cell["classes"], "class"), ["create", "fetch"]);
        assert_eq!(each(&cell["logins"], "class"), ["login: POST /login"]);
        assert!(number(&cell["journeys"][0]["requests"]["ok"]) > 0, "{load}");
        let logins = race.read("logins");
        assert_eq!(BTreeSet::from_iter(logins.lines()), NAMES.into(), "{load}");
        let all = saved(&race) + &ended.stdout + &ended.stderr;
        assert!(!all.contains("minted") && !all.contains("pass;"), "{load}");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_journey_that_cannot_be_walked_fails_the_check_with_its_step() {
    for (from, to, cause) in [
        ("json = \"/id\"", "json = \"/key\"", &["step 1", "`id`"][..]),
        ("/orders/{id}", "/orders/x{id}", &["step 2", "404"]),
        ("{account.password}", "guess", &["login", "403"]),
    ] {
        let race = shop(SHORT, &["one"], "users = 4");
        race.write("matrix.toml", &race.read("matrix.toml").replace(from, to));
        race.run().exits(1);
        assert_mentions(&race.cell("shop/one")["reason"], cause);
        assert!(!saved(&race).contains("minted"));
    }
}

#[test]
fn a_mistake_in_a_journey_is_found_before_the_run() {
    for (from, to, cause) in [
        ("users = 4", "users = 5", "has 4 rows"),
        ("/orders/{id}", "/orders/{order}", "{order}"),
        ("path = \"/orders\"", "path = \"/orders?{id}\"", "{id}"),
        ("{account.name}", "{account.nmae}", "account.name"),
        ("json = \"/id\"", "json = \"$.id\"", "Pointer"),
        ("json = \"/id\"", "regex = \"(\"", "regex = "),
        ("name = \"fetch\"", "name = \"create\"", "earlier step"),
        ("users = 4", "users = 4\npath = '/'", "in each step"),
        ("accounts.csv", "none.csv", "none.csv"),
    ] {
        let race = shop(SHORT, &["one"], "users = 4");
        race.write("matrix.toml", &race.read("matrix.toml").replace(from, to));
        assert_mentions(race.run().exits(2).stderr, &[cause]);
        assert!(!race.path("out").exists());
    }
}
