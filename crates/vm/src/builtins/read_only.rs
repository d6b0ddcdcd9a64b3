//! Read-only views: empty tables whose metamethods show another table and refuse every change.

use crate::{Call, Decision, Error, Event, Native, Result, Table, Value, Vm};

static REFUSE: Native = Native::new("__newindex", |_| Err(refusal()));
static LENGTH: Native = Native::new("__len", |call| {
    let table = viewed(call)?;
    let length = call.raw_len(table);
    call.ret1(length)
});
static PAIRS: Native =
    Native::new("__pairs", |call| call.ret([(&NEXT).into(), call.arg(1), Value::NIL]));
/// It takes the view, so that a loop never holds the table behind it.
static NEXT: Native = Native::new("next", next);

fn refusal() -> Error {
    Error::message("attempt to modify a read-only table")
}

fn viewed(call: &Call) -> Result<Table> {
    let table = call.arg(1).as_table().and_then(|view| call.behind_view(view));
    table.ok_or_else(|| call.type_error(1, "read-only table"))
}

fn next(call: &mut Call) -> Result<Decision> {
    let (table, key) = (viewed(call)?, call.arg(2));
    match call.next(table, key)? {
        Some((key, value)) => call.ret([key, value]),
        None => call.ret1(Value::NIL),
    }
}

impl Vm {
    /// A table that reads as `table` does, and that no script can change without `debug`.
    pub fn read_only_view(&mut self, table: Table) -> Result<Table> {
        let (view, metatable) = (self.table(0, 0)?, self.table(0, 5)?);
        self.raw_set_field(metatable, "__index", self.behind_view(table).unwrap_or(table))?;
        self.raw_set_field(metatable, "__metatable", false)?;
        for handler in [&REFUSE, &LENGTH, &PAIRS] {
            self.raw_set_field(metatable, handler.name(), handler)?;
        }
        self.set_metatable(view.into(), Some(metatable));
        Ok(view)
    }

    /// The table that `view` shows, if it is a read-only view.
    #[inline]
    pub fn behind_view(&self, view: Table) -> Option<Table> {
        let on_store = self.metamethod(view.into(), Event::NewIndex)?.as_native()?;
        self.metamethod(view.into(), Event::Index)?
            .as_table()
            .filter(|_| std::ptr::eq(on_store, &REFUSE))
    }

    /// Fails for a read-only view, whose metamethods `rawset` would get round.
    #[inline]
    pub fn check_writable(&self, table: Table) -> Result<()> {
        self.behind_view(table).map_or(Ok(()), |_| Err(refusal()))
    }
}
