//! Writes the graph of the values that some roots lead to.
//!
//! The walk is breadth first. Where an object is first met it gets the next number and a *head*,
//! from which a blank one can be made. Its *body* follows when its turn comes.

mod functions;
mod numbers;
mod objects;
mod refusal;
mod tables;
mod threads;

use ciranda_bytecode::Prototype;
use ciranda_scheduler::Task;
use ciranda_vm::image::{self, Inspection};
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Error, Function, Kind, Native, Result, Value, Vm};
use foldhash::HashMap;

use self::numbers::Numbers;
pub(crate) use self::tables::is_protected;
use crate::Writer;
use crate::limits::{Limited, VALUES_PER_FUEL};
use crate::wire::{SLOTS_PER_BYTE, part, slots_allowed, tag};

/// Set in the number of a value that is outside the graph.
const OUTSIDE: u32 = 1 << 31;

/// What a graph refers to and does not hold. Its numbers are the caller's.
pub trait Outside {
    /// The number of `value`, if it stays outside although it could be copied. Asked of tables,
    /// functions, userdata and threads, and it is not asked again once it has answered.
    fn known(&mut self, vm: &mut Vm, value: Value) -> Result<Option<u32>>;

    /// The number of `value`, which cannot be copied, if it can be referred to.
    fn last_resort(&mut self, vm: &mut Vm, value: Value) -> Result<Option<u32>>;

    /// What to call `variable`, if something outside goes on changing it, so that a copy would be wrong.
    fn shared_state(&mut self, _vm: &mut Vm, _variable: image::Variable) -> Option<String> {
        None
    }

    /// Whether the upvalues and the frames of a Lua function may be read.
    fn may_open(&self, _vm: &Vm, _function: Function) -> bool {
        true
    }

    /// Whether the values that code of this origin has left in an iterator or a task may be read.
    fn is_own(&self, _vm: &Vm, _maker: image::Origin) -> bool {
        true
    }

    /// What the root at `index` is called.
    fn label(&self, index: usize) -> String;

    /// The error for `what`, such as "a thread", at the end of `path`.
    fn refusal(&self, what: &str, path: &str) -> Error;
}

/// What a walk may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rights {
    /// It is a copy for another VM of this process, which takes no tasks or userdata.
    Copy,
    /// It is a save for someone who can read everything anyway.
    All,
    /// It is a save that must show no more than a script without `debug` can read.
    Script,
}

/// How an object was first reached: from the one with this index among those met, or as a root.
#[derive(Clone, Copy)]
enum Origin {
    Root(u32),
    In(u32),
}

/// What is left to write of an object that has been met.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Body {
    None,
    /// A table whose head names no template.
    Table,
    Record,
    WeakTable,
    Closure,
    /// With the number of its values.
    Iterator(u8),
    Thread,
    /// The values of a task or a userdata.
    Values,
}

#[derive(Clone, Copy)]
struct Met {
    value: Value,
    origin: Origin,
    body: Body,
}

pub(crate) struct Walker<'a> {
    pub vm: &'a mut Vm,
    pub out: Writer,
    outside: &'a mut dyn Outside,
    rights: Rights,
    /// Where the graph starts in `out`.
    start: usize,
    /// The numbers of objects and of variables, by address.
    numbers: Numbers,
    /// Those of the copies that frames have of functions with names.
    twins: HashMap<usize, u32>,
    object_count: u32,
    variable_count: u32,
    /// The objects that have a body, of which the first `written` have had their turn.
    met: Vec<Met>,
    written: usize,
    /// The origin of the values that are being written.
    origin: Origin,
    /// Values that must be in the graph, although no body mentions them.
    kept: Vec<(Value, Origin)>,
    /// The slots that the heads so far ask for.
    reserved_slots: usize,
    /// What has been written since the limits were last looked at.
    unpaid_values: usize,
    inspection: Inspection,
    codes: HashMap<*const Prototype, u32>,
    iterators: Option<[Option<&'static Native>; 2]>,
    tables: tables::Tables,
    threads: threads::Threads,
    objects: objects::Objects,
}

