//! What lowering asks of the blocks: how deep in loops each is, and which dominates which.

use crate::ir::{Block, Ending, Graph};

pub struct Flow {
    /// By block, how many loops it is in.
    depths: Vec<u8>,
    is_header: Vec<bool>,
    /// By block, the numbers that a walk of the tree of dominators gives to it and those below it.
    subtrees: Vec<std::ops::Range<u32>>,
}

impl Flow {
    pub fn of(graph: &Graph) -> Flow {
        let count = graph.blocks.len();
        let jumps = graph.jumps_to();
        let (mut depths, mut is_header) = (vec![0u8; count], vec![false; count]);
        let mut last_found_in = vec![Graph::ENTRY; count];
        for header in graph.block_ids() {
            let mut pending: Vec<_> =
                jumps[header.index()].iter().copied().filter(|&it| it >= header).collect();
            is_header[header.index()] = !pending.is_empty();
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut last_found_in[block.index()], header) == header {
                    continue;
                }
                depths[block.index()] = depths[block.index()].saturating_add(1);
                match &jumps[block.index()][..] {
                    _ if block == header => {}
                    // It is one side of a branch.
                    [] => pending.push(graph[block].dominator),
                    sources => pending.extend(sources),
                }
            }
        }

        let mut sizes = vec![1; count];
        for index in (1..count).rev() {
            sizes[graph.blocks[index].dominator.index()] += sizes[index];
        }
        let (mut subtrees, mut taken) = (vec![0..sizes[0]; count], vec![1; count]);
        for index in 1..count {
            let parent = graph.blocks[index].dominator.index();
            let start = subtrees[parent].start + taken[parent];
            subtrees[index] = start..start + sizes[index];
            taken[parent] += sizes[index];
        }
        Flow { depths, is_header, subtrees }
    }

    pub fn depth(&self, block: Block) -> u8 {
        self.depths[block.index()]
    }

    /// Whether a loop starts with this block.
    pub fn is_header(&self, block: Block) -> bool {
        self.is_header[block.index()]
    }

    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        self.subtrees[upper.index()].contains(&self.subtrees[lower.index()].start)
    }

    /// Whether going from one block to the next leaves a loop or the usual path.
    pub fn is_departure(&self, graph: &Graph, from: Block, to: Block) -> bool {
        self.depth(to) < self.depth(from)
            || graph[to].is_cold && !graph[from].is_cold
            || matches!(graph[to].ending, Ending::Exit(_))
    }
}
