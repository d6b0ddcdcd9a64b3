//! A family: its live tasks, and the queue of those that are ready.

use std::sync::Arc;

use ciranda_vm::{Anchor, CallContext};
use slab::Slab;

use crate::task::{Flags, NOBODY};
use crate::{State, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FamilyId(pub u32);

struct Member {
    task: Task,
    /// Roots the task.
    anchor: Anchor,
    next_ready: u32,
}

/// What the family's running task may still do before the step looks at timers and limits again.
#[derive(Default)]
pub(crate) struct Turn {
    /// The VM's count of fuel when the turn began. Preemption does not end a turn.
    pub start: u64,
    pub is_preempted: bool,
    /// How many more times a task that waits may switch straight to the next.
    pub switches_left: u8,
    /// The count of fuel at which the running task's cleanup is cut off.
    pub cleanup_end: Option<u64>,
}

pub(crate) struct Family {
    members: Slab<Member>,
    first_ready: u32,
    last_ready: u32,
    /// For each ready member but the first, the one before it. Few families need this, so it covers
    /// only as many members as [`Family::unlink`] has had to.
    previous_ready: Vec<u32>,
    /// The cancelled member that was last moved ahead.
    last_hurried: u32,
    pub turn: Turn,
    /// The limits and data of the call that founded it.
    pub context: Option<Arc<CallContext>>,
    pub is_stepped: bool,
    pub is_running: bool,
    /// Whether the scheduler counts it as having work. In the background, that may outlast its tasks.
    pub is_listed: bool,
}

impl Family {
    pub fn new(is_stepped: bool) -> Self {
        Self {
            members: Slab::new(),
            first_ready: NOBODY,
            last_ready: NOBODY,
            previous_ready: Vec::new(),
            last_hurried: NOBODY,
            turn: Turn::default(),
            context: None,
            is_stepped,
            is_running: false,
            is_listed: false,
        }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<Task> {
        self.members.get(index as usize).map(|member| member.task)
    }

    /// The members, in no particular order.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.members.iter().map(|(_, member)| member.task)
    }

    /// The members that are ready, in order.
    pub fn ready(&self) -> impl Iterator<Item = Task> {
        let member = |index: u32| self.members.get(index as usize);
        std::iter::successors(member(self.first_ready), move |it| member(it.next_ready))
            .map(|it| it.task)
    }

    #[inline(always)]
    pub fn add(&mut self, task: Task, anchor: Anchor) -> u32 {
        self.members.insert(Member { task, anchor, next_ready: NOBODY }) as u32
    }

    /// Takes out a member that is not ready, and returns its anchor.
    #[inline(always)]
    pub fn remove(&mut self, index: u32) -> Anchor {
        self.members.remove(index as usize).anchor
    }

    #[inline(always)]
    pub fn has_ready(&self) -> bool {
        self.first_ready != NOBODY
    }

    #[inline(always)]
    pub fn first_ready(&self) -> Option<Task> {
        self.get(self.first_ready)
    }

    #[inline(always)]
    pub fn push_back(&mut self, task: Task) {
        let index = task.index.get();
        task.state.set(State::Ready);
        let has_ready = self.has_ready();
        match self.members.get_mut(self.last_ready as usize).filter(|_| has_ready) {
            Some(last) => last.next_ready = index,
            None => self.first_ready = index,
        }
        self.set_previous(index, self.last_ready);
        self.last_ready = index;
    }

    pub fn push_front(&mut self, task: Task) {
        task.state.set(State::Ready);
        self.insert_after(NOBODY, task.index.get());
    }

    /// Moves a ready task ahead of the others. It stays behind one that has been preempted, and
    /// behind the cancelled ones that were moved before it and have yet to run.
    pub fn hurry(&mut self, task: Task) {
        let index = task.index.get();
        let is_first_preempted = self.turn.is_preempted && !self.is_running;
        let preempted = if is_first_preempted { self.first_ready } else { NOBODY };
        let is_queued = |it: &Task| it.state() == State::Ready && it.has(Flags::HURRIED);
        let last = self.get(self.last_hurried).filter(is_queued);
        if index == preempted || is_queued(&task) {
            return;
        }
        self.unlink(index);
        self.insert_after(last.map_or(preempted, |last| last.index.get()), index);
        if task.is_about_to_stop() {
            task.set(Flags::HURRIED);
            self.last_hurried = index;
        }
    }

    #[inline(always)]
    fn set_previous(&mut self, index: u32, previous: u32) {
        if let Some(entry) = self.previous_ready.get_mut(index as usize) {
            *entry = previous;
        }
    }

    /// Makes `next` follow `previous`. Either may be `NOBODY`, for an end of the queue.
    fn link(&mut self, previous: u32, next: u32) {
        match previous {
            NOBODY => self.first_ready = next,
            _ => self.members[previous as usize].next_ready = next,
        }
        match next {
            NOBODY => self.last_ready = previous,
            _ => self.set_previous(next, previous),
        }
    }

    fn insert_after(&mut self, previous: u32, index: u32) {
        let next = self.members.get(previous as usize).map_or(self.first_ready, |it| it.next_ready);
        self.link(previous, index);
        self.link(index, next);
    }

    /// Takes a ready member out of the queue.
    fn unlink(&mut self, index: u32) {
        if self.previous_ready.len() <= index as usize {
            self.previous_ready.resize(self.members.capacity(), NOBODY);
            let mut at = self.first_ready;
            while let Some(next) = self.members.get(at as usize).map(|it| it.next_ready) {
                self.set_previous(next, std::mem::replace(&mut at, next));
            }
        }
        let is_first = index == self.first_ready;
        let previous = if is_first { NOBODY } else { self.previous_ready[index as usize] };
        let next = std::mem::replace(&mut self.members[index as usize].next_ready, NOBODY);
        self.link(previous, next);
    }

    /// Takes the first ready task, and marks it as running.
    #[inline(always)]
    pub fn pop_front(&mut self) -> Option<Task> {
        let member = self.members.get_mut(self.first_ready as usize)?;
        self.first_ready = std::mem::replace(&mut member.next_ready, NOBODY);
        member.task.state.set(State::Running);
        Some(member.task)
    }
}
