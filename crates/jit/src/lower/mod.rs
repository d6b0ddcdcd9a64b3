//! From the IR to machine code, in one pass that also chooses the registers.
//!
//! A unit finds the VM, its frame, its first register and the fuel in fixed registers. It keeps the
//! first three and no others. The fuel is in the VM only while a helper that uses it runs.

mod actions;
mod cold;
mod conditions;
mod continuing;
mod exits;
mod flow;
mod jumps;
mod liveness;
mod registers;
mod stubs;
mod values;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cold::ColdPath;
pub use exits::ExitPoints;
use exits::Exits;
use flow::Flow;
use jumps::Entry;
use liveness::{DEAD, Liveness};
use registers::Registers;
pub use stubs::{StubAddresses, StubKind};
use values::Form;

use crate::ir::{Block, Effect, Ending, ExitId, Graph, Node, Op};
use crate::machine::{Condition, LINK_WORD, Label, Machine, Operand};

/// The first word of a native frame that can hold a value. Two are for the arguments of stubs.
const FIRST_SLOT: u16 = LINK_WORD + 1;
/// A unit that needs more native stack is refused, so that checking for a fixed reserve is enough.
const MOST_FRAME_WORDS: usize = 500;
/// Longer code is refused, since not every jump could reach across it.
pub const MOST_BYTES: usize = 512 << 10;
const LOOP_ALIGNMENT: usize = 16;

/// What a unit's code has in it, beyond its IR.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub vm: u64,
    pub stubs: StubAddresses,
    /// The number that the VM knows the unit by.
    pub unit: u32,
    /// The state of a generator of random numbers, if guards are to fail at random.
    pub random: Option<u64>,
}

/// The machine code of a unit, which can be put at any address.
pub struct Lowered {
    pub code: Vec<u8>,
    /// In the order of their numbers.
    pub exits: Vec<ExitId>,
    pub points: ExitPoints,
}

/// The lowering of one unit.
struct Lowering<'a, M> {
    machine: M,
    graph: &'a Graph,
    surroundings: Surroundings,
    flow: Flow,
    liveness: Liveness,
    registers: Registers,
    /// The node that is being lowered, as a block and a position in that.
    block: Block,
    position: usize,
    /// By block.
    labels: Vec<Label>,
    entries: Vec<Option<Entry>>,
    /// By block, the fuel that it checks for first if it starts a loop, and the label after that.
    fuel_checks: Vec<Option<(u32, Label)>>,
    /// The blocks that have been jumped to and not yet lowered. Hot ones in inner loops come first.
    waiting: BinaryHeap<(bool, u8, Reverse<Block>)>,
    /// A jump that ends the code so far, and is not needed if its target comes next.
    pending_jump: Option<Label>,
    cold_paths: Vec<(Label, ColdPath, Label)>,
    exits: Exits,
}

/// Returns `None` if the code or its native frame would be too large.
pub fn lower<M: Machine>(graph: &Graph, surroundings: Surroundings) -> Option<Lowered> {
    let (mut machine, flow) = (M::default(), Flow::of(graph));
    let liveness = Liveness::of(graph, &flow);
    let mut lowering = Lowering {
        labels: graph.block_ids().map(|_| machine.code().label()).collect(),
        entries: vec![None; graph.blocks.len()],
        fuel_checks: vec![None; graph.blocks.len()],
        registers: Registers::new(graph, &liveness),
        machine,
        graph,
        surroundings,
        flow,
        liveness,
        block: Graph::ENTRY,
        position: 0,
        waiting: BinaryHeap::new(),
        pending_jump: None,
        cold_paths: Vec::new(),
        exits: Exits::default(),
    };
    lowering.machine.open_frame();
    let mut next = Some(Graph::ENTRY);
    while let Some(block) = next.or_else(|| lowering.waiting.pop().map(|it| it.2.0)) {
        next = lowering.lower_block(block);
    }
    lowering.pending_jump.take().into_iter().for_each(|target| lowering.machine.jump(target));
    lowering.lower_cold_paths();
    lowering.lower_exits();

    let Lowering { mut machine, registers, exits, .. } = lowering;
    let words = registers.frame_words();
    (words <= MOST_FRAME_WORDS && machine.code().position() <= MOST_BYTES).then(|| Lowered {
        code: machine.finish(words as u16),
        exits: exits.used,
        points: exits.table,
    })
}

