//! A family: its live tasks, and the queue of those that are ready.

use std::sync::Arc;

use ciranda_vm::{Anchor, CallContext};
use slab::Slab;

use crate::task::NOBODY;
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
        self.last_ready = index;
    }

    pub fn push_front(&mut self, task: Task) {
        let index = task.index.get();
        task.state.set(State::Ready);
        if !self.has_ready() {
            self.last_ready = index;
        }
        self.members[index as usize].next_ready = std::mem::replace(&mut self.first_ready, index);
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
