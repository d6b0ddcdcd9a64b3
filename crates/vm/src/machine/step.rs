//! The full meaning of each portable instruction, one at a time.
//!
//! This is what runs under a debug hook, and whenever a handler meets a case that is not its own.

use ciranda_bytecode::{Capture, Const, Count, Instruction, Operand, Pc, Reg, UnaryOp, Variable};
use ciranda_number::{ArithError, ArithOp};

use crate::object::{Closure, Frame, FrameFlags, FrameInfoWord, Proto, Results};
use crate::operations::{is_text, parenthesised};
use crate::table::{KeyOrigin, ShapeId};
use crate::tier::takes_open_results;
use crate::value::Slot;
use crate::{Error, Event, Lookup, MetaCall, Result, Table, Value, Vm};

impl Frame {
    #[inline(always)]
    pub(crate) fn register(self, register: Reg) -> Slot {
        self.base.get().add(register.0.into())
    }

    #[inline(always)]
    pub(crate) fn read(self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self.register(register).get(),
            Operand::Const(index) => self.constant(index),
        }
    }

    #[inline(always)]
    pub(crate) fn constant(self, index: Const) -> Value {
        self.closure().proto.constants[index.0 as usize]
    }

    #[inline(always)]
    pub(super) fn jump(self, target: Pc) {
        self.set_ip(self.closure().proto.ip_of(target));
    }

    /// The instruction that a Lua frame goes on with.
    pub(crate) fn next_instruction(self) -> Instruction {
        let proto = self.closure().proto;
        *proto.instruction(proto.pc_of(self.ip()))
    }

    /// Acts on the answer to the comparison that it is in.
    #[inline]
    pub(crate) fn finish_comparison(self, truth: bool) {
        match *self.closure().proto.instruction(self.pc()) {
            Instruction::Compare { dst, expect, .. } => self.register(dst).set(truth == expect),
            Instruction::JumpCompare { expect, target, .. } if truth == expect => self.jump(target),
            _ => {}
        }
    }

    #[cold]
    fn describe(self, operand: Operand) -> Option<Variable> {
        self.closure().proto.portable.describe_operand(operand, self.pc())
    }
}

/// Where the table of an indexing instruction is.
#[derive(Clone, Copy)]
enum Indexed {
    Register(Reg),
    Upvalue(ciranda_bytecode::UpvalueIndex),
}

impl Vm {
    #[inline(always)]
    pub(crate) fn top_frame(&self) -> Frame {
        self.thread.frame.get()
    }

    /// Makes the Lua `frame` the top one, ready for the driver.
    pub(crate) fn stop_at(&mut self, frame: Frame) {
        self.thread.frame.set(frame);
        if !takes_open_results(frame.next_instruction()) {
            self.thread.top.set(frame.registers_end());
        }
    }

