//! The VM through its own interface. These tests are small enough to run under Miri.

mod layout;
