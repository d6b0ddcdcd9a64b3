//! Baseline code: the common case of each instruction, written out in one pass with no IR.
//!
//! 1. It takes a handler's arguments, has no native frame and only jumps. Every register is up to
//!    date in memory between two instructions.
//! 2. If one of an instruction's tests fails, its own handler does it from the start, and the
//!    interpreter goes on as far as the next entry. So an earlier effect must be harmless to repeat.
//! 3. A method that returns `None` has no code for the instruction, and has written nothing.
//! 4. On x86-64 the frame is in the scratch register, so nothing is used that needs that: a store of
//!    a large constant, a variable shift, a division, `FloatEqual`, `set_if`, `test_bit`, or a
//!    subtraction into its second input.

mod arith;
mod builtins;
mod calls;
mod compare;
mod get;
mod loops;
mod set;
mod tables;
mod upvalues;
mod values;

use ciranda_bytecode::{Instruction, Operand as Input, Pc, Prototype};
use ciranda_vm::tier::{Inspector, Known, LearntInstruction, ProtoRef, layout};
use values::RegisterFacts;

use crate::ir::Width;
use crate::machine::{Address, Condition, Label, Machine, Operand, Reg, at};

/// For making room in advance.
const BYTES_PER_INSTRUCTION: usize = 80;

/// The code of one function, which can be put at any address.
pub struct FunctionCode {
    pub code: Vec<u8>,
    pub instructions: Vec<Pc>,
    /// Each with its position in the code.
    pub entries: Vec<(Pc, usize)>,
}

/// Where control is once an instruction's code has been written.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    /// At the next instruction.
    Next,
    /// The same, and the next is an entry, which knows nothing of registers. That suits an
    /// instruction that is often left to its handler.
    NextEntry,
    Elsewhere,
}

type RarePath<'a, 'vm, M> = Box<dyn FnOnce(&mut Writer<'a, 'vm, M>)>;

struct Writer<'a, 'vm, M> {
    machine: M,
    vm: &'a mut Inspector<'vm>,
    proto: ProtoRef,
    /// The function's closure, if it has only the one.
    closure: Option<Known>,
    function: &'a Prototype,
    /// By position, where the instruction's code is, or the jump to its handler.
    labels: Vec<Option<Label>>,
    /// The instruction that is being written, and where its failed tests go.
    pc: Pc,
    failure: Option<Label>,
    facts: RegisterFacts,
    /// They come after all the instructions.
    rare_paths: Vec<(Label, RarePath<'a, 'vm, M>)>,
}

pub fn write<M: Machine>(
    vm: &mut Inspector,
    proto: ProtoRef,
    closure: Option<Known>,
) -> FunctionCode {
    let function = proto.portable();
    let mut writer = Writer {
        machine: M::default(),
        vm,
        proto,
        closure,
        function: &function,
        labels: vec![None; function.code.len()],
        pc: Pc(0),
        failure: None,
        facts: RegisterFacts::default(),
        rare_paths: Vec::new(),
    };
    writer.machine.code().reserve(BYTES_PER_INSTRUCTION * function.code.len());
    let (is_target, mut flow) = (jump_targets(&function.code), Flow::Elsewhere);
    let (mut instructions, mut entries, mut unlearnt) = (Vec::new(), Vec::new(), Vec::new());
    let mut failures = Vec::new();
    for (pc, is_target) in (0..).map(Pc).zip(is_target) {
        let (is_reached, is_entry) = (flow != Flow::Elsewhere, is_target || flow != Flow::Next);
        writer.pc = pc;
        let Some(learnt) = proto.learnt(pc) else {
            is_reached.then(|| writer.go_to(pc));
            unlearnt.push(pc);
            flow = Flow::Elsewhere;
            continue;
        };
        if is_entry {
            let label = writer.label_of(pc);
            writer.bind(label);
            writer.forget_registers();
        }
        let position = writer.machine.code().position();
        let is_intercepted = is_entry || learnt.counter.is_some();
        let own = if is_intercepted { learnt.own_handler } else { proto.ip(pc) };
        let has_prelude = learnt.counter.is_some() || learnt.checkpoint.is_some();
        let handler = writer.write_prelude(learnt, own);
        let outcome = writer.write_instruction(learnt);
        if outcome.is_some() || has_prelude {
            instructions.push(pc);
            entries.extend(is_entry.then_some((pc, position)));
        }
        failures.extend(writer.failure.take().map(|label| (label, pc, handler)));
        if outcome.is_none() && (has_prelude || is_reached || is_target) {
            writer.go_to_handler(pc, if has_prelude { handler } else { proto.ip(pc) });
        }
        flow = outcome.unwrap_or(Flow::Elsewhere);
    }

    while let Some((label, path)) = writer.rare_paths.pop() {
        writer.bind(label);
        path(&mut writer);
    }
    let wanted = |pc: Pc| Some((writer.labels[pc.0 as usize]?, pc, proto.ip(pc)));
    failures.extend(unlearnt.into_iter().filter_map(wanted));
    for (label, pc, handler) in failures {
        writer.bind(label);
        writer.go_to_handler(pc, handler);
    }
    FunctionCode { code: writer.machine.finish(0), instructions, entries }
}

