use super::*;
use crate::fuzz;

const LIST: &str = "# the shop\n/a/2.txt?x=1\r\n\n  https://elsewhere.test:8443/b%20c#part\nHEAD /é d\n\
    http://bare.test\nftp://files.test/x\nindex.html\nPOST /orders\n";

const LOG: &str = r#"10.0.0.1 - - [31/Dec/2025:23:59:59 +0000] "GET /orders/7 HTTP/1.1" 200 5 "-" "curl"
10.0.0.1 - ann [01/Jan/2026:01:00:02 +0100] "GET /q?s=\x22a\x22 HTTP/2.0" 404 0
10.0.0.2 - - [31/Dec/2025:23:59:59 +0000] "GET /orders/8 HTTP/1.0" 502 5 "-" "a \"b\""
10.0.0.3 - - [01/Jan/2026:00:00:00 +0000] "POST /orders HTTP/1.1" 201 5
10.0.0.4 - - [01/Jan/2026:00:00:00 +0000] "\x16\x03\x01" 400 0
10.0.0.4 - - [01/Jan/2026:00:00:00 +0000] "CONNECT a.test:443 HTTP/1.1" 400 0
"#;

const HAR: &str = r#"{"log": {"entries": [
    {"request": {"method": "POST", "url": "https://shop.test/orders?a=1", "bodySize": 2,
        "headers": [{"name": ":authority", "value": "shop.test"}, {"name": "Host", "value": "shop.test"},
            {"name": "Content-Length", "value": "9"}, {"name": "Accept", "value": "*/*"}],
        "postData": {"mimeType": "application/json", "text": "{}"}}, "response": {"status": 409}},
    {"request": {"method": "GET", "url": "wss://shop.test/live"}},
    {"request": {"method": "PUT", "url": "https://shop.test/photo", "bodySize": 900}}
]}}"#;

fn requests(recording: &Recording) -> Vec<String> {
    let all = (0..recording.len()).map(|at| recording.get(at));
    let line = |it: Recorded| format!("{} {} {}", it.method, it.path.escape_ascii(), it.status);
    all.map(line).collect()
}

fn left_out(recording: &Recording) -> Vec<(Reason, u64, u64)> {
    let all = recording.left_out.iter();
    all.map(|it| (it.reason, it.count, it.first)).collect()
}

fn groups(paths: impl Iterator<Item = String>) -> Vec<(String, u64)> {
    let text = Vec::from_iter(paths).join("\n");
    let groups = Recording::read(&text, false).unwrap().groups;
    groups.iter().map(|it| (it.name(), it.count)).collect()
}

#[test]
fn a_list_is_sent_as_written_and_without_its_hosts() {
    let list = Recording::read(LIST, false).unwrap();
    let expected = [
        "GET /a/2.txt?x=1 0",
        "GET /b%20c 0",
        "HEAD /%C3%A9%20d 0",
        "GET / 0",
    ];
    assert_eq!(requests(&list), expected);
    let expected = [
        (Reason::Unreadable, 1, 8),
        (Reason::Write, 1, 9),
        (Reason::NotHttp, 1, 7),
    ];
    assert_eq!((left_out(&list), list.length_s()), (expected.into(), None));
}

#[test]
fn a_log_is_put_in_the_order_of_its_times_and_loses_its_writes_unless_they_are_asked_for() {
    let log = Recording::read(LOG, false).unwrap();
    assert_eq!(
        requests(&log),
        [
            "GET /orders/7 200",
            "GET /orders/8 0",
            r#"GET /q?s=\"a\" 404"#
        ]
    );
    assert_eq!(
        (log.times(), log.length_s()),
        (&[0.25, 0.75, 3.5][..], Some(4.0))
    );
    assert_eq!(
        left_out(&log),
        [(Reason::NoRequest, 2, 5), (Reason::Write, 1, 4)]
    );
    assert_eq!(
        requests(&Recording::read(LOG, true).unwrap())[2],
        "POST /orders 201"
    );
}

#[test]
fn a_har_file_keeps_its_bodies_and_its_own_headers() {
    let har = Recording::read(HAR, false).unwrap();
    assert_eq!(requests(&har), ["POST /orders?a=1 409"]);
    let request = har.first_of(0).unwrap();
    let names = Vec::from_iter(request.headers.iter().map(|it| &*it.0));
    assert_eq!(
        (names, &request.body[..]),
        (vec!["Accept", "Content-Type"], &b"{}"[..])
    );
    assert_eq!(
        left_out(&har),
        [(Reason::Write, 1, 3), (Reason::NotHttp, 1, 2)]
    );
}

#[test]
fn a_file_without_a_request_says_why() {
    for (text, cause) in [
        ("", "no request to send"),
        ("POST /a\nPUT /b", "2 x a write"),
        ("a.html", "1 x neither a path"),
        (&HAR[..90], "it ends too early"),
        (r#"{"paths": []}"#, "it lacks `log.entries`"),
    ] {
        let error = Recording::read(text, false).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn paths_are_grouped_by_their_shape() {
    let word =
        |n: u32| String::from_iter([n / 26, n % 26].map(|it| (b'g' + it as u8 % 20) as char));
    let orders = (0..300).map(|n| format!("/v1/orders/{n}?page={n}"));
    let people = (0..200).map(|n| format!("/people/{}/posts", word(n)));
    let files = (0..100).map(|n| format!("/files/123e4567-e89b-12d3-a456-{n:012}"));
    let expected = [
        ("GET /v1/orders/{id}", 300),
        ("GET /people/*/posts", 200),
        ("GET /files/{id}", 100),
    ];
    let expected = expected.map(|(name, count)| (name.to_owned(), count));
    assert_eq!(groups(orders.chain(people).chain(files)), expected);

    let varied = groups((0..25).map(|n| format!("/{}{n}x", word(n))));
    assert_eq!((varied.len(), &varied[19]), (20, &("all others".into(), 6)));
}

#[test]
fn a_damaged_file_gives_only_requests_that_can_be_sent() {
    for input in fuzz::tests::damaged(&[LIST, LOG, HAR], 10_000) {
        fuzz::recording(&String::from_utf8_lossy(&input));
    }
}
