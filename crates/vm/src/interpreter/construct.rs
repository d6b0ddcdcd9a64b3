//! Making tables, closures and strings.

use std::ptr;

use ciranda_bytecode::{Capture, Count, Reg};

use super::calls::Arguments;
use super::code::{Ip, Operands};
use super::dispatch::{Cpu, Exit, Handler, Next, SlowPath, form};
use super::feedback::Target;
use super::learn::{Choice, Relearning, Site, offset};
use super::operand::{A, Source};
use super::out_of_line::{Done, OutOfLineHandler, stored_at};
use crate::heap::{Gc, SizeClass};
use crate::object::{Closure, Proto, ThreadFlags, Upvalue};
use crate::table::{Layout, ShapeId};
use crate::{Event, Table, Vm};

pub(super) fn choose_table(
    site: &mut Site,
    dst: Reg,
    items: u32,
    fields: u32,
    template: Option<u32>,
) -> Choice {
    let shape = site.vm.template_shape(site.proto, template);
    let (items, mut fields) = (items as usize, fields as usize);
    fields = fields.max(site.vm.heap.shapes.keys(shape).len());
    let into = Operands { c: offset(dst), d: shape.0, ..Operands::default() };
    let general = Operands { k: (fields as u64) << 32 | items as u64, ..into };
    if !Layout::fits(fields, items) {
        return Some((form::<NewTable>(), general));
    }
    site.feedback.target = Target::Layout(shape, fields as u8, items as u8);
    match site.vm.sampled_fields(site.proto.ip_of(site.pc)) {
        None if !site.is_varied() => return Some((form::<Relearning<NewSample>>(), general)),
        Some(sampled) if Layout::fits(sampled, items) => fields = fields.max(sampled),
        _ => {}
    }
    let layout = Layout { shape, fields: fields as u8, items: items as u8 };
    site.feedback.target = Target::Layout(shape, layout.fields, layout.items);
    Some(SizeClass::of(layout.block_bytes()).map_or((form::<NewTable>(), general), |class| {
        let k = class.bytes() as u64;
        (form::<NewSmallTable>(), Operands { a: fields as u16, b: items as u16, k, ..into })
    }))
}

/// The first table that a constructor has made. It shows how many fields the next will be given.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    constructor: *mut (),
    table: Table,
    /// The collector does not know of the table, so it is gone once `Collector::cycles` has changed.
    cycle: u64,
}

impl Vm {
    fn sample_for(&mut self, constructor: Ip) -> &mut Option<Sample> {
        let position = constructor.since(Ip::NOWHERE) % self.samples.len();
        &mut self.samples[position]
    }

    fn sampled_fields(&mut self, constructor: Ip) -> Option<usize> {
        let sample = self.sample_for(constructor).take()?;
        (sample.constructor == constructor.address() && sample.cycle == self.heap.collector.cycles)
            .then(|| self.heap.shapes.keys(sample.table.shape.get()).len())
    }
}

/// As [`NewTable`], and keeps the table as a [`Sample`].
struct NewSample;

impl OutOfLineHandler for NewSample {
    type Fallback = SlowPath;

    fn run(cpu: Cpu) -> Option<Done> {
        let (constructor, dst) = (cpu.ip, cpu.register(cpu.operands().c));
        let done = <NewTable as OutOfLineHandler>::run(Cpu { vm: cpu.vm, ..cpu })?;
        let (table, cycle) = (dst.get().as_table()?, cpu.vm.heap.collector.cycles);
        *cpu.vm.sample_for(constructor) =
            Some(Sample { constructor: constructor.address(), table, cycle });
        Some(done)
    }
}

/// A table of the shape `d` whose `a` fields and `b` items fit one block, of `k` bytes.
pub(super) struct NewSmallTable;

impl Handler for NewSmallTable {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Operands { a: fields, b: items, d: shape, k: bytes, .. } = cpu.operands();
        let layout = Layout { shape: ShapeId(shape), fields: fields as u8, items: items as u8 };
        // SAFETY: `choose_table` has stored the size of a class.
        let class = unsafe { SizeClass::from_bytes(bytes as u16) };
        let Some(block) = cpu.vm.heap.try_object_block(class) else {
            return cpu.defer_to::<RefillForTable>();
        };
        // SAFETY: that class is the one for this layout.
        let table = unsafe { Table::write(&cpu.vm.heap, block, layout) };
        cpu.produce::<N>(table)
    }
}

/// As [`NewSmallTable`], when no block is at hand.
struct RefillForTable;

impl OutOfLineHandler for RefillForTable {
    type Fallback = SlowPath;

    fn run(cpu: Cpu) -> Option<Done> {
        let Operands { a: fields, b: items, .. } = cpu.operands();
        cpu.give_table(items.into(), fields.into())
    }
}

/// A table of the shape `d`, with the numbers of its fields and items in the halves of `k`.
struct NewTable;

impl OutOfLineHandler for NewTable {
    type Fallback = SlowPath;

