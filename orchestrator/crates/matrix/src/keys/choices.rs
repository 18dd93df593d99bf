//! The names that a key can choose from, in the order in which messages list them.

use photofinish_contract::Kind;
use photofinish_model::plan::{Quantity, Source};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub(super) type Choices<T> = Vec<(String, T)>;

/// The variants of an enum that hold no data, by the names that they are saved under.
pub(crate) fn variants<T: JsonSchema + DeserializeOwned>() -> Choices<T> {
    let schema = schemars::schema_for!(T).to_value();
    let list = |value: &Json| value.as_array().cloned().unwrap_or_default();
    // schemars gives each documented variant a schema of its own.
    let parts = [vec![schema.clone()], list(&schema["oneOf"])].concat();
    let names = parts
        .iter()
        .flat_map(|part| [list(&part["enum"]), vec![part["const"].clone()]]);
    let choice = |name: Json| Some((name.as_str()?.into(), T::deserialize(name).ok()?));
    names.flatten().filter_map(choice).collect()
}

pub(super) fn builtins() -> Choices<Kind> {
    Kind::ALL.map(|kind| (kind.name().into(), kind)).into()
}

pub(super) fn metrics() -> Choices<Quantity> {
    let choices = Quantity::choices().into_iter();
    choices
        .map(|(name, metric)| (name.into(), metric))
        .collect()
}

pub(super) fn memcached_sources() -> Choices<Source> {
    let sources = variants().into_iter();
    sources
        .filter(|(_, source)| *source != Source::Download)
        .collect()
}

pub(super) fn methods() -> Choices<&'static str> {
    let methods = ["GET", "POST", "PUT", "PATCH", "DELETE"];
    methods.map(|method| (method.into(), method)).into()
}
