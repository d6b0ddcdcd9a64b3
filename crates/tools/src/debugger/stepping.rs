//! Where a step ends.

use ciranda::debug::{PointKind, StackFrame};
use ciranda::{CoroutineStatus, Cx, Result};

use super::breakpoints::Watched;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// The first line that runs.
    Entry,
    /// Wherever the thread next runs.
    Pause,
    In,
    Over,
    Out,
}

/// A thread's way to its next stop.
pub struct PendingStep {
    pub goal: Goal,
    /// The call that it starts from, and the line.
    origin: Option<(StackFrame, Option<u32>)>,
    /// The functions in which it can end.
    pub watched: Watched,
}

impl PendingStep {
    /// One that ends wherever its thread next runs.
    pub fn anywhere(goal: Goal) -> Self {
        Self { goal, origin: None, watched: Watched::All }
    }

    /// One from the innermost of `frames` that the client can show.
    pub fn from(cx: &mut Cx, goal: Goal, frames: &[StackFrame]) -> Result<Self> {
        let mut shown = Vec::new();
        for frame in frames {
            let key =
                frame.function().with_code(cx, |it| (it.chunk_name().to_vec(), it.first_line()))?;
            shown.extend(key.filter(|(name, _)| !name.starts_with(b"=")).map(|key| (frame, key)));
        }
        let Some(&(origin, _)) = shown.first() else { return Ok(Self::anywhere(goal)) };
        // A coroutine may yield on its way out, and end under any resumer.
        let leaves_coroutine =
            shown.get(1).is_some_and(|it| it.0.coroutine() != origin.coroutine());
        let watched = match goal {
            Goal::In => Watched::All,
            Goal::Out if leaves_coroutine => Watched::All,
            _ => Watched::Only(shown.into_iter().map(|(_, key)| key).collect()),
        };
        Ok(Self { goal, origin: Some((origin.clone(), origin.line(cx)?)), watched })
    }

    /// Whether it ends at a point that `frame` has reached, in the step's own thread or another.
    pub fn ends_at(
        &self,
        cx: &mut Cx,
        frame: &StackFrame,
        kind: PointKind,
        is_own_thread: bool,
    ) -> Result<bool> {
        let Some((origin, line)) = self.origin.as_ref().filter(|_| self.goal != Goal::Pause) else {
            return Ok(is_own_thread);
        };
        Ok(if frame == origin {
            self.goal != Goal::Out && (kind == PointKind::LoopStart || frame.line(cx)? != *line)
        } else if self.goal == Goal::In {
            is_own_thread
        } else if frame.coroutine() == origin.coroutine() {
            frame.depth() < origin.depth()
                || frame.depth() == origin.depth() && !frame.is_tail_call(cx)?
        } else {
            is_own_thread && origin.coroutine().status(cx)? == CoroutineStatus::Dead
        })
    }
}

impl Watched {
    pub fn add(&mut self, other: &Watched) {
        match (&mut *self, other) {
            (Watched::Only(codes), Watched::Only(others)) => codes.extend(others.iter().cloned()),
            _ => *self = Watched::All,
        }
    }
}
