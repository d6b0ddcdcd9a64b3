//! The expression that gives the value of a row, which a client evaluates to copy or to watch it.

use std::collections::HashSet;
use std::sync::Arc;

use ciranda::Value;

use super::subjects::{Child, Place};
use crate::names::{is_identifier, quoted};

const LONGEST_KEY: usize = 1_000;

/// How the code of a frame reaches the rows of a subject.
#[derive(Clone)]
pub enum Access {
    None,
    /// By their names, except these, which other variables hide.
    Names(Arc<HashSet<String>>),
    /// As the fields of this expression.
    Fields(String),
}

impl Access {
    pub fn expression_for(&self, (name, child): &(String, Child)) -> Option<String> {
        match (self, child) {
            (Self::Names(hidden), _) => {
                let is_visible = is_identifier(name.as_bytes()) && !hidden.contains(name);
                // In an evaluation, `_ENV` is the evaluation's own.
                (is_visible && name != "_ENV").then(|| name.clone())
            }
            (Self::Fields(table), Child::Variable(_, Some(Place::Entry(_, key)))) => match key {
                Value::String(key) if is_identifier(key) => Some(format!("{table}.{key}")),
                Value::String(key) if key.len() <= LONGEST_KEY => {
                    Some(format!("{table}[{}]", quoted(key, usize::MAX)))
                }
                Value::Boolean(_) | Value::Integer(_) => Some(format!("{table}{name}")),
                _ => None,
            },
            _ => None,
        }
    }
}
