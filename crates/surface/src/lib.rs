//! Runs the Rust samples of the manual as doctests. The pages are outside every published crate.

#![cfg(doctest)]
#![forbid(unsafe_code)]

#[doc = include_str!("../../../docs/debugging.md")]
mod debugging {}

#[doc = include_str!("../../../docs/embedding.md")]
mod embedding {}

#[doc = include_str!("../../../docs/mlua.md")]
mod mlua {}

#[doc = include_str!("../../../docs/persistence.md")]
mod persistence {}

#[doc = include_str!("../../../docs/sandbox.md")]
mod sandbox {}

#[doc = include_str!("../../../docs/threads.md")]
mod threads {}

#[doc = include_str!("../../../README.md")]
mod readme {}
