//! Lowering the nodes that only compute a value.

use ciranda_vm::tier::{Tag, Types, layout};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};

use super::{Lowering, TRUSTED, WORD};
use crate::ir::{Kind, Node, Op, Width};

impl Lowering<'_> {
    /// Whether a node is cheaper to compute at each use than to keep in a register.
    pub(super) fn is_recomputed(&self, node: Node) -> bool {
        let data = &self.graph[node];
        match data.op {
            Op::Constant(_) | Op::Frame | Op::Base => true,
            Op::Add => data
                .inputs
                .iter()
                .all(|&it| matches!(self.graph[it].op, Op::Constant(_) | Op::Frame | Op::Base)),
            _ => data.kind == Kind::Flag,
        }
    }

    /// The value of `node`, converted to `wanted`.
    pub(super) fn input(&mut self, node: Node, wanted: Kind) -> clif::Value {
        let value = match self.graph.constant(node) {
            Some(bits) if wanted == Kind::Float => {
                return self.writer.cursor.ins().f64const(f64::from_bits(bits as u64));
            }
            _ if self.is_recomputed(node) => self.compute(node),
            _ => self.values[node.0 as usize].expect("a node is lowered before its uses"),
        };
        let (actual, ins) =
            (self.writer.cursor.func.dfg.value_type(value), self.writer.cursor.ins());
        match (actual, wanted) {
            (types::I8, Kind::Word | Kind::Any) => ins.uextend(WORD, value),
            (types::I8, Kind::Float) => {
                let word = ins.uextend(WORD, value);
                self.writer.cursor.ins().bitcast(types::F64, MemFlagsData::new(), word)
            }
            (WORD, Kind::Flag) => ins.icmp_imm_s(IntCC::NotEqual, value, 0),
            (WORD, Kind::Float) => ins.bitcast(types::F64, MemFlagsData::new(), value),
            (types::F64, Kind::Word) => ins.bitcast(WORD, MemFlagsData::new(), value),
            _ => value,
        }
    }

    pub(super) fn inputs(&mut self, node: Node) -> Vec<clif::Value> {
        let data = &self.graph[node];
        let kind = |position| match (data.op, position) {
            (Op::Select, 1..) => data.kind,
            _ => data.op.input_kind(position),
        };
        data.inputs
            .iter()
            .enumerate()
            .map(|(position, &it)| self.input(it, kind(position)))
            .collect()
    }

    /// Ends the current block, with no flag computed that a branch can stand for.
    pub(super) fn branch_on(&mut self, condition: Node, yes: clif::Block, no: clif::Block) {
        let data = &self.graph[condition];
        match (data.op, &data.inputs[..]) {
            (Op::Not, &[inner]) => self.branch_on(inner, no, yes),
            (Op::Both | Op::Either, &[first, second]) => {
                self.then(|this, next| {
                    if data.op == Op::Both {
                        this.branch_on(first, next, no)
                    } else {
                        this.branch_on(first, yes, next)
                    }
                });
                self.branch_on(second, yes, no);
            }
            (Op::Select, &[choice, first, second]) if data.kind == Kind::Flag => {
                let other = self.writer.block(self.is_cold);
                self.then(|this, next| this.branch_on(choice, next, other));
                self.branch_on(first, yes, no);
                self.writer.cursor.goto_bottom(other);
                self.branch_on(second, yes, no);
            }
            _ => {
                let flag = self.input(condition, Kind::Flag);
                self.writer.branch(flag, yes, no);
            }
        }
    }

    pub(super) fn compute(&mut self, node: Node) -> clif::Value {
        let data = &self.graph[node];
        let inputs = if data.op == Op::Payload { Vec::new() } else { self.inputs(node) };
        let ins = self.writer.cursor.ins();
        match (data.op, &inputs[..]) {
            (Op::Constant(word), _) => ins.iconst(WORD, word),
            (Op::Frame, _) => self.frame,
            (Op::Base, _) => self.base,
            (Op::Add, &[a, b]) => ins.iadd(a, b),
            (Op::Subtract, &[a, b]) => ins.isub(a, b),
            (Op::Multiply, &[a, b]) => ins.imul(a, b),
            (Op::MultiplyHigh, &[a, b]) => ins.umulhi(a, b),
            (Op::Divide, &[a, b]) => ins.udiv(a, b),
            (Op::And | Op::Both, &[a, b]) => ins.band(a, b),
            (Op::Or | Op::Either, &[a, b]) => ins.bor(a, b),
            (Op::Xor, &[a, b]) => ins.bxor(a, b),
            (Op::ShiftLeft, &[a, b]) => ins.ishl(a, b),
            (Op::ShiftRight, &[a, b]) => ins.ushr(a, b),
            (Op::ShiftRightSigned, &[a, b]) => ins.sshr(a, b),
            (Op::FloatAdd, &[a, b]) => ins.fadd(a, b),
            (Op::FloatSubtract, &[a, b]) => ins.fsub(a, b),
            (Op::FloatMultiply, &[a, b]) => ins.fmul(a, b),
            (Op::FloatDivide, &[a, b]) => ins.fdiv(a, b),
            (Op::FloatNegate, &[a]) => ins.fneg(a),
            (Op::FloatAbs, &[a]) => ins.fabs(a),
            (Op::SquareRoot, &[a]) => ins.sqrt(a),
            (Op::Floor, &[a]) => ins.floor(a),
            (Op::Ceil, &[a]) => ins.ceil(a),
            (Op::ToFloat, &[a]) => ins.fcvt_from_sint(types::F64, a),
            (Op::ToInt, &[a]) => ins.fcvt_to_sint_sat(WORD, a),
            (Op::Equal, &[a, b]) => ins.icmp(IntCC::Equal, a, b),
            (Op::Less, &[a, b]) if self.graph.constant(data.inputs[0]).is_some() => {
                ins.icmp(IntCC::SignedGreaterThan, b, a)
            }
            (Op::Less, &[a, b]) => ins.icmp(IntCC::SignedLessThan, a, b),
            (Op::Below, &[a, b]) if self.graph.constant(data.inputs[0]).is_some() => {
                ins.icmp(IntCC::UnsignedGreaterThan, b, a)
            }
            (Op::Below, &[a, b]) => ins.icmp(IntCC::UnsignedLessThan, a, b),
            (Op::FloatEqual, &[a, b]) => ins.fcmp(FloatCC::Equal, a, b),
            (Op::FloatLess, &[a, b]) => ins.fcmp(FloatCC::LessThan, a, b),
            (Op::FloatLessEqual, &[a, b]) => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            (Op::Not, &[a]) => ins.bxor_imm_u(a, 1),
            (Op::Select, &[choice, a, b]) => ins.select(choice, a, b),
            (Op::HasBits(mask), &[word]) => {
                let bits = ins.band_imm_u(word, i64::from(mask));
                self.writer.cursor.ins().icmp_imm_s(IntCC::NotEqual, bits, 0)
            }
            (Op::HasType(types), &[tag]) => self.has_type(tag, types),
            (Op::TypeName, &[tag]) => {
                let offset = ins.ishl_imm_u(tag, 3);
                let address =
                    self.writer.cursor.ins().iadd_imm_s(offset, self.surroundings.vm as i64);
                self.writer.cursor.ins().load(WORD, TRUSTED, address, layout::TYPE_NAMES)
            }
            (Op::Load(width, offset), &[address]) => match width {
                Width::Byte => ins.uload8(WORD, TRUSTED, address, offset),
                Width::Half => ins.uload16(WORD, TRUSTED, address, offset),
                Width::Single => ins.uload32(TRUSTED, address, offset),
                Width::Word => ins.load(
                    if data.kind == Kind::Float { types::F64 } else { WORD },
                    TRUSTED,
                    address,
                    offset,
                ),
            },
            (Op::FloatHelper(helper), _) => {
                let address = self.writer.word(helper.address().expect("it is no shortcut"));
                let call = self.writer.call(self.writer.system, address, &inputs, &[types::F64]);
                self.writer.cursor.func.dfg.first_result(call)
            }
            (Op::Query(helper), _) => self.writer.call_helper(helper, &inputs),
            (Op::Payload, _) => {
                let (tag, dfg) =
                    (self.input(data.inputs[0], Kind::Any), &self.writer.cursor.func.dfg);
                dfg.inst_results(dfg.value_def(tag).unwrap_inst())[1]
            }
            (op, _) => unreachable!("{op:?} computes nothing from these inputs"),
        }
    }

    fn has_type(&mut self, tag: clif::Value, types: Types) -> clif::Value {
        let ins = self.writer.cursor.ins();
        if let Some(only) = types.only() {
            return ins.icmp_imm_s(IntCC::Equal, tag, only as i64);
        }
        if let Some(missing) = (Types::ANY - types).only() {
            return ins.icmp_imm_s(IntCC::NotEqual, tag, missing as i64);
        }
        match types
            .tags()
            .next()
            .zip(types.tags().next_back())
            .filter(|&(first, last)| Types::range(first, last) == types)
        {
            Some((Tag::Nil, last)) => {
                ins.icmp_imm_s(IntCC::UnsignedLessThanOrEqual, tag, last as i64)
            }
            Some((first, last)) => {
                let distance = ins.iadd_imm_s(tag, -(first as i64));
                self.writer.cursor.ins().icmp_imm_s(
                    IntCC::UnsignedLessThanOrEqual,
                    distance,
                    last as i64 - first as i64,
                )
            }
            None => {
                let mask = ins.iconst(WORD, i64::from(types.bits()));
                let shifted = self.writer.cursor.ins().ushr(mask, tag);
                let bit = self.writer.cursor.ins().band_imm_u(shifted, 1);
                self.writer.cursor.ins().icmp_imm_s(IntCC::NotEqual, bit, 0)
            }
        }
    }
}
