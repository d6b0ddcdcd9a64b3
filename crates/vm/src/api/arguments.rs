//! Checking a native function's arguments, in the reference's words.

use ciranda_number::{Number, NumberText};

use crate::value::Tag;
use crate::{Call, Error, Event, Function, Result, Str, Table, Thread, Value};

impl Call {
    /// Argument `n`, or nil if there is none.
    #[inline(always)]
    pub fn arg(&self, n: usize) -> Value {
        self.slot(n)
    }

    /// An argument that may be nil but must be there.
    #[inline(always)]
    pub fn arg_any(&self, n: usize) -> Result<Value> {
        self.place(n).map(|slot| slot.get()).ok_or_else(|| self.arg_error(n, "value expected"))
    }

    /// A number, or a string that spells one.
    #[inline(always)]
    pub fn arg_number(&mut self, n: usize) -> Result<Number> {
        let value = self.arg(n);
        self.to_number(value).ok_or_else(|| self.type_error(n, "number"))
    }

    /// A number, as a float.
    #[inline(always)]
    pub fn arg_float(&mut self, n: usize) -> Result<f64> {
        self.arg_number(n).map(Number::to_float)
    }

    /// A number that is exactly an integer.
    #[inline(always)]
    pub fn arg_int(&mut self, n: usize) -> Result<i64> {
        self.arg(n).as_int().map_or_else(|| self.converted_int(n), Ok)
    }

    #[inline(never)]
    fn converted_int(&mut self, n: usize) -> Result<i64> {
        let int = self.arg_number(n)?.to_int();
        int.ok_or_else(|| self.arg_error(n, "number has no integer representation"))
    }

    /// An integer, or `default` for nil or nothing.
    #[inline(always)]
    pub fn opt_int(&mut self, n: usize, default: i64) -> Result<i64> {
        if self.arg(n).is_nil() { Ok(default) } else { self.arg_int(n) }
    }

    /// A string. A number is replaced by its text, in its slot too.
    #[inline(always)]
    pub fn arg_str(&mut self, n: usize) -> Result<Str> {
        self.arg(n).as_str().map_or_else(|| self.converted_str(n), Ok)
    }

    #[inline(never)]
    fn converted_str(&mut self, n: usize) -> Result<Str> {
        let number = self.arg(n).as_number().ok_or_else(|| self.type_error(n, "string"))?;
        let string = self.string(NumberText::new(number).as_bytes())?;
        self.set_slot(n, string.into());
        Ok(string)
    }

    /// A string, or `None` for nil or nothing.
    #[inline(always)]
    pub fn opt_str(&mut self, n: usize) -> Result<Option<Str>> {
        if self.arg(n).is_nil() { Ok(None) } else { self.arg_str(n).map(Some) }
    }

    /// A table.
    #[inline(always)]
    pub fn arg_table(&self, n: usize) -> Result<Table> {
        self.arg(n).as_table().ok_or_else(|| self.type_error(n, "table"))
    }

    /// A function.
    #[inline(always)]
    pub fn arg_function(&self, n: usize) -> Result<Function> {
        self.arg(n).as_function().ok_or_else(|| self.type_error(n, "function"))
    }

    /// A thread.
    #[inline(always)]
    pub fn arg_thread(&self, n: usize) -> Result<Thread> {
        self.arg(n).as_thread().ok_or_else(|| self.type_error(n, "thread"))
    }

    /// "bad argument #1 to 'f' (table expected, got nil)".
    #[cold]
    pub fn type_error(&self, n: usize, expected: &str) -> Error {
        let value = self.arg(n);
        let name = self.metamethod(value, Event::Name).and_then(Value::as_str);
        let actual = match &name {
            _ if self.place(n).is_none() => b"no value",
            Some(name) => name.as_bytes(),
            None if value.tag() == Tag::Light => b"light userdata",
            None => value.type_name().as_bytes(),
        };
        self.arg_error_bytes(n, &[expected.as_bytes(), b" expected, got ", actual].concat())
    }

    /// "bad argument #1 to 'f' (`complaint`)".
    #[cold]
    pub fn arg_error(&self, n: usize, complaint: &str) -> Error {
        self.bad_argument("?", n, complaint.as_bytes())
    }

    /// As [`Call::arg_error`], for a complaint that quotes a script's text, which is any bytes.
    #[cold]
    pub fn arg_error_bytes(&self, n: usize, complaint: &[u8]) -> Error {
        self.bad_argument("?", n, complaint)
    }

    /// As [`Call::arg_error`], with a name for the function in case its caller has none.
    #[cold]
    pub fn arg_error_in(&self, fallback: &str, n: usize, complaint: &str) -> Error {
        self.bad_argument(fallback, n, complaint.as_bytes())
    }

    fn bad_argument(&self, fallback: &str, n: usize, complaint: &[u8]) -> Error {
        let frame = self.top_frame();
        let variable = self.thread.name_of(frame);
        let is_method = variable.as_ref().is_some_and(|variable| variable.kind == "method");
        let name =
            variable.map(|variable| variable.name).or_else(|| self.library_name(frame.function()));
        let name = name.as_deref().unwrap_or(fallback.as_bytes());
        let (before, after) = match n.saturating_sub(is_method.into()) {
            0 if is_method => ("calling '".to_owned(), "' on bad self ("),
            n => (format!("bad argument #{n} to '"), "' ("),
        };
        Error::message([before.as_bytes(), name, after.as_bytes(), complaint, b")"].concat())
    }
}
