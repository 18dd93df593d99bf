//! `[hosts]`

use photofinish_model::plan::{Reach, Role};

use super::*;

fn hosts(text: &str) -> Vec<photofinish_model::plan::Host> {
    plan_of(&format!("{SERVER}{WORKLOAD}{text}"), Overrides::default()).hosts
}

#[test]
fn a_host_takes_the_defaults_that_apply_to_its_roles() {
    let hosts = hosts(
        r#"
        [host]
        governor = "keep"
        server_cpus = "0-1"
        load_cpus = "2"
        [hosts]
        app = { roles = ["server"], ssh = "me@app", address = "10.0.0.1", governor = "performance" }
        one = { roles = ["load"], via = ["kubectl", "exec", "-i", "a pod", "--"], link_speed = "2.5 Gbit/s" }
        two = { roles = ["load"], ssh = ["-p", 2222, "two"], load_cpus = "0" }
        "#,
    );
    let [app, one, two] = &hosts[..] else {
        panic!("{hosts:?}");
    };
    assert_eq!(app.roles, [Role::Server, Role::Services]);
    assert_eq!(app.reach, Reach::Ssh(vec!["me@app".into()]));
    assert_ne!(app.settings.governor, one.settings.governor);
    assert_eq!(
        (&app.settings.server_cpus, &app.settings.load_cpus),
        (&Some(vec![0, 1]), &None)
    );
    assert_eq!(
        (&one.settings.server_cpus, &one.settings.load_cpus),
        (&None, &Some(vec![2]))
    );
    assert!(matches!(&one.reach, Reach::Via(words) if words[3] == "a pod"));
    assert_eq!(one.link_speed, Some(2.5e9));
    assert!(matches!(&two.reach, Reach::Ssh(words) if *words == ["-p", "2222", "two"]));
    assert_eq!(two.settings.load_cpus, Some(vec![0]));
}

#[test]
fn this_machine_makes_the_load_when_no_host_does() {
    let found = hosts("[hosts.app]\nroles = ['server']\nssh = 'app'\naddress = 'app.example'");
    assert_eq!(
        (found[1].name.as_str(), &found[1].reach, &found[1].roles[..]),
        ("local", &Reach::Local, &[Role::Load][..])
    );
    assert!(hosts("").is_empty());
}

#[test]
fn mistakes_in_hosts_are_named() {
    let app = "app = { roles = ['server'], ssh = 'app', address = '10.0.0.1' }\n";
    let db = "db = { roles = ['services'], ssh = 'db'";
    let query = "[workloads.q]\npath = '/db-fast'\n";
    for (keys, cause) in [
        ("a.ssh = 'a'".into(), "needs `roles`"),
        ("a.roles = []".into(), "an empty one"),
        ("a.roles = ['servers']".into(), "did you mean `server`?"),
        (
            "a = { roles = ['server'], ssh = 'a' }".into(),
            "at which `local` can reach it",
        ),
        (
            "a = { roles = ['load'], ssh = 'a' }".into(),
            "add [hosts.local]",
        ),
        (
            format!("{app}b = {{ roles = ['server'], ssh = 'b' }}"),
            "only \"load\" may be on several",
        ),
        (
            "a.roles = ['load']\nb.roles = ['server']".into(),
            "both this machine",
        ),
        (
            "a = { roles = ['load'], ssh = '-oProxyCommand=x' }".into(),
            "not a destination",
        ),
        (
            "a = { roles = ['load'], ssh = 'a', via = ['x'] }".into(),
            "cannot be combined",
        ),
        (
            "a = { roles = ['server'], address = '0.0.0.0' }".into(),
            "not the address of one host",
        ),
        (
            "a = { roles = ['server'], address = '10.0.0.1:80' }".into(),
            "with no port",
        ),
        (
            "a = { roles = ['server'], link_speed = '1GB' }".into(),
            "not a speed",
        ),
        (
            format!("{app}b = {{ roles = ['load'], ssh = 'b', server_cpus = '0' }}"),
            "with the role \"server\"",
        ),
        (format!("{app}{db} }}\n{query}"), "`db` needs an `address`"),
        (
            format!("{app}{db}, address = '::1' }}\n{query}[postgres]\ntransport = 'unix'"),
            "cannot reach from `app` to `db`",
        ),
    ] {
        let found = mistake(&format!("{SERVER}{WORKLOAD}[hosts]\n{keys}"));
        assert!(found.contains(cause), "{cause} in\n{found}");
    }
}
