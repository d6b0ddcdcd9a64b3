//! Resuming and yielding with no call into the VM, as [`ciranda_vm::tier`] describes.

use ciranda_bytecode::{Count, Instruction, Pc};
use ciranda_vm::limits::MAX_NATIVE_DEPTH;
use ciranda_vm::tier::layout::{self, Waiting};
use ciranda_vm::tier::{Helper, Met, Tag, Types, UNWIND, YIELDED};

use super::calls::{CallSite, Wanted};
use crate::build::{Area, Builder, Chance, Ended, Value, slot_offset};
use crate::ir::{Ending, Node, Op, Width};

/// A resume that passes or takes more values than this is left to the interpreter.
const MOST_VALUES: u32 = 4;

/// A call that resumes a coroutine.
#[derive(Clone, Copy)]
struct Resumption {
    call: CallSite,
    /// `coroutine.resume`, or else a function from `coroutine.wrap`.
    kind: Waiting,
    /// The slot of the first value for the coroutine, and their number.
    first: u32,
    count: u32,
    /// How many values it takes from the coroutine.
    received: u32,
}

impl Builder<'_, '_> {
    pub(super) fn yield_values(&mut self, call: CallSite) -> Option<Ended> {
        // If nothing compiled has resumed the coroutine, the interpreter does the instruction again.
        self.gains(-12.0);
        let instruction = self.activation().function.instruction(self.pc());
        if self.proto().checkpoint_fuel(self.pc()) > 0
            || !matches!(instruction, Instruction::Call { .. } | Instruction::TailCall { .. })
        {
            return self.interpret_in_place();
        }
        self.drop_slots(call.function + 1 + call.count);
        self.write_frames();
        self.write_positions(Some(Pc(self.pc().0 + 1)));
        let (thread, function) = (self.load_from_vm(layout::THREAD), self.get(call.function));
        self.push_waiting_frame(thread, call, Waiting::Yield, function.bits, call.count);
        let status = self.word(YIELDED - i64::from(call.count));
        self.end(Ending::Return(status))
    }

    /// A call of `coroutine.resume`, which has been checked.
    pub(super) fn resume(&mut self, call: CallSite) -> Option<Ended> {
        let resumption = self.resumption(call, Waiting::Resume).filter(|_| call.count > 0);
        let Some(resumption) = resumption else { return self.interpret_in_place() };
        let coroutine = self.get(call.function + 1);
        self.expect(coroutine, Tag::Thread.into())?;
        self.switch_to(coroutine.bits, resumption)
    }

    /// A call of a native closure, which has only ever been one from `coroutine.wrap`.
    pub(super) fn resume_wrapped(&mut self, call: CallSite, native: u64) -> Option<Ended> {
        let Some(resumption) = self.resumption(call, Waiting::Wrapped) else {
            return self.interpret_in_place();
        };
        let closure = self.get(call.function);
        let closure = self.expect(closure, Tag::NativeClosure.into())?;
        let actual = self.load(Area::Fixed, Width::Word, closure, layout::CLOSURE_NATIVE);
        self.guard_equal(actual, native as i64)?;
        let coroutine = self.load_value(Area::Fixed, closure, layout::NATIVE_UPVALUES);
        self.expect(coroutine, Tag::Thread.into())?;
        self.switch_to(coroutine.bits, resumption)
    }

    /// Returns `None` if this call is not worth a switch of its own.
    fn resumption(&mut self, call: CallSite, kind: Waiting) -> Option<Resumption> {
        let own = u32::from(kind == Waiting::Resume);
        let wanted = match call.wanted {
            Wanted::Fixed(count) => count.into(),
            _ => self.open_results_seen(call.function)?,
        };
        let (first, count) = (call.function + 1 + own, call.count.saturating_sub(own));
        let received = wanted.saturating_sub(own);
        (self.seen.has(Met::POSITIVE | Met::NEGATIVE) && count.max(received) <= MOST_VALUES)
            .then_some(Resumption { call, kind, first, count, received })
    }

    /// How many values from `slot` on the next instruction has always taken.
    fn open_results_seen(&mut self, slot: u32) -> Option<u32> {
        let (function, next) = (&self.activation().function, Pc(self.pc().0 + 1));
        let first = match function.instruction(next) {
            Instruction::Call { function: below, args: Count::Open, .. }
            | Instruction::TailCall { function: below, args: Count::Open }
            | Instruction::SetList { table: below, count: Count::Open, .. } => {
                self.slot_of(below) + 1
            }
            Instruction::Return { first, count: Count::Open } => self.slot_of(first),
            _ => return None,
        };
        let seen = function.observed(next);
        (first + seen.count()?).checked_sub(slot)
    }

    fn all(&mut self, conditions: &[Node]) -> Node {
        let truth = self.word(1);
        conditions.iter().fold(truth, |all, &it| self.pure(Op::Both, &[all, it]))
    }

