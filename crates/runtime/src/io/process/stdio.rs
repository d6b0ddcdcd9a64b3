//! Where a child's standard streams lead.

use std::io;
use std::process::{ChildStdout, Stdio};

use ciranda_vm::{Userdata, Value, Vm};
use tokio::process::{Child, Command};

use crate::io::stream::{self, Descriptor};

#[derive(Clone, Copy)]
pub(super) enum Target {
    Pipe,
    Inherit,
    Null,
    Stream(Userdata),
    /// Wherever standard output leads. Only for standard error.
    Output,
}

impl Target {
    pub fn from_value(value: Value, is_input: bool) -> Option<Self> {
        match value.as_str().as_ref().map(|mode| mode.as_bytes()) {
            Some(b"pipe") => Some(Self::Pipe),
            Some(b"inherit") => Some(Self::Inherit),
            Some(b"null") => Some(Self::Null),
            _ => stream::for_child(value, is_input).map(Self::Stream),
        }
    }

    fn open(self, vm: &mut Vm) -> io::Result<Stdio> {
        Ok(match self {
            Self::Pipe => Stdio::piped(),
            Self::Inherit => Stdio::inherit(),
            Self::Null => Stdio::null(),
            Self::Stream(object) => stream::hand_over(vm, object)?.into(),
            Self::Output => io::stdout().into(),
        })
    }
}

/// The targets of a child's three streams.
pub(super) struct Targets {
    pub stdin: Target,
    pub stdout: Target,
    pub stderr: Target,
}

impl Default for Targets {
    fn default() -> Self {
        Self { stdin: Target::Pipe, stdout: Target::Pipe, stderr: Target::Inherit }
    }
}

impl Targets {
    pub fn spawn(self, vm: &mut Vm, command: &mut Command) -> io::Result<Child> {
        let _tokio = crate::io::reactor()?.enter();
        command.stdin(self.stdin.open(vm)?);
        let mut merged = None;
        match (self.stdout, self.stderr) {
            (Target::Pipe, Target::Output) => {
                let (reader, writer) = io::pipe()?;
                let reader = ChildStdout::from(Descriptor::from(reader));
                merged = Some(tokio::process::ChildStdout::from_std(reader)?);
                command.stdout(writer.try_clone()?).stderr(writer)
            }
            (Target::Stream(object), Target::Output) => {
                let descriptor = stream::hand_over(vm, object)?;
                command.stdout(descriptor.try_clone()?).stderr(descriptor)
            }
            (Target::Null, Target::Output) => command.stdout(Stdio::null()).stderr(Stdio::null()),
            (stdout, stderr) => command.stdout(stdout.open(vm)?).stderr(stderr.open(vm)?),
        };
        let mut child = vm.unlocked(|| command.spawn())?;
        child.stdout = child.stdout.take().or(merged);
        Ok(child)
    }
}
