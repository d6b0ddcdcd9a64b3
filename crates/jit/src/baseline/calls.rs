//! Calling Lua functions, and returning from them.

use ciranda_bytecode::{Count, Operand as Input, Pc, Reg as Register};
use ciranda_vm::tier::layout::{self, Delivery};
use ciranda_vm::tier::{Known, LearntInstruction, ProtoRef, Tag, Target};

use super::values::after;
use super::{Flow, Writer, at};
use crate::ir::{Op, Width};
use crate::machine::{Address, Condition, Machine, Operand};

/// So many open values would cost fuel, and so many fixed ones are quicker to copy in a loop.
const MANY_VALUES: u8 = layout::VALUES_PER_FUEL as u8;
/// A callee may lack so many arguments.
const MOST_MISSING: u8 = 3;

/// The slot so many after another.
fn beyond(slot: Address, count: i32) -> Address {
    at(slot.base, slot.offset + count * layout::VALUE_BYTES)
}

impl<M: Machine> Writer<'_, '_, M> {
    pub(super) fn call(
        &mut self,
        function: Register,
        args: Count,
        results: Count,
        learnt: LearntInstruction,
    ) -> Option<Flow> {
        match (learnt.feedback.target, args) {
            (Target::Lua, ..) => Some(self.call_lua(function, args, results)),
            _ if learnt.feedback.is_varied() => None,
            (Target::Native(builtin), Count::Fixed(count)) => {
                self.call_builtin(builtin, learnt.callee, function, count, results)
            }
            _ => None,
        }
    }

    /// The function of a constant closure that takes no `...`, and has been called.
    fn known_callee(&self, function: Register) -> Option<ProtoRef> {
        let closure = self.known_value(function).filter(|it| it.tag() == Tag::Closure)?;
        ProtoRef::of(closure).filter(|it| it.is_linked() && !it.portable().is_vararg)
    }

    /// Puts a closure in `A` and the running thread in `C`. It must have room for its registers from
    /// `base` on.
    fn load_closure(&mut self, function: Register, base: Address) {
        self.load_as(Self::A, Input::Reg(function), Tag::Closure);
        self.load(Self::C, Self::VM, layout::THREAD);
        if let Some(callee) = self.known_callee(function) {
            self.machine.set_address(Self::B, beyond(base, callee.portable().frame_size.into()));
        } else {
            self.machine.load(Width::Half, Self::B, at(Self::A, layout::CLOSURE_FRAME_BYTES));
            self.apply(Op::Add, Self::B, Operand::Reg(base.base));
            self.apply(Op::Add, Self::B, Operand::Constant(base.offset.into()));
        }
        self.machine.compare(Self::B, Operand::Memory(at(Self::C, layout::STACK_END)));
        self.fail_if(Condition::Above);
    }

    fn compare_arity(&mut self, count: u8) {
        self.machine.load(Width::Half, Self::B, at(Self::A, layout::CLOSURE_ARITY));
        self.machine.compare(Self::B, Operand::Constant(count.into()));
    }

    pub(super) fn call_lua(&mut self, function: Register, args: Count, results: Count) -> Flow {
        let (base, callee) = (beyond(Self::slot(function), 1), self.known_callee(function));
        self.load_closure(function, base);
        self.machine.set_address(Self::B, at(Self::FRAME, layout::FRAME_BYTES));
        self.machine.compare(Self::B, Operand::Memory(at(Self::C, layout::FRAMES_END)));
        self.fail_if(Condition::Equal);
        match (args, callee) {
            (Count::Fixed(count), Some(callee)) => {
                for position in count..callee.portable().parameters {
                    self.store_value(Known::NIL.into(), beyond(base, position.into()));
                }
            }
            (Count::Fixed(count), None) => self.complete_arguments(base, count),
            (Count::Open, _) => self.expect_open_arguments(base),
        }
        self.use_fuel();

        let next = self.proto.ip(Pc(self.pc.0 + 1));
        self.store(Operand::Constant(next as i64), at(Self::FRAME, layout::FRAME_IP));
        self.apply(Op::Add, Self::FRAME, Operand::Constant(layout::FRAME_BYTES.into()));
        self.machine.set_address(Self::BASE, base);
        self.store(Operand::Reg(Self::BASE), at(Self::FRAME, layout::FRAME_BASE));
        let info = layout::frame_info(Delivery::Count(results), 0);
        self.start_closure(callee, Operand::Constant(info as i64))
    }

    /// Gives the callee nils for a few parameters that it lacks. Those slots are free.
    fn complete_arguments(&mut self, base: Address, count: u8) {
        let done = self.label();
        self.compare_arity(count);
        self.rarely(Condition::Above, move |writer| {
            let most = count.saturating_add(MOST_MISSING);
            writer.machine.compare(Self::B, Operand::Constant(most.into()));
            writer.fail_if(Condition::Above);
            for position in count..most {
                writer.store_value(Known::NIL.into(), beyond(base, position.into()));
                writer.machine.compare(Self::B, Operand::Constant(i64::from(position) + 1));
                writer.machine.jump_if(Condition::Equal, done);
            }
        });
        self.bind(done);
    }

    fn expect_open_arguments(&mut self, base: Address) {
        self.load(Self::D, Self::C, layout::TOP);
        self.machine.set_address(Self::B, base);
        self.apply(Op::Subtract, Self::D, Operand::Reg(Self::B));
        self.apply(Op::ShiftRight, Self::D, Operand::Constant(layout::VALUE_BYTES.ilog2().into()));
        self.machine.compare(Self::D, Operand::Constant(MANY_VALUES.into()));
        self.fail_if(Condition::NotBelow);
        self.machine.load(Width::Half, Self::B, at(Self::A, layout::CLOSURE_ARITY));
        self.machine.compare(Self::B, Operand::Reg(Self::D));
        self.fail_if(Condition::Above);
    }

