//! Lowering the nodes that only compute a value.

use ciranda_vm::tier::layout;

use super::Lowering;
use crate::ir::{Graph, Kind, Node, Op, Width};
use crate::machine::{Address, Machine, Operand};

/// How a use gets a node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Constant(i64),
    /// So many bytes from the unit's frame, or else from its first register.
    Fixed {
        is_frame: bool,
        offset: i32,
    },
    /// It is computed there, from its inputs.
    Flag,
    /// It has been computed once, and kept.
    Value,
}

impl Form {
    #[inline]
    pub(super) fn of(graph: &Graph, node: Node) -> Form {
        let data = &graph[node];
        let (start, offset) = match data.op {
            Op::Constant(word) => return Form::Constant(word),
            Op::Add => (graph[data.inputs[0]].op, graph.constant(data.inputs[1])),
            _ if data.kind == Kind::Flag => return Form::Flag,
            op => (op, Some(0)),
        };
        match (start, offset) {
            (Op::Frame | Op::Base, Some(offset)) => {
                Form::Fixed { is_frame: start == Op::Frame, offset: offset as i32 }
            }
            _ => Form::Value,
        }
    }
}

/// The address that a [`Form::Fixed`] stands for.
pub(super) fn fixed<M: Machine>(is_frame: bool, offset: i32) -> Address {
    Address { base: if is_frame { M::FRAME } else { M::BASE }, offset }
}

/// A word of the VM.
pub(super) fn in_vm<M: Machine>(offset: i32) -> Address {
    Address { base: M::VM, offset }
}

impl<M: Machine> Lowering<'_, M> {
    /// The place so many bytes from the address in `node`.
    pub(super) fn address(&mut self, node: Node, offset: i32) -> Address {
        match Form::of(self.graph, node) {
            Form::Fixed { is_frame, offset: start } => fixed::<M>(is_frame, start + offset),
            Form::Constant(word) if word as u64 == self.surroundings.vm => in_vm::<M>(offset),
            _ => Address { base: self.word(node), offset },
        }
    }

    pub(super) fn compute(&mut self, node: Node) {
        let (op, inputs) = (self.graph[node].op, &self.graph[node].inputs[..]);
        match (op, inputs) {
            (Op::Load(width, offset), &[address]) => {
                let from = self.address(address, offset);
                let dst = self.result(node, None);
                self.machine.load(width, dst, from);
            }
            (Op::TypeName, &[tag]) => {
                let tag = self.word(tag);
                let dst = self.result(node, Some(tag));
                self.machine.word_op(Op::ShiftLeft, dst, tag, Operand::Constant(3));
                self.machine.word_op(Op::Add, dst, dst, Operand::Reg(M::VM));
                let name = Address { base: dst, offset: layout::TYPE_NAMES };
                self.machine.load(Width::Word, dst, name);
            }
            (Op::Select, &[condition, yes, no]) => {
                let (test, is_float) = (self.test(condition), self.is_float(node));
                let (yes, no) = (self.input(yes, is_float), self.input(no, is_float));
                let dst = self.result(node, Some(no));
                self.select(&test, dst, Operand::Reg(yes), Operand::Reg(no));
            }
            (Op::Query(helper) | Op::FloatHelper(helper), _) => self.call_helper(node, helper),
            (Op::Payload, _) => self.define(node, M::RESULTS[1]),
            (_, &[a]) => {
                let a = self.input(a, op.input_kind(0) == Kind::Float);
                let dst = self.result(node, Some(a));
                self.machine.unary_op(op, dst, a);
            }
            (_, &[a, b]) if op.input_kind(0) == Kind::Float => {
                let (a, b) = (self.input(a, true), self.operand(b, true));
                let dst = self.result(node, Some(a));
                self.machine.float_op(op, dst, a, b);
            }
            (_, &[a, b]) => self.compute_word(node, a, b),
            _ => unreachable!("{op:?} computes nothing from these inputs"),
        }
    }

    fn compute_word(&mut self, node: Node, a: Node, b: Node) {
        let op = self.graph[node].op;
        let (mut a, mut b) = (self.word(a), self.operand(b, false));
        if let Op::MultiplyHigh | Op::Divide = op {
            self.vacate(M::WIDE_RESULT);
        }
        self.finish_inputs();
        // The result can take the place of whichever input is not needed again.
        if let (Op::Add | Op::Multiply | Op::And | Op::Or | Op::Xor, Operand::Reg(other)) = (op, b)
            && !self.free().has(a)
        {
            (a, b) = (other, Operand::Reg(a));
        }
        let dst = self.result(node, Some(a));
        self.machine.word_op(op, dst, a, b);
    }
}
