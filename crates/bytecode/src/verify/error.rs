//! Why the verifier refuses a chunk.

use std::fmt;

use crate::Pc;

/// The first broken rule of a chunk, and where it is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VerifyError {
    /// The line on which the function starts.
    pub line_defined: u32,
    /// The instruction at fault, if it is one.
    pub pc: Option<Pc>,
    /// What is wrong.
    pub violation: Violation,
}

/// A broken rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// Functions nest deeper than [`MAX_NESTING`](crate::MAX_NESTING).
    TooDeep,
    /// There are more instructions than a [`Pc`] can number.
    TooLong,
    /// There are more upvalues than [`MAX_UPVALUES`](crate::MAX_UPVALUES).
    TooManyUpvalues,
    /// The parameters do not fit the frame.
    Parameters,
    /// A child captures a register or an upvalue that does not exist.
    Capture,
    /// Lines or names do not match the function.
    DebugInfo,
    /// A register or a range of them lies outside the frame.
    Register,
    /// No such constant.
    Constant,
    /// No such upvalue.
    Upvalue,
    /// No such child.
    Child,
    /// No such template.
    Template,
    /// A key that must be a string constant is not.
    KeyNotString,
    /// A template has the same key twice.
    RepeatedTemplateKey,
    /// A constructor claims more entries than the code could store.
    TableSize,
    /// A `Concat` has under two operands, or a `ForInCall` no variable.
    Count,
    /// A function that takes no `...` uses it.
    NotVararg,
    /// No such instruction.
    JumpTarget,
    /// A jump that may go only one way goes the other.
    JumpDirection,
    /// A jump lands on an instruction that depends on the one before it.
    JumpIntoPair,
    /// Open results and the open input that takes them do not match.
    OpenCount,
    /// The three instructions of a generic loop do not match.
    GenericLoop,
    /// Control can pass the last instruction.
    RunsOffEnd,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooDeep => "functions nested too deeply",
            Self::TooLong => "too many instructions",
            Self::TooManyUpvalues => "too many upvalues",
            Self::Parameters => "more parameters than registers",
            Self::Capture => "capture out of range",
            Self::DebugInfo => "inconsistent debug information",
            Self::Register => "register out of range",
            Self::Constant => "constant out of range",
            Self::Upvalue => "upvalue out of range",
            Self::Child => "nested function out of range",
            Self::Template => "template out of range",
            Self::KeyNotString => "key is not a string",
            Self::RepeatedTemplateKey => "repeated key in a template",
            Self::TableSize => "table larger than its constructor",
            Self::Count => "count too small",
            Self::NotVararg => "'...' outside a vararg function",
            Self::JumpTarget => "jump out of range",
            Self::JumpDirection => "jump in the wrong direction",
            Self::JumpIntoPair => "jump between paired instructions",
            Self::OpenCount => "unmatched open count",
            Self::GenericLoop => "malformed generic loop",
            Self::RunsOffEnd => "code runs off its end",
        })
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pc {
            Some(Pc(pc)) => write!(f, "{} at instruction {pc} of ", self.violation)?,
            None => write!(f, "{} in ", self.violation)?,
        }
        match self.line_defined {
            0 => write!(f, "the main function"),
            line => write!(f, "the function at line {line}"),
        }
    }
}

impl std::error::Error for VerifyError {}
