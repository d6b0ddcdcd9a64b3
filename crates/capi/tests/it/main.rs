//! Tests of the C API, with C code of their own.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

mod reference;
mod rust_host;
mod support;
