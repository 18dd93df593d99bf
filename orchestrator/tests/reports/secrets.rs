//! No secret of a matrix reaches the results folder or the terminal.

use photofinish_testkit::race::{Race, SHORT, assert_mentions, shell};

use crate::command::contents;

const REST: &str = r#"
env.API_TOKEN = "hunter2-a"
env.UPSTREAM = "redis://me:hunter2-b@127.0.0.1"
env.LICENCE = "ghp_hunter2-c"
env.MODE = "production"

[servers.left-out]
command = ["app", "--password", "hunter2-d"]
env.DB_PASS = "hunter2-e" # was hunter2-f

[workloads.get]
path = "/get?access_token=hunter2-g"
headers.Authorization = "Bearer {user}"
params.user = ["hunter2-h", "hunter2-i"]
body = '{"password": "hunter2-l"}'
connections = 2

[quick]
workloads.get.headers.Cookie = "id=hunter2-j"
"#;

#[test]
fn secrets_are_masked_in_everything_that_is_saved() {
    let tattler = shell(
        "mine",
        "echo $API_TOKEN $UPSTREAM $LICENCE $MODE; exec $SCRIPTED",
    );
    let race = Race::new(&format!("{SHORT}{tattler}{REST}"));
    let ended = race
        .call(
            "matrix.toml --out out --servers mine --set workloads.get.headers.X-Api-Key=hunter2-k",
        )
        .exits(0);
    let mut everything = contents(&race.path("out"));
    everything.insert("the terminal".into(), ended.stdout + &ended.stderr);
    for (path, text) in everything {
        assert!(
            !format!("{path:?} {text}").contains("hunter2"),
            "{path:?}:\n{text}"
        );
    }
    assert_mentions(
        race.read("out/logs/mine.log"),
        &["*** redis://me:***@127.0.0.1 *** production"],
    );
    assert_mentions(
        race.read("out/report.html"),
        &["DB_PASS", "production", "get[user=***2]"],
    );
    race.call("report out").exits(0);
}
