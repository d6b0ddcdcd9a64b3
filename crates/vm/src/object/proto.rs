//! A compiled function in the heap: its portable code, its constants as values, its linked form.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use ciranda_bytecode::{Capture, Constant, Instruction, Pc, Prototype, Verified};
use hashbrown::HashMap;

use super::{Closure, MAX_SHORT_LENGTH};
use crate::heap::{Gc, Header, Heap, handle};
use crate::interpreter::{Code, Ip};
use crate::machine::foreign::CNames;
use crate::machine::image::Origin;
use crate::value::Tag;
use crate::{Result, Str, Value};

#[repr(C)]
pub(crate) struct ProtoObject {
    pub(crate) header: Header,
    /// What a new closure starts with.
    pub(crate) arity: Cell<u16>,
    pub(crate) frame_bytes: u16,
    /// The first linked instruction, once there is one.
    pub(crate) entry: Cell<Ip>,
    pub(crate) parameters: u8,
    pub(crate) upvalue_count: u8,
    /// Whether any of its registers can become an upvalue or a `<close>` variable.
    pub(crate) may_need_closing: bool,
    /// Whether it is a chunk's main function, whose closure has upvalues that nothing else has.
    pub(crate) owns_upvalues: Cell<bool>,
    /// A bit for each of the last closures that were made of it.
    pub(crate) closures_made: Cell<u8>,
    /// A bit for each of its first upvalues that is known never to be assigned.
    pub(crate) constant_upvalues: Cell<u64>,
    /// The code through which compiled code calls it, or 0.
    pub(crate) native_entry: Cell<usize>,
    pub(crate) origin: Cell<Origin>,
    pub(crate) constants: Box<[Value]>,
    pub(crate) captures: Box<[Capture]>,
    pub(crate) children: Box<[Proto]>,
    pub(crate) source: Option<Str>,
    pub(crate) portable: Arc<Prototype>,
    pub(crate) code: OnceCell<Code>,
    /// What it owns outside its block.
    pub(crate) owned_bytes: Cell<usize>,
    /// The names in it that C code has been given.
    pub(crate) c_names: OnceCell<Box<CNames>>,
}

handle!(pub(crate) Proto => ProtoObject);

impl Proto {
    /// Makes the objects for a whole chunk, and returns that of its main function.
    pub(crate) fn load(heap: &mut Heap, verified: &Verified, name: Option<Str>) -> Result<Proto> {
        let chunk = verified.chunk();
        let source = chunk.source.as_deref().map(|name| heap.string(name)).transpose()?.or(name);
        let mut long_strings = HashMap::new();
        // Each level holds a prototype and those of its children that are made.
        let (mut portable, mut children, mut outer_levels) = (&chunk.main, Vec::new(), Vec::new());
        loop {
            if let Some(child) = portable.children.get(children.len()) {
                outer_levels.push((portable, children));
                (portable, children) = (child, Vec::new());
                continue;
            }
            let mut constants = Vec::with_capacity(portable.constants.len());
            for constant in &portable.constants {
                constants.push(value_of(heap, constant, &mut long_strings)?);
            }
            let proto = Proto::new(heap, portable, constants.into(), children.into(), source)?;
            let Some(outer) = outer_levels.pop() else {
                proto.owns_upvalues.set(true);
                return Ok(proto);
            };
            (portable, children) = outer;
            children.push(proto);
        }
    }

    fn new(
        heap: &mut Heap,
        portable: &Arc<Prototype>,
        constants: Box<[Value]>,
        children: Box<[Proto]>,
        source: Option<Str>,
    ) -> Result<Proto> {
        let owned_bytes = owned_bytes(portable);
        heap.check_room(owned_bytes)?;
        let block = heap.object_block(size_of::<ProtoObject>())?;
        heap.charge_unchecked(owned_bytes);
        let object = ProtoObject {
            header: heap.header(Tag::Proto, 0),
            arity: Closure::UNLINKED.into(),
            frame_bytes: u16::from(portable.frame_size) * size_of::<Value>() as u16,
            entry: Ip::NOWHERE.into(),
            parameters: portable.parameters,
            upvalue_count: portable.captures.len() as u8,
            may_need_closing: may_need_closing(portable),
            owns_upvalues: false.into(),
            closures_made: 0.into(),
            constant_upvalues: 0.into(),
            native_entry: 0.into(),
            origin: Cell::default(),
            constants,
            captures: portable.captures.as_slice().into(),
            children,
            source,
            portable: Arc::clone(portable),
            code: OnceCell::new(),
            owned_bytes: owned_bytes.into(),
            c_names: OnceCell::new(),
        };
        // SAFETY: the block has room for the object.
        Ok(Proto(unsafe { Gc::write(block, object) }))
    }

    #[inline(always)]
    pub(crate) fn frame_size(self) -> usize {
        usize::from(self.frame_bytes) / size_of::<Value>()
    }