    /// Runs the instruction at the top frame's `ip`. [SAFE POINT]
    #[inline(never)]
    pub(crate) fn step(&mut self) -> Result<()> {
        use Instruction::*;
        // The hook may have removed itself.
        if self.yield_for_hook()? {
            return Ok(());
        }
        let (thread, frame) = (self.thread, self.top_frame());
        let closure = frame.closure();
        let instruction = *closure.proto.instruction(closure.proto.pc_of(frame.ip()));
        frame.set_ip(frame.ip().add(1));
        // Unless the instruction before has left open results, every register may be live.
        let open_top = thread.top.replace(frame.registers_end());
        let end_of = |first: Slot, count: Count| match count {
            Count::Fixed(count) => first.add(count.into()),
            Count::Open => open_top.max(first),
        };
        match instruction {
            Move { dst, src } => frame.register(dst).set(frame.register(src).get()),
            LoadConst { dst, value } => frame.register(dst).set(frame.constant(value)),
            LoadNil { first, count } => frame.register(first).clear(count.into()),
            GetUpvalue { dst, upvalue } => {
                frame.register(dst).set(closure.upvalue(upvalue.0.into()).get())
            }
            SetUpvalue { upvalue, src } => {
                closure.upvalue(upvalue.0.into()).set(&mut self.heap, frame.register(src).get());
            }
            GetUpvalueField { dst, upvalue, key } => {
                return self.get_index(dst, Indexed::Upvalue(upvalue), Operand::Const(key));
            }
            SetUpvalueField { upvalue, key, value } => {
                return self
                    .retrying(|vm| vm.put(Indexed::Upvalue(upvalue), Operand::Const(key), value));
            }
            GetIndex { dst, table, key } => {
                return self.get_index(dst, Indexed::Register(table), key);
            }
            SetIndex { table, key, value } => {
                return self.retrying(|vm| vm.put(Indexed::Register(table), key, value));
            }
            GetMethod { dst, object, key } => {
                frame.register(dst).add(1).set(frame.register(object).get());
                return self.get_index(dst, Indexed::Register(object), Operand::Const(key));
            }
            NewTable { dst, items, fields, template } => {
                return self.create(dst, |vm| {
                    let shape = vm.template_shape(closure.proto, template);
                    Table::new(&mut vm.heap, items as usize, fields as usize, shape)
                        .map(Value::from)
                });
            }
            SetList { table, count, offset } => {
                thread.top.set(end_of(frame.register(table).add(1), count));
                return self.retrying(|vm| vm.set_list(table, offset as usize));
            }
            Arith { op, dst, lhs, rhs } => return self.arith(op, dst, lhs, rhs),
            Unary { op, dst, src } => return self.unary(op, dst, src),
            Concat { first, count } => {
                thread.top.set(frame.register(first).add(count.into()));
                return self.concat(first);
            }
            Compare { op, lhs, rhs, .. } | JumpCompare { op, lhs, rhs, .. } => {
                let (a, b) = (frame.read(lhs), frame.read(rhs));
                if let Some(call) = self.opposite_comparison(op, a, b) {
                    return self.begin_call_of(call.values(), Results::NEGATED_CONDITION);
                }
                match self.compare(op, a, b)? {
                    Lookup::Ready(truth) => frame.finish_comparison(truth),
                    Lookup::Deferred(call) => {
                        return self.begin_call_of(call.values(), Results::CONDITION);
                    }
                }
            }
            Jump { target } => {
                self.charge(1);
                frame.jump(target);
            }
            JumpIf { value, expect, target } => {
                if frame.register(value).get().is_truthy() == expect {
                    frame.jump(target);
                }
            }
            Call { function, args, results } => {
                thread.top.set(end_of(frame.register(function).add(1), args));
                return self
                    .begin_call(frame.register(function), FrameInfoWord::new(results.into()));
            }
            TailCall { function, args } => {
                thread.top.set(end_of(frame.register(function).add(1), args));
                return self.tail_call(frame.register(function));
            }
            Return { first, count } => {
                let end = end_of(frame.register(first), count);
                if count == Count::Open {
                    thread.top.set(end);
                }
                if !self.close_from(frame.base.get())? {
                    return self
                        .finish_call(frame.register(first), end.since(frame.register(first)));
                }
            }
            Vararg { first, count } => return self.retrying(|vm| vm.copy_varargs(first, count)),
            Closure { dst, child } => {
                let child = closure.proto.children[child as usize];
                return self.create(dst, |vm| vm.instantiate(child).map(Value::from));
            }
            Close { from } => return self.close_from(frame.register(from)).map(drop),
            ToBeClosed { variable } => return self.mark_closable(variable),
            ForPrepare { state, exit } => return self.prepare_loop(state, exit),
            ForLoop { state, body } => self.advance_loop(state, body),
            ForInPrepare { state, call } => return self.prepare_iteration(state, call),
            ForInCall { state, variables } => return self.call_iterator(state, variables),
            ForInLoop { state, body } => self.advance_iteration(state, body),
        }
        Ok(())
    }

