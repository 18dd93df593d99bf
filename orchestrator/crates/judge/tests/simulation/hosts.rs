use photofinish_contract::Service;
use photofinish_judge::{CellResult, LimitedBy, Metric, analyse};
use photofinish_model::plan::Rounds;
use photofinish_model::record::{HostUse, LOCAL, Run};
use photofinish_report::wording;
use photofinish_testkit::lab::{CLOSED, Tweak, codes, flat_out, plan, run, usage};
use photofinish_testkit::scenes::spread_out;

use crate::limits::asking;

/// A query on four hosts, whose server has room to spare.
fn apart() -> Run {
    let mut plan = plan(&["a"], CLOSED, Rounds::Fixed(3));
    plan.cells = vec![asking("/db-fast")];
    let mut run = run(plan, |_| flat_out(2e4).cpus(0.6, 0.2));
    spread_out(&mut run);
    run
}

fn with(host: &str, change: impl Fn(&mut HostUse)) -> CellResult {
    let mut run = apart();
    for trial in run
        .trials
        .iter_mut()
        .flat_map(|trial| &mut trial.measurement)
    {
        change(trial.hosts.get_mut(host).unwrap());
    }
    analyse(&run).tables[0].cells.remove(0)
}

#[track_caller]
fn assert_limit(cell: CellResult, limit: LimitedBy, evidence: &str) {
    let given = wording::limit(&cell).unwrap();
    assert!(
        cell.limited_by == limit && given.contains(evidence),
        "{given}"
    );
    assert_eq!(
        cell.at_least.contains(&Metric::Throughput),
        limit.understates()
    );
}

#[test]
fn the_host_that_was_full_is_named() {
    let loader = with("load2", |host| host.load.as_mut().unwrap().busy = 0.97);
    assert_limit(loader, LimitedBy::LoadGenerator, "generator on load2 97%");
    // Every host has a CPU 0, and none shares it with another.
    let database = with("db", |host| {
        let resources = host.resources.as_mut().unwrap();
        resources.services.insert(Service::Postgres, usage(0.8));
        resources.cpus[0].idle_s = 0.0;
    });
    assert_limit(database, LimitedBy::Service, "80% of CPU 0 on db");
}

#[test]
fn a_full_link_counts_only_where_its_speed_is_known() {
    let carrying = |received, speed| {
        with("load1", |host| {
            let link = host.link.as_mut().unwrap();
            (link.received, link.speed) = (received, speed);
        })
    };
    assert_limit(
        carrying(9.4e8, Some(1e9)),
        LimitedBy::Network,
        "load1 (eth0) carried 94%",
    );
    assert_eq!(carrying(9.4e8, None).limited_by, LimitedBy::Unknown);
    assert_eq!(carrying(3e9, Some(1e9)).limited_by, LimitedBy::Unknown);
}

#[test]
fn noise_and_a_ragged_start_are_reported_by_host() {
    let quiet = with("db", |_| {});
    assert!(codes(&quiet).is_empty());
    let sent = quiet.hosts.values().flat_map(|host| &host.load);
    assert_eq!(
        sent.map(|load| load.requests.ok).sum::<u64>(),
        quiet.requests.ok
    );

    let noisy = with("load2", |host| {
        let resources = host.resources.as_mut().unwrap();
        (resources.other_cpu_s, resources.swapped_pages) = (4.0, 900);
        resources.cpus[0].steal_s = 2.0;
        host.start_error_s = 0.5;
    });
    assert_eq!(
        codes(&noisy),
        ["noisy-neighbour", "steal", "swapping", "start-error"]
    );
    let mut messages = noisy.warnings.iter().map(wording::warning::of_cell);
    assert!(messages.all(|message| message.seen.contains("load2")));

    let mut run = apart();
    run.header.hosts.get_mut("db").unwrap().governor.pinned = false;
    assert!(
        wording::warning::message(&analyse(&run).warnings[0])
            .seen
            .contains("not pinned on db")
    );
}

#[test]
fn governor_warnings_are_in_the_order_of_their_words() {
    let mut run = apart();
    for (host, reason) in [
        ("app", Some("read-only")),
        ("db", None),
        ("load2", Some("denied")),
    ] {
        let governor = &mut run.header.hosts.get_mut(host).unwrap().governor;
        (governor.pinned, governor.reason) = (false, reason.map(Into::into));
    }
    let results = analyse(&run);
    for text in [
        photofinish_report::warnings(&results),
        photofinish_report::json(&results),
    ] {
        let place = |host| text.find(&format!("not pinned on {host}")).unwrap();
        assert!(["load2", "db", "app"].map(place).is_sorted(), "{text}");
    }
}

#[test]
fn hosts_on_one_machine_compete_only_for_the_same_cpus() {
    let warnings = |cpu| {
        let mut run = apart();
        let host = run.header.hosts.get_mut("load2").unwrap();
        (host.same_machine_as, host.cpus.load) = (Some("app".into()), vec![cpu]);
        analyse(&run).warnings
    };
    let message = wording::warning::message(&warnings(0)[0]);
    assert!(message.seen.starts_with("app and load2 ran on CPUs"));
    assert!(warnings(1).is_empty());
}

#[test]
fn a_server_is_full_on_the_cpus_that_it_was_given() {
    let limit = |given: Option<Vec<usize>>| {
        let trial = flat_out(2e4).with(|m| m.server_cpus = given);
        let mut run = run(plan(&["a"], CLOSED, Rounds::Fixed(2)), |_| trial.clone());
        run.header.hosts.get_mut(LOCAL).unwrap().cpus.server = vec![0, 2];
        wording::limit(&analyse(&run).tables[0].cells[0]).unwrap()
    };
    assert!(limit(Some(vec![0])).contains("100% of its CPU"));
    assert!(limit(None).contains("left its others idle"));
}