    pub(crate) fn has_many_closures(self) -> bool {
        self.closures_made.get() > 1
    }

    /// Whether just one closure has ever been made of it, which baseline code takes as a constant.
    #[inline(always)]
    pub(crate) fn has_had_one_closure(self) -> bool {
        self.closures_made.get() == 1
    }

    #[inline(always)]
    pub(crate) fn before_new_closure(self) {
        if self.has_had_one_closure() {
            self.code.get().inspect(|code| code.withdraw_baseline());
        }
    }

    /// The bytes that [`Proto::link`] will take.
    pub(crate) fn bytes_to_link(self) -> usize {
        if self.code.get().is_some() { 0 } else { Code::bytes_for(&self.portable) }
    }

    /// Counts `bytes` as in use for as long as the function lives.
    pub(crate) fn charge(self, heap: &mut Heap, bytes: usize) -> Result<()> {
        heap.charge(bytes)?;
        self.owned_bytes.update(|owned| owned + bytes);
        Ok(())
    }

    /// Gives back bytes of [`Proto::charge`] early.
    pub(crate) fn refund(self, heap: &mut Heap, bytes: usize) {
        heap.refund(bytes);
        self.owned_bytes.update(|owned| owned - bytes);
    }

    /// Gives the function its linked form, if it has none yet.
    pub(crate) fn link(self, heap: &mut Heap) -> Result<()> {
        self.charge(heap, self.bytes_to_link())?;
        self.entry.set(self.code.get_or_init(|| Code::new(&self.portable)).entry());
        let is_vararg = self.portable.is_vararg;
        self.arity.set(if is_vararg { Closure::VARARG } else { self.parameters.into() });
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn pc_of(self, ip: Ip) -> Pc {
        Pc(ip.since(self.entry.get()) as u32)
    }

    #[inline(always)]
    pub(crate) fn ip_of(self, pc: Pc) -> Ip {
        self.entry.get().add(pc.0 as usize)
    }

    #[inline(always)]
    pub(crate) fn instruction(&self, pc: Pc) -> &Instruction {
        &self.portable.code[pc.0 as usize]
    }

    /// Drops what a dead prototype owns.
    pub(crate) fn release(self, heap: &mut Heap) {
        heap.refund(self.owned_bytes.get());
        // SAFETY: the sweeper releases each dead object once.
        unsafe { self.0.as_ptr().drop_in_place() }
    }
}

/// Equal long literals become one string, as short ones do by interning.
fn value_of(
    heap: &mut Heap,
    constant: &Constant,
    long_strings: &mut HashMap<*const u8, Str>,
) -> Result<Value> {
    Ok(match constant {
        Constant::Nil => Value::NIL,
        Constant::Bool(truth) => (*truth).into(),
        Constant::Int(int) => (*int).into(),
        Constant::Float(float) => (*float).into(),
        Constant::Entries(entries) => crate::builtins::function_for_entries(heap, entries)?,
        Constant::Str(bytes) if bytes.len() <= MAX_SHORT_LENGTH => heap.string(bytes)?.into(),
        Constant::Str(bytes) => match long_strings.get(&bytes.as_ptr()) {
            Some(&string) => string.into(),
            None => {
                let string = heap.string(bytes)?;
                long_strings.insert(bytes.as_ptr(), string);
                string.into()
            }
        },
    })
}

fn may_need_closing(portable: &Prototype) -> bool {
    use Instruction::{ForInPrepare, ToBeClosed};
    let mut captures = portable.children.iter().flat_map(|child| &child.captures);
    captures.any(|capture| matches!(capture, Capture::Local(_)))
        || portable.code.iter().any(|it| matches!(it, ToBeClosed { .. } | ForInPrepare { .. }))
}

/// What the object for `portable` owns outside its block, before it is linked.
fn owned_bytes(portable: &Prototype) -> usize {
    let Prototype { code, constants, templates, captures, children, debug, .. } = portable;
    let lists = size_of_val(&**code)
        + constants.len() * (size_of::<Constant>() + size_of::<Value>())
        + size_of_val(&**templates)
        + size_of_val(&*debug.lines)
        + size_of_val(&*debug.locals)
        + size_of_val(&*debug.upvalue_names)
        + 2 * (size_of_val(&**children) + size_of_val(&**captures));
    let keys = templates.iter().map(|keys| size_of_val(&**keys));
    let texts = constants.iter().map(|constant| match constant {
        // Shared text is split among its owners. The last of them still pays for the heap's copy.
        Constant::Str(bytes) => bytes.len().div_ceil(Arc::strong_count(bytes)),
        Constant::Entries(entries) => entries.bytes.len(),
        _ => 0,
    });
    // A name has no such copy, so each owner pays for all of it.
    let names = debug.locals.iter().map(|local| &local.name).chain(&debug.upvalue_names);
    let parts = keys.chain(texts).chain(names.map(|name| name.len()));
    parts.fold(size_of::<Prototype>() + lists, usize::saturating_add)
}
