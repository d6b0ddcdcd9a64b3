//! Compares `ciranda` with other Lua interpreters.

fn main() {}
