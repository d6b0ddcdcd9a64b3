//! `__gc`: which objects have a finaliser, and calling it.

use super::Collector;
use crate::heap::{Flags, Object};
use crate::machine::Reason;
use crate::{Error, ErrorKind, Event, Result, Table, Value, Vm};

impl Collector {
    /// Queues the finalisers of `objects`, newest first.
    pub(super) fn doom(&mut self, mut objects: Vec<(Object, u64)>) {
        objects.sort_by_key(|&(_, order)| std::cmp::Reverse(order));
        self.doomed.extend(objects.iter().map(|&(object, _)| Value::object(object.tag(), object)));
    }
}

impl Vm {
    /// Gives `object` a finaliser if its new metatable has a `__gc` field now.
    #[inline]
    pub(crate) fn note_finalizer(&mut self, object: Value, metatable: Table) {
        if self.handler_in(metatable, Event::Gc).is_some()
            && let Some(header) = object.as_object()
            && !header.has(Flags::FINALIZABLE)
            && !self.heap.collector.is_closing
        {
            header.set(Flags::FINALIZABLE);
            let collector = &mut self.heap.collector;
            collector.finalizers_noted += 1;
            collector.finalizable.add(header, collector.finalizers_noted);
            self.heap.charge_unchecked(size_of::<Value>());
        }
    }

    /// Whether a finaliser is running, which the collector does not interrupt.
    pub fn is_finalizing(&self) -> bool {
        self.heap.collector.is_finalizing
    }

    /// Calls up to `count` of the finalisers that are due, unless this is no place to run Lua.
    pub(super) fn run_finalizers(&mut self, count: usize) -> Result<()> {
        // Those that fall due meanwhile wait: a finaliser can bring its own object back for ever.
        for _ in 0..count.min(self.heap.collector.doomed.len()) {
            if self.is_finalizing() || !self.has_room_for_finalizer() {
                break;
            }
            let Some(object) = self.heap.collector.doomed.pop_front() else { break };
            object.as_object().inspect(|header| header.clear(Flags::FINALIZABLE));
            self.heap.refund(size_of::<Value>());
            let Some(finalizer) = self.metamethod(object, Event::Gc) else { continue };

            self.heap.collector.is_finalizing = true;
            self.split_counted_block();
            let outcome = self.call_aside(Reason::Finalizer, finalizer, &[object]);
            self.heap.collector.is_finalizing = false;
            match outcome {
                Err(error) if matches!(error.kind(), ErrorKind::Killed(_)) => return Err(error),
                Err(error) => self.warn_of_failed_finalizer(error),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn warn_of_failed_finalizer(&mut self, error: Error) {
        let message = self.error_value(error).as_str();
        let text = message.as_ref().map_or(&b"error object is not a string"[..], |m| m.as_bytes());
        self.warn(b"error in __gc (", true);
        self.warn(text, true);
        self.warn(b")", false);
    }

    /// Runs the finalisers of all objects, newest first, until they end or a limit kills one.
    /// [SAFE POINT]
    pub fn close(&mut self) {
        let collector = &mut self.heap.collector;
        collector.is_closing = true;
        let objects = collector.finalizable.take_all();
        collector.doom(objects);
        // A kill ends them all, and there is nobody left to tell.
        let _ = self.run_finalizers(usize::MAX);
    }
}
