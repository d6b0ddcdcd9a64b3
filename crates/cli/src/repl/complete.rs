//! Tab completion of locals, globals, fields and methods. It runs no Lua code.

use std::collections::BTreeSet;
use std::iter;

use ciranda_lexer::{Token, tokens};
use ciranda_vm::{Event, Table, Value, Vm};

use super::locals::Locals;
use crate::syntax::as_name;

/// How many `__index` tables are followed.
const MAX_INHERITANCE: usize = 32;
/// How many entries of one table are looked at.
const MAX_ENTRIES: usize = 100_000;

/// Where the name that ends `line` starts, and the names that could replace it.
pub fn candidates(vm: &mut Vm, locals: &Locals, line: &str) -> (usize, Vec<String>) {
    let mut before: Vec<_> = tokens(line.as_bytes()).collect();
    let is_word = |token: Token| token == Token::Name || token.is_keyword();
    let start = before.pop_if(|(token, span)| is_word(*token) && span.end == line.len());
    let start = start.map_or(line.len(), |(_, span)| span.start);

    let separator = before.last().map(|(token, _)| *token);
    let mut path = Vec::new();
    while let Some((Token::Dot | Token::Colon, _)) = before.pop() {
        match before.pop() {
            Some((Token::Name, span)) => path.push(&line[span]),
            _ => return (start, Vec::new()),
        }
    }

    let mut names = BTreeSet::new();
    let mut owner = Value::from(vm.globals());
    match path.pop() {
        Some(root) => owner = locals.value(vm, root).unwrap_or_else(|| field(vm, owner, root)),
        None if start == line.len() => return (start, Vec::new()),
        None => names.extend(locals.names().map(str::to_owned)),
    }
    let owner = path.into_iter().rev().fold(owner, |owner, name| field(vm, owner, name));
    for table in lookup_chain(vm, owner) {
        let mut key = Value::NIL;
        for _ in 0..MAX_ENTRIES {
            let Ok(Some((next, value))) = vm.next(table, key) else { break };
            key = next;
            if separator != Some(Token::Colon) || value.as_function().is_some() {
                names.extend(as_name(key));
            }
        }
    }
    let prefix = &line[start..];
    // Metamethods are offered only to someone who has begun to type one.
    let is_offered =
        |name: &String| name.starts_with(prefix) && !(prefix.is_empty() && name.starts_with("__"));
    (start, names.into_iter().filter(is_offered).collect())
}

/// The tables in which indexing `value` would look, as far as no function is involved.
fn lookup_chain(vm: &Vm, value: Value) -> Vec<Table> {
    let chain = iter::successors(Some(value), |&value| vm.metamethod(value, Event::Index));
    chain.take(MAX_INHERITANCE).filter_map(|value| value.as_table()).collect()
}

fn field(vm: &Vm, owner: Value, name: &str) -> Value {
    let mut values = lookup_chain(vm, owner).into_iter().map(|table| vm.raw_get_field(table, name));
    values.find(|value| !value.is_nil()).unwrap_or_default()
}
