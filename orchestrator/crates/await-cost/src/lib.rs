//! The cost of one call under each model, after Sergey Teplyakov's study of async methods in C#.
//! The benchmark and the tests run the same loops, those of [`Rig::repeat`].

mod coroutine;
mod helper;
mod prices;
mod rig;

pub use coroutine::in_coroutine;
pub use prices::LAST_PRICE;
pub use rig::{Call, Rig};
