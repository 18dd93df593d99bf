//! What requests and replies mean, whichever protocol carries them.

mod call;
mod check;
mod compression;
mod head;
mod reading;
mod request;

pub(crate) use call::{Buffers, Call, Completion, Message};
pub(crate) use check::Checked;
pub use check::Expect;
pub use compression::Compression;
pub(crate) use compression::Decoder;
pub(crate) use head::{Framing, Head, decimal, header, headers};
pub use head::{MAX_HEAD_BYTES, MAX_HEADERS};
pub(crate) use reading::{Kept, Reading, Rule};
pub use request::Request;
pub(crate) use request::{BodyFraming, is_token};
