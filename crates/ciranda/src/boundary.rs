//! Crossing into the VM and back: calls, allocation, and errors in both directions.
//!
//! 1. A raw value is valid until the next safe point, unless a slot or a root holds it.
//! 2. Every operation leaves the slots of the current frame as it found them.

use ciranda_vm::{self as vm, Event, Kill, Lookup, Thread, Value as Raw, Vm};

use crate::values::convert::Token;
use crate::values::convert::multi::Slots;
use crate::{
    Cx, Error, ErrorKind, FromLuaMulti, IntoLua, IntoLuaMulti, Result, Traceback, Value, panics,
};

impl Error {
    /// The error of a script that a limit has stopped.
    pub(crate) fn killed(kill: Kill) -> Self {
        let kind = match kill {
            Kill::Fuel => ErrorKind::Fuel,
            Kill::Deadline => ErrorKind::Deadline,
            Kill::Interrupt => ErrorKind::Interrupted,
            Kill::Host => ErrorKind::Host,
        };
        Self::new(kind, kill.to_string())
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, ciranda_scheduler::CANCELLED)
    }

    /// The error of an allocation that the memory limit, or the system, has refused.
    pub fn out_of_memory() -> Self {
        Self::new(ErrorKind::Memory, "not enough memory")
    }

    pub(crate) fn as_kill(&self) -> Option<Kill> {
        match self.kind() {
            ErrorKind::Fuel => Some(Kill::Fuel),
            ErrorKind::Deadline => Some(Kill::Deadline),
            ErrorKind::Interrupted => Some(Kill::Interrupt),
            _ => None,
        }
    }
}

impl Cx {
    /// Turns the result of a VM operation into the host's.
    #[inline]
    pub(crate) fn check<T>(&mut self, result: vm::Result<T>) -> Result<T> {
        result.map_err(|error| self.caught(error))
    }

    #[inline]
    pub(crate) fn push(&mut self, value: impl Into<Raw>) -> Result<()> {
        let value = value.into();
        self.vm().push(value).or_else(|error| self.push_again(value, error))
    }

    #[cold]
    fn push_again(&mut self, value: Raw, error: vm::Error) -> Result<()> {
        let anchor = self.vm().anchor(value);
        let pushed = self.retry(error, &mut |vm| vm.push(value));
        self.vm().release(anchor);
        pushed
    }

