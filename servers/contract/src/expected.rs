//! What a healthy server must reply, worked out without a server or a service.

use crate::sql::{NamedRow, Query};
use crate::{ContentType, QUOTE_SEED, Reply, Route};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedReply {
    pub status: u16,
    pub content_type: &'static str,
    /// `None` where it varies, which is at `/status`.
    pub body: Option<Vec<u8>>,
}

/// The reply to a request, refusals included, when every service works.
pub fn right_answer(method: &str, target: &str) -> ExpectedReply {
    let reply = match Route::parse(method, target) {
        Err(refusal) => Reply::refusal(method, refusal),
        Ok(Route::Get | Route::Wait(_)) => Reply::OK,
        Ok(Route::Primes { num } | Route::Query(Query::Fast { num } | Query::Slow { num, .. })) => {
            Reply::primes(num)
        }
        Ok(Route::Query(Query::Rows { .. })) => Reply::json(&[1, 2, 3, 4, 5].map(|id| NamedRow {
            id,
            name: format!("row {id}").into(),
        })),
        Ok(Route::Quote) => Reply::text(QUOTE_SEED[1].1.into()),
        Ok(Route::Status) => {
            return ExpectedReply {
                status: 200,
                content_type: ContentType::Json.name(),
                body: None,
            };
        }
    };
    ExpectedReply {
        status: reply.status,
        content_type: reply.content_type.name(),
        body: Some(reply.body.into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_right_answers_are_the_known_ones() {
        let (text, json) = ("text/plain", "application/json");
        let rows = concat!(
            r#"[{"id":1,"name":"row 1"},{"id":2,"name":"row 2"},{"id":3,"name":"row 3"},"#,
            r#"{"id":4,"name":"row 4"},{"id":5,"name":"row 5"}]"#
        );
        let bad_num = "num must be a whole number from 0 to 100000";
        let bad_ms = "ms must be a whole number from 0 to 60000";
        let twice = "num is given more than once";
        for (method, target, status, content_type, body) in [
            ("GET", "/get", 200, text, "ok"),
            ("GET", "/get?num=x", 200, text, "ok"),
            ("GET", "http://localhost/get", 200, text, "ok"),
            ("GET", "/wait?ms=60000", 200, text, "ok"),
            ("GET", "/primes", 200, json, "[]"),
            ("GET", "/primes?num=7", 200, json, "[2,3,5,7,11,13,17]"),
            ("GET", "/primes?a&%6eum=%33#4", 200, json, "[2,3,5]"),
            ("GET", "/db-fast?num=1", 200, json, "[2]"),
            ("GET", "/db-slow?ms=1&num=2", 200, json, "[2,3]"),
            ("GET", "/db-rows", 200, json, rows),
            ("GET", "/quote", 200, text, "Won by a whisker."),
            ("GET", "/primes?num=100001", 400, text, bad_num),
            ("GET", "/primes?num=-1", 400, text, bad_num),
            ("GET", "/primes?num=+1", 400, text, bad_num),
            ("GET", "/primes?num", 400, text, bad_num),
            ("GET", "/primes?num=1&num=1", 400, text, twice),
            ("GET", "/wait?ms=60001", 400, text, bad_ms),
            ("GET", "/get/", 404, text, "no such path"),
            ("POST", "/get", 405, text, "only GET is allowed"),
            ("HEAD", "/get", 405, text, ""),
        ] {
            let known = ExpectedReply {
                status,
                content_type,
                body: Some(body.into()),
            };
            assert_eq!(right_answer(method, target), known, "{method} {target}");
        }
        assert_eq!(right_answer("GET", "/quote").body.unwrap().len(), 17);
        assert_eq!(right_answer("GET", "/status").body, None);
    }
}