/// Tells a value that has an identity from all the others.
#[inline]
pub(crate) fn identity(value: Value) -> Option<usize> {
    value.address().or_else(|| Some(std::ptr::from_ref(value.as_native()?).addr()))
}

/// The graph of `roots`, for [`build_copy`](crate::build_copy) in another VM of this process.
pub fn walk_copy(vm: &mut Vm, roots: &[Value], outside: &mut dyn Outside) -> Result<Vec<u8>> {
    let mut walker = Walker::new(vm, outside, Rights::Copy, Writer::default());
    roots.iter().enumerate().try_for_each(|(index, &root)| walker.root(index, root))?;
    walker.finish()
}

/// What [`walk_copy`] gives for one string.
pub fn copy_of_text(text: &[u8]) -> Vec<u8> {
    let mut out = Writer(vec![part::ROOT, tag::STRING]);
    out.text(text);
    out.byte(part::END);
    out.0
}

impl<'a> Walker<'a> {
    pub fn new(vm: &'a mut Vm, outside: &'a mut dyn Outside, rights: Rights, out: Writer) -> Self {
        Self {
            vm,
            start: out.0.len(),
            out,
            outside,
            rights,
            numbers: Numbers::default(),
            twins: HashMap::default(),
            object_count: 0,
            variable_count: 0,
            met: Vec::new(),
            written: 0,
            origin: Origin::Root(0),
            kept: Vec::new(),
            reserved_slots: 0,
            unpaid_values: 0,
            inspection: Inspection::default(),
            codes: HashMap::default(),
            iterators: None,
            tables: Default::default(),
            threads: Default::default(),
            objects: Default::default(),
        }
    }

    /// Writes the root that has this `index`.
    pub fn root(&mut self, index: usize, value: Value) -> Result<()> {
        self.part(part::ROOT, index, &[value])
    }

    /// Writes a part that consists of `values`, which the root `index` stands for.
    pub fn part(&mut self, kind: u8, index: usize, values: &[Value]) -> Result<()> {
        self.out.byte(kind);
        self.origin = Origin::Root(index as u32);
        values.iter().try_for_each(|&value| self.value(value))?;
        self.write_bodies()
    }

    /// Says that the host's `task` is the root `index`. It must come before any root is written.
    pub fn found_family(&mut self, index: usize, task: Task) {
        self.objects.add_founder(index, task);
    }

