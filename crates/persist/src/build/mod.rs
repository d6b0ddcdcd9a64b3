//! Makes the values of an untrusted graph.
//!
//! A head gives a blank object, and its body fills that in later. Metatables are set, and tasks are
//! started, only once the whole graph has been read. So one that is refused leaves only garbage,
//! which has no finalisers.

mod functions;
mod lookahead;
mod objects;
mod state;
mod tables;
mod threads;

use std::collections::VecDeque;

use ciranda_vm::image::{Code, Inspection, ThreadImage, Variable};
use ciranda_vm::{Function, Native, Result, Table, Thread, Value, Vm};

use self::lookahead::Lookahead;
use crate::limits::{Limited, VALUES_PER_CHECK, VALUES_PER_FUEL};
use crate::wire::{invalid, part, slots_allowed, tag};
use crate::{Reader, SaveKind};

/// Where a graph is built, and how far it is trusted.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    /// The values that its names stand for.
    pub outside: &'a [Value],
    /// The environment in which its functions are at home.
    pub home: Table,
    /// What it is the graph of, unless it is a copy from this process.
    pub kind: Option<SaveKind>,
    /// Whether a script is to have it, which can then read all of it anyway.
    pub is_scripts: bool,
    pub has_debug: bool,
}

/// A blank object whose body is due.
enum Blank {
    /// With one more than the number of its template, or 0.
    Table(Table, u32),
    Closure(Function, u32),
    Iterator(Function, usize),
    Thread(Thread),
    /// The index of a task or a userdata among those made.
    Object(usize),
}

pub(crate) struct Builder<'a> {
    vm: &'a mut Vm,
    input: Reader<'a>,
    lookahead: Option<Lookahead<'a>>,
    setting: Setting<'a>,
    pub roots: Vec<Value>,
    /// The objects, by number.
    made: Vec<Value>,
    blanks: VecDeque<Blank>,
    variables: Vec<Variable>,
    codes: Vec<Code>,
    iterators: [Option<&'static Native>; 2],
    /// How many more slots the heads may ask for.
    slots_left: usize,
    unpaid_values: usize,
    inspection: Inspection,
    image: ThreadImage,
    /// The threads that are part of a chain.
    chained: Vec<Thread>,
    tables: tables::Tables,
    objects: objects::Objects,
    state: state::State,
}

/// Makes the roots of a graph from [`walk_copy`](crate::walk_copy), which are not rooted.
pub fn build_copy(vm: &mut Vm, graph: &[u8], outside: &[Value]) -> Result<Vec<Value>> {
    let setting =
        Setting { outside, home: vm.globals(), kind: None, is_scripts: false, has_debug: true };
    Builder::read(vm, graph, setting)?.commit()
}

impl<'a> Builder<'a> {
    /// Reads and checks all of `graph`. Nothing that it has made can be reached yet.
    pub fn read(vm: &'a mut Vm, graph: &'a [u8], setting: Setting<'a>) -> Result<Self> {
        let mut builder = Self {
            lookahead: Lookahead::start(vm, graph),
            vm,
            input: Reader(graph),
            setting,
            roots: Vec::new(),
            made: Vec::new(),
            blanks: VecDeque::new(),
            variables: Vec::new(),
            codes: Vec::new(),
            iterators: [None; 2],
            slots_left: slots_allowed(graph.len()),
            unpaid_values: 0,
            inspection: Inspection::default(),
            image: ThreadImage::default(),
            chained: Vec::new(),
            tables: Default::default(),
            objects: Default::default(),
            state: Default::default(),
        };
        while builder.part()? {
            builder.read_bodies()?;
        }
        if !builder.input.0.is_empty() {
            return Err(invalid("bytes after its end"));
        }
        builder.fill_objects()?;
        builder.check_limits().map(|()| builder)
    }

    /// Makes room on the stack for the roots, so that nothing fails after the commit.
    pub fn reserve_for_roots(&mut self) -> Result<()> {
        self.vm.reserve(self.roots.len())
    }

    /// Puts what has been made into service, and returns the roots.
    pub fn commit(mut self) -> Result<Vec<Value>> {
        std::mem::take(&mut self.inspection).finish(self.vm);
        self.set_metatables();
        self.replace_state()?;
        self.start_objects();
        Ok(self.roots)
    }