/// For each instruction, whether code may jump to it.
fn jump_targets(code: &[Instruction]) -> Vec<bool> {
    let mut is_target = vec![false; code.len() + 2];
    for (position, instruction) in code.iter().enumerate() {
        instruction.jump_target().inspect(|target| is_target[target.0 as usize] = true);
        is_target[position + 2] |= matches!(instruction, Instruction::ForInCall { .. });
    }
    is_target.truncate(code.len());
    is_target
}

impl<M: Machine> Writer<'_, '_, M> {
    /// A handler's arguments. Optimised code has these in other registers.
    const VM: Reg = M::ARGUMENTS[0];
    const BASE: Reg = M::ARGUMENTS[2];
    const FRAME: Reg = M::ARGUMENTS[3];
    /// The value that was last loaded or made, which the next instruction often needs.
    const BITS: Reg = M::TEMPORARIES[0];
    const TAG: Reg = M::TEMPORARIES[1];
    /// These four are for one instruction alone. The last is a handler's `ip`.
    const A: Reg = M::TEMPORARIES[2];
    const B: Reg = M::TEMPORARIES[3];
    const C: Reg = M::TEMPORARIES[4];
    const D: Reg = M::ARGUMENTS[1];

    /// Counts the instruction's run and charges its checkpoint. Takes and returns the address of the
    /// word that has the handler for the rest.
    fn write_prelude(&mut self, learnt: LearntInstruction, handler: u64) -> u64 {
        if let Some(counter) = learnt.counter {
            self.machine.constant(Self::A, counter as i64);
            self.machine.add_to_memory(at(Self::A, 0), 1);
        }
        let Some((fuel, after)) = learnt.checkpoint else { return handler };
        let pc = self.pc;
        self.machine.compare_memory(Width::Word, at(Self::VM, layout::FUEL), fuel as i32);
        self.rarely(Condition::Less, move |writer| writer.go_to_handler(pc, handler));
        self.machine.add_to_memory(at(Self::VM, layout::FUEL), -(fuel as i32));
        after
    }

    fn write_instruction(&mut self, learnt: LearntInstruction) -> Option<Flow> {
        use Instruction::*;
        let feedback = learnt.feedback;
        match self.function.code[self.pc.0 as usize] {
            Move { dst, src } => self.copy(dst, Input::Reg(src)),
            LoadConst { dst, value } => self.copy(dst, Input::Const(value)),
            LoadNil { first, count } => self.clear(first, count),
            GetUpvalue { dst, upvalue } => self.get_upvalue(dst, upvalue),
            SetUpvalue { upvalue, src } => self.set_upvalue(upvalue, src),
            GetUpvalueField { dst, upvalue, key } => {
                self.get(dst, upvalue.into(), Input::Const(key), feedback)
            }
            GetIndex { dst, table, key } => self.get(dst, table.into(), key, feedback),
            GetMethod { dst, object, key } => self.get_method(dst, object, key, feedback),
            SetUpvalueField { upvalue, key, value } => {
                self.set(upvalue.into(), Input::Const(key), value, feedback)
            }
            SetIndex { table, key, value } => self.set(table.into(), key, value, feedback),
            NewTable { dst, .. } => self.new_table(dst),
            SetList { table, count, offset: 0 } => self.set_list(table, count),
            Arith { op, dst, lhs, rhs } => self.arith(op, dst, [lhs, rhs], feedback),
            Unary { op, dst, src } => self.unary(op, dst, src, feedback),
            Compare { op, dst, lhs, rhs, expect } => {
                self.store_comparison(op, dst, [lhs, rhs], expect, feedback)
            }
            JumpCompare { op, lhs, rhs, expect, target } => {
                self.jump_on_comparison(op, [lhs, rhs], expect, target, feedback)
            }
            JumpIf { value, expect, target } => self.jump_on_truth(value, expect, target),
            Jump { target } => self.jump(target),
            Call { function, args, results } => self.call(function, args, results, learnt),
            TailCall { function, args } => self.tail_call(function, args, learnt),
            Return { first, count } => self.return_values(first, count),
            ForPrepare { state, exit } => self.start_counting(state, exit, feedback),
            ForLoop { state, body } => self.count(state, body, feedback),
            ForInPrepare { state, call } => self.start_iterating(state, call),
            ForInCall { state, variables } => self.iterate(state, variables, feedback),
            ForInLoop { state, body } => self.repeat(state, body),
            SetList { .. } | Concat { .. } | Vararg { .. } | Closure { .. } => None,
            Close { from } => self.close(from),
            ToBeClosed { .. } => None,
        }
    }

