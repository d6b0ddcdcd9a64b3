//! The IR as text.

use std::fmt::{self, Display, Formatter};

use super::{Effect, Ending, ExitId, Graph, Node, Op};

/// Constants from this size on are taken to be addresses, which differ from run to run.
const LEAST_ADDRESS: i64 = 1 << 40;
const ADDRESS_END: i64 = 1 << 48;

impl Graph {
    fn names(&self, nodes: &[Node]) -> String {
        let name = |node: Node| match self.constant(node) {
            Some(LEAST_ADDRESS..ADDRESS_END) => "address".to_owned(),
            Some(word) if word.unsigned_abs() < LEAST_ADDRESS as u64 => word.to_string(),
            Some(word) => format!("{word:#x}"),
            None => format!("v{}", node.0),
        };
        nodes.iter().map(|&node| name(self.resolve(node))).collect::<Vec<_>>().join(", ")
    }

    fn exit_text(&self, exit: ExitId) -> String {
        let data = &self[exit];
        let position = data.snapshot.state.frames.last().and_then(|frame| frame.position);
        let place = position.map(|(proto, pc)| proto.place(pc)).unwrap_or_default();
        format!("exit to {place} [{}]", self.names(&data.snapshot.saved))
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(
                f,
                "block{index}({}):{}",
                self.names(&block.phis),
                if block.is_cold { " cold" } else { "" }
            )?;
            for &node in &block.nodes {
                let (op, inputs) = (self[node].op, self.names(&self[node].inputs));
                let name = match op {
                    Op::Guard(_) => "Guard".to_owned(),
                    Op::Succeeded(_) => "Succeeded".to_owned(),
                    Op::CheckRoom(_) => "CheckRoom".to_owned(),
                    Op::CheckFuel(units, _) => format!("CheckFuel({units})"),
                    Op::Allocate(bytes, _) => format!("Allocate({bytes})"),
                    _ => format!("{op:?}"),
                };
                let has_result =
                    op.effect() != Effect::Acts || op.is_call() || matches!(op, Op::Allocate(..));
                let result = if has_result { format!("v{} = ", node.0) } else { String::new() };
                let exit = op
                    .exit()
                    .map(|exit| format!(" else {}", self.exit_text(exit)))
                    .unwrap_or_default();
                writeln!(f, "    {result}{}{exit}", format!("{name} {inputs}").trim_end())?;
            }
            let inputs = self.names(block.ending.inputs());
            match block.ending {
                Ending::Open => Ok(()),
                Ending::Jump(target, _) => writeln!(f, "    jump block{}({inputs})", target.0),
                Ending::Branch(_, yes, no) => {
                    writeln!(f, "    if {inputs} block{} else block{}", yes.0, no.0)
                }
                Ending::Exit(exit) => writeln!(f, "    {}", self.exit_text(exit)),
                Ending::Return(_) => writeln!(f, "    return {inputs}"),
                Ending::TailCall(_) => writeln!(f, "    tail call {inputs}"),
            }?;
        }
        Ok(())
    }
}
