//! Checks that the threads of an image form whole chains, each with one owner.

use hashbrown::HashSet;

use super::{ImageError, ImageResult, require};
use crate::builtins::CLOSE;
use crate::limits::{MAX_NATIVE_DEPTH, NATIVE_DEPTH_RESERVE};
use crate::machine::boundary::TASK_BOUNDARY;
use crate::object::{FrameFlags, ThreadState};
use crate::{Then, Thread, Vm};

const BROKEN: &str = "coroutines that do not form a chain";

impl Thread {
    /// Whether it is the root of a task, and not a symmetric coroutine.
    pub fn is_task_root(self) -> bool {
        self.is_root() && self.frame_count() > 0 && self.frame_at(0).runs(&TASK_BOUNDARY)
    }

    /// The start of the chain that it is in, if it is in one.
    #[inline]
    pub fn chain_root(self) -> Option<Thread> {
        (self.state() == ThreadState::Active).then(|| self.chain().last())?
    }

    /// The end of the chain that it starts, if that has transferred away.
    pub fn parked_end(self) -> Option<Thread> {
        self.link.get().filter(|_| self.is_root() && self.state() == ThreadState::Active)
    }

    /// The step of its top frame, if that is a native one which has no values.
    fn bare_step(self) -> Option<u8> {
        let frame = self.frame.get();
        let is_bare = !frame.is_lua() && self.top.get() == frame.base.get();
        (is_bare && !frame.has(FrameFlags::FAILED)).then(|| frame.info.get().step())
    }

    fn is_resuming(self) -> bool {
        self.bare_step().is_some_and(|step| {
            [Then::RESUME_RETURN.step, Then::WRAP_RETURN.step].contains(&step)
                || step != 0 && step != Then::RETURN.step && self.frame.get().runs(&CLOSE)
        })
    }
}

impl Vm {
    /// Finishes the `chained` threads that [`Vm::write_thread`] has made. `tasks` are the roots of
    /// the tasks among them, each with its innermost thread.
    pub fn link_chains(
        &mut self,
        chained: &[Thread],
        tasks: impl Iterator<Item = (Thread, Thread)>,
    ) -> ImageResult<()> {
        let mut unclaimed: HashSet<Thread> = chained.iter().copied().collect();
        let (mut roots, mut parked_tasks) = (Vec::new(), HashSet::new());
        for (root, leaf) in tasks {
            let start = claim(leaf, &mut unclaimed)?;
            require(start.link.get().is_none(), BROKEN)?;
            // A task that is in another chain has left its own parked.
            let is_away = start != root && !start.is_task_root() && root.parked_end().is_some();
            require(start == root || is_away && parked_tasks.insert(root), BROKEN)?;
            roots.push(root);
        }
        for &root in chained {
            let Some(end) = root.parked_end() else { continue };
            require(claim(end, &mut unclaimed)? == root, BROKEN)?;
            require(end.bare_step() == Some(Then::RETURN.step), BROKEN)?;
            require(root.is_task_root() == parked_tasks.remove(&root), BROKEN)?;
        }
        let is_whole = unclaimed.is_empty() && parked_tasks.is_empty();
        require(is_whole && roots.iter().all(|root| root.is_task_root()), BROKEN)
    }
}

/// Takes the chain that ends in `leaf`, sets its depths, and returns its root.
fn claim(leaf: Thread, unclaimed: &mut HashSet<Thread>) -> ImageResult<Thread> {
    let mut chain = Vec::new();
    for thread in leaf.chain() {
        require(unclaimed.remove(&thread) && (thread == leaf || thread.is_resuming()), BROKEN)?;
        chain.push(thread);
    }
    let mut depth = 0;
    for thread in chain.iter().rev() {
        thread.inherited_depth.set(depth);
        require(thread.native_depth() <= MAX_NATIVE_DEPTH + NATIVE_DEPTH_RESERVE, BROKEN)?;
        depth = thread.native_depth() + 1;
    }
    chain.pop().filter(|root| root.is_root()).ok_or(ImageError::Unfit(BROKEN))
}
