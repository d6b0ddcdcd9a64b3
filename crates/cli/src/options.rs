//! The command line.
//!
//! Its grammar is that of `lua`: options end at the script, short ones do not cluster, and `-e`,
//! `-l` and `-W` take effect in the order given.

use std::time::Duration;

use crate::jit::JitOptions;
use crate::tools::{ToolOptions, output_path};

pub const HELP: &str = "\
Available options are:
  -e stat            execute string 'stat'
  -i                 enter interactive mode after executing 'script'
  -l mod             require library 'mod' into global 'mod'
  -l g=mod           require library 'mod' into global 'g'
  -v                 show version information
  -E                 ignore environment variables
  -W                 turn warnings on
  --                 stop handling options
  -                  stop handling options and execute stdin
  --list             show the bytecode instead of running it
  --sandbox          no files, processes, environment, debug library or binary chunks
  --max-memory SIZE  limit the script's memory, such as 64M
  --timeout SECONDS  stop the script after this long
  --virtual-time     when every task is asleep, jump the clock to the next timer
  --yield-anywhere   let coroutines yield where Lua 5.4 refuses, such as in table.sort
  --jit MODE         compile hot code to machine code: on, off or eager
  --jit-log          report what is compiled, and why the rest is not
  --jit-log=ir       the same, with the compiler's IR
  --jit-perf-map     name compiled code for perf
  --dap              be a debug adapter, on stdin and stdout
  --profile FILE     write where the time goes: .svg, .json or folded stacks
  --profile-memory FILE  the same for allocations
  --heap-summary FILE    write what holds the memory, when there is most
  --coverage FILE    write which lines have run, in lcov's format
  --help             show this help
  --version          show the version of Ciranda
";

/// What the command is asked to do.
pub enum Request<'a> {
    Run(Options<'a>),
    /// To be a debug adapter, or the process that one has started.
    Debug {
        is_debuggee: bool,
    },
    Help,
    Version,
}

/// Something to do before the script.
pub enum Action<'a> {
    Execute(&'a [u8]),
    Require { global: &'a [u8], module: &'a [u8] },
    TurnOnWarnings,
}

/// The main script.
#[derive(Clone, Copy)]
pub struct Script<'a> {
    /// Its place among the words of the command line.
    pub position: usize,
    /// `None` for standard input.
    pub path: Option<&'a [u8]>,
}

#[derive(Default)]
pub struct Options<'a> {
    pub actions: Vec<Action<'a>>,
    pub script: Option<Script<'a>>,
    pub interactive: bool,
    pub show_banner: bool,
    pub ignore_environment: bool,
    pub list: bool,
    pub sandbox: bool,
    pub max_memory: Option<usize>,
    pub timeout: Option<Duration>,
    pub virtual_time: bool,
    pub yield_anywhere: bool,
    pub jit: JitOptions,
    pub tools: ToolOptions,
}

