//! One run of the command: `LUA_INIT`, the options in order, the script, and the REPL.

use std::env;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use ciranda_bytecode::disassemble;
use ciranda_stdlib::support::is_text;
use ciranda_stdlib::{LoadError, Mode, file_chunk, read_chunk_file};
use ciranda_vm::{Error, ErrorKind, Event, Kill, Lookup, Value};

use crate::console::{write_error, write_output};
use crate::engine::Engine;
use crate::options::{Action, Options};
use crate::report::{Failure, Reporter};
use crate::stop::{self, Timer};
use crate::{BANNER, repl};

/// The first of these that is set holds code to run first, or `@` and the name of a file.
const INIT_VARIABLES: [&str; 2] = ["LUA_INIT_5_4", "LUA_INIT"];

pub struct Session<'a> {
    pub engine: Engine,
    pub options: &'a Options<'a>,
    pub reporter: Reporter,
    pub timer: Option<Timer>,
}

impl<'a> Session<'a> {
    /// Does all that the command line asks. `words` are the whole of it.
    pub fn run(program: &str, options: &'a Options<'a>, words: &[Vec<u8>]) -> ExitCode {
        let mut session = match Self::new(program, options) {
            Ok(session) => session,
            Err(problem) => {
                write_error(format!("{program}: cannot start: {problem}\n").as_bytes());
                return ExitCode::FAILURE;
            }
        };
        let outcome = session.run_all(words);
        if let Err(error) = outcome {
            session.report(&format!("{program}: "), error);
            session.engine.close();
            return ExitCode::FAILURE;
        }
        let is_clean = session.engine.close();
        // A finaliser that was stopped has nobody to raise its error to.
        match stop::reason() {
            Some(kill) => {
                write_error(format!("{program}: {}\n", describe_kill(kill, options)).as_bytes());
                ExitCode::FAILURE
            }
            None if is_clean => ExitCode::SUCCESS,
            None => ExitCode::FAILURE,
        }
    }

    fn new(program: &str, options: &'a Options<'a>) -> io::Result<Self> {
        stop::catch_interrupts()?;
        let last_words = || format!("{program}: {}\n", describe_kill(Kill::Deadline, options));
        let timer = options.timeout.map(|limit| Timer::start(limit, last_words())).transpose()?;
        let engine = Engine::new(program, options).map_err(|_| io::ErrorKind::OutOfMemory)?;
        Ok(Self { engine, options, reporter: Reporter::new(!options.sandbox), timer })
    }

    fn run_all(&mut self, words: &[Vec<u8>]) -> Result<(), LoadError> {
        let options = self.options;
        if options.show_banner {
            write_output(BANNER.as_bytes());
        }
        ciranda_stdlib::find_modules_by_file_name(self.engine.vm());
        self.set_arg(words)?;
        if !options.ignore_environment && !options.list {
            self.run_init()?;
        }
        for action in &options.actions {
            match *action {
                Action::Execute(code) => self.run_chunk(b"=(command line)", code, false)?,
                Action::Require { .. } if options.list => {}
                Action::Require { global, module } => self.require(global, module)?,
                Action::TurnOnWarnings => ciranda_stdlib::report_warnings(self.engine.vm(), true),
            }
        }
        if let Some(script) = options.script {
            self.run_file(script.path, true)?;
        }
        if options.interactive {
            return Ok(repl::run(self)?);
        } else if options.is_idle() && io::stdin().is_terminal() && !options.list {
            write_output(BANNER.as_bytes());
            return Ok(repl::run(self)?);
        } else if options.is_idle() {
            self.run_file(None, false)?;
        }
        Ok(self.engine.finish()?)
    }

    /// Sets `arg`, with the script at index 0, or the command if there is no script.
    fn set_arg(&mut self, words: &[Vec<u8>]) -> Result<(), Error> {
        let vm = self.engine.vm();
        let script = self.options.script.map_or(0, |script| script.position);
        let table = vm.table(words.len().saturating_sub(script + 1), script + 1)?;
        for (index, word) in (-(script as i64)..).zip(words) {
            let word = vm.string(word)?;
            vm.raw_set_int(table, index, word.into())?;
        }
        vm.raw_set_field(vm.globals(), "arg", table)
    }

    fn run_init(&mut self) -> Result<(), LoadError> {
        let found = INIT_VARIABLES.into_iter().find_map(|name| Some((name, env::var_os(name)?)));
        let Some((name, value)) = found else { return Ok(()) };
        match value.as_encoded_bytes() {
            [b'@', path @ ..] => self.run_file(Some(path), false),
            code => self.run_chunk(format!("={name}").as_bytes(), code, false),
        }
    }

    fn run_file(&mut self, path: Option<&[u8]>, pass_arg: bool) -> Result<(), LoadError> {
        let (name, contents) = read_chunk_file(self.engine.vm(), path)?;
        self.run_chunk(&name, file_chunk(&contents), pass_arg)
    }