    fn run(cpu: Cpu) -> Option<Done> {
        let sizes = cpu.operands().k;
        cpu.give_table(sizes as u32 as usize, (sizes >> 32) as usize)
    }
}

impl Cpu<'_> {
    fn give_table(self, items: usize, fields: usize) -> Option<Done> {
        let (dst, shape) = (self.register(self.operands().c), ShapeId(self.operands().d));
        dst.set(Table::new(&mut self.vm.heap, items, fields, shape).ok()?);
        self.made(dst)
    }
}

pub(super) fn choose_list(table: Reg, count: Count, offset_in_table: u32) -> Choice {
    let operands = Operands::call(table, count, Count::Fixed(0));
    Some((form::<SetList>(), Operands { k: offset_in_table.into(), ..operands }))
}

/// Stores the `b` registers after `a` in the table there, as the items after the first `k`.
struct SetList;

impl Handler for SetList {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let Some(table) = A::get(&cpu).as_table() else { return cpu.slow_path() };
        let (Arguments { function, count }, offset) = (cpu.arguments(), cpu.operands().k as usize);
        if offset > table.array_length()
            || offset + count > table.array_capacity()
            || table.is_draining()
            || table.header.is_watched()
        {
            return cpu.defer_to::<GrowAndSetList>();
        }
        table.write_items(offset, function.add(1), count);
        cpu.next::<N>()
    }
}

/// As [`SetList`], when the table is too small or the collector must be told.
struct GrowAndSetList;

impl OutOfLineHandler for GrowAndSetList {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(mut cpu: Cpu) -> Option<Done> {
        let (table, offset) = (A::get(&cpu).as_table()?, cpu.operands().k as usize);
        let Arguments { function, count } = cpu.arguments();
        table.set_list(&mut cpu.vm.heap, offset, function.add(1), count).ok()?;
        cpu.made(function)
    }
}

pub(super) fn choose_closure(site: &Site, dst: Reg, child: u32) -> Choice {
    let child = site.proto.children[child as usize];
    let class = SizeClass::of(Closure::size(child.upvalue_count.into()))?;
    let k = child.0.as_ptr().expose_provenance() as u64;
    Some((
        form::<NewClosure>(),
        Operands { b: class.bytes() as u16, c: offset(dst), k, ..Operands::default() },
    ))
}

/// A closure of the prototype `k`, in a block of `b` bytes.
struct NewClosure;

impl Handler for NewClosure {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (Operands { b: bytes, k: child, .. }, thread) = (cpu.operands(), cpu.vm.thread);
        // SAFETY: `choose_closure` has stored the size of a class, and a prototype that the running
        // one keeps alive.
        let (class, child) = unsafe {
            let child = ptr::with_exposed_provenance_mut(child as usize);
            (SizeClass::from_bytes(bytes), Proto(Gc::new(child)))
        };
        // The machine makes the second, since that may withdraw baseline code.
        if child.has_had_one_closure() {
            return cpu.slow_path();
        }
        let Some(block) = cpu.vm.heap.try_object_block(class) else { return cpu.slow_path() };
        // SAFETY: that class is the one for this prototype. If an upvalue cannot be had, the closure
        // is garbage that the marker never sees, and the sweeper reads only its header.
        let closure = unsafe { Closure::write(&cpu.vm.heap, block, child) };
        for (index, &capture) in child.captures.iter().enumerate() {
            let upvalue = match capture {
                Capture::Upvalue(index) => Ok(cpu.frame.closure().upvalue(index.0.into())),
                Capture::Local(_) if !thread.header.has(ThreadFlags::CAPTURED) => Err(()),
                Capture::Local(local) => {
                    let slot = cpu.register(offset(local));
                    thread.capture(&mut cpu.vm.heap, slot, |heap| {
                        let class = SizeClass::of(Upvalue::SIZE).ok_or(())?;
                        heap.try_object_block(class).ok_or(())
                    })
                }
            };
            let Ok(upvalue) = upvalue else { return cpu.slow_path() };
            closure.set_upvalue(index, upvalue);
        }
        cpu.produce::<N>(closure)
    }
}

pub(super) fn choose_concat(first: Reg, count: u8) -> Choice {
    Some((form::<Concat>(), Operands { a: offset(first), b: count.into(), ..Operands::default() }))
}

/// Joins the `b` registers from `a` on, into the first.
struct Concat;

impl OutOfLineHandler for Concat {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (first, count) = (cpu.register(cpu.operands().a), cpu.operands().b.into());
        if let Some(joined) = cpu.vm.join(first, count).ok()? {
            first.set(joined);
            return cpu.made(first);
        }
        let (left, right) = (count == 2).then(|| (first.get(), first.add(1).get()))?;
        let handler = cpu.vm.either_handler(Event::Concat, left, right)?;
        let results = stored_at(cpu.operands().a);
        cpu.call_metamethod(handler, [left, right], results)
    }
}
