//! The JSON Schema of a matrix file, made from the table of keys.

use serde_json::{Map, Value as Json, json};

use super::keys::{self, Key, Tag, root};

/// The JSON Schema of a matrix file.
pub fn schema() -> String {
    let keys = keys::all().into_iter();
    let mut definitions: Map<_, _> = keys.map(|key| (id(key), definition(key))).collect();
    definitions.extend(shared_forms().map(|(name, form)| (name.into(), form)));

    let mut schema = object(&root::keys(), false.into());
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "photofinish matrix".into();
    schema["required"] = keys::names(&[root::SERVERS, root::WORKLOADS]).into();
    schema["definitions"] = definitions.into();
    format!("{schema:#}\n")
}

/// The forms that many keys take, which they give by [`reference`].
fn shared_forms() -> [(&'static str, Json); 3] {
    let tie = json!({
        "description": "The value of a parameter or of another axis.",
        "type": "string",
        "pattern": r"^\{.+\}$",
    });
    let with_unit = json!({ "type": "string", "examples": ["250ms", "10s", "1m30s"] });
    [
        ("scalar", json!({ "type": ["string", "number", "boolean"] })),
        ("tie", tie),
        ("time", json!({ "anyOf": [with_unit, { "const": 0 }] })),
    ]
}

/// `others` is the schema of any entry that is not one of `keys`.
pub(crate) fn object(keys: &[&Key], others: Json) -> Json {
    let property = |key: &&Key| (key.name.into(), reference(&id(key)));
    let properties: Map<_, _> = keys.iter().map(property).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": others })
}

pub(crate) fn non_empty_list(items: Json) -> Json {
    json!({ "type": "array", "minItems": 1, "items": items })
}

pub(crate) fn id(key: &Key) -> String {
    format!("{}.{}", key.section, key.name)
}

pub(crate) fn reference(id: &str) -> Json {
    json!({ "$ref": format!("#/definitions/{id}") })
}

fn definition(key: &Key) -> Json {
    let mut forms = vec![key.takes.schema()];
    if key.has(Tag::Axis) || key.has(Tag::Tie) {
        forms.push(reference("tie"));
    }
    if key.has(Tag::Axis) || key.has(Tag::ServiceAxis) {
        forms.push(non_empty_list(any_of(&forms)));
    }
    let mut schema = any_of(&forms);
    schema["description"] = match key.default {
        Some(default) => format!("{} Default: {default}.", key.description).into(),
        None => key.description.into(),
    };
    schema
}

fn any_of(forms: &[Json]) -> Json {
    match forms {
        // Whatever stands beside a `$ref` is ignored, as a description would be.
        [only] if only.get("$ref").is_none() => only.clone(),
        _ => json!({ "anyOf": forms }),
    }
}
