//! What libraries and hosts call: making values, raw table access, the stack, and [`Call`].

mod arguments;
mod call;
mod lists;
mod objects;
mod open_request;
mod stack;
mod tables;

pub use call::Call;
pub use open_request::OpenRequest;
