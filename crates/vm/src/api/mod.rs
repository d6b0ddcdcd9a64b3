//! What libraries and hosts call: making values, raw table access, the stack, and [`Call`].

mod arguments;
mod call;
mod in_place;
mod lists;
mod objects;
mod open_request;
mod stack;
mod tables;

pub use call::Call;
pub use in_place::{InPlaceCall, Returned};
pub use open_request::OpenRequest;
