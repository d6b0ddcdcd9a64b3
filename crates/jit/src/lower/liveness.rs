//! Which values are live, and how soon each is next needed in a register.

use super::flow::Flow;
use super::values::Form;
use crate::ir::{Block, Ending, ExitId, Graph, Node, Op};

/// When a value is next needed. It counts nodes, and the end of the block that is being walked is 0.
pub type Time = i32;

/// The length of a node that calls something.
pub const CALL: Time = 1 << 12;
/// The length of a jump out of a loop, or off the usual path.
pub const DEPARTURE: Time = 1 << 20;
/// The time of a value that only exits need, wherever it is.
const NEVER: Time = 1 << 28;
/// The time of a value that nothing needs.
pub const DEAD: Time = Time::MAX;

/// When a value is next needed, once the node at a position in the block has been lowered.
struct Update {
    position: usize,
    value: Node,
    time: Time,
}

pub struct Liveness {
    /// By block, the values that are live at its start, with its parameters, and their distances.
    live_in: Vec<Vec<(Node, Time)>>,
    /// By value, at the node that is being walked or lowered.
    times: Vec<Time>,
    /// The values whose times may not be [`DEAD`].
    touched: Vec<Node>,
    /// Those of the block that was walked last, with the earliest on top.
    updates: Vec<Update>,
}

impl Liveness {
    pub fn of(graph: &Graph, flow: &Flow) -> Liveness {
        let mut liveness = Liveness {
            live_in: vec![Vec::new(); graph.blocks.len()],
            times: vec![DEAD; graph.nodes.len()],
            touched: Vec::new(),
            updates: Vec::new(),
        };
        // Only a loop's start is looked at before it has been walked. A later pass need not go below
        // the last block that is in a loop.
        let in_loops = graph.block_ids().filter(|&it| flow.depth(it) > 0).last();
        let mut last = graph.block_ids().last();
        while let Some(Block(end)) = last.take() {
            for block in (0..=end).rev().map(Block) {
                let count = liveness.live_in(block).len();
                liveness.find_live_in(graph, flow, block);
                if flow.is_header(block) && liveness.live_in(block).len() > count {
                    last = in_loops;
                }
            }
        }
        liveness
    }

    fn find_live_in(&mut self, graph: &Graph, flow: &Flow, block: Block) {
        let start = self.walk(graph, flow, block);
        let live = &mut self.live_in[block.index()];
        live.clear();
        for value in self.touched.drain(..) {
            match std::mem::replace(&mut self.times[value.index()], DEAD) {
                DEAD => {}
                time => live.push((value, (time - start).min(NEVER))),
            }
        }
    }

    pub fn live_in(&self, block: Block) -> &[(Node, Time)] {
        &self.live_in[block.index()]
    }

    pub fn time(&self, value: Node) -> Time {
        self.times[value.index()]
    }

    /// Goes back through a block, which leaves the times as they are at its start. Returns that time.
    pub fn walk(&mut self, graph: &Graph, flow: &Flow, block: Block) -> Time {
        self.touched.drain(..).for_each(|value| self.times[value.index()] = DEAD);
        let (data, end) = (&graph[block], graph[block].nodes.len());
        match data.ending {
            Ending::Jump(target, _) => self.join(graph, flow, block, target),
            Ending::Branch(condition, yes, no) => {
                self.join(graph, flow, block, yes);
                self.join(graph, flow, block, no);
                self.note_use(graph, end, condition, 0);
            }
            Ending::Exit(exit) => self.note_exit(graph, end, exit),
            Ending::Return(input) | Ending::TailCall(input) => self.note_use(graph, end, input, 0),
            Ending::Open => unreachable!("every block has been ended"),
        }
        self.updates.clear();

        let mut now = 0;
        for (position, &node) in data.nodes.iter().enumerate().rev() {
            if Form::of(graph, node) != Form::Value {
                continue;
            }
            let op = graph[node].op;
            now = (now - if op.is_call() { CALL } else { 1 }).max(-NEVER);
            let time = std::mem::replace(&mut self.times[node.index()], DEAD);
            self.updates.push(Update { position, value: node, time });
            if op != Op::Payload {
                graph[node].inputs.iter().for_each(|&it| self.note_use(graph, position, it, now));
            }
            op.exit().into_iter().for_each(|exit| self.note_exit(graph, position, exit));
        }
        now
    }

    /// Takes over what is live at the start of `target`.
    fn join(&mut self, graph: &Graph, flow: &Flow, block: Block, target: Block) {
        let extra = if flow.is_departure(graph, block, target) { DEPARTURE } else { 0 };
        for index in 0..self.live_in(target).len() {
            let (value, distance) = self.live_in(target)[index];
            let passed = graph.passed_for(block, value);
            self.note_use(graph, usize::MAX, passed, (distance + extra).min(NEVER));
        }
    }

    fn note_exit(&mut self, graph: &Graph, position: usize, exit: ExitId) {
        for &saved in &graph[exit].snapshot.saved {
            self.note_use(graph, position, graph.resolve(saved), NEVER);
        }
    }

    fn note_use(&mut self, graph: &Graph, position: usize, value: Node, time: Time) {
        let later = self.times[value.index()];
        match Form::of(graph, value) {
            Form::Value if time < later => {
                self.times[value.index()] = time;
                self.updates.push(Update { position, value, time: later });
                if later == DEAD {
                    self.touched.push(value);
                }
            }
            Form::Flag => {
                graph[value].inputs.iter().for_each(|&it| self.note_use(graph, position, it, time))
            }
            _ => {}
        }
    }

    /// Moves one value's time past the node at `position`, and returns that value, if any is left.
    pub fn advance(&mut self, position: usize) -> Option<Node> {
        let Update { value, time, .. } = self.updates.pop_if(|it| it.position == position)?;
        self.times[value.index()] = time;
        Some(value)
    }
}
