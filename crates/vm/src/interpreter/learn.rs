//! Choosing an instruction's handler from its feedback.

use std::marker::PhantomData;

use ciranda_bytecode::{Const, Instruction, Operand, Pc, Reg};
use ciranda_number::Number;

use super::code::{Ip, Linked, Operands};
use super::compare::Outcome;
use super::dispatch::{Cpu, Exit, Form, Handler, HandlerFn, Next, SlowPath, form};
use super::feedback::Feedback;
use super::get::Holder;
use super::{arith, calls, closing, compare, construct, get, loops, moves, returns, set, varargs};
use crate::object::{Frame, Proto};
use crate::value::{Slot, Tag};
use crate::{Str, Value, Vm};

/// A handler with its operands. `None` leaves the instruction to the machine for good.
pub(super) type Choice = Option<(Form, Operands)>;

/// An instruction that is about to run.
pub(super) struct Site<'a> {
    pub(super) vm: &'a mut Vm,
    pub(super) frame: Frame,
    pub(super) proto: Proto,
    pub(super) pc: Pc,
    pub(super) feedback: Feedback,
}

/// The handler of an instruction that has not run yet.
#[inline(never)]
pub(super) extern "C-unwind" fn first_run(
    vm: &mut Vm,
    ip: Ip,
    registers: Slot,
    frame: Frame,
) -> Exit {
    learn(vm, ip, frame, 0)(vm, ip, registers, frame)
}

/// Where a handler goes when it misses.
#[inline(never)]
pub(super) extern "C-unwind" fn again(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    learn(vm, ip, frame, 1)(vm, ip, registers, frame)
}

/// The first handler of an instruction of a main chunk. Most of those run only once, and the machine
/// does one in less time than learning takes.
pub(super) const FIRST_PASS: Form = form::<FirstPass>();

/// Whether a handler has been chosen for an instruction, and is meant to stay.
pub(super) fn is_settled(handler: HandlerFn) -> bool {
    ![first_run, again, FIRST_PASS.handler].iter().any(|&it| std::ptr::fn_addr_eq(it, handler))
}

struct FirstPass;

impl Handler for FirstPass {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        learn_next_time(cpu.ip, cpu.frame, first_run);
        cpu.continue_as::<SlowPath>()
    }
}

/// Does `H` this time, and learns again the next, when the values may have settled.
pub(super) struct Relearning<H>(PhantomData<H>);

impl<H: Handler> Handler for Relearning<H> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        learn_next_time(cpu.ip, cpu.frame, again);
        cpu.continue_as::<H>()
    }
}

#[inline(never)]
fn learn_next_time(ip: Ip, frame: Frame, how: HandlerFn) {
    let proto = frame.closure().proto;
    proto.linked().learnt_handler(proto.pc_of(ip)).set(how);
}

/// Updates the instruction's feedback, and returns the handler that it has chosen for that.
#[cold]
#[inline(never)]
fn learn(vm: &mut Vm, ip: Ip, frame: Frame, misses: u8) -> HandlerFn {
    let proto = frame.closure().proto;
    let (pc, code) = (proto.pc_of(ip), proto.linked());
    let old = code.feedback(pc);
    let feedback = Feedback { misses: old.misses.saturating_add(misses), ..old };
    let feedback = feedback.observe(vm, frame, *proto.instruction(pc));
    let mut site = Site { vm, frame, proto, pc, feedback };
    let (form, operands) = site.choose().unwrap_or((form::<SlowPath>(), Operands::default()));
    code.install(pc, site.feedback, form, operands);
    site.vm.note_learning(proto, pc);
    form.handler
}

/// A register as an operand.
pub(super) fn offset(register: Reg) -> u16 {
    u16::from(register.0) * size_of::<Value>() as u16
}

