//! The first byte of an input chooses the parser that gets the rest.

#![no_main]

use photofinish_load::{Protocol, fuzz};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input {
        [b'1', rest @ ..] => fuzz::replies(Protocol::Http1, rest),
        [b'2', rest @ ..] => fuzz::replies(Protocol::Http2, rest),
        [b'c', rest @ ..] => fuzz::journey(200, rest),
        [b'l', rest @ ..] => fuzz::journey(302, rest),
        [b'r', rest @ ..] => fuzz::recording(&String::from_utf8_lossy(rest)),
        _ => {}
    }
});