    fn write(&mut self, width: Width, address: Node, offset: i32, value: Node) {
        self.effect(Op::Store(width, offset), &[address, value]);
    }

    fn write_word(&mut self, width: Width, address: Node, offset: i32, word: i64) {
        let word = self.word(word);
        self.write(width, address, offset, word);
    }

    /// Which a thread has of `flags`, and of those with which only the machine may switch.
    fn slow_flags(&mut self, thread: Node, flags: u8) -> Node {
        let vm = self.word(self.vm_address);
        let slow = self.load_afresh(Width::Byte, vm, layout::SLOW_SWITCH_FLAGS);
        let (slow, own) = (
            self.with(Op::Or, slow, flags.into()),
            self.load_afresh(Width::Byte, thread, layout::FLAGS),
        );
        self.pure(Op::And, &[slow, own])
    }

    /// Leaves `thread` in the call of the native `function`, with so many values in its frame.
    fn push_waiting_frame(
        &mut self,
        thread: Node,
        call: CallSite,
        kind: Waiting,
        function: Node,
        count: u32,
    ) {
        let index = self.state.frames.len();
        self.frames_needed = self.frames_needed.max(index as u32);
        let (frame, base) = (self.frame_address(index), self.slot_address(call.function + 1));
        let info = layout::waiting_info(kind, call.wanted.delivery());
        self.write_word(Width::Word, frame, layout::FRAME_IP, 0);
        self.write(Width::Word, frame, layout::FRAME_BASE, base);
        self.write(Width::Word, frame, layout::FRAME_FUNCTION, function);
        self.write_word(Width::Word, frame, layout::FRAME_INFO, info as i64);
        self.write(Width::Word, thread, layout::TOP_FRAME, frame);
        let top = self.slot_address(call.function + 1 + count);
        self.write(Width::Word, thread, layout::TOP, top);
    }

    /// Gives a coroutine that has yielded its values, and returns the frame that goes on.
    fn send(&mut self, coroutine: Node, first: u32, count: u32) -> Option<Node> {
        let parked = self.load_afresh(Width::Word, coroutine, layout::TOP_FRAME);
        let step = self.load_afresh(Width::Byte, parked, layout::FRAME_STEP);
        let results = self.load_afresh(Width::Half, parked, layout::FRAME_INFO);
        let base = self.load_afresh(Width::Word, parked, layout::FRAME_BASE);
        let top = self.offset(base, (slot_offset(count) - layout::VALUE_BYTES).into());
        let needs_no_nils = [
            self.with(Op::Below, results, i64::from(count.max(1)) + 1),
            self.with(Op::Equal, results, layout::OPEN_RESULTS),
        ];
        let mut conditions = vec![
            self.with(Op::Equal, step, layout::RETURN_STEP),
            self.pure(Op::Either, &needs_no_nils),
        ];
        if count > 1 {
            let end = self.load_afresh(Width::Word, coroutine, layout::STACK_END);
            let lacks_room = self.pure(Op::Below, &[end, top]);
            conditions.push(self.not(lacks_room));
        }
        let fits = self.all(&conditions);
        self.unless(fits, Chance::Rare, Self::interpret_in_place)?;
        for position in 0..count.max(1) {
            let value = if position < count { self.get(first + position) } else { self.nil() };
            self.write_value(base, slot_offset(position) - layout::VALUE_BYTES, value);
        }
        self.write(Width::Word, coroutine, layout::TOP, top);
        Some(self.offset(parked, (-layout::FRAME_BYTES).into()))
    }

    /// Gives a fresh coroutine its first frame, and returns that.
    fn start(&mut self, coroutine: Node, first: u32, count: u32) -> Option<Node> {
        self.check_fuel();
        let inputs = [coroutine, self.slot_address(first), self.word(count.into())];
        let frame = self.effect(Op::Change(Helper::StartBody), &inputs);
        let has_declined = self.with(Op::Equal, frame, 0);
        self.when(has_declined, Chance::Rare, Self::interpret_in_place)?;
        self.use_fuel(1);
        self.pay_fuel();
        Some(frame)
    }

