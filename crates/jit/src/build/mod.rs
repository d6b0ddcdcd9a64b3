//! Building the IR in one forward pass over the bytecode, which also does most of the optimising.
//!
//! This folder is the machinery, and [`crate::translate`] says what each instruction means.
//!
//! 1. The builder has a [`State`]: what is in each slot and frame at the end of one block. A method
//!    that returns `None` has ended that block, and whoever called it must add nothing more.
//! 2. A guard exits to the last snapshot, from which the interpreter repeats whatever had no
//!    effect. So an instruction makes all its guards before its first effect.
//! 3. An instruction asks for every fact that its loads rely on, even one that is known already.
//!    That keeps them from being moved above the place where it became known.
//! 4. What a loop changes is guessed. A guess that proves wrong is kept as a hint, and the whole
//!    unit is built again.

mod emit;
mod facts;
mod function;
mod loops;
mod memory;
mod merge;
mod objects;
mod snapshot;
mod state;

use std::rc::Rc;

use ciranda_bytecode::Pc;
use ciranda_vm::tier::{ExitKind, Inspector, Known, Observed, ProtoRef, Request, Types};
pub use emit::{Chance, Ended};
pub use function::Function;
use hashbrown::{HashMap, HashSet};
use loops::{LoopHints, OpenLoop};
pub use memory::{Area, Variable};
pub use objects::Object;
use smallvec::SmallVec;
pub use state::{Frame, Open, State, Value, slot_offset};

use crate::ir::{Block, ExitId, Graph, Inputs, Node, Op};

/// For making room in advance.
const NODES_PER_INSTRUCTION: usize = 12;
const MOST_EXPECTED_SIZE: usize = 200;

/// Names a place in the tree of inlined calls, the same in each pass.
pub type Site = u64;

/// What earlier passes have found out.
#[derive(Default)]
pub struct Hints {
    loops: HashMap<Site, LoopHints>,
    /// Calls that could not be inlined after all.
    pub not_inlined: HashSet<Site>,
    /// Loops that have turned out to make few calls, and whether the last pass has found one.
    wrong_guesses: HashSet<Site>,
    has_guessed_wrong: bool,
    functions: HashMap<Known, Rc<Function>>,
    /// Whether the last pass has added any, so that its graph is of no use.
    pub has_changed: bool,
}

/// How an inlined call has ended.
pub enum Returned {
    Values(Vec<Value>),
    /// By a tail call that was not inlined, which has left this many results where the function was.
    Stored(Node),
}

/// The translation of one function: the unit's own, or one that is inlined.
pub struct Activation {
    pub function: Rc<Function>,
    pub site: Site,
    /// The instruction that is being translated.
    pub pc: Pc,
    /// Turns the function's own rates into frequencies, of which the unit's highest is about 1.
    pub scale: f32,
    /// The places in [`Function::order`] that are compiled. A jump to any other is an exit.
    pub region: std::ops::Range<usize>,
    /// By place in that order, the states that have jumped there.
    pub pending: Vec<Vec<State>>,
    /// The call that is given up if this function cannot be inlined after all.
    pub inlined_at: Option<Site>,
    pub returns: Vec<(State, Returned)>,
}

pub struct Builder<'a, 'vm> {
    pub vm: &'a mut Inspector<'vm>,
    pub request: Request,
    pub hints: &'a mut Hints,
    pub graph: Graph,
    pub state: State,
    pub activations: Vec<Activation>,
    /// The profile of the instruction that is being translated.
    pub seen: Rc<Observed>,
    /// The address of the VM, of the unit's frame, and of its first register.
    pub vm_address: i64,
    pub frame: Node,
    pub base: Node,
    /// The instructions so far, and how many there may be before nothing more is inlined.
    pub size: usize,
    pub inlining_limit: usize,
    /// The sum, by frequency, of about how many interpreted instructions' time is saved.
    pub gain: f32,
    /// The frames above the unit's own, and the slots from its base, that it may write.
    pub frames_needed: u32,
    pub slots_needed: u32,
    /// Whether some object is never made.
    pub omits_objects: bool,
    /// Whether it calls its own function, which is then mostly entered from compiled code.
    pub recurses: bool,

