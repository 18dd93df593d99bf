//! The relay that delays a database's traffic, between sockets of the test's own and in a run.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use photofinish_testkit::race::{Race, SHORT};
use photofinish_testkit::services::{Port, Postgres, Relay};

use crate::ASYNC;
use crate::sources::DB;

/// A client and the server that it reaches, after a first byte.
fn linked(delay: Duration) -> (Relay, TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relay = Relay::start(listener.local_addr().unwrap(), delay);
    let started = Instant::now();
    let mut client = TcpStream::connect(relay.address).unwrap();
    let mut server = listener.accept().unwrap().0;
    for end in [&client, &server] {
        end.set_nodelay(true).unwrap();
        end.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    }
    client.write_all(b"!").unwrap();
    server.read_exact(&mut [0]).unwrap();
    assert!(started.elapsed() >= delay * 3 / 2, "no handshake");
    (relay, client, server)
}

#[test]
fn each_way_takes_half_and_nothing_queues_behind_the_delay() {
    let half = Duration::from_millis(100);
    let (_relay, mut client, mut server) = linked(2 * half);
    let started = Instant::now();
    let receiving = std::thread::spawn(move || {
        let arrivals = (0..100).map(|_| server.read_exact(&mut [0]).map(|()| Instant::now()));
        (Vec::from_iter(arrivals.map(Result::unwrap)), server)
    });
    let sent = Vec::from_iter((0..100).map(|_| {
        std::thread::sleep(Duration::from_millis(1));
        let now = Instant::now();
        client.write_all(b".").unwrap();
        now
    }));
    let (arrivals, mut server) = receiving.join().unwrap();
    assert!(
        sent.iter()
            .zip(arrivals)
            .all(|(sent, came)| came - *sent >= half)
    );
    assert!(started.elapsed() < 50 * half);

    let sent = Instant::now();
    server.write_all(b".").unwrap();
    client.read_exact(&mut [0]).unwrap();
    assert!(sent.elapsed() >= half);
}

#[test]
fn an_end_crosses_one_way_and_a_reset_comes_after_the_last_words() {
    let (_relay, mut client, mut server) = linked(Duration::from_millis(20));
    client.write_all(b"question").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(&server).unwrap(), "question");

    server.write_all(b"answer").unwrap();
    let abrupt = socket2::SockRef::from(&server).set_linger(Some(Duration::ZERO));
    abrupt.unwrap();
    drop(server);
    let mut answer = Vec::new();
    let error = client.read_to_end(&mut answer).unwrap_err();
    assert_eq!(
        (&*answer, error.kind()),
        (&b"answer"[..], ErrorKind::ConnectionReset)
    );
}

#[test]
fn a_sender_waits_for_a_slow_reader_and_loses_nothing() {
    let (_relay, mut client, mut server) = linked(Duration::from_millis(2));
    let pattern = Vec::from_iter((0..251 * 1024).map(|index| (index % 251) as u8));
    client
        .set_write_timeout(Some(Duration::from_millis(200)))
        .unwrap();
    let mut sent = 0;
    while let Ok(more) = client.write(&pattern[sent % 251..]) {
        sent += more;
        assert!(sent < 256 << 20, "the relay takes all that it is given");
    }
    drop(client);
    let mut received = Vec::new();
    server.read_to_end(&mut received).unwrap();
    assert_eq!(received.len(), sent);
    assert!(
        received
            .chunks(pattern.len())
            .all(|chunk| pattern.starts_with(chunk))
    );
}

#[test]
fn a_target_that_is_down_resets_and_is_reached_when_it_is_back() {
    let port = Port::reserve();
    let relay = Relay::start(port.address(), Duration::from_millis(20));
    let refused = TcpStream::connect(relay.address).and_then(|mut it| it.read(&mut [0]));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionReset);
    let listener = TcpListener::bind(port.address()).unwrap();
    let client = TcpStream::connect(relay.address).unwrap();
    listener.accept().unwrap().0.write_all(b"back").unwrap();
    assert_eq!(std::io::read_to_string(client).unwrap(), "back");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_delays_its_own_database_and_one_given_by_a_socket() {
    let postgres = Postgres::start();
    for source in [String::new(), format!("url = {:?}", postgres.socket_url())] {
        let race = Race::new(&format!(
            "{SHORT}[postgres]\npool = 2\ndelay = [\"0ms\", \"20ms\"]\n{source}\n{ASYNC}{DB}"
        ));
        race.run().exits(0);
        for trial in race.trials() {
            let (cell, measurement) = (trial["cell"].as_str().unwrap(), &trial["measurement"]);
            let delay_s = if cell.contains("20ms") { 0.02 } else { 0.0 };
            let relay = |field: &str| measurement["relay"][field].as_f64().unwrap();
            assert!(relay("direct_s") > 0.0 && relay("delayed_s") > delay_s);
            assert!(relay("cpu_s") > 0.0 && relay("cpu_s") < relay("elapsed_s"));
            let least_us = race.cell(cell)["latency_us"]["min"].as_f64().unwrap();
            assert!(least_us >= delay_s * 1e6);
            let resources = &measurement["resources"];
            if !resources.is_null() {
                assert_eq!(resources["server"]["processes"], 1);
                assert!(resources["services"]["postgres"]["processes"].as_u64() >= Some(2));
            }
        }
        assert_eq!((race.trials().len(), race.temporary_files()), (2, 0));
    }
}
