//! What a native function states about its suspended frames.
//!
//! A frame is a step, slots that hold Lua values, and perhaps a state of plain data. A form lists
//! the combinations that the function can go on from. Saves rely on it: any change to the meaning
//! of a step, a slot or a field needs a new version.

use std::fmt;

use super::Then;
use crate::object::FrameFlags;
use crate::{Result, Userdata, Value, Vm};

/// The frames that a native function can be suspended in.
pub struct FrameForm {
    /// Counts the forms that the function has had, from 1.
    pub version: u8,
    /// Where the function can be entered again.
    pub resumptions: &'static [Resumption],
    /// What it keeps with [`Call::set_state`](crate::Call::set_state), if anything.
    pub state: Option<StateForm>,
}

impl FrameForm {
    /// The form of a function that has stated none. Its frame can be saved only before it starts.
    pub const NONE: FrameForm = FrameForm::of(&[]);

    /// The first form of a function that keeps nothing outside its slots.
    pub const fn of(resumptions: &'static [Resumption]) -> FrameForm {
        FrameForm { version: 1, resumptions, state: None }
    }

    pub(crate) fn resumption(&self, step: u8) -> Option<&Resumption> {
        self.resumptions.iter().find(|it| it.then.step == step)
    }
}

/// A point at which a native function is entered again.
#[derive(Clone, Copy, Debug)]
pub struct Resumption {
    pub(crate) then: Then,
    /// The least and the most slots that lie below the results of the request.
    pub(super) kept_slots: (usize, usize),
    /// Whether its task waits there, so that it has no callee and gets no results.
    pub(crate) is_wait: bool,
    /// The index of a slot that is to be closed, if it holds a userdata.
    pub(crate) closes: Option<usize>,
    /// Whether it can go on with these slots.
    pub(crate) check: fn(&[Value]) -> bool,
}

impl Resumption {
    /// After a request or a pause that named `then`, with at least `least` slots of its own.
    pub const fn new(then: Then, least: usize) -> Resumption {
        let kept_slots = (least, usize::MAX);
        Resumption { then, kept_slots, is_wait: false, closes: None, check: |_| true }
    }

    /// After a wait of its task that named `then`, with slots that `check` accepts.
    pub const fn after_wait(then: Then, check: fn(&[Value]) -> bool) -> Resumption {
        Resumption { is_wait: true, check, ..Resumption::new(then, 0) }
    }

    /// The same point, for a function that has [marked](crate::Call::mark_slot_closable) slot `n`
    /// if that holds a userdata.
    pub const fn closing(self, n: usize) -> Resumption {
        Resumption { closes: Some(n - 1), ..self }
    }

    pub(crate) fn allows(&self, kept_slots: usize) -> bool {
        (self.kept_slots.0..=self.kept_slots.1).contains(&kept_slots)
    }

    /// The same point, for a function that never has more than `most` slots of its own there.
    pub const fn at_most(self, most: usize) -> Resumption {
        Resumption { kept_slots: (self.kept_slots.0, most), ..self }
    }
}

/// How the state of a native function becomes plain data, and back.
pub struct StateForm {
    /// The meaning of each of [`SavedState::numbers`].
    pub fields: &'static [&'static str],
    /// Whether every suspended frame has a state.
    pub is_required: bool,
    /// Reads out a state that the function has set.
    pub save: fn(Userdata) -> SavedState,
    /// Makes a state from untrusted data with the right count of numbers, for a frame with these
    /// slots of its own. Gives `None` unless the function can safely go on from it.
    pub restore: fn(&mut Vm, &SavedState, &[Value]) -> Result<Option<Userdata>>,
}

/// The state of a native function, the same on every platform.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavedState {
    /// One number for each of [`StateForm::fields`].
    pub numbers: Vec<i64>,
    /// Data of any length, such as the part of a result that has been built.
    pub bytes: Vec<u8>,
}

impl fmt::Display for FrameForm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "version {}", self.version)?;
        for &Resumption { then, kept_slots: (least, most), .. } in self.resumptions {
            write!(f, "; step {}", then.step)?;
            for (flag, word) in [
                (FrameFlags::NO_YIELD, "no-yield"),
                (FrameFlags::PROTECTED, "protected"),
                (FrameFlags::HANDLER, "with-handler"),
            ] {
                if then.flags & flag != 0 {
                    write!(f, " {word}")?;
                }
            }
            match most {
                usize::MAX => write!(f, ", slots {least}..")?,
                _ => write!(f, ", slots {least}..={most}")?,
            }
        }
        self.state
            .as_ref()
            .map_or(Ok(()), |state| write!(f, "; state [{}]", state.fields.join(" ")))
    }
}