    loops: Vec<OpenLoop>,
    /// No load or guard of this instruction may go above this block (rule 3).
    floor: Block,
    /// By block, the one above which nothing in it may go.
    ceilings: Vec<Block>,
    facts: Vec<facts::Facts>,
    /// Nodes that may be shared, by operation, inputs and version of memory.
    shared: HashMap<(Op, Inputs, memory::Version), SmallVec<[Node; 4]>>,
    /// By version of memory, the block where it starts.
    versions: Vec<Block>,
    constants: HashMap<i64, Node>,
    objects: HashMap<u64, Known>,
    /// By number, where each unmade object comes from.
    object_sites: Vec<Site>,
    unmade_nodes: HashMap<u32, Node>,
    snapshots: Vec<Rc<crate::ir::Snapshot>>,
    exits: HashMap<(usize, u8), ExitId>,
}

impl<'a, 'vm> Builder<'a, 'vm> {
    /// A builder at the unit's entry, with every register in memory.
    pub fn new(
        vm: &'a mut Inspector<'vm>,
        request: Request,
        hints: &'a mut Hints,
        inlining_limit: usize,
    ) -> Self {
        vm.start_again();
        hints.has_changed = false;
        if std::mem::take(&mut hints.has_guessed_wrong) {
            hints.loops.clear();
        }
        let nodes = NODES_PER_INSTRUCTION * request.proto.size().min(MOST_EXPECTED_SIZE);
        let mut graph = Graph::with_room(nodes);
        graph.add_block(Graph::ENTRY, false);
        let [frame, base] = [Op::Frame, Op::Base].map(|op| graph.add_node(Graph::ENTRY, op, &[]));
        Builder {
            vm_address: vm.address() as i64,
            vm,
            request,
            hints,
            graph,
            state: State::at_entry(),
            activations: Vec::new(),
            seen: Rc::default(),
            frame,
            base,
            size: 0,
            inlining_limit,
            gain: 0.0,
            frames_needed: 0,
            slots_needed: 0,
            omits_objects: false,
            recurses: false,
            loops: Vec::new(),
            floor: Graph::ENTRY,
            ceilings: vec![Graph::ENTRY],
            facts: Vec::with_capacity(nodes),
            shared: HashMap::with_capacity(nodes / 2),
            versions: vec![Graph::ENTRY],
            constants: HashMap::with_capacity(nodes / 8),
            objects: HashMap::new(),
            object_sites: Vec::new(),
            unmade_nodes: HashMap::new(),
            snapshots: Vec::new(),
            exits: HashMap::new(),
        }
    }

    /// The analysis of a warm function.
    pub fn function(&mut self, proto: ProtoRef) -> Rc<Function> {
        Rc::clone(
            self.hints
                .functions
                .entry(proto.known())
                .or_insert_with(|| Rc::new(Function::of(proto))),
        )
    }

    pub fn activation(&self) -> &Activation {
        self.activations.last().expect("a function is being translated")
    }

    pub fn activation_mut(&mut self) -> &mut Activation {
        self.activations.last_mut().expect("a function is being translated")
    }

    pub fn pc(&self) -> Pc {
        self.activation().pc
    }

    pub fn proto(&self) -> ProtoRef {
        self.activation().function.proto
    }

    /// The instruction that is being translated, with `detail` to tell its parts apart.
    pub fn site(&self, detail: u64) -> Site {
        use std::hash::BuildHasher;
        foldhash::quality::FixedState::default().hash_one((
            self.activation().site,
            self.pc().0,
            detail,
        ))
    }

    /// How often an instruction of this function runs, beside the unit's commonest.
    pub fn frequency(&self, pc: Pc) -> f32 {
        self.activation().scale * self.activation().function.rate(pc)
    }

    /// Notes that this instruction is quicker, by the time of so many interpreted ones. Its rare
    /// paths do not count.
    pub fn gains(&mut self, instructions: f32) {
        if !self.graph[self.state.block].is_cold {
            self.gain += instructions * self.frequency(self.pc());
        }
    }

    /// Starts an instruction, or a part of one that relies on nothing before it.
    pub fn forget_floor(&mut self) {
        self.floor = Graph::ENTRY;
    }

    /// Gives the interpreter the instruction that the last snapshot is of.
    pub fn leave<T>(&mut self, kind: ExitKind) -> Option<T> {
        if let (ExitKind::Planned, Some(site)) = (kind, self.activation().inlined_at) {
            self.give_up_inlining(site);
        }
        let exit = self.exit(kind);
        self.end(crate::ir::Ending::Exit(exit))
    }

    /// Has the unit built again, with a real call at `site`.
    pub fn give_up_inlining(&mut self, site: Site) {
        self.hints.has_changed |= self.hints.not_inlined.insert(site);
    }

    /// The types that `value` has been seen to have, unless it is known to have none of them.
    pub fn likely(&mut self, value: Value, seen: Types) -> Types {
        let known = self.peek_types(value);
        if known.meets(seen) { known & seen } else { known }
    }
}