    fn label(&mut self) -> Label {
        self.machine.code().label()
    }

    fn bind(&mut self, label: Label) {
        self.machine.code().bind(label);
    }

    /// The label of a jump's target, or of an instruction that has no code.
    fn label_of(&mut self, pc: Pc) -> Label {
        *self.labels[pc.0 as usize].get_or_insert_with(|| self.machine.code().label())
    }

    fn go_to(&mut self, pc: Pc) -> Flow {
        let label = self.label_of(pc);
        self.machine.jump(label);
        Flow::Elsewhere
    }

    fn go_to_if(&mut self, condition: Condition, pc: Pc) {
        let label = self.label_of(pc);
        self.machine.jump_if(condition, label);
    }

    /// Has the instruction at `pc` done by the handler that is in the word at an address.
    fn go_to_handler(&mut self, pc: Pc, word: u64) {
        let ip = self.proto.ip(pc);
        self.machine.constant(Self::D, ip as i64);
        if word == ip {
            return self.dispatch();
        }
        self.machine.constant(Self::A, word as i64);
        self.machine.jump_through(at(Self::A, 0));
    }

    /// Goes to the handler of the instruction whose address is in `D`.
    fn dispatch(&mut self) {
        self.machine.jump_through(at(Self::D, layout::HANDLER));
    }

    /// Where to jump to leave the instruction to its handler.
    fn failure(&mut self) -> Label {
        *self.failure.get_or_insert_with(|| self.machine.code().label())
    }

    fn fail_if(&mut self, condition: Condition) {
        let failure = self.failure();
        self.machine.jump_if(condition, failure);
    }

    /// A path that is out of the way. It ends in a jump, may fail, and knows nothing of registers.
    fn rare_path(&mut self, path: impl FnOnce(&mut Self) + 'static) -> Label {
        let (label, failure) = (self.label(), self.failure());
        let with_failure = move |writer: &mut Self| {
            (writer.failure, writer.facts) = (Some(failure), RegisterFacts::default());
            path(writer);
        };
        self.rare_paths.push((label, Box::new(with_failure)));
        label
    }

    fn rarely(&mut self, condition: Condition, path: impl FnOnce(&mut Self) + 'static) {
        let label = self.rare_path(path);
        self.machine.jump_if(condition, label);
    }

    /// As [`Writer::rarely`], for a path that comes back. It must keep `BITS` and `TAG`, unless those
    /// have been released.
    fn detour(&mut self, condition: Condition, path: impl FnOnce(&mut Self) + 'static) {
        let back = self.label();
        self.rarely(condition, move |writer| {
            path(writer);
            writer.machine.jump(back);
        });
        self.bind(back);
    }

    /// Uses a unit of fuel, unless that would end the slice. It must be the last test.
    fn use_fuel(&mut self) {
        self.machine.compare_memory(Width::Word, at(Self::VM, layout::FUEL), 0);
        self.fail_if(Condition::NotGreater);
        self.machine.add_to_memory(at(Self::VM, layout::FUEL), -1);
    }

    fn load(&mut self, dst: Reg, base: Reg, offset: i32) {
        self.machine.load(Width::Word, dst, at(base, offset));
    }

    /// Writes a word, which takes `D` if it is a large constant.
    fn store(&mut self, word: Operand, to: Address) {
        let word = match word {
            Operand::Constant(large) if i32::try_from(large).is_err() => {
                self.machine.constant(Self::D, large);
                Operand::Reg(Self::D)
            }
            other => other,
        };
        self.machine.store(Width::Word, word, to);
    }

    fn apply(&mut self, op: crate::ir::Op, register: Reg, operand: Operand) {
        self.machine.word_op(op, register, register, operand);
    }
}