    /// Writes all that had to wait for the end, and returns the bytes.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        while !self.kept.is_empty() {
            for (value, origin) in std::mem::take(&mut self.kept) {
                self.out.byte(part::KEEP);
                self.origin = origin;
                self.value(value)?;
                self.write_bodies()?;
            }
        }
        self.check_chains()?;
        self.refill_tables()?;
        self.write_links()?;
        // Arrays that are nearly empty could pass for forgeries.
        let unbacked =
            self.reserved_slots.saturating_sub(slots_allowed(self.out.0.len() - self.start));
        if unbacked > 0 {
            self.out.byte(part::PADDING);
            self.vm.check_room(unbacked / SLOTS_PER_BYTE)?;
            self.out.text(&vec![0; unbacked.div_ceil(SLOTS_PER_BYTE)]);
        }
        self.out.byte(part::END);
        self.check_limits()?;
        Ok(self.out.0)
    }

    fn write_bodies(&mut self) -> Result<()> {
        while let Some(&Met { value, body, .. }) = self.met.get(self.written) {
            self.origin = Origin::In(self.written as u32);
            self.written += 1;
            self.unpaid_values += VALUES_PER_FUEL;
            match (body, value.kind()) {
                (Body::None, _) => {}
                (Body::Values, _) => self.object_body()?,
                (_, Kind::Table(table)) => self.table_body(table, body)?,
                (_, Kind::Thread(thread)) => self.thread_body(thread)?,
                (Body::Closure, Kind::Function(function)) => self.closure_body(function)?,
                (Body::Iterator(count), Kind::Function(function)) => {
                    self.iterator_body(function, count)?
                }
                _ => unreachable!("no other value has a body"),
            }
            self.check_limits_if_due()?;
        }
        Ok(())
    }

    /// Fails if the walk, with `more` bytes, would pass the memory limit.
    fn check_room(&self, more: usize) -> Result<()> {
        let held = self.out.0.len()
            + self.numbers.bytes()
            + size_of_val(&*self.met)
            + self.inspection.bytes();
        let is_too_large = self.numbers.len() >= OUTSIDE as usize / 2;
        if is_too_large {
            Err(Error::memory())
        } else {
            self.vm.check_room(held + more + self.tables.bytes())
        }
    }

    /// Writes `bytes` and their length, within the limits.
    #[inline]
    fn text(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() >= BYTES_PER_FUEL {
            self.check_room(bytes.len())?;
            self.unpaid_values += bytes.len() / BYTES_PER_FUEL * VALUES_PER_FUEL;
        }
        self.out.text(bytes);
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, value: Value) -> Result<()> {
        self.unpaid_values += 1;
        match value.kind() {
            Kind::Nil => self.out.byte(tag::NIL),
            Kind::Bool(truth) => self.out.byte(if truth { tag::TRUE } else { tag::FALSE }),
            Kind::Int(integer) => self.out.integer(integer),
            Kind::Float(float) => self.out.float(float),
            _ => return self.object(value),
        }
        Ok(())
    }

    #[inline(always)]
    fn values(&mut self, values: &[Value]) -> Result<()> {
        for &value in values {
            self.value(value)?;
            self.check_limits_if_due()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn reference(&mut self, number: u32) {
        self.out.byte(if number & OUTSIDE == 0 { tag::AGAIN } else { tag::NAME });
        self.out.unsigned((number & !OUTSIDE).into());
    }

    fn object(&mut self, value: Value) -> Result<()> {
        let Some(address) = identity(value) else {
            let known = self.outside.known(self.vm, value)?;
            let number = known.ok_or_else(|| self.refuse(value, "a light userdata"))?;
            self.reference(number | OUTSIDE);
            return Ok(());
        };
        // Most new objects take the next number, and the others are put right below.
        let number = self.numbers.get_or_insert(address, self.object_count);
        if number != self.object_count {
            self.reference(number);
            return Ok(());
        }
        if let Some(string) = value.as_str() {
            self.object_count += 1;
            self.out.byte(tag::STRING);
            return self.text(string.as_bytes());
        }
        self.tables.wake_entries(address, &mut self.kept);
        if let Some(number) = self.outside.known(self.vm, value)? {
            self.refer_outside(address, number);
            return Ok(());
        }
        self.object_count += 1;
        let head = match value.kind() {
            Kind::Table(table) => self.table_head(table)?,
            Kind::Function(function) => self.function_head(function)?,
            Kind::Thread(_) => {
                self.out.byte(tag::THREAD);
                Ok(Body::Thread)
            }
            _ => self.object_head(value)?,
        };
        match head {
            Ok(body) => self.met.push(Met { value, origin: self.origin, body }),
            Err(what) => {
                self.object_count -= 1;
                let number = self.outside.last_resort(self.vm, value)?;
                self.refer_outside(address, number.ok_or_else(|| self.refuse(value, &what))?);
            }
        }
        Ok(())
    }

    fn refer_outside(&mut self, address: usize, number: u32) {
        self.numbers.insert(address, number | OUTSIDE);
        self.reference(number | OUTSIDE);
    }

    /// Whether `value` can be written without bringing anything new into the graph.
    fn is_present(&mut self, value: Value) -> Result<bool> {
        let Some(address) = value.address().filter(|_| value.as_str().is_none()) else {
            return Ok(true);
        };
        if self.numbers.get(address).is_some() {
            return Ok(true);
        }
        let Some(number) = self.outside.known(self.vm, value)? else { return Ok(false) };
        self.numbers.insert(address, number | OUTSIDE);
        Ok(true)
    }
}

impl Limited for Walker<'_> {
    #[inline(always)]
    fn account(&mut self) -> (&mut Vm, &mut usize) {
        (self.vm, &mut self.unpaid_values)
    }

    fn check_memory(&self) -> Result<()> {
        self.check_room(0)
    }
}

/// The body that follows a head that has been written, or else what the value is that has none.
type Head = Result<std::result::Result<Body, String>>;