    /// Reads the next part, unless the graph has ended.
    fn part(&mut self) -> Result<bool> {
        match self.input.byte()? {
            part::END => return Ok(false),
            part::ROOT => {
                let root = self.value()?;
                self.roots.push(root);
            }
            part::KEEP => _ = self.value()?,
            part::REFILL => self.refill()?,
            part::LINKS => self.links()?,
            part::PADDING => _ = self.input.text()?,
            kind => self.state_part(kind)?,
        }
        self.check_limits_if_due().map(|()| true)
    }

    fn read_bodies(&mut self) -> Result<()> {
        while let Some(blank) = self.blanks.pop_front() {
            match blank {
                Blank::Table(table, template) => self.table_body(table, template)?,
                Blank::Closure(function, code) => self.closure_body(function, code)?,
                Blank::Iterator(function, count) => self.iterator_body(function, count)?,
                Blank::Thread(thread) => self.thread_body(thread)?,
                Blank::Object(index) => self.object_body(index)?,
            }
            self.unpaid_values += VALUES_PER_FUEL;
            self.check_limits_if_due()?;
        }
        Ok(())
    }

    /// Counts slots that a head asks for, so that a short save cannot take much memory.
    #[inline]
    fn reserve_slots(&mut self, count: usize) -> Result<()> {
        let left = self.slots_left.checked_sub(count);
        self.slots_left = left.ok_or_else(|| invalid("tables too large for its length"))?;
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Value> {
        self.unpaid_values += 1;
        Ok(match self.input.byte()? {
            small @ tag::SMALL.. => i64::from(small - tag::SMALL).into(),
            tag::NIL => Value::NIL,
            tag::FALSE => Value::FALSE,
            tag::TRUE => Value::TRUE,
            tag::INTEGER => self.input.signed()?.into(),
            tag::FLOAT => f64::from_le_bytes(self.input.array()?).into(),
            tag::SHORT_FLOAT => f64::from(f32::from_le_bytes(self.input.array()?)).into(),
            tag::WHOLE_FLOAT => (self.input.signed()? as f64).into(),
            tag::NAME => self.input.one_of(self.setting.outside)?,
            tag::AGAIN => self.input.one_of(&self.made)?,
            tag => return self.head(tag),
        })
    }

    /// Reads a count, and adds that many values to `values`.
    #[inline]
    fn values_into(&mut self, values: &mut Vec<Value>) -> Result<usize> {
        let count = self.input.count()?;
        if count > VALUES_PER_CHECK {
            self.vm.check_room((values.len() + count) * size_of::<Value>())?;
        }
        for _ in 0..count {
            values.push(self.value()?);
            self.check_limits_if_due()?;
        }
        Ok(count)
    }

    #[inline(never)]
    fn head(&mut self, tag: u8) -> Result<Value> {
        let value: Value = match tag {
            tag::STRING => {
                if let Some(lookahead) = &mut self.lookahead {
                    lookahead.keep_ahead_of(self.vm, self.input.0);
                }
                self.vm.string(self.input.text()?)?.into()
            }
            tag::TABLE => self.table_head()?.into(),
            tag::CLOSURE => return self.closure_head(),
            tag::ITERATOR => self.iterator_head()?.into(),
            tag::THREAD => {
                let thread = self.vm.blank_thread()?;
                self.blanks.push_back(Blank::Thread(thread));
                thread.into()
            }
            tag::TASK => self.task_head()?,
            tag::OBJECT => self.class_head()?,
            tag::PACKED_ENTRIES => return self.packed_entries(),
            _ => return Err(invalid("a value of an unknown kind")),
        };
        self.made.push(value);
        Ok(value)
    }

    /// Reads a value that must be an object of this graph, not one that a name stands for.
    fn own_object(&mut self) -> Result<Value> {
        match self.input.byte()? {
            tag::AGAIN => self.input.one_of(&self.made),
            _ => Err(invalid("a change to something that is not its own")),
        }
    }
}

impl Limited for Builder<'_> {
    #[inline(always)]
    fn account(&mut self) -> (&mut Vm, &mut usize) {
        (self.vm, &mut self.unpaid_values)
    }

    fn check_memory(&self) -> Result<()> {
        let values =
            self.made.len() + self.roots.len() + self.image.values.len() + self.state.values();
        let held = values * size_of::<Value>()
            + self.blanks.len() * size_of::<Blank>()
            + size_of_val(&*self.image.frames)
            + self.objects.bytes
            + self.inspection.bytes();
        self.vm.check_room(held)
    }
}
