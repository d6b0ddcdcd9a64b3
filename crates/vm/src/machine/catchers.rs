//! Where an error that is raised now would go.

use crate::object::{Frame, FrameFlags};
use crate::{Then, Thread, Vm};

impl Frame {
    fn stops_errors(self) -> bool {
        self.has(FrameFlags::PROTECTED)
            && self.info.get().step() != Then::WRAP_RETURN.step
            && !self.passes_errors()
    }
}

impl Vm {
    /// Whether a script would catch an error before it ends a task or reaches Rust code.
    pub fn would_catch_error(&self) -> bool {
        let mut frames = self.thread.chain().flat_map(Thread::frames);
        frames.find(|frame| frame.stops_errors()).is_some_and(|catcher| !catcher.native().is_opaque)
    }

    /// The threads from the running one to the nearest that Rust code has called into. With each is
    /// whether a script would catch the error before it leaves that thread or reaches that code.
    pub fn error_path(&self) -> Vec<(Thread, bool)> {
        let (mut path, mut is_caught) = (Vec::new(), None);
        for thread in self.thread.chain() {
            let mut frames = thread.frames();
            let catcher = frames.find(|frame| frame.stops_errors());
            is_caught = is_caught.or(catcher.map(|catcher| !catcher.native().is_opaque));
            path.push((thread, is_caught == Some(true)));
            if catcher.into_iter().chain(frames).any(|frame| frame.returns_to_rust()) {
                break;
            }
        }
        path
    }
}
