//! Tools that test Ciranda from outside.

#![forbid(unsafe_code)]
