//! From the IR to Cranelift's, which selects the instructions and allocates the registers.
//!
//! A unit takes its frame and its first register. The fuel is in Cranelift's pinned register, and is
//! in the VM only while a helper that uses it runs.

mod actions;
mod stubs;
mod values;

use ciranda_vm::tier::{Helper, layout};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, InstBuilder, MemFlagsData, Signature, types,
};
use cranelift_codegen::isa::CallConv;
pub use stubs::{StubAddresses, StubKind};

use crate::ir::{Ending, ExitId, Graph, Kind, Node};

const WORD: clif::Type = types::I64;
const TRUSTED: MemFlagsData = MemFlagsData::trusted();
/// The convention of units, in which one can give its native frame to another.
const UNIT: CallConv = CallConv::Tail;

/// The addresses that a unit's code has in it, beyond those in its IR.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub vm: u64,
    pub stubs: StubAddresses,
    /// Where exits save words.
    pub saved: u64,
    /// What the VM knows the unit's first exit as.
    pub first_exit: u64,
    /// The state of a generator of random numbers, if guards are to fail at random.
    pub random: Option<u64>,
}

/// Writes instructions for one VM.
struct Writer<'a> {
    cursor: FuncCursor<'a>,
    vm: u64,
    /// The convention of C functions.
    system: CallConv,
    signatures: Vec<(Signature, clif::SigRef)>,
}

fn signature(convention: CallConv, inputs: &[clif::Type], results: &[clif::Type]) -> Signature {
    let list = |types: &[clif::Type]| types.iter().copied().map(AbiParam::new).collect();
    Signature { params: list(inputs), returns: list(results), call_conv: convention }
}

impl<'a> Writer<'a> {
    /// Starts `function`, and returns its parameters.
    fn start(
        function: &'a mut clif::Function,
        signature: Signature,
        vm: u64,
        system: CallConv,
    ) -> (Self, Vec<clif::Value>) {
        let count = signature.params.len();
        function.signature = signature;
        let mut writer =
            Writer { cursor: FuncCursor::new(function), vm, system, signatures: Vec::new() };
        let entry = writer.block(false);
        writer.cursor.goto_bottom(entry);
        let parameters =
            (0..count).map(|_| writer.cursor.func.dfg.append_block_param(entry, WORD)).collect();
        (writer, parameters)
    }

    fn block(&mut self, is_cold: bool) -> clif::Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    fn word(&mut self, word: u64) -> clif::Value {
        self.cursor.ins().iconst(WORD, word as i64)
    }

    fn import(&mut self, wanted: Signature) -> clif::SigRef {
        self.signatures.iter().find(|it| it.0 == wanted).map(|it| it.1).unwrap_or_else(|| {
            let imported = self.cursor.func.import_signature(wanted.clone());
            self.signatures.push((wanted, imported));
            imported
        })
    }

    fn call(
        &mut self,
        convention: CallConv,
        address: clif::Value,
        inputs: &[clif::Value],
        results: &[clif::Type],
    ) -> clif::Inst {
        let types: Vec<_> = inputs.iter().map(|&it| self.cursor.func.dfg.value_type(it)).collect();
        let imported = self.import(signature(convention, &types, results));
        self.cursor.ins().call_indirect(imported, address, inputs)
    }

    fn tail_call(&mut self, address: clif::Value, inputs: [clif::Value; 2]) {
        let imported = self.import(signature(UNIT, &[WORD; 2], &[WORD]));
        self.cursor.ins().return_call_indirect(imported, address, &inputs);
    }

    /// Calls a helper that takes the VM, and returns its first result.
    fn call_helper(&mut self, helper: Helper, inputs: &[clif::Value]) -> clif::Value {
        let (address, vm) =
            (self.word(helper.address().expect("the builder has asked")), self.word(self.vm));
        let results = &[WORD; 2][..1 + usize::from(helper.returns_value())];
        let call = self.call(self.system, address, &[&[vm], inputs].concat(), results);
        self.cursor.func.dfg.first_result(call)
    }

    fn load_from_vm(&mut self, offset: i32) -> clif::Value {
        let vm = self.word(self.vm);
        self.cursor.ins().load(WORD, TRUSTED, vm, offset)
    }

    fn store_in_vm(&mut self, offset: i32, value: clif::Value) {
        let vm = self.word(self.vm);
        self.cursor.ins().store(TRUSTED, value, vm, offset);
    }

    /// Does `work` with the fuel in the VM.
    fn lending_fuel<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let fuel = self.cursor.ins().get_pinned_reg(WORD);
        self.store_in_vm(layout::FUEL, fuel);
        let result = work(self);
        let fuel = self.load_from_vm(layout::FUEL);
        self.cursor.ins().set_pinned_reg(fuel);
        result
    }

    fn branch(&mut self, condition: clif::Value, yes: clif::Block, no: clif::Block) {
        self.cursor.ins().brif(condition, yes, &[], no, &[]);
    }

    fn jump(&mut self, target: clif::Block, values: &[clif::Value]) {
        let arguments: Vec<_> = values.iter().copied().map(BlockArg::Value).collect();
        self.cursor.ins().jump(target, &arguments);
    }
}