    /// Runs `operation`, which has no effect if it fails, again after a collection if memory is short.
    #[inline(always)]
    fn retrying<T>(&mut self, operation: impl Fn(&mut Vm) -> Result<T>) -> Result<T> {
        let (thread, frames) = (self.thread, self.thread.frame_count());
        let top = thread.position(thread.top.get());
        match operation(self) {
            Err(error) if error.is_memory() && thread.frame_count() == frames => {
                thread.top.set(thread.slot_at(top));
                self.collect_without_finalizers()?;
                operation(self)
            }
            outcome => outcome,
        }
    }

    /// Makes an object in `dst`, which is the highest live register.
    fn create(&mut self, dst: Reg, make: impl Fn(&mut Vm) -> Result<Value>) -> Result<()> {
        let value = self.retrying(make)?;
        let slot = self.top_frame().register(dst);
        slot.set(value);
        self.thread.top.set(slot.add(1));
        Ok(())
    }

    /// The shape that a constructor's table starts with.
    pub(crate) fn template_shape(&mut self, proto: Proto, template: Option<u32>) -> ShapeId {
        let keys = template.iter().flat_map(|&index| &proto.portable.templates[index as usize]);
        keys.map_while(|key| proto.constants[key.0 as usize].as_short_str())
            .try_fold(ShapeId::EMPTY, |shape, key| {
                self.heap.extend_shape(shape, key, KeyOrigin::Literal)
            })
            .unwrap_or(ShapeId::EMPTY)
    }

    fn instantiate(&mut self, child: Proto) -> Result<Closure> {
        let (thread, frame) = (self.thread, self.top_frame());
        Closure::new(&mut self.heap, child, |heap, index| match child.captures[index] {
            Capture::Upvalue(index) => Ok(frame.closure().upvalue(index.0.into())),
            Capture::Local(register) => thread.open_upvalue(heap, frame.register(register)),
        })
    }

    /// The value to index, if it has any way to be.
    #[inline(always)]
    fn indexable(&self, indexed: Indexed, event: Event) -> Result<Value> {
        let frame = self.top_frame();
        let object = match indexed {
            Indexed::Register(register) => frame.register(register).get(),
            Indexed::Upvalue(index) => frame.closure().upvalue(index.0.into()).get(),
        };
        if object.as_table().is_some() || self.metamethod(object, event).is_some() {
            return Ok(object);
        }
        let variable = match indexed {
            Indexed::Register(register) => frame.describe(Operand::Reg(register)),
            Indexed::Upvalue(index) => Some(frame.closure().proto.portable.describe_upvalue(index)),
        };
        Err(self.operand_error("index", object, variable))
    }

    fn get_index(&mut self, dst: Reg, indexed: Indexed, key: Operand) -> Result<()> {
        let object = self.indexable(indexed, Event::Index)?;
        let lookup = self.index(object, self.top_frame().read(key))?;
        self.deliver(dst, lookup)
    }

    fn put(&mut self, indexed: Indexed, key: Operand, value: Operand) -> Result<()> {
        let (object, frame) = (self.indexable(indexed, Event::NewIndex)?, self.top_frame());
        let origin =
            if matches!(key, Operand::Const(_)) { KeyOrigin::Literal } else { KeyOrigin::Computed };
        match self.assign(object, frame.read(key), frame.read(value), origin)? {
            Lookup::Ready(()) => Ok(()),
            Lookup::Deferred(call) => self.begin_call_of(call.values(), Results::fixed(0)),
        }
    }

    #[inline(always)]
    fn deliver(&mut self, dst: Reg, lookup: Lookup<Value>) -> Result<()> {
        match lookup {
            Lookup::Ready(value) => {
                self.top_frame().register(dst).set(value);
                Ok(())
            }
            Lookup::Deferred(call) => self.begin_call_of(call.values(), Results::store_in(dst)),
        }
    }

    fn set_list(&mut self, table: Reg, offset: usize) -> Result<()> {
        let slot = self.top_frame().register(table);
        let count = self.thread.top.get().since(slot) - 1;
        let table =
            slot.get().as_table().ok_or_else(|| self.operand_error("index", slot.get(), None))?;
        self.charge_for_slots(count);
        table.set_list(&mut self.heap, offset, slot.add(1), count)?;
        self.thread.top.set(slot.add(1));
        Ok(())
    }