impl Site<'_> {
    fn choose(&mut self) -> Choice {
        use Instruction::*;
        match *self.proto.instruction(self.pc) {
            Move { dst, src } => moves::choose_move(dst, src),
            LoadConst { dst, value } => moves::choose_load(dst, self.constant(value)),
            LoadNil { first, count } => moves::choose_clear(first, count),
            GetUpvalue { dst, upvalue } => moves::choose_get_upvalue(dst, upvalue),
            SetUpvalue { upvalue, src } => moves::choose_set_upvalue(upvalue, src),
            GetUpvalueField { dst, upvalue, key } => {
                get::choose(self, dst, Holder::Upvalue(upvalue), Operand::Const(key))
            }
            GetIndex { dst, table, key } => get::choose(self, dst, Holder::Register(table), key),
            GetMethod { dst, object, key } => {
                get::choose(self, dst, Holder::Receiver(object), Operand::Const(key))
            }
            SetUpvalueField { upvalue, key, value } => {
                set::choose(self, Holder::Upvalue(upvalue), Operand::Const(key), value)
            }
            SetIndex { table, key, value } => {
                set::choose(self, Holder::Register(table), key, value)
            }
            NewTable { dst, items, fields, template } => {
                construct::choose_table(self, dst, items, fields, template)
            }
            SetList { table, count, offset } => construct::choose_list(table, count, offset),
            Concat { first, count } => construct::choose_concat(first, count),
            Closure { dst, child } => construct::choose_closure(self, dst, child),
            Arith { op, dst, lhs, rhs } => arith::choose(self, op, dst, lhs, rhs),
            Unary { op, dst, src } => arith::choose_unary(op, dst, src),
            Compare { op, dst, lhs, rhs, expect } => {
                compare::choose(self, op, [lhs, rhs], expect, Outcome::Register(dst))
            }
            JumpCompare { op, lhs, rhs, expect, target } => {
                compare::choose(self, op, [lhs, rhs], expect, Outcome::Jump(self.jump_to(target)?))
            }
            JumpIf { value, expect, target } => {
                compare::choose_truth(value, expect, self.jump_to(target)?)
            }
            Jump { target } => loops::choose_jump(self.jump_to(target)?),
            Call { function, args, results } => calls::choose(self, function, args, results),
            TailCall { function, args } => calls::choose_tail(self, function, args),
            Return { first, count } => returns::choose(self, first, count),
            Vararg { first, count } => varargs::choose(self, first, count),
            Close { from } => closing::choose_close(from),
            ForPrepare { state, exit } => loops::choose_start(state, self.jump_to(exit)?),
            ForLoop { state, body } => loops::choose_advance(self, state, self.jump_to(body)?),
            ForInPrepare { state, call } => loops::choose_open(state, self.jump_to(call)?),
            ForInCall { state, variables } => loops::choose_iterator(self, state, variables),
            ForInLoop { state, body } => loops::choose_repeat(state, self.jump_to(body)?),
            ToBeClosed { variable } => closing::choose_mark(variable),
        }
    }

    pub(super) fn is_varied(&self) -> bool {
        self.feedback.is_varied()
    }

    pub(super) fn register(&self, register: Reg) -> Value {
        self.frame.base.get().add(register.0.into()).get()
    }

    pub(super) fn constant(&self, index: Const) -> Value {
        self.proto.constants[index.0 as usize]
    }

    /// The key, if it is a constant short string.
    pub(super) fn name(&self, key: Operand) -> Option<Str> {
        let Operand::Const(index) = key else { return None };
        self.constant(index).as_short_str()
    }

    /// `H`, which takes any values, until a better handler turns up or this site proves varied.
    pub(super) fn for_now<H: Handler>(&self) -> Form {
        if self.is_varied() { form::<H>() } else { form::<Relearning<H>>() }
    }

    /// The instruction after this one, which must not be the last.
    pub(super) fn following(&self) -> Instruction {
        *self.proto.instruction(Pc(self.pc.0 + 1))
    }

    /// The distance to `target` in bytes, if an operand can hold it.
    pub(super) fn jump_to(&self, target: Pc) -> Option<i32> {
        let instructions = i64::from(target.0) - i64::from(self.pc.0);
        (instructions * size_of::<Linked>() as i64).try_into().ok()
    }

    /// Two inputs in `a` and `b`, with a constant one in `k` as well. Only one may be constant.
    pub(super) fn inputs(&self, [left, right]: [Operand; 2]) -> Option<Operands> {
        let none = Operands::default();
        Some(match (left, right) {
            (Operand::Reg(a), Operand::Reg(b)) => Operands { a: offset(a), b: offset(b), ..none },
            (Operand::Reg(a), Operand::Const(k)) => {
                Operands { a: offset(a), ..none }.with_constant_b(self.constant(k))
            }
            (Operand::Const(k), Operand::Reg(b)) => {
                Operands { b: offset(b), ..none }.with_constant_a(self.constant(k))
            }
            (Operand::Const(_), Operand::Const(_)) => return None,
        })
    }

    /// What a handler for numbers may expect of the instruction's two operands.
    pub(super) fn expect(&self, [left, right]: [Operand; 2]) -> [Expected; 2] {
        let expect = |operand, seen| match (operand, seen) {
            (Operand::Reg(_), Tag::Int) if !self.is_varied() => Expected::IntRegister,
            (Operand::Reg(_), Tag::Float) if !self.is_varied() => Expected::FloatRegister,
            (Operand::Reg(_), _) => Expected::AnyRegister,
            (Operand::Const(index), _) => match self.constant(index).as_number() {
                Some(Number::Int(int)) => Expected::Int(int),
                Some(Number::Float(float)) => Expected::Float(float),
                None => Expected::OtherConstant(seen),
            },
        };
        [expect(left, self.feedback.types[0]), expect(right, self.feedback.types[1])]
    }
}

/// An operand, as a handler for numbers sees it.
#[derive(Clone, Copy)]
pub(super) enum Expected {
    IntRegister,
    FloatRegister,
    AnyRegister,
    Int(i64),
    Float(f64),
    OtherConstant(Tag),
}

impl Expected {
    pub(super) fn is_constant(self) -> bool {
        matches!(self, Expected::Int(_) | Expected::Float(_) | Expected::OtherConstant(_))
    }
}