    /// Runs `body` and then drops the slots that it pushed.
    #[inline]
    pub(crate) fn scoped<T>(&mut self, body: impl FnOnce(&mut Cx) -> Result<T>) -> Result<T> {
        /// A host that catches panics must not run out of stack for it.
        struct Scope<'a>(&'a mut Cx, usize);
        impl Drop for Scope<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.vm().truncate(self.1);
            }
        }
        let top = self.vm().top();
        body(Scope(self, top).0)
    }

    /// Runs an operation that allocates, after a safe point.
    #[inline]
    pub(crate) fn allocate<T>(&mut self, make: impl FnMut(&mut Vm) -> vm::Result<T>) -> Result<T> {
        let reached = self.with_loans(Vm::safe_point);
        self.check(reached)?;
        self.attempt(make)
    }

    /// Runs an operation, and once more after a full collection if it runs out of memory.
    #[inline]
    pub(crate) fn attempt<T>(
        &mut self,
        mut operation: impl FnMut(&mut Vm) -> vm::Result<T>,
    ) -> Result<T> {
        operation(self.vm()).or_else(|error| self.retry(error, &mut operation))
    }

    #[cold]
    fn retry<T>(
        &mut self,
        error: vm::Error,
        operation: &mut dyn FnMut(&mut Vm) -> vm::Result<T>,
    ) -> Result<T> {
        if !matches!(error.kind(), vm::ErrorKind::Memory) {
            return Err(self.caught(error));
        }
        self.collect_garbage()?;
        let result = operation(self.vm());
        self.check(result)
    }

    /// Does what the host's dropped handles have left to do. Called before running Lua code.
    #[inline]
    pub(crate) fn enter(&mut self) {
        self.release_roots();
        if self.state().inbox.has_messages() && !self.is_nested() {
            self.read_inbox();
        }
        if self.state().has_entry_checks.get() {
            self.check_entry();
        }
    }

    #[cold]
    pub(crate) fn read_inbox(&mut self) {
        self.with_loans(ciranda_scheduler::read_inbox);
        panics::resume();
    }

    #[inline(never)]
    fn check_entry(&mut self) {
        if !self.is_nested() {
            self.forget_causes();
            self.state().has_entry_checks.set(self.state().watches_time.get());
        }
        // The VM then asks the watchdog before it runs anything.
        if self.vm().call_context().is_some() || self.state().due_kill().is_some() {
            self.vm().poll_soon();
        }
    }

    /// Runs Lua code, then goes on with any panic of the host's that it met.
    #[inline]
    pub(crate) fn run_lua<T>(&mut self, run: impl FnOnce(&mut Vm) -> vm::Result<T>) -> Result<T> {
        let result = self.with_loans(run);
        let value = self.check(result)?;
        panics::resume();
        Ok(value)
    }

    /// Pushes a function and its arguments, and returns the number of arguments.
    #[inline]
    pub(crate) fn push_call(&mut self, function: Raw, args: impl IntoLuaMulti) -> Result<usize> {
        if let Some(count) = args.try_push_call(self.vm(), function, Token) {
            return Ok(count);
        }
        self.push(function)?;
        let below = self.vm().top();
        args.push_all(self, Token)?;
        Ok(self.vm().top() - below)
    }

    /// Calls a function, and leaves its results in the top slots.
    #[inline]
    pub(crate) fn call_raw(&mut self, function: Raw, args: impl IntoLuaMulti) -> Result<Slots> {
        let base = self.vm().top();
        let count = self.push_call(function, args)?;
        self.enter();
        let count = self.run_lua(
            #[inline(always)]
            |vm| vm.call_inline(count),
        )?;
        Ok(Slots::results_above(base, count))
    }

    #[inline]
    pub(crate) fn call_value<R: FromLuaMulti>(
        &mut self,
        function: Raw,
        args: impl IntoLuaMulti,
    ) -> Result<R> {
        self.scoped(|cx| {
            let results = cx.call_raw(function, args)?;
            R::from_slots(cx, results)
        })
    }

    /// Finishes an operation, calling its metamethod if it has one.
    #[inline]
    pub(crate) fn resolve(&mut self, lookup: Lookup<Raw>) -> Result<Raw> {
        match lookup {
            Lookup::Ready(value) => Ok(value),
            Lookup::Deferred(call) => {
                self.check_entry();
                self.run_lua(|vm| vm.call_meta(call))
            }
        }
    }

    /// The host's form of an error that the VM has just returned.
    #[cold]
    pub(crate) fn caught(&mut self, error: vm::Error) -> Error {
        if let &vm::ErrorKind::Killed(kill) = error.kind()
            && !self.is_nested()
        {
            self.end_killed_call(kill);
        }
        let error = self.describe(error);
        panics::resume();
        error
    }

    /// As [`Cx::caught`], for an error that does not end the host's call.
    pub(crate) fn describe(&mut self, error: vm::Error) -> Error {
        let threads = self.vm().take_tracebacks();
        let mut error = match error.kind() {
            vm::ErrorKind::Memory => Error::out_of_memory(),
            vm::ErrorKind::Killed(kill) => Error::killed(*kill),
            _ => {
                let thread = error.thread().unwrap_or(self.vm().current_thread());
                let value = self.vm().error_value(error);
                self.thrown_in(thread, value)
            }
        };
        error.0.origin = Some(self.state().address());
        if !threads.is_empty() {
            error.0.traceback.get_or_insert_with(|| Traceback::joined(&threads));
        }
        error
    }

    /// The error for a value that Lua code threw in the running thread.
    pub(crate) fn thrown(&mut self, value: Raw) -> Error {
        self.thrown_in(self.vm_ref().current_thread(), value)
    }

    /// The error for a value that Lua code threw, and that has come out of `thread`.
    pub(crate) fn thrown_in(&mut self, thread: Thread, value: Raw) -> Error {
        if let Some(mut error) = self.error_in_object(value) {
            error.0.value = Some(Value::of(self, value));
            return error;
        }
        let mut error = Error::from_value(Value::of(self, value));
        self.restore_cause(&mut error, value, thread);
        let vm = self.vm();
        if value.as_str().is_none()
            && let Some(handler) = vm.metamethod(value, Event::ToString)
        {
            // Not through `call_value`: an error here could have a `__tostring` of its own.
            let top = vm.top();
            let pushed = vm.push(handler).and_then(|()| vm.push(value));
            if pushed.and_then(|()| self.with_loans(|vm| vm.call(1))).is_ok()
                && let Some(text) = self.vm().slot(top + 1).as_str()
            {
                error.0.message = String::from_utf8_lossy(text.as_bytes()).into_owned();
            }
            self.vm().take_tracebacks();
            self.vm().truncate(top);
        }
        error
    }

    /// The VM's form of an error that a host function returns.
    #[cold]
    pub(crate) fn raise(&mut self, mut error: Error) -> vm::Error {
        if error.0.origin == Some(self.state().address()) {
            if let Some(kill) = error.as_kill() {
                return vm::Error::kill(kill);
            } else if error.kind() == ErrorKind::Memory {
                return vm::Error::memory();
            }
        } else if error.as_kill().is_some() {
            // Another VM's limit is an ordinary failure here.
            let source: Box<dyn std::error::Error + Send + Sync> = Box::new(error.clone());
            error.0.source = Some(source.into());
            error.0.kind = ErrorKind::Host;
        }
        let value = self.value_of(&error, vm::Error::message);
        let path = self.vm().error_path();
        self.keep_cause(error, value, &path);
        vm::Error::value(value)
    }

    /// The value that scripts would see for `error`, with no position. It is not rooted.
    pub(crate) fn error_value(&mut self, error: &Error) -> Raw {
        self.value_of(error, vm::Error::plain)
    }

    fn value_of(&mut self, error: &Error, from_text: fn(String) -> vm::Error) -> Raw {
        let value = match error.0.fields {
            Some(_) if !self.is_object_for(error) => error.clone().into_raw(self, Token).ok(),
            _ => error.value().and_then(|value| value.raw(self).ok()),
        };
        value.unwrap_or_else(|| self.vm().error_value(from_text(error.to_string())))
    }

    /// The error for a value of the wrong type, in Lua's own words.
    #[cold]
    pub(crate) fn mismatch(&self, expected: &str, found: Raw) -> Error {
        Error::conversion(format!("{expected} expected, got {}", self.vm_ref().type_name(found)))
    }
}
