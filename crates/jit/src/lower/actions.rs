//! Lowering the nodes that store, call or check.

use ciranda_vm::tier::{ExitKind, Helper, Tag, layout};

use super::cold::{ColdPath, Stored};
use super::jumps::Moves;
use super::values::{fixed, in_vm};
use super::{LOOP_ALIGNMENT, Lowering, StubKind};
use crate::ir::{ExitId, Node, Op, Width};
use crate::machine::{Address, Condition, Label, Machine, Operand, Reg};

/// One guard in two to this power fails, when they are to fail at random.
const RANDOM_FAILURE_BITS: i64 = 6;
/// That of a well-known linear congruential generator.
const RANDOM_MULTIPLIER: i64 = 6_364_136_223_846_793_005;

impl<M: Machine> Lowering<'_, M> {
    pub(super) fn act(&mut self, node: Node) {
        let (op, inputs) = (self.graph[node].op, &self.graph[node].inputs[..]);
        match (op, inputs) {
            (Op::Guard(exit) | Op::Succeeded(exit), &[condition]) => {
                let random = self.surroundings.random.filter(|_| matches!(op, Op::Guard(_)));
                let random = random.map(|it| (it, [self.temporary(false), self.temporary(false)]));
                let (test, exit) = (self.test(condition), self.exit(exit));
                self.jump_if(&test, false, exit);
                random
                    .into_iter()
                    .for_each(|(state, spare)| self.exit_at_random(state, spare, exit));
            }
            (Op::Store(width, offset), &[address, value]) => {
                let is_float = width == Width::Word && self.is_float(value);
                let value = match self.graph.constant(value) {
                    Some(word) => Operand::Constant(word),
                    None => Operand::Reg(self.input(value, is_float)),
                };
                let to = self.address(address, offset);
                self.machine.store(width, value, to);
            }
            (Op::SlotBarrier(offset), &[holder, tag, address]) => {
                // A tag may have become a constant since the barrier was made.
                let known = self.graph.constant(tag);
                if known.is_none_or(|tag| tag >= Tag::ShortStr as i64) {
                    let tag = known.is_none().then(|| self.word(tag));
                    let slot = Stored::In(self.address(address, offset));
                    self.barrier(holder, tag, slot);
                }
            }
            (Op::ObjectBarrier, &[holder, object]) => {
                let object = Stored::Object(self.word(object));
                self.barrier(holder, None, object);
            }
            (Op::Allocate(bytes, exit), _) => self.allocate(node, bytes, exit),
            (Op::CheckFuel(needed, exit), _) => {
                let exit = self.exit(exit);
                self.machine.compare(M::FUEL, Operand::Constant(needed.into()));
                let done = self.rarely(Condition::Less, ColdPath::Refuel { needed, exit });
                if self.first_fuel_check() == Some(node) {
                    self.fuel_checks[self.block.index()] = Some((needed, done));
                    self.machine.align(LOOP_ALIGNMENT);
                }
                self.bind(done);
            }
            (Op::UseFuel(units), _) => self.add_to(M::FUEL, -i64::from(units)),
            (Op::CheckRoom(exit), _) => self.check_room(exit),
            (Op::Change(helper) | Op::Run(helper), _) => self.call_helper(node, helper),
            (Op::Call, &[entry, frame, base]) => self.call_unit(node, entry, [frame, base]),
            (Op::Continue, &[frame]) => {
                let frame = self.source(frame);
                self.vacate(M::ALLOCATABLE);
                self.make_move(Operand::Reg(M::ARGUMENTS[0]), frame);
                self.call_stub(StubKind::Continue, &[]);
                self.define(node, M::RESULTS[0]);
            }
            (Op::Unwind, &[status]) => {
                let status = self.word(status);
                let unwinding = self.unwinding(status);
                self.machine.compare(status, Operand::Constant(0));
                self.machine.jump_if(Condition::Less, unwinding);
            }
            _ => unreachable!("{op:?} does nothing with these inputs"),
        }
    }

    fn add_to(&mut self, register: Reg, amount: i64) {
        self.machine.word_op(Op::Add, register, register, Operand::Constant(amount));
    }

    fn exit_at_random(&mut self, state: u64, [base, word]: [Reg; 2], exit: Label) {
        let address = Address { base, offset: 0 };
        self.machine.constant(base, state as i64);
        self.machine.load(Width::Word, word, address);
        self.machine.word_op(Op::Multiply, word, word, Operand::Constant(RANDOM_MULTIPLIER));
        self.add_to(word, 1);
        self.machine.store(Width::Word, Operand::Reg(word), address);
        self.machine.compare(word, Operand::Constant(1 << (64 - RANDOM_FAILURE_BITS)));
        self.machine.jump_if(Condition::Below, exit);
    }

    /// The write barrier. `tag` is that of the stored value, unless it is known to be an object.
    fn barrier(&mut self, holder: Node, tag: Option<Reg>, stored: Stored) {
        let (holder, is_plain) = (self.word(holder), self.label());
        if let Some(tag) = tag {
            self.machine.compare(tag, Operand::Constant(Tag::ShortStr as i64));
            self.machine.jump_if(Condition::Below, is_plain);
        }
        let colour = Address { base: holder, offset: layout::COLOUR };
        self.machine.load(Width::Byte, M::SCRATCH, colour);
        self.machine.test(M::SCRATCH, Operand::Constant(layout::WATCHED.into()));
        let done = self.rarely(Condition::NotEqual, ColdPath::Barrier { holder, stored });
        self.bind(done);
        self.bind(is_plain);
    }

    fn allocate(&mut self, node: Node, bytes: u32, exit: ExitId) {
        let (block, exit) = (self.temporary(false), self.exit(exit));
        let cursor = in_vm::<M>(layout::CURSOR);
        self.machine.load(Width::Word, block, cursor);
        self.machine.set_address(M::SCRATCH, Address { base: block, offset: bytes as i32 });
        self.machine.compare(M::SCRATCH, Operand::Memory(in_vm::<M>(layout::LIMIT)));
        let done = self.rarely(Condition::Above, ColdPath::Allocate { bytes, block, exit });
        self.machine.store(Width::Word, Operand::Reg(M::SCRATCH), cursor);
        self.bind(done);
        self.define(node, block);
    }

    fn check_room(&mut self, exit: ExitId) {
        let ExitKind::Room { frames, slots } = self.graph[exit].kind else {
            unreachable!("its exit names the room")
        };
        let (thread, exit) = (self.temporary(false), self.exit(exit));
        self.machine.load(Width::Word, thread, in_vm::<M>(layout::THREAD));
        let needs = [
            (fixed::<M>(true, (frames as i32 + 1) * layout::FRAME_BYTES), layout::FRAMES_END),
            (fixed::<M>(false, slots as i32 * layout::VALUE_BYTES), layout::STACK_END),
        ];
        for (needed, offset) in needs {
            self.machine.set_address(M::SCRATCH, needed);
            self.machine.compare(M::SCRATCH, Operand::Memory(Address { base: thread, offset }));
            self.machine.jump_if(Condition::Above, exit);
        }
        if self.graph.nests {
            self.machine.compare(M::STACK, Operand::Memory(in_vm::<M>(layout::STACK_FLOOR)));
            self.machine.jump_if(Condition::NotAbove, exit);
        }
    }

    pub(super) fn call_helper(&mut self, node: Node, helper: Helper) {
        let data = &self.graph[node];
        let (is_float, lends_fuel) = (self.is_float(node), matches!(data.op, Op::Run(_)));
        let argument = |position: usize| {
            Operand::Reg(if is_float {
                Reg::float(position as u8)
            } else {
                M::ARGUMENTS[position + 1]
            })
        };
        let inputs = data.inputs.iter().enumerate();
        let moves: Moves = inputs.map(|(at, &it)| (argument(at), self.source(it))).collect();
        self.vacate(M::ALLOCATABLE - M::KEPT);
        self.make_moves(moves);
        super::stubs::call_helper(&mut self.machine, helper, lends_fuel);
        self.define(node, if is_float { Reg::float(0) } else { M::RESULTS[0] });
    }

    /// Calls a unit, which leaves the addresses of its frame and its registers as it gets them.
    fn call_unit(&mut self, node: Node, entry: Node, addresses: [Node; 2]) {
        let (entry, addresses) = (self.word(entry), addresses.map(|it| self.address(it, 0)));
        debug_assert_eq!(addresses.map(|it| it.base), [M::FRAME, M::BASE]);
        self.vacate(M::ALLOCATABLE);
        addresses.iter().for_each(|it| self.add_to(it.base, it.offset.into()));
        self.machine.call(entry);
        addresses.iter().for_each(|it| self.add_to(it.base, (-it.offset).into()));
        self.define(node, M::RESULTS[0]);
    }
}
