//! Running the user's code among the variables of a frame.

use std::collections::HashMap;
use std::sync::Arc;

use ciranda::debug::StackFrame;
use ciranda::{CallOptions, Cx, Error, ErrorKind, Result, Table, Value, Variadic};

use super::subjects::Place;
use super::values;
use super::wire::Outcome;
use crate::names::is_identifier;

/// An evaluation is stopped after so much fuel, which is some millions of calls.
const FUEL: u64 = 5_000_000;
const CHUNK_NAME: &str = "=eval";
/// The most tables of `__index` that a look follows.
const LONGEST_CHAIN: usize = 100;

/// What the names at a place in the code mean.
pub struct Scope {
    variables: HashMap<Vec<u8>, Place>,
    pub environment: Table,
}

impl Scope {
    pub fn of(cx: &mut Cx, frame: Option<&StackFrame>) -> Result<Self> {
        let mut scope = Self { variables: HashMap::new(), environment: cx.globals() };
        let Some(frame) = frame else { return Ok(scope) };
        let upvalues = frame.function().upvalues(cx)?.into_iter().enumerate();
        let upvalues =
            upvalues.map(|(index, it)| (it, Place::Upvalue(frame.function().clone(), index)));
        let locals = frame.locals(cx)?.into_iter().enumerate();
        for (variable, place) in
            upvalues.chain(locals.map(|(n, it)| (it, Place::Local(frame.clone(), n))))
        {
            if let ("_ENV", Value::Table(table)) = (variable.name.as_str(), variable.value) {
                scope.environment = table;
            }
            scope.variables.insert(variable.name.into_bytes(), place);
        }
        Ok(scope)
    }

    fn place(&self, name: &Value) -> Option<&Place> {
        if let Value::String(name) = name { self.variables.get(&name.0) } else { None }
    }

    /// A table whose fields are the variables themselves, and not copies.
    fn into_table(self, cx: &mut Cx) -> Result<Table> {
        let (table, metatable, scope) = (cx.table()?, cx.table()?, Arc::new(self));
        let read = scope.clone();
        metatable.define(cx, "__index", move |cx: &mut Cx, _: Value, name: Value| {
            match read.place(&name) {
                Some(place) => place.get(cx),
                None => read.environment.get::<Value>(cx, name),
            }
        })?;
        metatable.define(
            cx,
            "__newindex",
            move |cx: &mut Cx, _: Value, name: Value, value: Value| match scope.place(&name) {
                Some(place) => place.set(cx, value),
                None => scope.environment.set(cx, name, value),
            },
        )?;
        table.set_metatable(cx, Some(&metatable))?;
        Ok(table)
    }
}

/// The values of an expression, or those that a chunk returns.
pub fn all(cx: &mut Cx, frame: Option<&StackFrame>, source: &str) -> Outcome<Vec<Value>> {
    let run = |cx: &mut Cx| {
        let environment = Scope::of(cx, frame)?.into_table(cx)?;
        let as_expression = cx.load_in(&environment, CHUNK_NAME, format!("return {source}"));
        let function = match as_expression {
            // As a chunk, a first line that starts with `#` would be skipped.
            Err(_) if !source.starts_with('#') => cx.load_in(&environment, CHUNK_NAME, source)?,
            expression => expression?,
        };
        let varargs = frame.map(|frame| frame.varargs(cx)).transpose()?.unwrap_or_default();
        function.call::<Variadic<Value>>(cx, Variadic(varargs))
    };
    let outcome = cx.with_options(&CallOptions::new().fuel(FUEL), run);
    outcome.map(|values| values.0).map_err(|error| match error.kind() {
        ErrorKind::Fuel => "the evaluation has been stopped, because it ran too long".into(),
        _ => error.message().into(),
    })
}

/// The first of those values.
pub fn one(cx: &mut Cx, frame: Option<&StackFrame>, source: &str) -> Outcome<Value> {
    Ok(all(cx, frame, source)?.into_iter().next().unwrap_or_default())
}

/// The value of a path such as `a.b.c`, with no code run to find it.
pub fn look(cx: &mut Cx, frame: Option<&StackFrame>, path: &str) -> Result<Value> {
    let mut names = path.split(['.', ':']).map(str::trim);
    if !names.clone().all(|name| is_identifier(name.as_bytes())) {
        return Err(Error::runtime("only a name or a field is shown here"));
    }
    let (scope, first) = (Scope::of(cx, frame)?, names.next().unwrap_or_default());
    let start = match scope.place(&first.into()) {
        Some(place) => place.get(cx)?,
        None => field(cx, scope.environment.clone().into(), first)?,
    };
    names.try_fold(start, |holder, name| field(cx, holder, name))
}

fn field(cx: &mut Cx, mut holder: Value, name: &str) -> Result<Value> {
    for _ in 0..LONGEST_CHAIN {
        let own = match &holder {
            Value::Table(table) => Some(table.raw_get::<Value>(cx, name)?),
            _ => None,
        };
        holder = match (own, cx.metafield(&holder, "__index")?) {
            (Some(own), inherited) if !own.is_nil() || inherited.is_nil() => return Ok(own),
            (_, inherited @ Value::Table(_)) => inherited,
            _ => break,
        };
    }
    Err(Error::runtime(format!("'{name}' cannot be read without running code")))
}

/// `message`, with the value of each `{expression}` in its place.
pub fn interpolate(cx: &mut Cx, frame: &StackFrame, mut message: &str) -> String {
    let mut text = String::new();
    while let Some((before, rest)) = message.split_once('{') {
        let mut depth = 1;
        let Some(end) = rest.find(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        }) else {
            break;
        };
        let value = one(cx, Some(frame), &rest[..end]);
        let shown =
            value.and_then(|it| values::as_text(cx, &it).map_err(|error| error.to_string()));
        text += before;
        text += &shown.unwrap_or_else(|problem| format!("<{problem}>"));
        message = &rest[end + 1..];
    }
    text + message
}