    fn copy_varargs(&mut self, first: Reg, count: Count) -> Result<()> {
        let (thread, available) = (self.thread, self.top_frame().varargs().1);
        let wanted = if let Count::Fixed(count) = count { count.into() } else { available };
        let end = thread.position(self.top_frame().register(first)) + wanted;
        if end > thread.capacity() {
            thread.grow_stack(&mut self.heap, end)?;
        }
        let (slot, copied) = (self.top_frame().register(first), wanted.min(available));
        slot.copy_from(self.top_frame().varargs().0, copied);
        slot.add(copied).clear(wanted - copied);
        if count == Count::Open {
            thread.top.set(slot.add(wanted));
        }
        self.charge(copied / 8);
        Ok(())
    }

    fn arith(&mut self, op: ArithOp, dst: Reg, lhs: Operand, rhs: Operand) -> Result<()> {
        let frame = self.top_frame();
        let (a, b) = (frame.read(lhs), frame.read(rhs));
        let numbers = a.as_number().zip(b.as_number());
        let lookup = match numbers.map(|(a, b)| ciranda_number::arith(op, a, b)) {
            Some(Ok(number)) => Some(Lookup::Ready(number.into())),
            Some(Err(ArithError::NoIntegerRepresentation)) | None => {
                self.binary_handler(op.into(), a, b).map(Lookup::Deferred)
            }
            Some(Err(error)) => return Err(Error::runtime(error.to_string())),
        };
        let lookup = lookup.ok_or_else(|| self.arith_error(op.is_bitwise(), lhs, rhs))?;
        self.deliver(dst, lookup)
    }

    fn unary(&mut self, op: UnaryOp, dst: Reg, src: Reg) -> Result<()> {
        let (frame, operand) = (self.top_frame(), Operand::Reg(src));
        let value = frame.read(operand);
        let (number, event) = match op {
            UnaryOp::Not => return self.deliver(dst, Lookup::Ready((!value.is_truthy()).into())),
            UnaryOp::Length => {
                let unnamed = self.length(value);
                let named = |_| self.operand_error("get length of", value, frame.describe(operand));
                let lookup = unnamed.map_err(named)?;
                return self.deliver(dst, lookup);
            }
            UnaryOp::Negate => (value.as_number().map(ciranda_number::negate), Event::Negate),
            UnaryOp::BitNot => {
                (value.as_number().and_then(|n| ciranda_number::bit_not(n).ok()), Event::BitNot)
            }
        };
        let lookup = number.map(|number| Lookup::Ready(number.into()));
        let lookup =
            lookup.or_else(|| self.binary_handler(event, value, value).map(Lookup::Deferred));
        let lookup =
            lookup.ok_or_else(|| self.arith_error(op == UnaryOp::BitNot, operand, operand))?;
        self.deliver(dst, lookup)
    }

    #[cold]
    fn arith_error(&self, is_bitwise: bool, lhs: Operand, rhs: Operand) -> Error {
        let frame = self.top_frame();
        let action =
            if is_bitwise { "perform bitwise operation on" } else { "perform arithmetic on" };
        match [lhs, rhs].into_iter().find(|&operand| frame.read(operand).as_number().is_none()) {
            Some(culprit) => {
                self.operand_error(action, frame.read(culprit), frame.describe(culprit))
            }
            None => {
                let culprit = if frame.read(lhs).to_int().is_none() { lhs } else { rhs };
                let name = parenthesised(frame.describe(culprit));
                Error::runtime([b"number", &name[..], b" has no integer representation"].concat())
            }
        }
    }

