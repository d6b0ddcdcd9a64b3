//! Tests of the verifier, binary chunks, debug names and listings, on code assembled here.

mod chunk;
mod debug;
mod sample;
mod verify;
