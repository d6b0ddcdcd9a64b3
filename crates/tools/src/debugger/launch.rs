//! The start of a session in which the client says what to run.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use ciranda::Cx;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value as Json;

use super::session::{Kind, Session};
use super::wire::Outcome;
use super::{spawn, target};

/// The arguments of `launch` and `attach`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Arguments {
    program: PathBuf,
    args: Vec<String>,
    cwd: Option<PathBuf>,
    #[serde(deserialize_with = "variables")]
    env: BTreeMap<String, Option<String>>,
    pub stop_on_entry: bool,
    no_debug: bool,
}

/// Neovim writes an empty table as a list.
fn variables<'a, D: Deserializer<'a>>(
    given: D,
) -> Result<BTreeMap<String, Option<String>>, D::Error> {
    match Json::deserialize(given)? {
        Json::Array(items) if items.is_empty() => Ok(BTreeMap::new()),
        other => serde_json::from_value(other).map_err(de::Error::custom),
    }
}

impl Arguments {
    /// Finds what would keep the program from starting.
    pub fn check(&self) -> Outcome<()> {
        let folder = self.cwd.as_deref().unwrap_or(Path::new("."));
        let is_bad = |(name, value): &(&String, &Option<String>)| {
            name.is_empty()
                || name.contains(['=', '\0'])
                || value.iter().any(|it| it.contains('\0'))
        };
        if self.program.as_os_str().is_empty() {
            return Err("'launch' needs a 'program'".into());
        } else if !folder.is_dir() {
            return Err(format!("'cwd' is not a folder: {}", folder.display()));
        } else if let Some((name, _)) = self.env.iter().find(is_bad) {
            return Err(format!("'env' has a variable that cannot be set: {name:?}"));
        }
        let found = fs::metadata(folder.join(&self.program));
        found.map(drop).map_err(|error| format!("cannot open {}: {error}", self.program.display()))
    }
}

/// What a client has asked a command to run. A host's own scripts need only a
/// [`DebugAdapter`](crate::DebugAdapter).
#[non_exhaustive]
pub struct Launch {
    /// The script, which may be relative to `cwd`.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// The folder to run it in.
    pub cwd: Option<PathBuf>,
    /// The environment variables to set, and those to remove.
    pub env: BTreeMap<String, Option<String>>,
    is_debugged: bool,
    session: Arc<Session>,
    input: Box<dyn BufRead + Send>,
}

impl Launch {
    /// Answers a client until it has sent `launch` and has set its breakpoints. `None` if it leaves
    /// first. It starts no thread.
    pub fn accept(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> io::Result<Option<Self>> {
        let (session, mut input) = (Session::new(Kind::Launch), Box::new(BufReader::new(input)));
        session.client.connect(output);
        while !session.is_ready() {
            if !session.serve_one(&mut input)? {
                return Ok(None);
            }
        }
        let Arguments { program, args, cwd, env, no_debug, .. } =
            session.settings.lock().arguments.clone().unwrap_or_default();
        Ok(Some(Self { program, args, cwd, env, is_debugged: !no_debug, session, input }))
    }

    /// Debugs the state that is about to run the program. `on_end` is called, on another thread, when
    /// the client leaves.
    pub fn attach(mut self, cx: &mut Cx, on_end: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.session.breakpoints.lock().is_muted = !self.is_debugged;
        target::attach(cx, &self.session, || {});
        spawn(move || {
            self.session.serve(&mut self.input);
            on_end();
        })
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Launch");
        fields.field("program", &self.program).field("args", &self.args).finish_non_exhaustive()
    }
}
