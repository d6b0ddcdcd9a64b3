//! Reading a suspended native frame out as plain data, and checking such data on its way in.
//!
//! The frame's slots and the function's upvalues are Lua values, which the caller carries.

use std::fmt;

use super::{Native, Resumption, SavedState, Then};
use crate::object::{Frame, FrameFlags};
use crate::{Error, Thread, Userdata, Value, Vm};

/// A native frame, apart from its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedFrame {
    /// The function's stable name.
    pub function: String,
    /// The version of its form.
    pub version: u8,
    /// Where it goes on, or 0 if it has not started.
    pub step: u8,
    /// Whether its protected request has failed.
    pub has_failed: bool,
    /// How many of its slots lie below the results of its request.
    pub kept_slots: usize,
    /// What it keeps outside its slots.
    pub state: Option<SavedState>,
}

/// What a frame can be built from, once a [`SavedFrame`] has passed its checks.
#[derive(Clone, Copy, Debug)]
pub struct CheckedFrame {
    /// The function.
    pub native: &'static Native,
    /// Where it goes on, unless it has not started.
    pub then: Option<Then>,
    /// Its state, which is not rooted.
    pub state: Option<Userdata>,
}

/// Why a native frame cannot be saved or restored.
#[derive(Debug)]
pub enum FrameError {
    /// The registry has no function of this name.
    Unregistered(String),
    /// The frame of the function with this name is none that its form states.
    Mismatch {
        /// The function's stable name.
        function: String,
        /// The part that does not fit: `version`, `step`, `slots` or `state`.
        part: &'static str,
    },
    /// The VM ran out of memory.
    Stopped(Error),
}

impl fmt::Display for FrameError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unregistered(name) => write!(f, "the native function '{name}' is not registered"),
            Self::Mismatch { function, part } => {
                write!(f, "'{function}' cannot go on from a frame with this {part}")
            }
            Self::Stopped(_) => f.write_str("not enough memory"),
        }
    }
}

impl SavedFrame {
    fn mismatch(&self, part: &'static str) -> FrameError {
        FrameError::Mismatch { function: self.function.clone(), part }
    }

    /// The point in the form of `native` at which this frame is, unless it has not started.
    fn resumption(&self, native: &Native) -> Result<Option<Resumption>, FrameError> {
        if self.step == 0 && self.kept_slots == 0 && !self.has_failed && self.state.is_none() {
            return Ok(None);
        }
        let found = native.form.resumption(self.step);
        let found =
            found.filter(|it| !self.has_failed || it.then.flags & FrameFlags::PROTECTED != 0);
        let &resumption = found.ok_or_else(|| self.mismatch("step"))?;
        if !resumption.allows(self.kept_slots) {
            return Err(self.mismatch("slots"));
        }
        Ok(Some(resumption))
    }
}

impl Thread {
    fn native_frame(self, index: usize) -> Frame {
        let frame = (index < self.frame_count()).then(|| self.frame_at(index));
        frame.filter(|frame| !frame.is_lua()).expect("the index is that of a native frame")
    }

    /// The indices of its native frames, outermost first.
    pub fn native_frames(self) -> impl Iterator<Item = usize> {
        (0..self.frame_count()).filter(move |&index| !self.frame_at(index).is_lua())
    }
}

impl Vm {
    /// Reads out one of [`Thread::native_frames`]. The function must be between two steps.
    pub fn save_native_frame(
        &self,
        thread: Thread,
        index: usize,
    ) -> Result<SavedFrame, FrameError> {
        let frame = thread.native_frame(index);
        let (native, info) = (frame.native(), frame.info.get());
        let function = self.natives.name_of(native);
        let mut saved = SavedFrame {
            function: function.ok_or_else(|| FrameError::Unregistered(native.name.into()))?,
            version: native.form.version,
            step: info.step(),
            has_failed: info.has(FrameFlags::FAILED),
            kept_slots: info.offset(),
            state: None,
        };
        if let Some(state) = frame.state() {
            let form = native.form.state.as_ref().ok_or_else(|| saved.mismatch("state"))?;
            saved.state = Some((form.save)(state));
        }
        saved.resumption(native)?;
        Ok(saved)
    }

    /// Checks an untrusted frame, whose slots start with `slots`, and makes its state.
    pub fn check_native_frame(
        &mut self,
        saved: &SavedFrame,
        slots: &[Value],
    ) -> Result<CheckedFrame, FrameError> {
        let native = self.natives.get(&saved.function);
        let native = native.ok_or_else(|| FrameError::Unregistered(saved.function.clone()))?;
        if saved.version != native.form.version {
            return Err(saved.mismatch("version"));
        }
        let then = saved.resumption(native)?.map(|resumption| resumption.then);
        let slots = slots.get(..saved.kept_slots).ok_or_else(|| saved.mismatch("slots"))?;
        let state = match (&saved.state, &native.form.state) {
            (None, form) if then.is_none() || form.as_ref().is_none_or(|it| !it.is_required) => {
                None
            }
            (Some(state), Some(form)) if state.numbers.len() == form.fields.len() => {
                let state = (form.restore)(self, state, slots).map_err(FrameError::Stopped)?;
                Some(state.ok_or_else(|| saved.mismatch("state"))?)
            }
            _ => return Err(saved.mismatch("state")),
        };
        Ok(CheckedFrame { native, then, state })
    }

    /// Checks `state` for one of [`Thread::native_frames`], and puts it in place of the frame's own.
    pub fn restore_native_state(
        &mut self,
        thread: Thread,
        index: usize,
        state: SavedState,
    ) -> Result<(), FrameError> {
        let saved = SavedFrame { state: Some(state), ..self.save_native_frame(thread, index)? };
        let frame = thread.native_frame(index);
        let slots = (0..saved.kept_slots).map(|offset| frame.base.get().add(offset).get());
        if let Some(state) = self.check_native_frame(&saved, &slots.collect::<Vec<_>>())?.state {
            self.heap.collector.touch(thread);
            frame.set_state(state);
        }
        Ok(())
    }
}
