//! Where a redirect leads on the server under test, whatever host it names.

use super::cookies::without_query;
use super::escape::{without_origin, write_graphic, write_target};

/// Replaces the `target` that was asked for with that of its `Location` (RFC 3986, section 5.2).
pub(super) fn follow(target: &mut Vec<u8>, location: &[u8]) {
    let location = &location[..memchr::memchr(b'#', location).unwrap_or(location.len())];
    let own = without_query(target);
    match location {
        [b'/', b'/', rest @ ..] => {
            target.clear();
            let end = memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len());
            write_target(&rest[end..], target);
        }
        [] => {}
        [b'?', ..] => {
            target.truncate(own.len());
            write_graphic(location, target);
        }
        _ if location[0] == b'/' || without_origin(location).len() < location.len() => {
            target.clear();
            write_target(location, target);
        }
        mut relative => {
            let parent = |path: &[u8]| memchr::memrchr(b'/', path).unwrap_or(0);
            let mut end = parent(own);
            while let [b'.', b'/', rest @ ..] | [b'.', b'.', b'/', rest @ ..] = relative {
                if relative[1] == b'.' {
                    end = parent(&own[..end]);
                }
                relative = rest;
            }
            target.truncate(end + 1);
            write_graphic(relative, target);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_location_is_read_against_the_path_that_was_asked_for() {
        for (location, expected) in [
            ("/x y#z", "/x%20y"),
            ("HTTPS://other:8443/x?q", "/x?q"),
            ("http://other", "/"),
            ("//other/x", "/x"),
            ("?p=2", "/a/b/c?p=2"),
            ("d", "/a/b/d"),
            ("./../d", "/a/d"),
            ("../../../../d", "/d"),
            ("#top", "/a/b/c?q=/"),
        ] {
            let mut target = b"/a/b/c?q=/".to_vec();
            super::follow(&mut target, location.as_bytes());
            assert_eq!(String::from_utf8(target).unwrap(), expected);
        }
    }
}