    /// Joins the registers from `first` to the top, from the right, until a metamethod is needed.
    fn concat(&mut self, first: Reg) -> Result<()> {
        let thread = self.thread;
        loop {
            let (frame, top) = (self.top_frame(), thread.top.get());
            let count = top.since(frame.register(first));
            if count < 2 {
                return Ok(());
            }
            let run = (1..=count).take_while(|&depth| is_text(top.sub(depth).get())).count();
            if run >= 2 {
                let joined = self.retrying(|vm| vm.join(vm.thread.top.get().sub(run), run))?;
                let slot = thread.top.get().sub(run);
                slot.set(joined);
                thread.top.set(slot.add(1));
                continue;
            }
            if let Some(call) =
                self.binary_handler(Event::Concat, top.sub(2).get(), top.sub(1).get())
            {
                return self.begin_call_of(call.values(), Results::CONCAT);
            }
            let culprit = count - if is_text(top.sub(2).get()) { 1 } else { 2 };
            let culprit = Operand::Reg(Reg(first.0 + culprit as u8));
            return Err(self.operand_error(
                "concatenate",
                frame.read(culprit),
                frame.describe(culprit),
            ));
        }
    }

    /// Replaces the top frame with that of a Lua function. A native one is called in the ordinary
    /// way, so that its errors can name this caller.
    fn tail_call(&mut self, function: Slot) -> Result<()> {
        let thread = self.thread;
        let function = self.insert_call_handlers(function)?;
        let frame = self.top_frame();
        if function.get().as_closure().is_none() || thread.has_closable_from(frame.base.get()) {
            return self.begin_call(function, FrameInfoWord::new(Results::OPEN));
        }
        thread.close_upvalues(&mut self.heap, frame.base.get());
        let (origin, count) = (frame.origin(), thread.top.get().since(function));
        origin.copy_from(function, count);
        thread.top.set(origin.add(count));
        thread.frame.set(frame.caller());
        self.charge(count / 8);
        self.begin_call(origin, FrameInfoWord::new(frame.results()).with(FrameFlags::TAIL))
    }

    pub(super) fn mark_closable(&mut self, variable: Reg) -> Result<()> {
        let frame = self.top_frame();
        let slot = frame.register(variable);
        if !slot.get().is_truthy() {
            return Ok(());
        }
        if self.metamethod(slot.get(), Event::Close).is_none() {
            let proto = frame.closure().proto;
            let name = proto.portable.local_name(variable, frame.pc()).unwrap_or(b"?");
            return Err(Error::runtime(
                [b"variable '", name, b"' got a non-closable value"].concat(),
            ));
        }
        self.thread.push_closable(&mut self.heap, slot);
        Ok(())
    }

    /// Closes the upvalues from `level` up, and calls the `__close` of the highest variable there,
    /// after which the instruction runs again. Returns whether there was one.
    fn close_from(&mut self, level: Slot) -> Result<bool> {
        self.thread.close_upvalues(&mut self.heap, level);
        let Some(variable) = self.thread.pop_closable_from(level) else { return Ok(false) };
        let call = self.closing_call(variable.get(), Value::NIL);
        self.begin_call_of(call.values(), Results::REPEAT).map(|()| true)
    }

    pub(super) fn closing_call(&self, value: Value, error: Value) -> MetaCall {
        MetaCall::binary(self.metamethod(value, Event::Close).into(), value, error)
    }

    /// Goes on with whatever called a metamethod. The top is where that was.
    pub(super) fn finish_metamethod(&mut self, results: Results, value: Value) -> Result<()> {
        let (thread, frame) = (self.thread, self.top_frame());
        match results {
            Results::CONDITION => frame.finish_comparison(value.is_truthy()),
            Results::NEGATED_CONDITION => frame.finish_comparison(!value.is_truthy()),
            Results::RECOVER => return self.recover(thread.top.get().sub(1).get()),
            Results::REPEAT => {
                frame.jump(frame.pc());
                thread.extras().inspect(|extras| extras.is_repeating.set(thread.is_hooked()));
            }
            Results::CONCAT => {
                thread.top.get().sub(2).set(value);
                thread.top.update(|top| top.sub(1));
                if let Instruction::Concat { first, .. } =
                    *frame.closure().proto.instruction(frame.pc())
                {
                    return self.concat(first);
                }
            }
            _ => {
                results.as_store().inspect(|&register| frame.base.get().add(register).set(value));
            }
        }
        Ok(())
    }
}