    /// Runs the closure in `A` in the frame, whose base has been set.
    fn start_closure(&mut self, callee: Option<ProtoRef>, info: Operand) -> Flow {
        self.store(Operand::Reg(Self::A), at(Self::FRAME, layout::FRAME_FUNCTION));
        self.store(info, at(Self::FRAME, layout::FRAME_INFO));
        if let Some(callee) = callee {
            self.machine.constant(Self::D, callee.ip(Pc(0)) as i64);
        } else {
            self.load(Self::D, Self::A, layout::CLOSURE_PROTO);
            self.load(Self::D, Self::D, layout::PROTO_FIRST_IP);
        }
        self.dispatch();
        Flow::Elsewhere
    }

    /// The end of a block that turns out to have nothing to close.
    pub(super) fn close(&mut self, from: Register) -> Option<Flow> {
        self.expect_nothing_to_close(from);
        Some(Flow::NextEntry)
    }

    fn expect_nothing_left_open(&mut self) {
        if self.proto.may_need_closing() {
            self.expect_nothing_to_close(Register(0));
        }
    }

    /// Fails if a register has an upvalue, from `first` on, or the thread has any `<close>` variable.
    fn expect_nothing_to_close(&mut self, first: Register) {
        let done = self.label();
        self.load(Self::C, Self::VM, layout::THREAD);
        self.machine.compare_memory(Width::Single, at(Self::C, layout::TOP_CLOSABLE), 0);
        self.fail_if(Condition::NotEqual);
        self.load(Self::C, Self::C, layout::FIRST_OPEN);
        self.machine.compare(Self::C, Operand::Constant(0));
        self.machine.jump_if(Condition::Equal, done);
        self.machine.set_address(Self::B, Self::slot(first));
        self.machine.compare(Self::B, Operand::Memory(at(Self::C, layout::UPVALUE_SLOT)));
        self.fail_if(Condition::NotAbove);
        self.bind(done);
    }

    /// Says where open results end.
    pub(super) fn set_top(&mut self, end: Address) {
        self.load(Self::C, Self::VM, layout::THREAD);
        self.machine.set_address(Self::B, end);
        self.store(Operand::Reg(Self::B), at(Self::C, layout::TOP));
    }

    /// Copies registers to where the function was, and on from there.
    fn copy_to_origin(&mut self, first: Register, count: u8) {
        for position in 0..count {
            let value = self.fetch(Input::Reg(after(first, position)));
            self.store_value(value, beyond(at(Self::BASE, 0), i32::from(position) - 1));
        }
    }

    pub(super) fn tail_call(
        &mut self,
        function: Register,
        args: Count,
        learnt: LearntInstruction,
    ) -> Option<Flow> {
        if learnt.feedback.target != Target::Lua {
            // The next instruction returns what a native function gives.
            return self.call(function, args, Count::Open, learnt);
        }
        let Count::Fixed(count @ ..MANY_VALUES) = args else { return None };
        (!self.function.is_vararg).then_some(())?;
        self.expect_nothing_left_open();
        self.load_closure(function, at(Self::BASE, 0));
        self.compare_arity(count);
        self.fail_if(Condition::Above);
        self.use_fuel();
        self.copy_to_origin(function, 1 + count);
        self.load(Self::B, Self::FRAME, layout::FRAME_INFO);
        self.apply(Op::Or, Self::B, Operand::Constant(layout::TAIL_CALL_INFO as i64));
        Some(self.start_closure(self.known_callee(function), Operand::Reg(Self::B)))
    }

    pub(super) fn return_values(&mut self, first: Register, count: Count) -> Option<Flow> {
        (!self.function.is_vararg).then_some(())?;
        let count = match count {
            Count::Fixed(MANY_VALUES..) => return None,
            Count::Fixed(count) => count,
            Count::Open => {
                self.load(Self::C, Self::VM, layout::THREAD);
                self.machine.set_address(Self::B, beyond(Self::slot(first), 1));
                self.machine.compare(Self::B, Operand::Memory(at(Self::C, layout::TOP)));
                self.fail_if(Condition::NotEqual);
                1
            }
        };
        self.expect_nothing_left_open();
        let (wanted, origin, done) = (Self::A, beyond(at(Self::BASE, 0), -1), self.label());
        self.machine.load(Width::Half, wanted, at(Self::FRAME, layout::FRAME_INFO));
        self.machine.compare(wanted, Operand::Constant(count.into()));
        let differs = if count == 1 { Condition::Above } else { Condition::NotEqual };
        self.rarely(differs, move |writer| {
            if count == 0 {
                let other = writer.label();
                writer.machine.compare(wanted, Operand::Constant(1));
                writer.machine.jump_if(Condition::NotEqual, other);
                writer.store_value(Known::NIL.into(), origin);
                writer.machine.jump(done);
                writer.bind(other);
            }
            writer.machine.compare(wanted, Operand::Constant(layout::OPEN_RESULTS));
            writer.fail_if(Condition::NotEqual);
            writer.set_top(beyond(origin, count.into()));
            writer.machine.jump(done);
        });
        self.bind(done);
        self.copy_to_origin(first, count);
        self.apply(Op::Add, Self::FRAME, Operand::Constant((-layout::FRAME_BYTES).into()));
        self.load(Self::D, Self::FRAME, layout::FRAME_IP);
        self.load(Self::BASE, Self::FRAME, layout::FRAME_BASE);
        self.dispatch();
        Some(Flow::Elsewhere)
    }
}
