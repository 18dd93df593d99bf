//! What is stated about a key, and the macro in which the table is written.

use super::types::{Plain, Type};
use crate::mistake::Span;
use crate::tree::Node;

/// A key that takes a `T`. Lists of keys hold plain `Key`s, whose type only the schema can use.
pub(crate) struct Key<T: ?Sized = dyn Type> {
    pub section: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    /// As in a file, without quotes. A default that depends on other keys is only described.
    pub default: Option<&'static str>,
    pub tags: &'static [Tag],
    pub takes: T,
}

pub(crate) type Keys = Vec<&'static Key>;

/// How a key can be varied, and what it applies to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tag {
    /// A list of values makes an axis, and `"{name}"` ties it to another value.
    Axis,
    /// A list of values makes an axis of the workloads that use the service. It cannot be tied.
    ServiceAxis,
    /// It can be tied, but it is no axis.
    Tie,

    /// A built-in server takes it.
    Builtin,
    /// A server that is started by a `command` takes it.
    Command,
    /// A server that already runs at a `url` takes it.
    Url,
    /// It has an effect only where the handlers run on a pool of threads.
    ThreadPool,
    /// It has an effect only where the server has a pool of connections to a service.
    ServicePool,

    /// It describes one request, so with a `mix` or `streams` it goes inside each.
    Request,
    /// It may stand in a request, or around several that inherit it.
    AllRequests,
    /// It describes one stream, so with `streams` it goes inside each.
    Stream,
    /// It may stand in a stream, or in the workload, from which the streams inherit it.
    AllStreams,

    /// A step, an event or the like has exactly one of the keys with this tag.
    Action,
    /// A statement inside a transaction takes it too.
    Statement,
    /// It says how a claim is tested, so one that is `not_measured` cannot have it.
    Measured,
}

impl<T: ?Sized> Key<T> {
    pub(crate) fn has(&self, tag: Tag) -> bool {
        self.tags.contains(&tag)
    }

    pub(crate) fn default_node(&self) -> Node {
        let text = self.default.expect("the table gives this key a default");
        let value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        Node::of(Span::default(), &value)
    }
}

impl<T: Plain> Key<T> {
    pub(crate) fn default_value(&self) -> T::Value {
        let value = self.takes.read(&self.default_node());
        value.expect("a key takes its own default")
    }
}

impl Key {
    pub(crate) fn is_one_of(&self, keys: &[&Key]) -> bool {
        let is_same = |key: &&Key| (key.section, key.name) == (self.section, self.name);
        keys.iter().any(is_same)
    }
}

/// Those of `keys` that have any of the `tags`.
pub(crate) fn tagged(keys: &[&'static Key], tags: &[Tag]) -> Keys {
    let has_any = |key: &&Key| tags.iter().any(|&tag| key.has(tag));
    keys.iter().copied().filter(has_any).collect()
}

pub(crate) fn names(keys: &[&Key]) -> Vec<&'static str> {
    keys.iter().map(|key| key.name).collect()
}

/// Makes a module of each section, with a constant for each key and `keys()` for all of them.
macro_rules! sections {
    ($($section:ident {$(
        #[doc = $description:literal]
        $id:ident $name:literal: $type:ident $(<$of:ty>)? $(($($argument:expr),+))?
            $(= $default:literal)? $(, $tag:ident)*;
    )+})+) => {
        $(pub(crate) mod $section {
            use super::*;

            $(#[doc = $description]
            pub(crate) const $id: &Key<$type $(<$of>)?> = &Key {
                section: stringify!($section),
                name: $name,
                description: $description.trim_ascii(),
                default: [$($default)?].first().copied(),
                tags: &[$(Tag::$tag),*],
                takes: $type $(($($argument),+))?,
            };)+

            pub(crate) fn keys() -> Keys {
                vec![$($id),+]
            }
        })+

        pub(crate) fn all() -> Keys {
            [$($section::keys()),+].concat()
        }
    };
}
pub(super) use sections;
