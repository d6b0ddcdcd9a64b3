//! Functions: loading chunks and calling them.

use ciranda_stdlib::Mode;
use ciranda_vm::Value as Raw;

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
#[derive(Clone, Debug)]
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
}

impl Cx {
    /// Compiles source text. Messages and tracebacks call the chunk `name`.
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
        let name = format!("@{name}");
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
