//! Ties each request to the type of its answer, so that a mismatch compiles at neither end.

use std::marker::PhantomData;

use super::*;

/// The part of a request that names the type of its result. The conductor gets a `T` for a request
/// that holds an `Answer<T>`, and a handler can respond only through it.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Answer<T>(PhantomData<T>);

pub(crate) type Response = Result<Payload, TrialError>;

/// An answer of any type, as it crosses the wire.
#[derive(Serialize, Deserialize)]
pub(crate) struct Payload(Any);

impl<T: Answerable> Answer<T> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }

    pub(crate) fn with(self, value: T) -> Response {
        Ok(value.pack())
    }
}

pub(crate) trait Answerable: Sized + 'static {
    fn pack(self) -> Payload;
    fn unpack(payload: Payload) -> Self;
}

macro_rules! answerable {
    ($($name:ident($type:ty),)*) => {
        #[derive(Serialize, Deserialize)]
        #[allow(clippy::large_enum_variant, reason = "it is boxed in a message")]
        enum Any {
            $($name($type),)*
        }

        $(impl Answerable for $type {
            fn pack(self) -> Payload {
                Payload(Any::$name(self))
            }

            fn unpack(payload: Payload) -> Self {
                let Any::$name(value) = payload.0 else {
                    unreachable!("both ends are the same program");
                };
                value
            }
        })*
    };
}

// Every type that a request may be answered with.
answerable! {
    Done(()),
    Bool(bool),
    Text(String),
    Texts([String; 2]),
    Duration(Duration),
    Time(Time),
    Opened(Opened),
    TestPort(TestPort),
    HostState(HostState),
    Sampled(Sampled),
    ServiceStates(BTreeMap<Service, ServiceState>),
    Environment(Environment),
    Happened(Vec<(usize, Happened)>),
    ServiceWork(ServiceWork),
    Started(Started),
    Differences(Vec<Difference>),
    LoadResult(LoadResult),
}
