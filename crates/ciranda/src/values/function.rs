//! Functions: loading chunks and calling them.

use ciranda_stdlib::Mode;
use ciranda_vm::{Native, Then, Value as Raw};

use crate::values::root::{Root, handle};
use crate::{Cx, Error, ErrorKind, FromLuaMulti, IntoLuaMulti, Result, Table};

/// A handle to a function, written in Lua or in Rust.
///
/// ```
/// # use ciranda::{Function, Lua};
/// let mut lua = Lua::new()?;
/// let divide: Function = lua.eval("function(a, b) return a // b, a % b end")?;
/// assert_eq!(divide.call::<(i64, i64)>(&mut lua, (17, 5))?, (3, 2));
/// # Ok::<(), ciranda::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function(Root);

handle!(Function, ciranda_vm::Function, as_function, "function");

impl Function {
    /// Calls the function and waits for it to return.
    ///
    /// The limits apply, but the call cannot await or be preempted. For that, make it a task with
    /// [`Cx::task`] or [`Cx::spawn`], or use [`AsyncCx::call`](crate::AsyncCx::call).
    #[inline]
    pub fn call<R: FromLuaMulti>(&self, cx: &mut Cx, args: impl IntoLuaMulti) -> Result<R> {
        cx.call_value(self.0.get(cx)?, args)
    }

    /// Makes a function that calls this one with `args` first, and then its own arguments.
    ///
    /// This is how a host function holds Lua values. The collector traces them, so unlike a handle
    /// that a closure captures, they may lead back to the function.
    ///
    /// ```
    /// # use ciranda::{Cx, Lua, Table};
    /// let mut lua = Lua::new()?;
    /// let inbox = lua.table()?;
    /// let send = lua.function("send", |cx: &mut Cx, inbox: Table, text: &str| inbox.push(cx, text))?;
    /// send.bind(&mut lua, &inbox)?.call::<()>(&mut lua, "hello")?;
    /// assert_eq!(inbox.get::<String>(&mut lua, 1)?, "hello");
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn bind(&self, cx: &mut Cx, args: impl IntoLuaMulti) -> Result<Function> {
        cx.scoped(|cx| {
            let first = cx.vm().top() + 1;
            let count = 1 + cx.push_call(self.0.get(cx)?, args)?;
            let values = cx.allocate(|vm| vm.userdata((), count))?;
            let vm = cx.vm();
            (0..count).for_each(|n| _ = vm.set_userdata_slot(values, n, vm.slot(first + n)));
            cx.push(values)?;
            let bound = cx.attempt(|vm| vm.native_closure(&BOUND, &[values.into()]))?;
            Ok(Self::rooted(cx, bound))
        })
    }

    /// Where a Lua function is written. `None` for any other.
    pub fn source(&self, cx: &Cx) -> Result<Option<Source>> {
        let function = self.raw(cx)?;
        Ok(function.prototype().map(|prototype| Source {
            chunk: String::from_utf8_lossy(&function.short_source()).into_owned(),
            first_line: prototype.line_defined,
            last_line: prototype.last_line_defined,
        }))
    }

    /// `string.dump`: a Lua function as a binary chunk for [`Cx::load_binary`].
    pub fn dump(&self, cx: &Cx, strip: bool) -> Result<Vec<u8>> {
        let function = self.raw(cx)?;
        let not_lua = || Error::runtime("unable to dump given function");
        let (prototype, source) = (function.prototype().ok_or_else(not_lua)?, function.source());
        let source = source.as_ref().map(ciranda_vm::Str::as_bytes);
        Ok(ciranda_bytecode::chunk::write(source, prototype, strip))
    }
}

/// Where a Lua function is written. See [`Function::source`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// The chunk's name as messages show it.
    pub chunk: String,
    /// The line of `function`, or 0 for a main chunk.
    pub first_line: u32,
    /// The line of its `end`, or 0 for a main chunk.
    pub last_line: u32,
}

/// The result of [`Function::bind`]. The slots of its upvalue hold the function and the values.
static BOUND: Native = Native::new("bound", |call| {
    let values = call.upvalue(0).as_userdata().expect("made by `Function::bind`");
    let (bound, given) = (values.slot_count(), call.top());
    call.set_top(bound + given)?;
    call.charge(bound / 8);
    for n in (1..=bound + given).rev() {
        let value = values.slot(n - 1).unwrap_or_else(|| call.slot(n - bound));
        call.set_slot(n, value);
    }
    call.commit();
    call.request_from(1, Then::RETURN)
})
.opaque();

impl Cx {
    /// Compiles source text. Messages and tracebacks call the chunk `name`.
    ///
    /// As in Lua, `@` marks the name of a file, and `=` any other name. With neither, it is a file's.
    pub fn load(&mut self, name: &str, source: impl AsRef<[u8]>) -> Result<Function> {
        let globals = self.vm().globals();
        self.load_chunk(globals.into(), name, source.as_ref(), Mode::TEXT)
    }

    /// Compiles source text whose global variables are the fields of `environment`.
    ///
    /// See also [`Cx::isolated_environment`].
    pub fn load_in(
        &mut self,
        environment: &Table,
        name: &str,
        source: impl AsRef<[u8]>,
    ) -> Result<Function> {
        self.load_chunk(environment.raw(self)?.into(), name, source.as_ref(), Mode::TEXT)
    }

    /// Loads a binary chunk, such as `string.dump` makes. It is verified first.
    pub fn load_binary(&mut self, name: &str, chunk: &[u8]) -> Result<Function> {
        let globals = self.vm().globals();
        self.load_chunk(globals.into(), name, chunk, Mode::BINARY)
    }

    /// Runs an expression or a chunk, and returns its values.
    ///
    /// ```
    /// # let mut lua = ciranda::Lua::new()?;
    /// lua.eval::<()>("function square(x) return x * x end")?;
    /// assert_eq!(lua.eval::<i64>("square(12)")?, 144);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn eval<R: FromLuaMulti>(&mut self, source: impl AsRef<[u8]>) -> Result<R> {
        const NAME: &str = "eval";
        let source = source.as_ref();
        let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
        // As a chunk, its first line would be skipped, and with it any mistake there.
        let is_length = source.starts_with(b"#") && !source.starts_with(b"#!");
        let function = match self.load(NAME, [b"return ", source].concat()) {
            Err(error) if error.kind() == ErrorKind::Syntax && !is_length => {
                self.load(NAME, source)
            }
            expression => expression,
        };
        function?.call(self, ())
    }

    fn load_chunk(&mut self, env: Raw, name: &str, code: &[u8], mode: Mode) -> Result<Function> {
        let name = if name.starts_with(['@', '=']) { name.into() } else { format!("@{name}") };
        self.release_roots();
        let code = ciranda_stdlib::file_chunk(code);
        let loaded =
            self.allocate(|vm| match ciranda_stdlib::load(vm, code, name.as_bytes(), mode, env) {
                Ok(function) => Ok(Ok(function)),
                Err(error) => error.into_message().map(Err),
            })?;
        match loaded {
            Ok(function) => Ok(Function::rooted(self, function)),
            Err(message) => Err(Error::new(ErrorKind::Syntax, String::from_utf8_lossy(&message))),
        }
    }
}
