//! Lowering the nodes that store, call or exit.

use ciranda_vm::tier::{ExitKind, Tag, layout};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder};
use cranelift_codegen::isa::CallConv;

use super::{Lowering, StubKind, TRUSTED, UNIT, WORD};
use crate::ir::{Effect, ExitId, Kind, Node, Op, Width};

/// One guard in two to this power fails, when they are to fail at random.
const RANDOM_FAILURE_BITS: i64 = 6;
/// That of a well-known linear congruential generator.
const RANDOM_MULTIPLIER: i64 = 6_364_136_223_846_793_005;

impl Lowering<'_> {
    pub(super) fn lower_node(&mut self, node: Node) {
        if self.graph[node].op.effect() == Effect::Acts {
            self.values[node.0 as usize] = self.act(node);
        } else if !self.is_recomputed(node) {
            self.values[node.0 as usize] = Some(self.compute(node));
        }
    }

    fn act(&mut self, node: Node) -> Option<clif::Value> {
        let data = &self.graph[node];
        if let Op::Guard(exit) | Op::Succeeded(exit) = data.op {
            let exit = self.exit(exit);
            self.then(|this, next| this.branch_on(data.inputs[0], next, exit));
            if let (Op::Guard(_), Some(state)) = (data.op, self.surroundings.random) {
                self.exit_at_random(state, exit);
            }
            return None;
        }
        if let Op::Store(width, offset) = data.op {
            let kind = if width == Width::Word { Kind::Any } else { Kind::Word };
            let (address, value) =
                (self.input(data.inputs[0], Kind::Word), self.input(data.inputs[1], kind));
            self.store(width, value, address, offset, self.graph.constant(data.inputs[1]));
            return None;
        }
        let inputs = self.inputs(node);
        match (data.op, &inputs[..]) {
            (Op::SlotBarrier(offset), &[holder, tag, address]) => {
                let tag = self.graph.constant(data.inputs[1]).is_none().then_some(tag);
                self.barrier(holder, tag, StubKind::SlotBarrier, |this| {
                    let slot = this.writer.cursor.ins().iadd_imm_s(address, i64::from(offset));
                    (this.writer.cursor.ins().load(WORD, TRUSTED, slot, 0), slot)
                });
            }
            (Op::ObjectBarrier, &[holder, object]) => {
                self.barrier(holder, None, StubKind::ObjectBarrier, |_| (object, object))
            }
            (Op::Allocate(bytes, exit), _) => return Some(self.allocate(bytes, exit)),
            (Op::CheckFuel(needed, exit), _) => self.check_fuel(needed, exit),
            (Op::UseFuel(units), _) => {
                let fuel = self.writer.cursor.ins().get_pinned_reg(WORD);
                let left = self.writer.cursor.ins().iadd_imm_s(fuel, -i64::from(units));
                self.writer.cursor.ins().set_pinned_reg(left);
            }
            (Op::CheckRoom(exit), _) => self.check_room(exit),
            (Op::Change(helper), _) => return Some(self.writer.call_helper(helper, &inputs)),
            (Op::Run(helper), _) => {
                return Some(
                    self.writer.lending_fuel(|writer| writer.call_helper(helper, &inputs)),
                );
            }
            (Op::Call, &[address, frame, base]) => {
                let call = self.writer.call(UNIT, address, &[frame, base], &[WORD]);
                return Some(self.writer.cursor.func.dfg.first_result(call));
            }
            (Op::Unwind, &[status]) => {
                let unwinding = *self.unwinding.get_or_insert_with(|| self.writer.block(true));
                let is_unwinding =
                    self.writer.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, status, 0);
                self.then(|this, next| this.writer.branch(is_unwinding, unwinding, next));
            }
            (op, _) => unreachable!("{op:?} does nothing with these inputs"),
        }
        None
    }

    fn store(
        &mut self,
        width: Width,
        value: clif::Value,
        address: clif::Value,
        offset: i32,
        constant: Option<i64>,
    ) {
        let narrow = match width {
            Width::Byte => clif::types::I8,
            Width::Half => clif::types::I16,
            Width::Single => clif::types::I32,
            Width::Word => WORD,
        };
        // Only a constant of the store's own width goes into the instruction.
        let value = match constant {
            _ if narrow == WORD => value,
            Some(word) => self.writer.cursor.ins().iconst(narrow, word),
            None => self.writer.cursor.ins().ireduce(narrow, value),
        };
        self.writer.cursor.ins().store(TRUSTED, value, address, offset);
    }

    /// Goes to `otherwise` unless `condition` is true.
    fn require(&mut self, condition: clif::Value, otherwise: clif::Block) {
        self.then(|this, next| this.writer.branch(condition, next, otherwise));
    }

    fn exit_at_random(&mut self, state: u64, exit: clif::Block) {
        let address = self.writer.word(state);
        let old = self.writer.cursor.ins().load(WORD, TRUSTED, address, 0);
        let product = self.writer.cursor.ins().imul_imm_s(old, RANDOM_MULTIPLIER);
        let new = self.writer.cursor.ins().iadd_imm_s(product, 1);
        self.writer.cursor.ins().store(TRUSTED, new, address, 0);
        let high_bits = self.writer.cursor.ins().ushr_imm_u(new, 64 - RANDOM_FAILURE_BITS);
        self.require(high_bits, exit);
    }

    /// Calls a stub that keeps every register, so that a rare call costs the common path nothing.
    fn call_stub(&mut self, stub: StubKind, inputs: &[clif::Value]) {
        let address = self.writer.word(self.surroundings.stubs.of(stub));
        self.writer.call(CallConv::PreserveAll, address, inputs, &[]);
    }

    /// Has `rare` write a cold path, from which control comes back, for when `condition` is true.
    fn rarely(&mut self, condition: clif::Value, rare: impl FnOnce(&mut Self, clif::Block)) {
        self.then(|this, next| {
            let (cold, was_cold) =
                (this.writer.block(true), std::mem::replace(&mut this.is_cold, true));
            this.writer.branch(condition, cold, next);
            this.writer.cursor.goto_bottom(cold);
            rare(this, next);
            this.is_cold = was_cold;
        });
    }

    /// `stored` gives the object that has been stored, and what the stub is to be told of.
    fn barrier(
        &mut self,
        holder: clif::Value,
        tag: Option<clif::Value>,
        stub: StubKind,
        stored: impl FnOnce(&mut Self) -> (clif::Value, clif::Value),
    ) {
        let done = tag.map(|tag| {
            let is_object = self.writer.cursor.ins().icmp_imm_s(
                IntCC::UnsignedGreaterThanOrEqual,
                tag,
                Tag::ShortStr as i64,
            );
            let done = self.writer.block(self.is_cold);
            self.require(is_object, done);
            done
        });
        let colour = self.writer.cursor.ins().uload8(WORD, TRUSTED, holder, layout::COLOUR);
        let is_watched = self.writer.cursor.ins().band_imm_u(colour, i64::from(layout::WATCHED));
        self.rarely(is_watched, |this, next| {
            let ((object, argument), vm) = (stored(this), this.writer.word(this.surroundings.vm));
            let colour = this.writer.cursor.ins().uload8(WORD, TRUSTED, object, layout::COLOUR);
            let marked = this.writer.cursor.ins().uload8(WORD, TRUSTED, vm, layout::MARKED_COLOUR);
            let is_marked = this.writer.cursor.ins().band(colour, marked);
            this.then(|this, unmarked| this.writer.branch(is_marked, next, unmarked));
            this.call_stub(stub, &[holder, argument]);
            this.writer.jump(next, &[]);
        });
        if let Some(done) = done {
            self.writer.jump(done, &[]);
            self.writer.cursor.goto_bottom(done);
        }
    }

    fn allocate(&mut self, bytes: u32, exit: ExitId) -> clif::Value {
        let (exit, vm) = (self.exit(exit), self.writer.word(self.surroundings.vm));
        let start = self.writer.cursor.ins().load(WORD, TRUSTED, vm, layout::CURSOR);
        let limit = self.writer.cursor.ins().load(WORD, TRUSTED, vm, layout::LIMIT);
        let end = self.writer.cursor.ins().iadd_imm_s(start, i64::from(bytes));
        let fits = self.writer.cursor.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, limit);
        let (slow, done) = (self.writer.block(true), self.writer.block(self.is_cold));
        self.require(fits, slow);
        self.writer.cursor.ins().store(TRUSTED, end, vm, layout::CURSOR);
        self.writer.jump(done, &[start]);

        self.writer.cursor.goto_bottom(slow);
        let bytes = self.writer.word(bytes.into());
        self.call_stub(StubKind::Allocate, &[bytes]);
        let block = self.writer.load_from_vm(layout::ALLOCATED);
        self.writer.cursor.ins().brif(block, done, &[BlockArg::Value(block)], exit, &[]);
        self.writer.cursor.goto_bottom(done);
        self.writer.cursor.func.dfg.append_block_param(done, WORD)
    }

    fn check_fuel(&mut self, needed: u32, exit: ExitId) {
        let is_short = |this: &mut Self| {
            let fuel = this.writer.cursor.ins().get_pinned_reg(WORD);
            this.writer.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, i64::from(needed))
        };
        let (exit, was_short) = (self.exit(exit), is_short(self));
        self.rarely(was_short, |this, next| {
            let address = this.writer.word(this.surroundings.stubs.of(StubKind::Refuel));
            this.writer
                .lending_fuel(|writer| writer.call(CallConv::PreserveAll, address, &[], &[]));
            let is_short = is_short(this);
            this.writer.branch(is_short, exit, next);
        });
    }

    fn check_room(&mut self, exit: ExitId) {
        let ExitKind::Room { frames, slots } = self.graph[exit].kind else {
            unreachable!("its exit names the room")
        };
        let (exit, thread) = (self.exit(exit), self.writer.load_from_vm(layout::THREAD));
        let needs = [
            (
                self.frame,
                i64::from(frames + 1) * i64::from(layout::FRAME_BYTES),
                layout::FRAMES_END,
            ),
            (self.base, i64::from(slots) * i64::from(layout::VALUE_BYTES), layout::STACK_END),
        ];
        for (start, bytes, end_at) in needs {
            let needed = self.writer.cursor.ins().iadd_imm_s(start, bytes);
            let end = self.writer.cursor.ins().load(WORD, TRUSTED, thread, end_at);
            let fits = self.writer.cursor.ins().icmp(IntCC::UnsignedLessThanOrEqual, needed, end);
            self.require(fits, exit);
        }
        if self.graph.nests {
            let (depth, floor) = (
                self.writer.cursor.ins().get_stack_pointer(WORD),
                self.writer.load_from_vm(layout::STACK_FLOOR),
            );
            let is_shallow =
                self.writer.cursor.ins().icmp(IntCC::UnsignedGreaterThan, depth, floor);
            self.require(is_shallow, exit);
        }
    }
}
