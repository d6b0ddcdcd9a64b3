//! The verifier, on which the VM's unchecked accesses rest. It takes linear time.
//!
//! For every function of a [`Verified`] chunk:
//!
//! 1. Every register, and every range of them, that an instruction touches lies inside the frame,
//!    as do the parameters. An empty or open range may start just past its end.
//! 2. Every constant, upvalue, child, template and jump target that is named exists. Keys said to
//!    be strings are strings, and the keys of one template are distinct strings.
//! 3. Control cannot run off the end, and rules 2 and 3 of the instruction set hold.
//! 4. `ForInCall` and `ForInLoop` come only as a pair, which is never entered in the middle.
//! 5. Each child captures only registers and upvalues that the function has.
//! 6. Debug tables are empty or cover the code, and no more locals are active than the frame holds.
//!
//! Nothing is promised about the type of the value in a register, about a register having been
//! written before it is read, or about rule 1 of the instruction set.

mod code;
mod error;

use std::sync::Arc;

pub use self::error::{VerifyError, Violation};
use crate::strings::StringNumbers;
use crate::{Capture, Chunk, LocalInfo, Prototype};

/// How deeply functions may nest, the outermost included. Dropping a chunk recurses this far.
pub const MAX_NESTING: usize = 255;

/// The most upvalues that a function may have.
pub const MAX_UPVALUES: usize = 255;

/// A chunk that has passed the verifier.
#[derive(Clone, Debug)]
pub struct Verified(Chunk);

impl Verified {
    /// Verifies `chunk`.
    pub fn new(chunk: Chunk) -> Result<Self, VerifyError> {
        let mut strings = StringNumbers::default();
        let verdict = chunk.main.walk().try_for_each(|(function, depth)| {
            let error =
                |pc, violation| VerifyError { line_defined: function.line_defined, pc, violation };
            check_function(function, depth, &mut strings)
                .map_err(|violation| error(None, violation))?;
            code::check(function).map_err(|(pc, violation)| error(Some(pc), violation))
        });
        match verdict {
            Ok(()) => Ok(Self(chunk)),
            Err(error) => {
                drop_without_recursion(chunk.main);
                Err(error)
            }
        }
    }

    /// The chunk.
    pub fn chunk(&self) -> &Chunk {
        &self.0
    }
}

/// A refused chunk may be of any depth.
fn drop_without_recursion(main: Arc<Prototype>) {
    let mut pending = vec![main];
    while let Some(function) = pending.pop() {
        pending.extend(Arc::into_inner(function).into_iter().flat_map(|owned| owned.children));
    }
}

#[inline(always)]
fn require(holds: bool, otherwise: Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Checks all but the instructions.
fn check_function(
    function: &Prototype,
    depth: usize,
    strings: &mut StringNumbers,
) -> Result<(), Violation> {
    require(depth <= MAX_NESTING, Violation::TooDeep)?;
    require(function.captures.len() <= MAX_UPVALUES, Violation::TooManyUpvalues)?;
    require(function.parameters <= function.frame_size, Violation::Parameters)?;
    require(u32::try_from(function.code.len()).is_ok(), Violation::TooLong)?;
    for capture in function.children.iter().flat_map(|child| &child.captures) {
        let exists = match *capture {
            Capture::Local(reg) => reg.0 < function.frame_size,
            Capture::Upvalue(index) => usize::from(index.0) < function.captures.len(),
        };
        require(exists, Violation::Capture)?;
    }
    check_templates(function, strings)?;
    check_debug_info(function)
}

fn check_templates(function: &Prototype, strings: &mut StringNumbers) -> Result<(), Violation> {
    for template in &function.templates {
        let mut seen = foldhash::HashSet::with_capacity_and_hasher(template.len(), <_>::default());
        for &key in template {
            let key = function.string_constant(key).ok_or(Violation::KeyNotString)?;
            require(seen.insert(strings.number(key)), Violation::RepeatedTemplateKey)?;
        }
    }
    Ok(())
}

fn check_debug_info(function: &Prototype) -> Result<(), Violation> {
    let Prototype { debug, code, captures, .. } = function;
    require([0, code.len()].contains(&debug.lines.len()), Violation::DebugInfo)?;
    require([0, captures.len()].contains(&debug.upvalue_names.len()), Violation::DebugInfo)?;
    let is_within_code =
        |local: &LocalInfo| local.start <= local.end && local.end.0 as usize <= code.len();
    require(debug.locals.iter().all(is_within_code), Violation::DebugInfo)?;
    if debug.locals.len() <= function.frame_size.into() {
        return Ok(());
    }
    let mut change_at = vec![0isize; code.len() + 1];
    for local in &debug.locals {
        change_at[local.start.0 as usize] += 1;
        change_at[local.end.0 as usize] -= 1;
    }
    let mut active = 0;
    change_at.iter().try_for_each(|change| {
        active += change;
        require(active <= isize::from(function.frame_size), Violation::DebugInfo)
    })
}
