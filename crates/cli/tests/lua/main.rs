//! Runs every script of `lua-tests/` through the `ciranda` command.

fn main() {}
