//! The IR: machine words and floats in static single assignment form, with exits as data.
//!
//! 1. Blocks are numbered in the order that they were made, so each comes after its dominators.
//! 2. Only a jump passes values to a block. Each side of a branch has no other predecessor.
//! 3. Constants are in no block. Each use makes its own.

mod listing;
mod operations;
mod simplify;
mod verify;

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use ciranda_bytecode::Pc;
use ciranda_vm::tier::{self, ExitKind, ProtoRef};
pub use operations::{Effect, Kind, Op, Width};
use smallvec::SmallVec;

/// A value, or an action, in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub u32);

/// A run of nodes with one way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(pub u32);

impl Node {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A way out to the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExitId(pub u32);

pub type Inputs = SmallVec<[Node; 4]>;

pub struct NodeData {
    pub op: Op,
    pub inputs: Inputs,
    pub kind: Kind,
    pub block: Block,
}

/// How a block ends.
#[derive(Clone, Debug)]
pub enum Ending {
    /// It is still being built.
    Open,
    Jump(Block, Vec<Node>),
    /// To the first block if the node is true.
    Branch(Node, Block, Block),
    Exit(ExitId),
    /// With a number of results.
    Return(Node),
    /// To the unit at an address, with the same frame.
    TailCall(Node),
}

pub struct BlockData {
    pub phis: Vec<Node>,
    pub nodes: SmallVec<[Node; 12]>,
    pub ending: Ending,
    /// The nearest other block that every path to it goes through. The first block names itself.
    pub dominator: Block,
    /// A further dominator, by which a search skips a long chain of them, and the number of all.
    shortcut: Block,
    depth: u32,
    pub is_cold: bool,
    /// Whether it is the side of a branch that is taken less often.
    pub is_unlikely: bool,
}

/// The thread as the interpreter would have it at one instruction.
pub struct Snapshot {
    /// The state, with no kind or sites of its own.
    pub state: tier::Exit,
    /// The nodes that the state names by index.
    pub saved: Vec<Node>,
}

pub struct ExitData {
    pub snapshot: Rc<Snapshot>,
    pub kind: ExitKind,
    pub sites: Vec<(ProtoRef, Pc)>,
}

/// The code of one unit.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<NodeData>,
    pub blocks: Vec<BlockData>,
    pub exits: Vec<ExitData>,
    /// Whether it calls anything that may call compiled code in turn.
    pub nests: bool,
    /// For each node, the one that has taken its place, or itself.
    replacements: Vec<Node>,
}

impl Graph {
    pub const ENTRY: Block = Block(0);

    /// An empty graph with room for about so many nodes.
    pub fn with_room(nodes: usize) -> Graph {
        Graph {
            nodes: Vec::with_capacity(nodes),
            blocks: Vec::with_capacity(nodes / 8),
            replacements: Vec::with_capacity(nodes),
            ..Graph::default()
        }
    }

    pub fn add_block(&mut self, dominator: Block, is_cold: bool) -> Block {
        // Two shortcuts of equal length join into one, so a search takes logarithmic time.
        let (shortcut, depth) = self.blocks.get(dominator.index()).map_or((dominator, 0), |near| {
            let (middle, far) = (&self[near.shortcut], self[near.shortcut].shortcut);
            let are_equal = near.depth - middle.depth == middle.depth - self[far].depth;
            (if are_equal { far } else { dominator }, near.depth + 1)
        });
        self.blocks.push(BlockData {
            phis: Vec::new(),
            nodes: SmallVec::new(),
            ending: Ending::Open,
            dominator,
            shortcut,
            depth,
            is_cold,
            is_unlikely: false,
        });
        Block(self.blocks.len() as u32 - 1)
    }

    /// Adds a node to the end of `block`, or to its parameters.
    pub fn add_node(&mut self, block: Block, op: Op, inputs: &[Node]) -> Node {
        let node = Node(self.nodes.len() as u32);
        let kind = Some(op.signature().1).filter(|&kind| kind != Kind::Any).unwrap_or(Kind::Word);
        self.nodes.push(NodeData { op, inputs: Inputs::from_slice(inputs), kind, block });
        self.replacements.push(node);
        match op {
            Op::Constant(_) | Op::Unmade(_) => {}
            Op::Phi => self[block].phis.push(node),
            _ => self[block].nodes.push(node),
        }
        node
    }

    /// The node that stands for `node` now.
    pub fn resolve(&self, mut node: Node) -> Node {
        while self.replacements[node.0 as usize] != node {
            node = self.replacements[node.0 as usize];
        }
        node
    }

    pub fn constant(&self, node: Node) -> Option<i64> {
        if let Op::Constant(word) = self[node].op { Some(word) } else { None }
    }

    pub fn dominates(&self, upper: Block, mut lower: Block) -> bool {
        while lower > upper {
            let BlockData { dominator, shortcut, .. } = self[lower];
            lower = if shortcut >= upper { shortcut } else { dominator };
        }
        lower == upper
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self[*later].dominator;
        }
        a
    }

    pub fn block_ids(&self) -> impl Iterator<Item = Block> + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    /// For each block, those that jump to it.
    pub fn jumps_to(&self) -> Vec<SmallVec<[Block; 4]>> {
        let mut sources = vec![SmallVec::new(); self.blocks.len()];
        for block in self.block_ids() {
            if let Ending::Jump(target, _) = self[block].ending {
                sources[target.index()].push(block);
            }
        }
        sources
    }

    /// What the end of `block` passes for `value`, which is itself unless it is a parameter there.
    pub fn passed_for(&self, block: Block, value: Node) -> Node {
        match &self[block].ending {
            Ending::Jump(target, values) if self[value].block == *target => {
                let position = self[*target].phis.iter().position(|&phi| phi == value);
                position.map_or(value, |position| values[position])
            }
            _ => value,
        }
    }

    /// Whether an object is used that has not been made, as only forged bytecode can bring about.
    pub fn uses_unmade(&self) -> bool {
        let inputs = |block: &BlockData| {
            let of_nodes = block.nodes.iter().flat_map(|&node| &self[node].inputs);
            of_nodes.chain(block.ending.inputs()).any(|&it| matches!(self[it].op, Op::Unmade(_)))
        };
        self.blocks.iter().any(inputs)
    }

    /// The nodes that are in blocks.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| 1 + block.phis.len() + block.nodes.len()).sum()
    }
}

impl Ending {
    /// The nodes that it uses.
    pub fn inputs(&self) -> &[Node] {
        match self {
            Ending::Jump(_, values) => values,
            Ending::Branch(node, ..) | Ending::Return(node) | Ending::TailCall(node) => {
                std::slice::from_ref(node)
            }
            Ending::Open | Ending::Exit(_) => &[],
        }
    }
}

macro_rules! indices {
    ($($id:ty => $list:ident: $data:ty,)*) => {$(
        impl Index<$id> for Graph {
            type Output = $data;

            fn index(&self, id: $id) -> &$data {
                &self.$list[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Graph {
            fn index_mut(&mut self, id: $id) -> &mut $data {
                &mut self.$list[id.0 as usize]
            }
        }
    )*};
}

indices! {
    Node => nodes: NodeData,
    Block => blocks: BlockData,
    ExitId => exits: ExitData,
}
