//! Ties each request to the type of its answer, so that a mismatch compiles at neither end.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::trial::TrialError;

/// The part of a request that names the type of its result. The conductor gets a `T` for a request
/// that holds an `Answer<T>`, and a handler can respond only through it.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Answer<T>(PhantomData<T>);

/// An answer of any type, as it crosses the wire.
pub(crate) type Response = Result<Payload, TrialError>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Payload(Value);

pub(crate) trait Answerable: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Answerable for T {}

impl<T: Answerable> Answer<T> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }

    pub(crate) fn with(self, value: T) -> Response {
        let value = serde_json::to_value(value).expect("answers have no map with odd keys");
        Ok(Payload(value))
    }

    pub(crate) fn read(response: Response) -> Result<T, TrialError> {
        T::deserialize(&response?.0)
            .map_err(|error| TrialError::failed(format!("a message was garbled: {error}")))
    }
}
