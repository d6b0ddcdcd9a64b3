//! Having an entry point compiled, and installing its code.

use ciranda_bytecode::Pc;

use super::inspector::{Inspector, ProtoRef};
use super::profile::EntryPoint;
use super::units::{ExitRecord, Unit};
use super::{Compiled, Compiler, Known, Need, Refusal, Request, Summary};
use crate::Vm;
use crate::interpreter::Reasons;
use crate::limits::MAX_COMPILED_BYTES;
use crate::object::{Frame, Proto};

/// What any unit costs to make, in instructions.
const UNIT_COST: usize = 20;
/// Profiles and code take at most one part in so many of a memory limit.
const SHARE_OF_LIMIT: usize = 8;
/// An entry point is compiled at most so often.
pub(super) const MOST_ATTEMPTS: u8 = 10;

impl Vm {
    /// Whether profiles and code may take so many more bytes. A script's own data comes first.
    pub(super) fn has_room_for_compiling(&self, bytes: usize) -> bool {
        let share = self.heap.limit().map_or(usize::MAX, |limit| limit / SHARE_OF_LIMIT);
        self.memory_for_compiling() + bytes <= share.min(MAX_COMPILED_BYTES)
            && self.heap.check_room(2 * bytes + self.heap.used() / SHARE_OF_LIMIT).is_ok()
    }

    #[cold]
    #[inline(never)]
    pub(super) fn compile(&mut self, frame: Frame, entry: &EntryPoint) {
        let (closure, pc) = (frame.closure(), entry.pc);
        let (proto, code) = (closure.proto, closure.proto.linked());
        entry.heat.set(0);
        entry.is_approved.set(false);
        entry.is_postponed.set(false);
        code.warmth.update(|warmth| warmth / 2);
        code.remove_intercept(pc, Reasons::HEAT);
        self.heap.free_retired_code();
        if entry.attempts.get() >= MOST_ATTEMPTS || !self.has_room_for_compiling(0) {
            return;
        }
        let Some(mut compiler) = self.tier.compiler.take() else { return };
        let request = Request {
            proto: ProtoRef(proto),
            pc,
            is_loop: pc != Pc(0) && !entry.is_continuation,
            closure: (!proto.has_many_closures()).then(|| Known::of(closure)),
            unit: self.heap.units.next_id,
            is_in_large_program: self.is_large_program(),
            caution: entry.caution.get(),
            need: match entry.is_called_natively.get() {
                _ if self.tier.is_eager() => Need::Tests,
                true => Need::CompiledCode,
                false => Need::Interpreter,
            },
        };
        let outcome =
            compiler.stubs(std::ptr::from_mut(self).expose_provenance() as u64).and_then(|stubs| {
                (self.tier.stubs, self.heap.units.interpret) = (stubs, stubs.interpret);
                let mut inspector = Inspector::new(self);
                let compiled = compiler.compile(&mut inspector, request);
                inspector.pay_for(compiled.as_ref().map_or(entry.length(), |it| it.summary.size));
                Ok((compiled?, inspector.into_dependencies()))
            });
        self.keep_compiler(compiler, matches!(outcome, Err(Refusal::Unavailable)));
        match outcome {
            Ok((compiled, dependencies)) => self.install(proto, entry, compiled, dependencies),
            Err(Refusal::TooLittleGain) if !entry.is_called_natively.get() => {}
            Err(_) => entry.attempts.set(MOST_ATTEMPTS),
        }
    }

    /// Puts the compiler back, unless it is of no use and has no stubs that code may still need.
    pub(super) fn keep_compiler(&mut self, compiler: Box<dyn Compiler>, is_unavailable: bool) {
        if !is_unavailable || self.tier.stubs.enter != 0 {
            self.tier.compiler = Some(compiler);
        }
    }

    fn install(
        &mut self,
        proto: Proto,
        entry: &EntryPoint,
        compiled: Compiled,
        mut dependencies: super::assumptions::Dependencies,
    ) {
        let Compiled { code, exits, summary } = compiled;
        let Summary { size, repays_entry, open, allows_closables, omits_objects } = summary;
        let attempts = entry.attempts.replace(entry.attempts.get() + 1);
        self.tier.compiled_size += size + UNIT_COST;
        let bytes = code.bytes() + exits.iter().map(super::Exit::bytes).sum::<usize>();
        // An exit cannot raise an error, since the frames that would catch it may need its objects.
        let makes_objects = exits.iter().any(|exit| !exit.objects.is_empty());
        if !self.has_room_for_compiling(bytes)
            || makes_objects && !self.heap.keep_spare_page()
            || self.heap.charge(bytes).is_err()
        {
            return code.discarded("there is no room for it");
        }
        dependencies.objects.push(Known::of_object(proto.0));
        dependencies.shapes.iter().for_each(|&shape| self.heap.shapes.hold(shape));
        let record = |exit: super::Exit| ExitRecord {
            breadth: exit.breadth(),
            exit,
            failures: 0.into(),
            counted_from: 0.into(),
        };
        let most_failures =
            if self.tier.is_eager() { 2 } else { 200 + 8 * size as u32 } << attempts;

        entry.address.set(code.address());
        entry.open.set(open);
        entry.allows_closables.set(allows_closables);
        if entry.pc == Pc(0) {
            proto.native_entry.set(code.address());
        }
        if repays_entry || self.tier.is_eager() {
            proto.linked().add_intercept(entry.pc, Reasons::ENTER);
        }
        self.heap.units.add(Unit {
            proto,
            pc: entry.pc,
            code,
            exits: exits.into_iter().map(record).collect(),
            dependencies,
            most_failures,
            omits_objects,
            bytes,
        });
    }
}
