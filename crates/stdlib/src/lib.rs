//! Lua's standard library, one module for each of its tables.
//!
//! The modules `buffer`, `job`, `math`, `string`, `table` and `utf8` are declared with the rest.
