//! The stub that runs a coroutine from one continuation to the next, until it yields.

use ciranda_vm::tier::{STUCK, layout};

use super::values::in_vm;
use crate::ir::{Op, Width};
use crate::machine::Operand::{Constant, Memory};
use crate::machine::{Condition, Label, Machine, Operand, Reg, at};

/// Besides what a unit returns, it returns [`STUCK`]. With that or a number of results, which only
/// the interpreter can deliver, the frame that it has come to is the thread's top one.
pub(super) fn lower<M: Machine>(machine: &mut M) {
    let ([frame, _, thread, ..], [status, _]) = (M::ARGUMENTS, M::RESULTS);
    let [next, stuck, stopped, done] = [(); 4].map(|()| machine.code().label());
    let (entered, outer) = (in_vm::<M>(layout::ENTERED), M::frame_word(0));
    machine.store(Width::Word, Memory(entered), outer);
    machine.copy(M::FRAME, frame);

    machine.code().bind(next);
    machine.load(Width::Word, M::BASE, at(M::FRAME, layout::FRAME_BASE));
    require_plain_frame(machine, stuck);
    let code = find_code(machine, stuck);
    machine.store(Width::Word, Operand::Reg(M::FRAME), entered);
    machine.call(code);
    machine.compare(status, Constant(0));
    machine.jump_if(Condition::Less, done);
    deliver(machine, stopped);
    machine.set_address(M::FRAME, at(M::FRAME, -layout::FRAME_BYTES));
    machine.jump(next);

    machine.code().bind(stuck);
    machine.constant(status, STUCK);
    machine.code().bind(stopped);
    machine.load(Width::Word, thread, in_vm::<M>(layout::THREAD));
    machine.store(Width::Word, Operand::Reg(M::FRAME), at(thread, layout::TOP_FRAME));
    machine.code().bind(done);
    machine.store(Width::Word, Memory(outer), entered);
}

/// Goes on only if the thread has no `<close>` variable, and the frame no upvalue.
fn require_plain_frame<M: Machine>(machine: &mut M, otherwise: Label) {
    let ([_, word, thread, ..], is_plain) = (M::ARGUMENTS, machine.code().label());
    machine.load(Width::Word, thread, in_vm::<M>(layout::THREAD));
    machine.load(Width::Single, word, at(thread, layout::TOP_CLOSABLE));
    machine.compare(word, Constant(0));
    machine.jump_if(Condition::NotEqual, otherwise);
    machine.load(Width::Word, word, at(thread, layout::FIRST_OPEN));
    machine.compare(word, Constant(0));
    machine.jump_if(Condition::Equal, is_plain);
    machine.compare(M::BASE, Memory(at(word, layout::UPVALUE_SLOT)));
    machine.jump_if(Condition::NotAbove, otherwise);
    machine.code().bind(is_plain);
}

/// Returns the register that has the address of the frame's continuation.
fn find_code<M: Machine>(machine: &mut M, otherwise: Label) -> Reg {
    let [_, ip, pair, ..] = M::ARGUMENTS;
    machine.load(Width::Word, ip, at(M::FRAME, layout::FRAME_IP));
    machine.word_op(Op::And, pair, ip, Constant(8 * (layout::CONTINUATION_COUNT as i64 - 1)));
    machine.word_op(Op::Add, pair, pair, Operand::Reg(pair));
    machine.word_op(Op::Add, pair, pair, Memory(in_vm::<M>(layout::CONTINUATIONS)));
    machine.compare(ip, Memory(at(pair, 0)));
    machine.jump_if(Condition::NotEqual, otherwise);
    machine.load(Width::Word, pair, at(pair, 8));
    pair
}

/// Goes on only if a call instruction takes the frame's results as they are.
fn deliver<M: Machine>(machine: &mut M, otherwise: Label) {
    let ([_, word, thread, ..], [count, _]) = (M::ARGUMENTS, M::RESULTS);
    let done = machine.code().label();
    machine.load(Width::Half, word, at(M::FRAME, layout::FRAME_INFO));
    for most in [Constant(1), Operand::Reg(count)] {
        machine.compare(word, most);
        machine.jump_if(Condition::NotAbove, done);
    }
    machine.compare(word, Constant(layout::OPEN_RESULTS));
    machine.jump_if(Condition::NotEqual, otherwise);
    machine.load(Width::Word, word, at(M::FRAME, layout::FRAME_INFO));
    machine.word_op(Op::ShiftRight, word, word, Constant(layout::SHIFT_IN_INFO.into()));
    machine.word_op(Op::Subtract, word, count, Operand::Reg(word));
    machine.word_op(Op::Multiply, word, word, Constant(layout::VALUE_BYTES.into()));
    machine.word_op(Op::Add, word, word, Operand::Reg(M::BASE));
    machine.set_address(word, at(word, -layout::VALUE_BYTES));
    machine.load(Width::Word, thread, in_vm::<M>(layout::THREAD));
    machine.store(Width::Word, Operand::Reg(word), at(thread, layout::TOP));
    machine.code().bind(done);
}