    fn switch_to(&mut self, coroutine: Node, resumption: Resumption) -> Option<Ended> {
        let Resumption { call, kind, first, count, .. } = resumption;
        let has_yielded = self.seen.has(Met::POSITIVE);
        self.gains(12.0);
        self.drop_slots(first + count);
        self.write_frames();
        self.snapshot_at(self.pc());
        let resumer = self.load_from_vm(layout::THREAD);
        let state = self.word(if has_yielded { layout::YIELDED } else { layout::FRESH });
        let depths = [layout::DEPTH, layout::INHERITED_DEPTH]
            .map(|offset| self.load_afresh(Width::Half, resumer, offset));
        let depth = self.pure(Op::Add, &depths);
        let depth = self.offset(depth, self.catchers() + 1);
        let own_depth = self.load_afresh(Width::Half, coroutine, layout::DEPTH);
        let total = self.pure(Op::Add, &[depth, own_depth]);
        let (actual, flags) = (
            self.load_afresh(Width::Byte, coroutine, layout::DETAIL),
            self.slow_flags(coroutine, layout::ROOT),
        );
        let conditions = [
            self.pure(Op::Equal, &[actual, state]),
            self.with(Op::Equal, flags, 0),
            self.with(Op::Below, total, MAX_NATIVE_DEPTH.into()),
        ];
        let is_ready = self.all(&conditions);
        self.unless(is_ready, Chance::Rare, Self::interpret_in_place)?;
        let prepare = if has_yielded { Self::send } else { Self::start };
        let frame = prepare(self, coroutine, first, count)?;

        self.write(Width::Half, coroutine, layout::INHERITED_DEPTH, depth);
        self.write(Width::Word, coroutine, layout::LINK, resumer);
        self.write_word(Width::Byte, coroutine, layout::DETAIL, layout::ACTIVE);
        self.write_positions(Some(Pc(self.pc().0 + 1)));
        let (function, vm) = (self.get(call.function), self.word(self.vm_address));
        let function = self.known(function).map_or(function, |known| self.constant(known));
        self.push_waiting_frame(resumer, call, kind, function.bits, 0);
        self.write(Width::Word, vm, layout::THREAD, coroutine);
        self.drop_slots(call.function);

        let epoch = self.load_afresh(Width::Word, vm, layout::EPOCH);
        let status = self.act(Op::Continue, &[frame]);
        self.forget_after_call();
        self.receive(resumption, status, epoch, resumer)
    }

    /// Ends the instruction, now that the coroutine's continuation has returned `status`.
    fn receive(
        &mut self,
        Resumption { call, kind, received, .. }: Resumption,
        status: Node,
        epoch: Node,
        resumer: Node,
    ) -> Option<Ended> {
        let (vm, innermost) = (self.word(self.vm_address), self.state.frames.len() - 1);
        let is_unwinding = self.with(Op::Equal, status, UNWIND);
        self.when(is_unwinding, Chance::Rare, |builder| builder.end(Ending::Return(status)))?;
        let coroutine = self.load_from_vm(layout::THREAD);
        let (waiting, base) =
            (self.frame_address(innermost + 1), self.slot_address(call.function + 1));
        let actual = self.load_afresh(Width::Word, resumer, layout::TOP_FRAME);
        let mut differences = self.pure(Op::Xor, &[actual, waiting]);
        for (address, offset, expected) in
            [(vm, layout::EPOCH, epoch), (actual, layout::FRAME_BASE, base)]
        {
            let word = self.load_afresh(Width::Word, address, offset);
            let difference = self.pure(Op::Xor, &[word, expected]);
            differences = self.pure(Op::Or, &[differences, difference]);
        }
        let barriers = self.load_afresh(Width::Half, coroutine, layout::YIELD_BARRIERS);
        for obstacles in [barriers, self.slow_flags(resumer, 0)] {
            differences = self.pure(Op::Or, &[differences, obstacles]);
        }
        let least = YIELDED - i64::from(received);
        let conditions = [
            // Open results must be just so many. Others may be more, but fewer would need nils.
            match call.wanted {
                Wanted::Fixed(_) => self.with(Op::Less, status, least + 1),
                _ => self.with(Op::Equal, status, least),
            },
            self.with(Op::Equal, differences, 0),
        ];
        let can_receive = self.all(&conditions);
        self.unless(can_receive, Chance::Rare, |builder| {
            let results = builder.word(layout::frame_info(call.wanted.delivery(), 0) as i64);
            let places = [builder.frame_address(innermost), builder.slot_address(call.function)];
            let inputs = [status, epoch, places[0], places[1], results];
            let count = builder.act(Op::Run(Helper::FinishResuming), &inputs);
            builder.finish_waiting(count);
            builder.take_results(call, count, u8::MAX)
        })?;

        let parked = self.load_afresh(Width::Word, coroutine, layout::TOP_FRAME);
        let first = self.load_afresh(Width::Word, parked, layout::FRAME_BASE);
        self.write(Width::Word, coroutine, layout::TOP, first);
        self.write_word(Width::Word, coroutine, layout::LINK, 0);
        self.write_word(Width::Byte, coroutine, layout::DETAIL, layout::YIELDED);
        self.store(Area::Fixed, Width::Word, vm, layout::THREAD, resumer);
        self.add_to_depth(-self.catchers());
        let truth = self.word(1);
        let mut values: Vec<Value> =
            (kind == Waiting::Resume).then(|| self.boolean(truth)).into_iter().collect();
        for position in 0..received {
            values.push(self.load_value_afresh(first, slot_offset(position), Types::ANY));
        }
        self.finish_call(call, &values)
    }
}
