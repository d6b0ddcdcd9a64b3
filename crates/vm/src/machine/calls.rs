//! Pushing a frame for a call of any value, and popping it for a return to any caller.

use crate::limits::{MAX_METAMETHOD_CHAIN, MAX_NATIVE_DEPTH, NATIVE_DEPTH_RESERVE};
use crate::object::{Closure, Frame, FrameFlags, FrameInfoWord, Proto, Results};
use crate::operations::chain_error;
use crate::value::Slot;
use crate::{Error, Event, Result, Then, Thread, Value, Vm};

impl Thread {
    /// Counts `frame` as waiting for a call that starts at `function`.
    #[inline(always)]
    pub(crate) fn begin_request(self, frame: Frame, function: Slot, then: Then) -> Result<()> {
        // Message handlers go on from the limit itself, so only that exact depth fails at first.
        let depth = self.native_depth();
        if depth >= MAX_NATIVE_DEPTH {
            check_reserve(depth, frame)?;
        }
        self.depth.update(|depth| depth + 1);
        self.yield_barriers
            .update(|count| count + u16::from(then.flags & FrameFlags::NO_YIELD != 0));
        frame.wait_at(function, Then { flags: then.flags | FrameFlags::WAITING, ..then });
        Ok(())
    }

    /// Undoes [`Thread::begin_request`], if `frame` had one.
    #[inline(always)]
    pub(crate) fn end_request(self, frame: Frame) {
        let info = frame.info.get();
        self.depth.update(|depth| depth - u16::from(info.has(FrameFlags::WAITING)));
        self.yield_barriers.update(|count| count - u16::from(info.has(FrameFlags::NO_YIELD)));
        frame.info.set(info.without(FrameFlags::REQUEST));
    }
}

#[cold]
fn check_reserve(depth: u16, frame: Frame) -> Result<()> {
    if depth >= MAX_NATIVE_DEPTH + NATIVE_DEPTH_RESERVE {
        Err(Error::unhandleable())
    } else if depth == MAX_NATIVE_DEPTH && !frame.native().is_hidden {
        Err(Error::runtime("C stack overflow"))
    } else {
        Ok(())
    }
}

impl Frame {
    /// Makes a native frame go on at `then`, with the results from `slot` up.
    #[inline(always)]
    pub(crate) fn wait_at(self, slot: Slot, then: Then) {
        let info =
            self.info.get().without(FrameFlags::FAILED).with(then.flags | FrameFlags::COMMITTED);
        self.info.set(info.at(then.step, slot.since(self.base.get())));
    }
}

impl Vm {
    /// Pushes the frame for the value at `function`, with the arguments up to the top.
    /// [SAFE POINT]
    #[inline]
    pub(crate) fn begin_call(&mut self, function: Slot, info: FrameInfoWord) -> Result<()> {
        let thread = self.thread;
        let function = if function.get().as_function().is_some() {
            function
        } else {
            self.insert_call_handlers(function)?
        };
        match function.get().as_closure() {
            Some(closure) => self.push_lua_frame(closure, function, info)?,
            None => self.push_native_frame(function, info)?,
        }
        if thread.is_hooked() { self.report_call() } else { Ok(()) }
    }

    /// Pushes `values`, a function and its arguments, and calls it. [SAFE POINT]
    #[inline]
    pub(crate) fn begin_call_of(&mut self, values: &[Value], results: Results) -> Result<()> {
        self.split_counted_block();
        let function = self.push_all(values)?;
        self.begin_call(function, FrameInfoWord::new(results))
    }

    #[inline(always)]
    fn push_lua_frame(
        &mut self,
        closure: Closure,
        function: Slot,
        info: FrameInfoWord,
    ) -> Result<()> {
        let (thread, proto) = (self.thread, closure.proto);
        let arguments = thread.top.get().since(function) - 1;
        let parameters = usize::from(proto.parameters);
        let is_linked = proto.arity.get() != Closure::UNLINKED;
        let is_vararg =
            if is_linked { proto.arity.get() == Closure::VARARG } else { proto.portable.is_vararg };
        // Extra arguments stay where they are, below the registers.
        let shift = if is_vararg && arguments > parameters { arguments } else { 0 };
        let needed = 1 + shift + proto.frame_size();
        let function = if is_linked && thread.has_room(function, needed) && thread.has_frame_room()
        {
            function
        } else {
            self.make_call_room(function, needed, Some(closure))?
        };
        closure.arity.set(proto.arity.get());

        let base = function.add(1 + shift);
        if shift > 0 {
            base.copy_from(function.add(1), parameters);
            function.add(1).clear(parameters);
        } else if arguments < parameters {
            base.add(arguments).clear(parameters - arguments);
        }
        let frame = thread.frame.get().callee();
        frame.start_lua(closure, base, info.at(0, shift));
        frame.set_ip(proto.entry.get());
        thread.frame.set(frame);
        thread.top.set(base.add(parameters));
        self.charge(1 + shift / 8);
        Ok(())
    }