impl<'a> Options<'a> {
    /// Reads the words of the command line, the first of which is the command's own name.
    pub fn parse(words: &'a [Vec<u8>]) -> Result<Request<'a>, String> {
        let (mut options, mut is_debuggee) = (Self::default(), None);
        let mut words = words.iter().map(Vec::as_slice).enumerate().skip(1);
        while let Some((position, word)) = words.next() {
            let (name, attached) = split_value(word);
            let mut value = || {
                let next =
                    || words.next().map(|(_, word)| word).filter(|word| !word.starts_with(b"-"));
                attached
                    .or_else(next)
                    .ok_or_else(|| format!("'{}' needs argument", name.escape_ascii()))
            };
            match (name, attached) {
                (b"-e", _) => options.actions.push(Action::Execute(value()?)),
                (b"-l", _) => options.actions.push(Action::require(value()?)),
                (b"-W", _) => options.actions.push(Action::TurnOnWarnings),
                (b"-i", _) => (options.interactive, options.show_banner) = (true, true),
                (b"-v", _) => options.show_banner = true,
                (b"-E", _) => options.ignore_environment = true,
                (b"--max-memory", _) => options.max_memory = Some(parse_size(value()?)?),
                (b"--timeout", _) => options.timeout = Some(parse_seconds(value()?)?),
                (b"--jit", _) => options.jit.choose("'--jit'", value()?)?,
                (b"--jit-log", None) => options.jit.logs = true,
                (b"--jit-log", Some(b"ir")) => {
                    (options.jit.logs, options.jit.lists_ir) = (true, true)
                }
                (b"--jit-perf-map", None) => options.jit.perf_map = true,
                (b"--list", None) => options.list = true,
                (b"--sandbox", None) => {
                    (options.sandbox, options.ignore_environment) = (true, true)
                }
                (b"--virtual-time", None) => options.virtual_time = true,
                (b"--yield-anywhere", None) => options.yield_anywhere = true,
                (b"--profile", _) => options.tools.profile = Some(output_path(name, value()?)?),
                (b"--profile-memory", _) => {
                    options.tools.memory_profile = Some(output_path(name, value()?)?)
                }
                (b"--heap-summary", _) => {
                    options.tools.heap_summary = Some(output_path(name, value()?)?)
                }
                (b"--coverage", _) => options.tools.coverage = Some(output_path(name, value()?)?),
                (b"--dap", None | Some(b"debuggee")) => is_debuggee = Some(attached.is_some()),
                (b"--help", None) => return Ok(Request::Help),
                (b"--version", None) => return Ok(Request::Version),
                (b"--", None) => {
                    options.script =
                        words.next().map(|(position, path)| Script { position, path: Some(path) });
                    break;
                }
                ([b'-', _, ..], _) => {
                    return Err(format!("unrecognized option '{}'", String::from_utf8_lossy(word)));
                }
                _ => {
                    options.script =
                        Some(Script { position, path: (word != b"-").then_some(word) });
                    break;
                }
            }
        }
        if !options.ignore_environment {
            options.jit.read_environment()?;
        }
        match is_debuggee {
            None => Ok(Request::Run(options)),
            Some(_) if options.script.is_some() || options.interactive => {
                Err("with '--dap', the editor says what to run".into())
            }
            Some(is_debuggee) => Ok(Request::Debug { is_debuggee }),
        }
    }

    /// Whether the command line leaves it to standard input to say what to run.
    pub fn is_idle(&self) -> bool {
        let executes = self.actions.iter().any(|action| matches!(action, Action::Execute(_)));
        self.script.is_none() && !executes && !self.show_banner
    }
}

impl<'a> Action<'a> {
    /// `g=mod`, or `mod`, whose global drops any `-version` suffix.
    fn require(word: &'a [u8]) -> Self {
        match split_at_byte(word, b'=') {
            (global, Some(module)) => Self::Require { global, module },
            _ => Self::Require { global: split_at_byte(word, b'-').0, module: word },
        }
    }
}

fn split_at_byte(word: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    match word.iter().position(|&byte| byte == separator) {
        Some(at) => (&word[..at], Some(&word[at + 1..])),
        None => (word, None),
    }
}

/// Separates an option from a value in the same word: `-evalue` or `--name=value`.
fn split_value(word: &[u8]) -> (&[u8], Option<&[u8]>) {
    match word {
        [b'-', b'e' | b'l', _, ..] => (&word[..2], Some(&word[2..])),
        [b'-', b'-', ..] => split_at_byte(word, b'='),
        _ => (word, None),
    }
}

/// Bytes, or a number with `K`, `M` or `G`, each 1024 times the last.
fn parse_size(word: &[u8]) -> Result<usize, String> {
    let text = String::from_utf8_lossy(word);
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: Option<u32> = match unit.to_ascii_uppercase().as_str() {
        "" | "B" => Some(1),
        "K" | "KB" | "KIB" => Some(1 << 10),
        "M" | "MB" | "MIB" => Some(1 << 20),
        "G" | "GB" | "GIB" => Some(1 << 30),
        _ => None,
    };
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(scale)
        .map(|(number, scale)| number * f64::from(scale));
    let bytes = bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as usize);
    bytes.ok_or_else(|| format!("'--max-memory' needs a size such as 64M, not '{text}'"))
}

fn parse_seconds(word: &[u8]) -> Result<Duration, String> {
    let text = String::from_utf8_lossy(word);
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = duration.filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| format!("'--timeout' needs a positive number of seconds, not '{text}'"))
}