impl<M: Machine> Lowering<'_, M> {
    fn label(&mut self) -> Label {
        self.machine.code().label()
    }

    fn bind(&mut self, label: Label) {
        self.machine.code().bind(label);
    }

    /// Says which values a block starts with in registers, and has it lowered in its turn.
    fn arrive(&mut self, block: Block, entry: Entry) {
        self.entries[block.index()] = Some(entry);
        self.waiting.push((!self.graph[block].is_cold, self.flow.depth(block), Reverse(block)));
    }

    /// Returns the block that had better come next.
    fn lower_block(&mut self, block: Block) -> Option<Block> {
        let data = &self.graph[block];
        self.block = block;
        self.liveness.walk(self.graph, &self.flow, block);
        self.registers.release_all();
        for &(register, value) in self.entries[block.index()].iter().flatten() {
            if self.liveness.time(value) != DEAD {
                self.registers.assign(value, register);
            }
        }
        if self.skips_block() {
            return None;
        }
        self.start_code();
        for (position, &node) in data.nodes.iter().enumerate() {
            self.position = position;
            match self.graph[node].op.effect() {
                Effect::Acts => self.act(node),
                _ if Form::of(self.graph, node) == Form::Value => self.compute(node),
                _ => {}
            }
            self.finish_inputs();
            self.registers.unpin();
        }
        match data.ending {
            Ending::Open => unreachable!("every block has been ended"),
            Ending::Jump(target, _) => {
                let moves = self.moves_to(target);
                self.make_moves(moves);
                self.jump_past_fuel_check(target);
                self.pending_jump = Some(self.labels[target.index()]);
            }
            Ending::Branch(condition, yes, no) => return self.branch(condition, yes, no),
            Ending::Exit(exit) => self.pending_jump = Some(self.exit(exit)),
            Ending::Return(count) => {
                let count = self.source(count);
                self.make_move(Operand::Reg(M::RESULTS[0]), count);
                self.return_result();
            }
            Ending::TailCall(address) => {
                let address = self.word(address);
                self.machine.close_frame();
                self.machine.jump_to(address);
            }
        }
        None
    }

    /// The node that checks the fuel, if this block starts a loop with that.
    fn first_fuel_check(&self) -> Option<Node> {
        let first = *self.graph[self.block].nodes.first()?;
        (self.flow.is_header(self.block) && matches!(self.graph[first].op, Op::CheckFuel(..)))
            .then_some(first)
    }

    /// Repeats the check that a loop starts with at its end, so that a turn has one jump less.
    fn jump_past_fuel_check(&mut self, target: Block) {
        if let Some((needed, checked)) = self.fuel_checks[target.index()] {
            self.machine.compare(M::FUEL, Operand::Constant(needed.into()));
            self.machine.jump_if(Condition::NotLess, checked);
        }
    }

    fn is_empty(&self, block: Block) -> bool {
        self.graph[block].nodes.iter().all(|&node| Form::of(self.graph, node) != Form::Value)
    }

    /// If the block would be no more than a jump forward, has its label stand for the target.
    fn skips_block(&mut self) -> bool {
        let Ending::Jump(target, _) = self.graph[self.block].ending else { return false };
        let is_first_entry = self.flow.is_header(target) && self.entries[target.index()].is_none();
        let is_skipped = self.is_empty(self.block)
            && !is_first_entry
            && !self.flow.is_header(self.block)
            && self.moves_to(target).is_empty();
        if is_skipped {
            let [own, other] = [self.block, target].map(|it| self.labels[it.index()]);
            self.machine.code().bind_to(own, other);
            self.pending_jump = self.pending_jump.map(|it| if it == own { other } else { it });
        }
        self.registers.unpin();
        is_skipped
    }

    fn start_code(&mut self) {
        let label = self.labels[self.block.index()];
        if let Some(target) = self.pending_jump.take().filter(|&target| target != label) {
            self.machine.jump(target);
        }
        if self.flow.is_header(self.block) && self.first_fuel_check().is_none() {
            self.machine.align(LOOP_ALIGNMENT);
        }
        self.bind(label);
    }

    /// Jumps to one side, and returns the other.
    fn branch(&mut self, condition: Node, yes: Block, no: Block) -> Option<Block> {
        let test = self.test(condition);
        let rank = |side: Block| {
            let is_jump =
                self.is_empty(side) && matches!(self.graph[side].ending, Ending::Jump(..));
            let is_departure = self.flow.is_departure(self.graph, self.block, side);
            (is_departure, self.graph[side].is_cold, is_jump, self.graph[side].is_unlikely)
        };
        let (near, far) = if rank(no) < rank(yes) { (no, yes) } else { (yes, no) };
        let entry: Entry = self.registers.contents().collect();
        let target = match self.graph[far].ending {
            Ending::Exit(exit) if self.is_empty(far) => self.exit(exit),
            _ => {
                self.arrive(far, entry.clone());
                self.labels[far.index()]
            }
        };
        self.jump_if(&test, far == yes, target);
        self.entries[near.index()] = Some(entry);
        self.pending_jump = Some(self.labels[near.index()]);
        Some(near)
    }

    fn return_result(&mut self) {
        self.machine.close_frame();
        self.machine.return_to_caller();
    }
}
