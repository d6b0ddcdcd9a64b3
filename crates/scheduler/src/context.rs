//! Families with limits of their own, which end no other family.

use std::sync::Arc;
use std::time::Duration;

use ciranda_vm::{CallContext, Kill, Vm};

use crate::family::FamilyId;
use crate::{Scheduler, Task, cancel, scheduler};

impl Scheduler {
    /// The family of `parent`, or that of the strays, if it has `context`.
    #[inline]
    pub(crate) fn family_with(
        &mut self,
        parent: Option<Task>,
        context: Option<&Arc<CallContext>>,
    ) -> Option<FamilyId> {
        let id = parent.map_or_else(|| self.strays(), |parent| parent.family.get());
        (self.family(id).context.as_ref().map(Arc::as_ptr) == context.map(Arc::as_ptr))
            .then_some(id)
    }

    /// Makes a family whose tasks run in `context`.
    pub(crate) fn new_family_in(
        &mut self,
        context: Option<Arc<CallContext>>,
        is_stepped: bool,
    ) -> FamilyId {
        let id = self.new_family(is_stepped);
        let deadline = context.as_ref().and_then(|context| context.deadline());
        self.family_deadlines.extend(deadline.map(|deadline| (deadline, id)));
        self.family(id).context = context;
        id
    }

    /// Forgets the context of a family that is over.
    #[cold]
    pub(crate) fn drop_context(&mut self, id: FamilyId, context: Arc<CallContext>) {
        if let Some(deadline) = context.deadline() {
            self.family_deadlines.remove(&(deadline, id));
        }
        let mut context = Some(context);
        self.embedder.contain_panic(&mut || drop(context.take()));
    }

    /// Whether `kill` comes from the family's own limits.
    pub(crate) fn is_own_kill(&mut self, id: FamilyId, kill: Kill) -> bool {
        let now = self.embedder.real_time();
        self.family(id).context.as_ref().is_some_and(|context| context.explains(kill, now))
    }

    /// The time until the first deadline of any family.
    pub(crate) fn next_family_deadline(&self) -> Option<Duration> {
        let &(deadline, _) = self.family_deadlines.first()?;
        Some(deadline.saturating_sub(self.embedder.real_time()))
    }
}

/// Kills the families whose deadlines have passed, even if all their tasks wait.
pub(crate) fn kill_overdue(vm: &mut Vm) {
    while scheduler(vm).next_family_deadline() == Some(Duration::ZERO)
        && let Some((_, id)) = scheduler(vm).family_deadlines.pop_first()
    {
        cancel::kill(vm, Kill::Deadline, Some(id));
    }
}
