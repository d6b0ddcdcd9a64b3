//! One run of the command: `LUA_INIT`, the options in order, the script, and the REPL.

use std::env;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ciranda::syntax::{self, SyntaxError};
use ciranda::{Bytes, Error, ErrorKind, Interrupt, Lua, Result, Value, Variadic, standalone};
use ciranda_tools::{Launch, Profiler};

use crate::console::{write_error, write_output};
use crate::options::{Action, Options};
use crate::report::{Failure, Reporter};
use crate::stop::{self, Watchdog};
use crate::{BANNER, engine, repl, tools};

/// How long `__close` handlers may wait once the script has been told to end.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(1);
/// The first of these that is set holds code to run first, or `@` and the name of a file.
const INIT_VARIABLES: [&str; 2] = ["LUA_INIT_5_4", "LUA_INIT"];

pub struct Session<'a> {
    pub lua: Lua,
    pub reporter: Reporter,
    options: &'a Options<'a>,
    interrupt: &'static Interrupt,
    watchdog: Option<Watchdog>,
    memory_profiler: Option<Profiler>,
}

impl<'a> Session<'a> {
    /// Does all that the command line asks. `words` are the whole of it.
    pub fn run(
        program: &str,
        options: &'a Options<'a>,
        words: &[Vec<u8>],
        launch: Option<Launch>,
    ) -> ExitCode {
        let mut session = match Self::new(program, options, launch) {
            Ok(session) => session,
            Err(problem) => {
                write_error(format!("{program}: cannot start: {problem}\n").as_bytes());
                return ExitCode::FAILURE;
            }
        };
        let outcome = session.run_all(words);
        let has_failed =
            outcome.map_err(|error| session.report(&format!("{program}: "), &error)).is_err();

        let Self { mut lua, interrupt, watchdog, memory_profiler, .. } = session;
        memory_profiler.map(|profiler| profiler.stop(&mut lua));
        let (left, closing) = (lua.time_left(), Instant::now());
        if let Some((watchdog, left)) = watchdog.as_ref().zip(left) {
            watchdog.expect_end_in(left.saturating_add(CLEANUP_TIMEOUT));
        }
        let is_clean = engine::close(lua);
        // A finaliser that was stopped has nobody to raise its error to.
        let stopped = match left.is_some_and(|left| closing.elapsed() >= left) {
            _ if interrupt.is_triggered() => Some("interrupted!".to_owned()),
            is_late => is_late.then(|| describe_timeout(options)),
        };
        match stopped.filter(|_| !has_failed) {
            Some(reason) => write_error(format!("{program}: {reason}\n").as_bytes()),
            None if is_clean && !has_failed => return ExitCode::SUCCESS,
            None => {}
        }
        ExitCode::FAILURE
    }

    fn new(program: &str, options: &'a Options<'a>, launch: Option<Launch>) -> io::Result<Self> {
        let mut lua =
            engine::new_state(program, options).map_err(|_| io::ErrorKind::OutOfMemory)?;
        lua.set_cleanup_timeout(CLEANUP_TIMEOUT);
        let interrupt = stop::catch_interrupts(&mut lua)?;
        let last_words = |_| format!("{program}: {}\n", describe_timeout(options));
        // The watchdog would count the time that a debugger stops the script for.
        let timeout = options.timeout.filter(|_| launch.is_none());
        let watchdog = timeout.map(last_words).map(Watchdog::start).transpose()?;
        let memory_profiler = tools::start(&mut lua, program, &options.tools)?;
        #[cfg(unix)]
        launch.map(|launch| launch.attach(&mut lua, crate::dap::end_debuggee)).transpose()?;
        let reporter = Reporter::new(!options.sandbox);
        let mut session = Self { lua, reporter, options, interrupt, watchdog, memory_profiler };
        session.start_clock();
        Ok(session)
    }

    /// Gives what runs next the whole timeout, and no Ctrl-C that was meant for something else.
    pub fn start_clock(&mut self) {
        self.interrupt.clear();
        self.set_timeout(self.options.timeout);
    }

    /// Stops counting toward the timeout, until [`Session::start_clock`].
    pub fn stop_clock(&mut self) {
        self.set_timeout(None);
    }

    fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.lua.set_timeout(timeout);
        self.watchdog.iter().for_each(|it| it.expect_end_in(timeout.unwrap_or(Duration::MAX)));
    }

    fn run_all(&mut self, words: &[Vec<u8>]) -> Result<()> {
        let options = self.options;
        if options.show_banner {
            write_output(BANNER.as_bytes());
        }
        self.set_arg(words)?;
        if !options.ignore_environment && !options.list {
            self.run_init()?;
        }
        for action in &options.actions {
            match *action {
                Action::Execute(code) => self.run_chunk(b"=(command line)", code, false)?,
                Action::Require { .. } if options.list => {}
                Action::Require { global, module } => self.require(global, module)?,
                Action::TurnOnWarnings => standalone::show_warnings(&mut self.lua),
            }
        }
        if let Some(script) = options.script {
            self.run_file(script.path, true)?;
        }
        if options.interactive {
            return repl::run(self);
        } else if options.is_idle() && io::stdin().is_terminal() && !options.list {
            write_output(BANNER.as_bytes());
            return repl::run(self);
        } else if options.is_idle() {
            self.run_file(None, false)?;
        }
        ciranda_runtime::run(&mut self.lua)
    }

    /// Sets `arg`, with the script at index 0, or the command if there is no script.
    fn set_arg(&mut self, words: &[Vec<u8>]) -> Result<()> {
        let (lua, script) =
            (&mut self.lua, self.options.script.map_or(0, |script| script.position));
        let table = lua.table()?;
        for (index, word) in (-(script as i64)..).zip(words) {
            table.raw_set(lua, index, Bytes(word.clone()))?;
        }
        lua.set("arg", table)
    }

    fn run_init(&mut self) -> Result<()> {
        let found = INIT_VARIABLES.into_iter().find_map(|name| Some((name, env::var_os(name)?)));
        let Some((name, value)) = found else { return Ok(()) };
        match value.as_encoded_bytes() {
            [b'@', path @ ..] => self.run_file(Some(path), false),
            code => self.run_chunk(format!("={name}").as_bytes(), code, false),
        }
    }

    fn run_file(&mut self, path: Option<&[u8]>, pass_arg: bool) -> Result<()> {
        let (name, contents) = standalone::read_script(&mut self.lua, path)?;
        self.run_chunk(&name, syntax::chunk_of_file(&contents), pass_arg)
    }

    /// Runs or lists a chunk. With `pass_arg`, the items of `arg` are its arguments.
    fn run_chunk(&mut self, name: &[u8], source: &[u8], pass_arg: bool) -> Result<()> {
        self.reporter.remember(name, source);
        if self.options.list {
            write_output(standalone::list(&mut self.lua, name, source)?.as_bytes());
            return Ok(());
        }
        let function = standalone::load(&mut self.lua, name, source)?;
        let arguments = if pass_arg { self.script_arguments()? } else { Vec::new() };
        ciranda_runtime::call(&mut self.lua, &function, Variadic(arguments))
    }

    fn script_arguments(&mut self) -> Result<Vec<Value>> {
        let Value::Table(arg) = self.global("arg")? else {
            return Err(Error::runtime("'arg' is not a table"));
        };
        (1..=arg.raw_len(&mut self.lua)?).map(|index| arg.raw_get(&mut self.lua, index)).collect()
    }

    /// `global = require(module)`
    fn require(&mut self, global: &[u8], module: &[u8]) -> Result<()> {
        let require = self.global("require")?;
        let value: Value = standalone::call(&mut self.lua, &require, Bytes::from(module))?;
        self.lua.globals().set(&mut self.lua, Bytes::from(global), value)
    }

    /// A global, read raw so that a strict `_G` has nothing to object to.
    pub fn global(&mut self, name: &str) -> Result<Value> {
        self.lua.globals().raw_get(&mut self.lua, name)
    }

    /// What the `__tostring` of `value` gives, if it has one that gives a string.
    pub fn custom_text(&mut self, value: &Value) -> Result<Option<Vec<u8>>> {
        let handler = self.lua.metafield(value, "__tostring")?;
        if handler.is_nil() {
            return Ok(None);
        }
        match standalone::call(&mut self.lua, &handler, value)? {
            Value::String(text) => Ok(Some(text.0)),
            _ => Ok(None),
        }
    }

    /// Shows an error, after `prefix`.
    pub fn report(&mut self, prefix: &str, error: &Error) {
        let failure = self.explain(error);
        self.reporter.report(prefix, &failure);
    }

    /// Puts an error into words.
    pub fn explain(&mut self, error: &Error) -> Failure {
        if let Some(error) = error.downcast_ref::<SyntaxError>() {
            return Failure::Syntax(error.clone());
        }
        let mut tracebacks: Vec<_> = error.traceback().iter().flat_map(|it| it.threads()).collect();
        let message = match error.value() {
            _ if error.kind() == ErrorKind::Deadline => describe_timeout(self.options).into(),
            Some(Value::String(text)) => text.to_vec(),
            None | Some(Value::Integer(_) | Value::Float(_)) => error.message().into(),
            Some(object) => match self.custom_text(object) {
                Ok(Some(text)) => {
                    // An object that describes itself has said all that it wants to.
                    tracebacks.clear();
                    text
                }
                _ => format!("(error object is a {} value)", object.type_name()).into(),
            },
        };
        Failure::Runtime { message, tracebacks }
    }
}

fn describe_timeout(options: &Options) -> String {
    let seconds = options.timeout.unwrap_or_default().as_secs_f64();
    format!("deadline exceeded: the timeout is {seconds} s")
}
