//! A column's JSON is what PostgreSQL's own `to_json` gives, and a kept value is not changed.

use photofinish_contract::steps::Step;
use photofinish_testkit::services::Postgres;

use crate::own::{database, every_server, route, sql, statement};

/// Each type with its edge cases, between bars.
#[rustfmt::skip]
const VALUES: &[(&str, &str)] = &[
    ("bool", "true|false"),
    ("int2", "-32768|0|32767"),
    ("int4", "-2147483648|2147483647"),
    ("int8", "-9223372036854775808|9223372036854775807"),
    ("oid", "4294967295"),
    ("float4", "0|-0|0.1|123456|1234567|1e-4|1e-5|3.4028235e38|1e-45|NaN|-Infinity"),
    ("float8", "0.1|-2.5|1e14|1e15|123456789012345680|1e-4|1.5e-5|1e300|5e-324|Infinity"),
    ("numeric", "0|0.000|1|-1.50|10000|100000001.00000001|0.00001|1e40|1e-30|NaN|Infinity|-Infinity"),
    ("numeric(9, 2)", "1234567.8"),
    ("text", "|é\"\\/\u{8}\u{c}\n\r\t\u{1}\u{7f}🏁|null|[|{"),
    ("varchar(5)", "abc"),
    ("char(5)", "abc"),
    ("name", "abc"),
    ("uuid", "0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9"),
    ("json", r#"{"b": 1,"a" :[1e400]}|"s"|null|1.0"#),
    ("jsonb", r#"{"b": 1,"a" :[1.10, "\n"]}|"s"|null|[]"#),
    ("bytea", r"|\x00ff10"),
    ("inet", "10.0.0.1|10.0.0.1/8|2001:db8::1|::ffff:1.2.3.4/100"),
    ("cidr", "10.0.0.0/8|10.0.0.1/32"),
    ("date", "2000-02-29|1900-03-01|0001-01-01|0001-12-31 BC|4713-01-01 BC|5874897-12-31|infinity|-infinity"),
    ("time", "00:00|01:02:03.450|24:00"),
    ("timetz", "01:02:00+00|01:02:03-05:30|01:02:03+10|01:02:03+01:00:07"),
    ("timestamp", "1999-12-31 23:59:59.999999|2024-02-29 12:00|0044-03-15 01:02:03.5 BC|294276-01-01|infinity"),
    ("timestamptz", "2024-06-01 00:30:00.25+02|1970-01-01 00:00+00|0044-03-15 00:00+00 BC|-infinity"),
    ("interval", "0|1 day|-1 day|14 mons|1 year -2 days 3:04:05.5|-1 mon 2 days -0:00:01|1000 hours"),
    ("mood", "so \"so\""),
    ("positive", "7"),
    ("int4[]", "{}|{1,NULL,3}|{{1,2},{3,4}}"),
    ("text[]", r#"{"a,b","NULL",NULL,"\"\\",""}"#),
    ("mood[]", "{fine}"),
    ("positive[]", "{1,2}"),
    ("timestamptz[]", r#"{"2024-01-01 00:00+00"}"#),
    ("jsonb[]", r#"{"[1, 2]","{\"a\": 1}","\"s\""}"#),
];

/// Queries whose many rows cover what a list cannot.
const SWEEPS: [&str; 3] = [
    "SELECT '1599-01-01'::date + n AS v FROM generate_series(0, 300000, 29) AS n",
    "SELECT round((n - 500)::numeric ^ 7 / 7919 ^ (n % 9)::numeric, n % 23) AS v \
     FROM generate_series(0, 1000) AS n",
    "SELECT make_interval(months => n % 31 - 15, days => n % 5 - 2, secs => (n % 7 - 3) * 4321.01) \
     AS v FROM generate_series(0, 1085) AS n",
];

#[test]
#[ignore = "needs PostgreSQL"]
fn every_type_is_sent_as_to_json_has_it_and_kept_as_it_is() {
    let postgres = Postgres::start();
    let mut database = database(
        &postgres,
        "CREATE TYPE mood AS ENUM ('fine', 'so \"so\"');
         CREATE DOMAIN positive AS int CHECK (VALUE > 0);
         ALTER DATABASE race SET timezone = 'Asia/Kolkata';
         SET timezone = 'UTC'",
    );
    let mut as_json = |query: &str| -> String {
        let query =
            format!("SELECT '[' || string_agg(to_json(r)::text, ',') || ']' FROM ({query}) r");
        database.query_one(&query, &[]).unwrap().get(0)
    };
    let (mut routes, mut cases) = (Vec::new(), Vec::new());
    for (kind, values) in VALUES {
        let (path, query) = (
            format!("POST /{}", routes.len()),
            format!("SELECT $1::text::{kind} AS v"),
        );
        let again = sql(&format!("SELECT $1::{kind} AS v"), "v");
        routes.push(route(&path, [sql(&query, "v")]));
        routes.push(route(
            &format!("{path}/kept"),
            [Step::Sql(statement(&query, "v", "v")), again],
        ));
        for value in values.split('|').map(Some).chain([None]) {
            let literal = value.map_or("NULL".into(), |value| format!("'{value}'"));
            let right = as_json(&query.replace("$1", &literal));
            let body = serde_json::json!({ "v": value }).to_string();
            cases.push((format!("{path}/kept"), body.clone(), right.clone()));
            cases.push((path.clone(), body, right));
        }
    }
    for query in SWEEPS {
        let path = format!("POST /{}", routes.len());
        routes.push(route(&path, [sql(query, "")]));
        cases.push((path, String::new(), as_json(query)));
    }
    let servers = every_server(&routes, |command| {
        command.arg("--pool=1").env("DATABASE_URL", postgres.url())
    });
    for server in servers {
        let mut client = server.client();
        for (request, body, right) in &cases {
            let response = client.call(request, body);
            let mut rows = response.body.split("},").zip(right.split("},"));
            assert_eq!(
                rows.find(|(ours, right)| ours != right),
                None,
                "{request} {body}"
            );
            assert_eq!(response.parts(), (200, right.as_str()));
        }
    }
}
