//! Turns Lua source into tokens.
