//! Tab completion of locals, globals, fields and methods. It runs no Lua code.

use std::collections::BTreeSet;
use std::iter;

use ciranda::standalone::ReplScope;
use ciranda::syntax::{TokenKind, tokens};
use ciranda::{Cx, Table, Value};

use crate::syntax::{as_name, is_selector};

/// How many `__index` tables are followed.
const MAX_INHERITANCE: usize = 32;
/// How many entries of one table are looked at.
const MAX_ENTRIES: usize = 100_000;

/// Where the name that ends `line` starts, and the names that could replace it.
pub fn candidates(cx: &mut Cx, locals: &ReplScope, line: &str) -> (usize, Vec<String>) {
    let mut before: Vec<_> = tokens(line.as_bytes()).collect();
    let is_word = |token| matches!(token, TokenKind::Name | TokenKind::Keyword);
    let start = before.pop_if(|(token, span)| is_word(*token) && span.end == line.len());
    let start = start.map_or(line.len(), |(_, span)| span.start);

    let is_method = before.last().is_some_and(|(_, span)| line.as_bytes()[span.clone()] == *b":");
    let mut path = Vec::new();
    while before.pop().is_some_and(|(_, span)| is_selector(line.as_bytes(), &span)) {
        match before.pop() {
            Some((TokenKind::Name, span)) => path.push(&line[span]),
            _ => return (start, Vec::new()),
        }
    }

    let mut names = BTreeSet::new();
    let mut owner = Value::from(cx.globals());
    match path.pop() {
        Some(root) => owner = locals.get(cx, root).unwrap_or_else(|| field(cx, owner, root)),
        None if start == line.len() => return (start, Vec::new()),
        None => names.extend(locals.names().map(str::to_owned)),
    }
    let owner = path.into_iter().rev().fold(owner, |owner, name| field(cx, owner, name));
    for table in lookup_chain(cx, owner) {
        let entries = table.pairs::<Value, Value>(cx).take(MAX_ENTRIES).map_while(Result::ok);
        let fitting =
            entries.filter(|(_, value)| !is_method || matches!(value, Value::Function(_)));
        names.extend(fitting.filter_map(|(key, _)| as_name(&key)));
    }
    let prefix = &line[start..];
    // Metamethods are offered only to someone who has begun to type one.
    let is_offered =
        |name: &String| name.starts_with(prefix) && !(prefix.is_empty() && name.starts_with("__"));
    (start, names.into_iter().filter(is_offered).collect())
}

/// The tables in which indexing `value` would look, as far as no function is involved.
fn lookup_chain(cx: &mut Cx, value: Value) -> Vec<Table> {
    let next = |value: &Value| cx.metafield(value, "__index").ok().filter(|next| !next.is_nil());
    let chain = iter::successors(Some(value), next).take(MAX_INHERITANCE);
    chain
        .filter_map(|value| if let Value::Table(table) = value { Some(table) } else { None })
        .collect()
}

fn field(cx: &mut Cx, owner: Value, name: &str) -> Value {
    let mut values = lookup_chain(cx, owner).into_iter().filter_map(|it| it.raw_get(cx, name).ok());
    values.find(|value: &Value| !value.is_nil()).unwrap_or_default()
}
