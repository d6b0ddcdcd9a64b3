//! Checks the rules of the IR. Debug builds do so after each pass.

use super::{Block, Ending, ExitId, Graph, Node, Op};

impl Graph {
    /// Panics with the listing if a rule is broken.
    pub fn verify(&self, after: &str) {
        if let Err(complaint) = self.check() {
            panic!("after {after}: {complaint}\n{self}");
        }
    }

    fn check(&self) -> Result<(), String> {
        let mut is_defined = vec![false; self.nodes.len()];
        let mut predecessors = vec![0; self.blocks.len()];
        for block in self.block_ids() {
            let data = &self[block];
            data.phis.iter().for_each(|phi| is_defined[phi.0 as usize] = true);
            for &node in &data.nodes {
                let (op, inputs) = (self[node].op, &self[node].inputs);
                if inputs.len() < op.signature().0.len()
                    && !matches!(op, Op::Query(_) | Op::Change(_) | Op::Run(_))
                {
                    return Err(format!("{node:?} lacks an input"));
                }
                self.check_uses(block, inputs, op.exit(), &is_defined)?;
                is_defined[node.0 as usize] = true;
            }
            let exit = if let Ending::Exit(exit) = data.ending { Some(exit) } else { None };
            self.check_uses(block, data.ending.inputs(), exit, &is_defined)?;
            let targets = match data.ending {
                Ending::Open => return Err(format!("{block:?} has no end")),
                Ending::Jump(target, ref values) if values.len() != self[target].phis.len() => {
                    return Err(format!("{block:?} passes the wrong number of values"));
                }
                Ending::Jump(target, _) => vec![target],
                Ending::Branch(_, yes, no) if self[yes].phis.len() + self[no].phis.len() > 0 => {
                    return Err(format!("{block:?} branches to a block with parameters"));
                }
                Ending::Branch(_, yes, no) => vec![yes, no],
                _ => Vec::new(),
            };
            for target in targets {
                predecessors[target.0 as usize] += 1;
                if !self.dominates(self[target].dominator, block) {
                    return Err(format!("{block:?} gets round the dominator of {target:?}"));
                }
            }
        }
        let unreached = predecessors.iter().skip(1).position(|&count| count == 0);
        unreached.map_or(Ok(()), |index| Err(format!("nothing leads to block {}", index + 1)))
    }

    fn check_uses(
        &self,
        block: Block,
        inputs: &[Node],
        exit: Option<ExitId>,
        is_defined: &[bool],
    ) -> Result<(), String> {
        let saved = exit.into_iter().flat_map(|exit| &self[exit].snapshot.saved).copied();
        for node in inputs.iter().copied().chain(saved).map(|node| self.resolve(node)) {
            let is_available =
                is_defined[node.0 as usize] && self.dominates(self[node].block, block);
            if !is_available && self.constant(node).is_none() {
                return Err(format!(
                    "{block:?} uses {node:?}, which is not defined on every path to it"
                ));
            }
        }
        Ok(())
    }
}
