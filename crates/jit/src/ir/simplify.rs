//! The passes after building: removing needless block parameters, and then dead nodes.

use super::{Block, Effect, Ending, Graph, Node, Op};

impl Graph {
    fn passed(&self, source: Block, position: usize) -> Node {
        self.resolve(self[source].ending.inputs()[position])
    }

    /// Replaces a parameter that only ever gets one value, or gets the same ones as another.
    pub fn remove_needless_phis(&mut self) {
        for node in (0..self.nodes.len() as u32).map(Node) {
            if self[node].op == Op::Checked {
                self.replacements[node.0 as usize] = self[node].inputs[0];
            }
        }
        let jumps = self.jumps_to();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (block, sources) in self.block_ids().zip(&jumps) {
                for position in 0..self[block].phis.len() {
                    let phi = self[block].phis[position];
                    if self.resolve(phi) == phi
                        && let Some(other) = self.equivalent(block, position, sources)
                    {
                        self.replacements[phi.0 as usize] = other;
                        has_changed = true;
                    }
                }
            }
        }
        for index in 0..self.nodes.len() {
            for position in 0..self.nodes[index].inputs.len() {
                self.nodes[index].inputs[position] =
                    self.resolve(self.nodes[index].inputs[position]);
            }
        }
    }

    fn equivalent(&self, block: Block, position: usize, sources: &[Block]) -> Option<Node> {
        let phis = &self[block].phis;
        let mut values =
            sources.iter().map(|&it| self.passed(it, position)).filter(|&it| it != phis[position]);
        let first = values.next()?;
        if values.all(|value| value == first) {
            return Some(first);
        }
        let is_twin = |&earlier: &usize| {
            self.resolve(phis[earlier]) == phis[earlier]
                && sources.iter().all(|&it| self.passed(it, earlier) == self.passed(it, position))
        };
        (0..position).find(is_twin).map(|earlier| phis[earlier])
    }

    /// Removes the nodes whose results nothing with an effect depends on.
    pub fn remove_dead_nodes(&mut self) {
        let jumps = self.jumps_to();
        let mut is_live = vec![false; self.nodes.len()];
        let mut pending = Vec::new();
        let saved = |exit: super::ExitId| self[exit].snapshot.saved.iter().copied();
        for block in &self.blocks {
            pending
                .extend(block.nodes.iter().filter(|&&node| self[node].op.effect() == Effect::Acts));
            match &block.ending {
                Ending::Jump(..) => {}
                Ending::Exit(exit) => pending.extend(saved(*exit)),
                other => pending.extend(other.inputs()),
            }
        }
        while let Some(node) = pending.pop().map(|node| self.resolve(node)) {
            if std::mem::replace(&mut is_live[node.0 as usize], true) {
                continue;
            }
            let data = &self[node];
            pending.extend(
                data.inputs.iter().copied().chain(data.op.exit().into_iter().flat_map(saved)),
            );
            if let Some(position) = self[data.block].phis.iter().position(|&phi| phi == node) {
                pending.extend(
                    jumps[data.block.0 as usize].iter().map(|&it| self.passed(it, position)),
                );
            }
        }

        for block in self.block_ids() {
            self[block].nodes.retain(|node| is_live[node.0 as usize]);
            let resolved: Vec<_> =
                self[block].ending.inputs().iter().map(|&it| self.resolve(it)).collect();
            self[block].ending = match self[block].ending {
                Ending::Jump(target, _) => {
                    let kept = resolved
                        .into_iter()
                        .zip(&self[target].phis)
                        .filter(|it| is_live[it.1.0 as usize]);
                    Ending::Jump(target, kept.map(|it| it.0).collect())
                }
                Ending::Branch(_, yes, no) => Ending::Branch(resolved[0], yes, no),
                Ending::Return(_) => Ending::Return(resolved[0]),
                Ending::TailCall(_) => Ending::TailCall(resolved[0]),
                ref other => other.clone(),
            };
        }
        self.blocks.iter_mut().for_each(|block| block.phis.retain(|phi| is_live[phi.0 as usize]));
    }
}

impl Graph {
    /// Runs the passes, with a check of the IR after each in a debug build.
    pub fn optimise(&mut self) {
        let passes = [
            ("building", (|_| {}) as fn(&mut Graph)),
            ("removing needless phis", Graph::remove_needless_phis),
            ("removing dead nodes", Graph::remove_dead_nodes),
        ];
        for (name, pass) in passes {
            pass(self);
            if cfg!(debug_assertions) {
                self.verify(name);
            }
        }
    }
}