    #[inline(always)]
    fn push_native_frame(&mut self, function: Slot, info: FrameInfoWord) -> Result<()> {
        let thread = self.thread;
        let function = if thread.has_frame_room() {
            function
        } else {
            self.make_call_room(function, 0, None)?
        };
        let (frame, base) = (thread.frame.get().callee(), function.add(1));
        match (function.get().as_native(), function.get().as_native_closure()) {
            (Some(native), _) => frame.start_native(native, base, info),
            (_, Some(closure)) => frame.start_closure(closure, base, info),
            _ => unreachable!("`begin_call` has found a function"),
        }
        thread.frame.set(frame);
        Ok(())
    }

    /// Makes room for one more frame and `slots` slots from `function`, links `closure`, and
    /// returns where `function` is then. [SAFE POINT]
    #[cold]
    pub(super) fn make_call_room(
        &mut self,
        function: Slot,
        slots: usize,
        closure: Option<Closure>,
    ) -> Result<Slot> {
        let thread = self.thread;
        let position = thread.position(function);
        let needed = position + slots;
        if self.heap.limit().is_some() || cfg!(feature = "stress") {
            let capacity = thread.capacity_for(needed).filter(|_| needed > thread.capacity());
            let frames = if thread.has_frame_room() { 0 } else { thread.bytes_to_grow_frames() };
            let code = closure.map_or(0, |closure| closure.proto.bytes_to_link());
            self.make_room(capacity.unwrap_or(0) * size_of::<Value>() + frames + code)?;
        }
        if needed > thread.capacity() {
            thread.grow_stack(&mut self.heap, needed)?;
        }
        if !thread.has_frame_room() {
            thread.grow_frames(&mut self.heap)?;
        }
        if let Some(closure) = closure {
            self.link(closure.proto)?;
        }
        Ok(thread.slot_at(position))
    }

    /// Gives a function its linked form, unless it has one.
    #[inline]
    pub(super) fn link(&mut self, proto: Proto) -> Result<()> {
        if proto.code.get().is_none() {
            proto.link(&mut self.heap)?;
            self.linked.push(proto);
            self.count_blocks_if_counting(proto);
            self.place_probes(proto);
            self.note_linked(proto);
        }
        Ok(())
    }

    /// Puts `__call` handlers in front of a value that is no function, until one is.
    #[inline(never)]
    pub(super) fn insert_call_handlers(&mut self, function: Slot) -> Result<Slot> {
        let thread = self.thread;
        let position = thread.position(function);
        for _ in 0..=MAX_METAMETHOD_CHAIN {
            let callee = thread.slot_at(position).get();
            if callee.as_function().is_some() {
                return Ok(thread.slot_at(position));
            }
            let Some(handler) = self.metamethod(callee, Event::Call) else {
                let caller = thread.frames().next();
                return Err(self.operand_error(
                    "call",
                    callee,
                    caller.and_then(Frame::callee_name),
                ));
            };
            self.push(handler)?;
            let count = thread.position(thread.top.get()) - position;
            for offset in (1..count).rev() {
                thread.slot_at(position + offset).set(thread.slot_at(position + offset - 1).get());
            }
            thread.slot_at(position).set(handler);
            self.charge(1 + count / 8);
        }
        Err(chain_error(Event::Call))
    }

    /// Pops the top frame, and gives its caller the `count` values from `first`. [SAFE POINT]
    #[inline]
    pub(crate) fn finish_call(&mut self, first: Slot, count: usize) -> Result<()> {
        let thread = self.thread;
        let first = if thread.is_hooked() { self.report_return(first, count)? } else { first };
        let frame = thread.frame.get();
        let (origin, results) = (frame.origin(), frame.results());
        origin.copy_from(first, count);
        thread.frame.set(frame.caller());
        thread.top.set(origin.add(count));
        self.charge(count / 8);
        if let Some(wanted) = results.as_fixed() {
            origin.add(count).clear(wanted.saturating_sub(count));
            thread.top.set(origin.add(wanted));
            return Ok(());
        }
        match results {
            Results::OPEN | Results::NATIVE => Ok(()),
            Results::FINISH => self.finish_coroutine(origin, count),
            _ => {
                thread.top.set(origin);
                self.finish_metamethod(results, if count > 0 { origin.get() } else { Value::NIL })
            }
        }
    }
}
