//! Groups a recording's requests by the shape of their paths.

use std::cmp::Reverse;

use super::{Group, Recording};

/// With the one for the rest.
const MAX_GROUPS: usize = 20;
/// A place in a path with more different words than this holds names, and not routes.
const MAX_WORDS: usize = 30;
/// The same for the first place, where a site has most of its routes.
const MAX_FIRST_WORDS: usize = 100;
/// Deeper segments make no difference.
const MAX_DEPTH: usize = 6;

const ID: &[u8] = b"{id}";
const ANY: &[u8] = b"*";
const DEEPER: &[u8] = b"...";

/// The paths that begin alike. A node's children are its next segments.
#[derive(Default)]
struct Node<'p> {
    word: &'p [u8],
    parent: usize,
    children: Vec<usize>,
    /// It has had too many children, and now has one for any word.
    is_open: bool,
    count: u64,
}

pub(super) fn group(recording: &mut Recording) {
    let roots = recording.methods.len();
    let mut nodes = Vec::from_iter((0..roots).map(|_| Node::default()));
    let leaves = |nodes: &mut _, may_open| {
        let leaf = |entry: &super::Entry| {
            let path = &recording.paths[entry.start as usize..entry.end as usize];
            descend(nodes, entry.method.into(), path, may_open) as u32
        };
        Vec::from_iter(recording.entries.iter().map(leaf))
    };
    // The first pass finds the open places, which may undo where earlier paths had gone.
    leaves(&mut nodes, true);
    let leaves = leaves(&mut nodes, false);
    leaves.iter().for_each(|&at| nodes[at as usize].count += 1);

    let mut used = Vec::from_iter((0..nodes.len()).filter(|&at| nodes[at].count > 0));
    used.sort_by_key(|&at| Reverse(nodes[at].count));
    let listed = used
        .len()
        .min(MAX_GROUPS - usize::from(used.len() > MAX_GROUPS));
    let mut group_of = vec![listed as u8; nodes.len()];
    let mut groups = Vec::new();
    for &leaf in &used[..listed] {
        let (mut at, mut path) = (leaf, String::new());
        while at >= roots {
            path.insert_str(0, &format!("/{}", String::from_utf8_lossy(nodes[at].word)));
            at = nodes[at].parent;
        }
        group_of[leaf] = groups.len() as u8;
        groups.push(Group {
            shape: Some((recording.methods[at].clone(), path)),
            count: nodes[leaf].count,
        });
    }
    let count = used[listed..].iter().map(|&at| nodes[at].count).sum();
    groups.extend((count > 0).then_some(Group { shape: None, count }));
    recording.groups = groups;
    for (entry, leaf) in recording.entries.iter_mut().zip(leaves) {
        entry.group = group_of[leaf as usize];
    }
}

fn descend<'p>(nodes: &mut Vec<Node<'p>>, mut at: usize, path: &'p [u8], may_open: bool) -> usize {
    let path = &path[1..memchr::memchr(b'?', path).unwrap_or(path.len())];
    for (depth, segment) in path.splitn(MAX_DEPTH + 1, |&byte| byte == b'/').enumerate() {
        let mut word = match segment {
            _ if depth == MAX_DEPTH => DEEPER,
            _ if nodes[at].is_open && !segment.is_empty() => ANY,
            _ if is_id(segment) => ID,
            _ => segment,
        };
        let find = |nodes: &[Node], word| {
            let mut children = nodes[at].children.iter().copied();
            children.find(|&child| nodes[child].word == word)
        };
        let mut child = find(nodes, word);
        let most = if depth == 0 {
            MAX_FIRST_WORDS
        } else {
            MAX_WORDS
        };
        if child.is_none() && nodes[at].children.len() >= most {
            // A scanner's guesses must not hide the first segments that came before them.
            if may_open && depth > 0 {
                (nodes[at].is_open, nodes[at].children) = (true, Vec::new());
            }
            word = ANY;
            child = find(nodes, word);
        }
        at = child.unwrap_or_else(|| {
            let new = nodes.len();
            nodes[at].children.push(new);
            nodes.push(Node {
                word,
                parent: at,
                ..Node::default()
            });
            new
        });
    }
    at
}

/// A number, a UUID, a hash or a token. `v1` and `oauth2` are words.
fn is_id(segment: &[u8]) -> bool {
    let digits = segment.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_hex = || {
        segment
            .iter()
            .all(|it| it.is_ascii_hexdigit() || *it == b'-')
    };
    digits > 0 && (digits == segment.len() || segment.len() >= 8 && is_hex() || segment.len() >= 20)
}