    /// Runs or lists a chunk. With `pass_arg`, the items of `arg` are its arguments.
    fn run_chunk(&mut self, name: &[u8], source: &[u8], pass_arg: bool) -> Result<(), LoadError> {
        self.reporter.remember(name, source);
        let vm = self.engine.vm();
        let mode = if self.options.sandbox { Mode::TEXT } else { Mode::ANY };
        if self.options.list {
            let chunk = ciranda_stdlib::compile(vm, source, name, mode, None)?;
            write_output(disassemble(chunk.chunk()).as_bytes());
            return Ok(());
        }
        let env = vm.globals().into();
        let function = ciranda_stdlib::load(vm, source, name, mode, env)?;
        vm.truncate(0);
        vm.push(function)?;
        if pass_arg {
            let arg = vm.raw_get_field(vm.globals(), "arg").as_table();
            let arg = arg.ok_or_else(|| Error::plain("'arg' is not a table"))?;
            for index in 1..=vm.raw_len(arg) {
                vm.push(vm.raw_get_int(arg, index))?;
            }
        }
        let arguments = vm.top() - 1;
        self.engine.run(arguments)?;
        self.engine.vm().truncate(0);
        Ok(())
    }

    /// `global = require(module)`
    fn require(&mut self, global: &[u8], module: &[u8]) -> Result<(), Error> {
        let require = self.global("require");
        let module = self.engine.vm().string(module)?;
        let value = self.call(require, module.into())?;
        let vm = self.engine.vm();
        let key = vm.string(global)?;
        match vm.set_index(vm.globals().into(), key.into(), value)? {
            Lookup::Ready(()) => Ok(()),
            Lookup::Deferred(handler) => vm.call_meta(handler).map(drop),
        }
    }

    /// A global, read raw so that a strict `_G` has nothing to object to.
    pub fn global(&mut self, name: &str) -> Value {
        let vm = self.engine.vm();
        vm.raw_get_field(vm.globals(), name)
    }

    /// The first result of `function(argument)`, which lasts until the next safe point.
    fn call(&mut self, function: Value, argument: Value) -> Result<Value, Error> {
        let vm = self.engine.vm();
        let base = vm.top();
        vm.push(function).and_then(|()| vm.push(argument))?;
        self.engine.run(1)?;
        let vm = self.engine.vm();
        let result = vm.slot(base + 1);
        vm.truncate(base);
        Ok(result)
    }

    /// What the `__tostring` of `value` gives, if it has one that gives a string.
    pub fn custom_text(&mut self, value: Value) -> Result<Option<Vec<u8>>, Error> {
        let Some(handler) = self.engine.vm().metamethod(value, Event::ToString) else {
            return Ok(None);
        };
        let result = self.call(handler, value)?;
        Ok(result.as_str().map(|text| text.as_bytes().to_vec()))
    }

    /// The text of a string or a number.
    fn text_of(&mut self, value: Value) -> Result<Option<Vec<u8>>, Error> {
        if !is_text(value) {
            return Ok(None);
        }
        Ok(Some(ciranda_stdlib::plain_text(self.engine.vm(), value)?.as_bytes().to_vec()))
    }

    /// Shows an error that has just been returned, after `prefix`.
    pub fn report(&mut self, prefix: &str, error: LoadError) {
        let failure = match error {
            LoadError::Syntax(error) => Failure::Syntax(error),
            LoadError::Refused(message) => Failure::Runtime { message, tracebacks: Vec::new() },
            LoadError::Stopped(error) => self.explain(error),
        };
        self.reporter.report(prefix, &failure);
        self.engine.vm().truncate(0);
    }

    /// Puts an error into words.
    pub fn explain(&mut self, error: Error) -> Failure {
        let mut tracebacks = self.engine.take_tracebacks();
        stop::forget_interrupt();
        let message = match *error.kind() {
            ErrorKind::Killed(kill) => describe_kill(kill, self.options).into(),
            ErrorKind::Memory => b"not enough memory".into(),
            _ => {
                let value = self.engine.vm().error_value(error);
                let fallback = format!("(error object is a {} value)", value.type_name());
                match self.text_of(value) {
                    Ok(Some(text)) => text,
                    _ => match self.custom_text(value) {
                        Ok(Some(text)) => {
                            // An object that describes itself has said all that it wants to.
                            tracebacks.clear();
                            text
                        }
                        _ => fallback.into(),
                    },
                }
            }
        };
        Failure::Runtime { message, tracebacks }
    }
}

fn describe_kill(kill: Kill, options: &Options) -> String {
    match (kill, options.timeout) {
        (Kill::Deadline, Some(limit)) => {
            format!("{kill}: the timeout is {} s", limit.as_secs_f64())
        }
        _ => kill.to_string(),
    }
}