/// The lowering of one unit.
struct Lowering<'a> {
    writer: Writer<'a>,
    graph: &'a Graph,
    surroundings: Surroundings,
    frame: clif::Value,
    base: clif::Value,
    values: Vec<Option<clif::Value>>,
    /// The block of each exit that has been used.
    exits: Vec<Option<clif::Block>>,
    /// The block that returns [`ciranda_vm::tier::UNWIND`], once it has been used.
    unwinding: Option<clif::Block>,
    is_cold: bool,
}

/// Writes the code of `graph` into `function`, and returns its exits in the order of their numbers.
pub fn lower(
    graph: &Graph,
    surroundings: Surroundings,
    system: CallConv,
    function: &mut clif::Function,
) -> Vec<ExitId> {
    let (writer, parameters) =
        Writer::start(function, signature(UNIT, &[WORD; 2], &[WORD]), surroundings.vm, system);
    let mut lowering = Lowering {
        writer,
        graph,
        surroundings,
        frame: parameters[0],
        base: parameters[1],
        values: vec![None; graph.nodes.len()],
        exits: vec![None; graph.exits.len()],
        unwinding: None,
        is_cold: false,
    };
    lowering.lower_blocks();
    lowering.lower_exits()
}

impl Lowering<'_> {
    fn lower_blocks(&mut self) {
        let graph = self.graph;
        let mut blocks =
            vec![self.writer.cursor.current_block().expect("the entry has been started")];
        for data in &graph.blocks[1..] {
            // A side of a branch that only exits needs no block of its own.
            let block = match data.ending {
                Ending::Exit(exit) if data.nodes.is_empty() && data.phis.is_empty() => {
                    self.exit(exit)
                }
                _ => self.writer.block(data.is_cold),
            };
            for &phi in &data.phis {
                let kind = if graph[phi].kind == Kind::Float { types::F64 } else { WORD };
                self.values[phi.0 as usize] =
                    Some(self.writer.cursor.func.dfg.append_block_param(block, kind));
            }
            blocks.push(block);
        }
        for (index, (data, &block)) in graph.blocks.iter().zip(&blocks).enumerate() {
            if index > 0
                && data.nodes.is_empty()
                && data.phis.is_empty()
                && matches!(data.ending, Ending::Exit(_))
            {
                continue;
            }
            self.writer.cursor.goto_bottom(block);
            self.is_cold = data.is_cold;
            data.nodes.iter().for_each(|&node| self.lower_node(node));
            match data.ending {
                Ending::Open => unreachable!("every block has been ended"),
                Ending::Jump(target, ref nodes) => {
                    let values = nodes
                        .iter()
                        .zip(&graph[target].phis)
                        .map(|(&node, &phi)| self.input(node, graph[phi].kind));
                    let values: Vec<_> = values.collect();
                    self.writer.jump(blocks[target.0 as usize], &values);
                }
                Ending::Branch(condition, yes, no) => {
                    self.branch_on(condition, blocks[yes.0 as usize], blocks[no.0 as usize])
                }
                Ending::Exit(exit) => {
                    let exit = self.exit(exit);
                    self.writer.jump(exit, &[]);
                }
                Ending::Return(count) => {
                    let count = self.input(count, Kind::Word);
                    self.writer.cursor.ins().return_(&[count]);
                }
                Ending::TailCall(address) => {
                    let address = self.input(address, Kind::Word);
                    self.writer.tail_call(address, [self.frame, self.base]);
                }
            }
        }
    }

    fn exit(&mut self, exit: ExitId) -> clif::Block {
        *self.exits[exit.0 as usize].get_or_insert_with(|| self.writer.block(true))
    }

    /// Has `branch` end the current block with a way to a new one, and goes on there.
    fn then(&mut self, branch: impl FnOnce(&mut Self, clif::Block)) {
        let next = self.writer.block(self.is_cold);
        branch(self, next);
        self.writer.cursor.goto_bottom(next);
    }

    fn lower_exits(&mut self) -> Vec<ExitId> {
        if let Some(block) = self.unwinding {
            self.writer.cursor.goto_bottom(block);
            let status = self.writer.word(ciranda_vm::tier::UNWIND as u64);
            self.writer.cursor.ins().return_(&[status]);
        }
        let used: Vec<_> = (0..)
            .zip(&self.exits)
            .filter_map(|(index, block)| Some((ExitId(index), (*block)?)))
            .collect();
        if used.is_empty() {
            return Vec::new();
        }
        let leave = self.writer.block(true);
        for (number, &(exit, block)) in used.iter().enumerate() {
            self.writer.cursor.goto_bottom(block);
            let saved: &[(u16, Node)] = &self.graph[exit].snapshot.saved;
            let area = (!saved.is_empty()).then(|| self.writer.word(self.surroundings.saved));
            for (&(index, node), area) in saved.iter().zip(area.into_iter().cycle()) {
                let value = self.input(self.graph.resolve(node), Kind::Any);
                self.writer.cursor.ins().store(TRUSTED, value, area, 8 * i32::from(index));
            }
            let number = self.writer.word(self.surroundings.first_exit + number as u64);
            self.writer.jump(leave, &[number]);
        }
        self.writer.cursor.goto_bottom(leave);
        let number = self.writer.cursor.func.dfg.append_block_param(leave, WORD);
        let stub = self.writer.word(self.surroundings.stubs.of(StubKind::Exit));
        self.writer.tail_call(stub, [self.frame, number]);
        used.into_iter().map(|it| it.0).collect()
    }
}
