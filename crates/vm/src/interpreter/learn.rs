//! Choosing an instruction's handler from the values that it meets.

use std::marker::PhantomData;

use ciranda_bytecode::{Const, Instruction, Operand, Pc, Reg};

use super::code::{Ip, Linked, Operands};
use super::compare::Outcome;
use super::dispatch::{Cpu, Dispatch, Exit, Form, Handler, Next, Step, form};
use super::get::Holder;
use super::{arith, calls, closing, compare, construct, get, loops, moves, returns, set, varargs};
use crate::object::{Frame, Proto};
use crate::value::Slot;
use crate::{Value, Vm};

/// After this many misses, an instruction gets a handler that takes any values.
const MOST_MISSES: u8 = 4;

/// A handler with its operands. `None` leaves the instruction to the machine for good.
pub(super) type Choice = Option<(Form, Operands)>;

/// An instruction that is about to run.
pub(super) struct Site<'a> {
    pub(super) vm: &'a mut Vm,
    pub(super) frame: Frame,
    pub(super) proto: Proto,
    pub(super) pc: Pc,
    misses: u8,
}

/// The handler of an instruction that has not run yet.
#[inline(never)]
pub(super) fn first_run(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    learn(vm, ip, frame, 0);
    Dispatch::run(Cpu { vm, ip, registers, frame })
}

/// Where a handler goes when it misses.
#[inline(never)]
pub(super) fn again(vm: &mut Vm, ip: Ip, registers: Slot, frame: Frame) -> Exit {
    learn(vm, ip, frame, 1);
    Dispatch::run(Cpu { vm, ip, registers, frame })
}

/// Does `H` this time, and learns again the next, when the values may have settled.
pub(super) struct Once<H>(PhantomData<H>);

impl<H: Handler> Handler for Once<H> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.ip.handler.set(again);
        cpu.continue_as::<H>()
    }
}

#[cold]
#[inline(never)]
fn learn(vm: &mut Vm, ip: Ip, frame: Frame, misses: u8) {
    let proto = frame.closure().proto;
    let (pc, code) = (proto.pc_of(ip), proto.code.get().expect("running code is linked"));
    let misses = code.count_misses(pc, misses);
    let choice = Site { vm, frame, proto, pc, misses }.choose();
    let (form, operands) = choice.unwrap_or((form::<Step>(), Operands::default()));
    code.install(pc, form, operands);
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

    /// Whether its values vary, so that the handler chosen must be one that never misses.
    pub(super) fn is_varied(&self) -> bool {
        self.misses >= MOST_MISSES
    }

    /// Whether it may well see the very same objects from now on.
    pub(super) fn is_steady(&self) -> bool {
        self.misses < MOST_MISSES / 2
    }

    pub(super) fn register(&self, register: Reg) -> Value {
        self.frame.base.get().add(register.0.into()).get()
    }

    pub(super) fn constant(&self, index: Const) -> Value {
        self.proto.constants[index.0 as usize]
    }

    pub(super) fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self.register(register),
            Operand::Const(index) => self.constant(index),
        }
    }

    /// `H`, which takes any values, until a better handler turns up or this site proves varied.
    pub(super) fn for_now<H: Handler>(&self) -> Form {
        if self.is_varied() { form::<H>() } else { form::<Once<H>>() }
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

    /// What a handler for numbers may expect of `operand`.
    pub(super) fn expect(&self, operand: Operand) -> Expected {
        let value = self.value(operand);
        match (operand, value.as_int(), value.as_float()) {
            (Operand::Reg(_), ..) if self.is_varied() => Expected::AnyRegister,
            (Operand::Reg(_), Some(_), _) => Expected::IntRegister,
            (Operand::Reg(_), _, Some(_)) => Expected::FloatRegister,
            (Operand::Reg(_), ..) => Expected::AnyRegister,
            (Operand::Const(_), Some(int), _) => Expected::Int(int),
            (Operand::Const(_), _, Some(float)) => Expected::Float(float),
            (Operand::Const(_), ..) => Expected::OtherConstant,
        }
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
    OtherConstant,
}

impl Expected {
    pub(super) fn is_constant(self) -> bool {
        matches!(self, Expected::Int(_) | Expected::Float(_) | Expected::OtherConstant)
    }
}
