//! What a compiler may ask of the VM. Each answer that could change is recorded as a dependency.

use std::sync::Arc;

use ciranda_bytecode::{Const, Pc, Prototype};

use super::assumptions::{Assumption, Dependencies, OFTEN_CHANGED, TYPE_METATABLES, WHOLE};
use super::units::address_of;
use super::{Known, Observed, Tag};
use crate::interpreter::{LearntInstruction, Member};
use crate::object::{Proto, StrFlags, Upvalue};
use crate::table::{KeyOrigin, ShapeId, TableFlags};
use crate::{Builtin, Event, Str, Value, Vm};

/// For one piece of code. The lists of what it relies on are searched as they grow.
const MOST_ASSUMPTIONS: usize = 400;

/// The prototype of a function in a VM. It keeps nothing alive.
#[derive(Clone, Copy, Debug)]
pub struct ProtoRef(pub(super) Proto);

impl PartialEq for ProtoRef {
    fn eq(&self, other: &ProtoRef) -> bool {
        self.0.0 == other.0.0
    }
}

/// How a small table's own block is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableLayout {
    /// Its shape.
    pub shape: u16,
    /// Slots for fields, at least as many as the shape has keys.
    pub fields: u8,
    /// Slots for the array, after those.
    pub items: u8,
}

impl ProtoRef {
    /// The prototype that `known` is, or that it is a closure of.
    pub fn of(known: Known) -> Option<ProtoRef> {
        match known.object()?.typed() {
            crate::object::Typed::Proto(proto) => Some(ProtoRef(proto)),
            crate::object::Typed::Closure(closure) => Some(ProtoRef(closure.proto)),
            _ => None,
        }
    }

    /// The prototype as an object.
    pub fn known(self) -> Known {
        Known::of_object(self.0.0)
    }

    /// Its portable code.
    pub fn portable(self) -> Arc<Prototype> {
        Arc::clone(&self.0.portable)
    }

    /// One of its constants.
    pub fn constant(self, index: Const) -> Known {
        Known::of(self.0.constants[index.0 as usize])
    }

    /// One of the functions that are defined directly inside it.
    pub fn child(self, index: u32) -> ProtoRef {
        ProtoRef(self.0.children[index as usize])
    }

    /// Whether it has been called, so that a frame of it can be written.
    pub fn is_linked(self) -> bool {
        self.0.code.get().is_some()
    }

    /// Whether it has been sampled.
    pub fn has_profile(self) -> bool {
        self.0.code.get().and_then(|code| code.profile.get()).is_some_and(|it| it.has_begun.get())
    }

    /// Whether the whole of this linked function has optimised code.
    pub fn has_unit(self) -> bool {
        self.0.linked().profile.get().is_some_and(|it| it.entries[0].address.get() != 0)
    }

    /// How many of the instructions of this linked function have been seen to run.
    pub fn size(self) -> usize {
        let samplers = self.0.linked().profile.get().into_iter().flat_map(|it| &it.samplers);
        samplers.filter(|sampler| sampler.observed.borrow().samples > 0).count()
    }

    /// Whether more than one closure has been made of it.
    pub fn has_many_closures(self) -> bool {
        self.0.has_many_closures()
    }

    /// What a frame of this linked function holds to go on at `pc`.
    pub fn ip(self, pc: Pc) -> u64 {
        self.0.ip_of(pc).address().expose_provenance() as u64
    }

    /// What an instruction of this warm function has met. One with a probe seems never to have run,
    /// so that compiled code leaves it to the interpreter.
    pub fn observed(self, pc: Pc) -> Observed {
        let profile = self.0.linked().profile.get().filter(|_| !self.0.linked().is_probed(pc));
        profile.map(|it| it.samplers[pc.0 as usize].observed.borrow().clone()).unwrap_or_default()
    }

    /// What an instruction of this linked function has learnt, unless only its handler may do it.
    pub fn learnt(self, pc: Pc) -> Option<LearntInstruction> {
        self.0.linked().learnt(pc)
    }

    /// Whether any of its registers can become an upvalue or a `<close>` variable.
    pub fn may_need_closing(self) -> bool {
        self.0.may_need_closing
    }

    /// How often an instruction runs, for each call or turn of a loop of this warm function.
    pub fn rate(self, pc: Pc) -> f32 {
        self.0.linked().profile.get().map_or(0.0, |profile| profile.rate(pc))
    }

    /// The fuel that this linked function charges before an instruction.
    pub fn checkpoint_fuel(self, pc: Pc) -> u32 {
        self.0.linked().checkpoint_fuel(pc)
    }

    /// The layout of the tables that the constructor at `pc` makes, if they fit one block.
    pub fn table_layout(self, pc: Pc) -> Option<TableLayout> {
        let layout = self.0.linked().table_layout(pc)?;
        Some(TableLayout { shape: layout.shape.0, fields: layout.fields, items: layout.items })
    }

    /// The chunk and line of an instruction, as a message gives them.
    pub fn place(self, pc: Pc) -> String {
        self.place_at_line(self.0.portable.line_at(pc).unwrap_or(self.0.portable.line_defined))
    }

    /// The chunk and line where it is defined.
    pub fn place_defined(self) -> String {
        self.place_at_line(self.0.portable.line_defined)
    }

    fn place_at_line(self, line: u32) -> String {
        let source =
            ciranda_bytecode::short_source(self.0.source.as_ref().map_or(b"=?", Str::as_bytes));
        format!("{}:{line}", String::from_utf8_lossy(&source))
    }

    pub(super) fn mark(self, pc: Pc, met: u32) {
        let profile = self.0.linked().profile.get();
        profile.inspect(|it| it.samplers[pc.0 as usize].observed.borrow_mut().met |= met);
    }
}

/// A VM in which nothing runs, for as long as one unit is compiled.
pub struct Inspector<'a> {
    vm: &'a mut Vm,
    dependencies: Dependencies,
    /// How often the unit has been built.
    passes: usize,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(vm: &'a mut Vm) -> Inspector<'a> {
        Inspector { vm, dependencies: Dependencies::default(), passes: 0 }
    }

    /// Takes the work of compiling so many instructions from the budget.
    pub(super) fn pay_for(&mut self, instructions: usize) {
        self.vm.tier.budget.spend_on_compiling(instructions, self.passes);
    }

    /// Guards the tables of which something has been assumed, and returns the whole record.
    pub(super) fn into_dependencies(self) -> Dependencies {
        for table in self.dependencies.objects.iter().filter_map(|it| it.value().as_table()) {
            let address = address_of(table.0.erase());
            if self.dependencies.assumptions.iter().any(|it| it.0 == address) {
                table.header.set(TableFlags::GUARDED);
            }
        }
        self.dependencies
    }

    /// Forgets the dependencies so far, because the unit is being built again.
    pub fn start_again(&mut self) {
        self.dependencies = Dependencies::default();
        self.passes += 1;
    }

    /// The VM's address.
    pub fn address(&mut self) -> u64 {
        std::ptr::from_mut(self.vm).expose_provenance() as u64
    }

    /// Says that the code relies on `known` being alive.
    pub fn uses(&mut self, known: Known) {
        if known.object().is_some() && !self.dependencies.objects.contains(&known) {
            self.dependencies.objects.push(known);
        }
    }

    /// Says that the code relies on what a shape means.
    pub fn uses_shape(&mut self, shape: u16) {
        if !self.dependencies.shapes.contains(&ShapeId(shape)) {
            self.dependencies.shapes.push(ShapeId(shape));
        }
    }

    fn assume(&mut self, object: Known, key: usize) -> Option<()> {
        self.record((object.bits() as usize, key)).inspect(|()| self.uses(object))
    }

    fn record(&mut self, assumption: Assumption) -> Option<()> {
        if self.vm.heap.units.broken.contains(&assumption) {
            return None;
        }
        if !self.dependencies.assumptions.contains(&assumption) {
            (self.dependencies.assumptions.len() < MOST_ASSUMPTIONS).then_some(())?;
            self.dependencies.assumptions.push(assumption);
        }
        Some(())
    }

    /// The value of a field with no metamethods, if it may be assumed to stay so.
    pub fn assume_field(&mut self, table: Known, name: Known) -> Option<Known> {
        let (holder, key) = (table.value().as_table()?, name.value().as_short_str()?);
        let value = Known::of(holder.get_field(&self.vm.heap, key));
        // Even a handler that overwrites fields adds none to a guarded table.
        if key.header.has(StrFlags::OVERWRITTEN) && value != Known::NIL {
            return None;
        }
        self.assume(table, name.bits() as usize)?;
        self.uses(name);
        self.uses(value);
        Some(value)
    }

    /// As [`Inspector::assume_field`], but assumes nothing of a field that is nil, or of a table
    /// that often changes.
    pub fn assume_present_field(&mut self, table: Known, name: Known) -> Option<Known> {
        let value =
            table.value().as_table()?.get_field(&self.vm.heap, name.value().as_short_str()?);
        let is_busy = self.vm.heap.units.broken.contains(&(table.bits() as usize, OFTEN_CHANGED));
        (!value.is_nil() && !is_busy).then(|| self.assume_field(table, name))?
    }

    /// Whether code may overwrite fields called `name` in any table, and tell nobody.
    pub fn may_overwrite(&self, name: Known) -> bool {
        name.value().as_short_str().is_some_and(|name| name.header.has(StrFlags::OVERWRITTEN))
    }

    /// The metatable of a table, or nil, if it may be assumed to stay so.
    pub fn assume_metatable(&mut self, table: Known) -> Option<Known> {
        let metatable = Known::of(table.value().as_table()?.metatable());
        self.assume(table, WHOLE).map(|()| metatable)
    }

    /// The metatable of the values with this tag, or nil, if it may be assumed to stay so.
    pub fn assume_type_metatable(&mut self, tag: Tag) -> Option<Known> {
        let index = Some(tag).filter(|it| !matches!(it, Tag::Table | Tag::Userdata))?.type_index();
        self.record(TYPE_METATABLES).map(|()| Known::of(self.vm.type_metatables[index]))
    }

    /// An upvalue of a closure, if it may be assumed to stay that one.
    pub fn assume_upvalue(&mut self, closure: Known, index: usize) -> Option<Known> {
        let upvalue = closure.value().as_closure()?.upvalues().get(index)?.get();
        self.assume(closure, WHOLE).map(|()| Known::of_object(upvalue.0))
    }

    /// Whether only the debug library can change this upvalue of the closures of `proto`.
    pub fn is_constant_upvalue(&self, proto: ProtoRef, index: usize) -> bool {
        self.trusts_upvalues() && proto.0.has_constant_upvalue(index)
    }

    /// Whether a variable can be changed only by the functions that are seen to assign it.
    pub fn trusts_upvalues(&self) -> bool {
        !self.vm.heap.units.are_upvalues_joined
    }

    /// The value of a constant upvalue, if it may be assumed to stay so.
    pub fn assume_value(&mut self, upvalue: Known) -> Option<Known> {
        let value = Known::of(as_upvalue(upvalue)?.get());
        self.assume(upvalue, WHOLE).map(|()| value)
    }

    /// Whether an upvalue is closed, so that its value stays in the upvalue itself.
    pub fn is_closed(&self, upvalue: Known) -> bool {
        as_upvalue(upvalue).is_some_and(Upvalue::is_closed)
    }

    /// The shape that `table` has, and how many bytes into its fields `name` is, if the shape says.
    pub fn place_in(&mut self, table: Known, name: Known) -> Option<(u16, Option<u16>)> {
        let (table, name) = (table.value().as_table()?, name.value().as_short_str()?);
        let slot = table.find_field(&self.vm.heap, name);
        let offset = slot
            .map(|slot| u16::try_from(slot.as_ptr().addr() - table.fields.get().as_ptr().addr()));
        let offset = offset.transpose().ok()?;
        if table.is_dictionary() {
            offset.and_then(|_| table.private_shape(&mut self.vm.heap))?;
        }
        Some((table.shape.get().0, offset))
    }

    fn shape_id(&self, shape: u16) -> ShapeId {
        assert!(self.vm.heap.shapes.has(ShapeId(shape)), "the compiler names a shape that exists");
        ShapeId(shape)
    }

    /// Whether it is the shape of one dictionary.
    pub fn is_private_shape(&self, shape: u16) -> bool {
        self.vm.heap.shapes.is_private(ShapeId(shape))
    }

    /// The position of a name among the keys of a shape.
    pub fn position(&self, shape: u16, name: Known) -> Option<usize> {
        self.vm.heap.shapes.position(self.shape_id(shape), name.value().as_short_str()?)
    }

    /// The number of keys in a shape.
    pub fn key_count(&self, shape: u16) -> usize {
        self.vm.heap.shapes.keys(self.shape_id(shape)).len()
    }

    /// The shape that a table gets when an instruction gives it the new field `name`.
    pub fn extend_shape(&mut self, shape: u16, name: Known) -> Option<u16> {
        let (shape, name) = (self.shape_id(shape), name.value().as_short_str()?);
        Some(self.vm.heap.extend_shape(shape, name, KeyOrigin::Literal)?.0)
    }

    /// The shape that a constructor's table starts with.
    pub fn template_shape(&mut self, proto: ProtoRef, template: Option<u32>) -> u16 {
        self.vm.template_shape(proto.0, template).0
    }

    /// The key of an event.
    pub fn event_name(&self, event: Event) -> Known {
        Known::of(self.vm.names.events[event as usize])
    }

    /// What `type` returns for a value with this tag.
    pub fn type_name(&self, tag: Tag) -> Known {
        Known::of(self.vm.names.types[tag.type_index()])
    }

    /// The hash of a short string.
    pub fn hash(&self, name: Known) -> Option<u32> {
        name.value().as_short_str().map(Str::short_hash)
    }

    /// The bytes of a string.
    pub fn text(&self, string: Known) -> Option<Vec<u8>> {
        string.value().as_str().map(|it| it.as_bytes().to_vec())
    }

    /// What gives the member `name` with no call of `handler`, a userdata's `__index`: the method
    /// itself, or a userdata for [`super::Helper::ReadField`].
    pub fn member(&mut self, handler: Known, name: Known) -> Option<Known> {
        let member = match self.vm.member(handler.value(), name.value().as_short_str()?)? {
            Member::Method(method) => Known::of(method),
            Member::Field(_, field) => Known::of(field),
        };
        self.uses(member);
        Some(member)
    }

    /// Whether closures of this native function can be called with no frame.
    pub fn is_direct(&self, function: Known) -> bool {
        function.value().as_native().is_some_and(|native| native.run_directly.is_some())
    }

    /// Which standard function a native one is.
    pub fn builtin(&self, function: Known) -> Builtin {
        function.value().as_native().map_or(Builtin::None, |native| native.builtin)
    }

    /// The iterator that `pairs` or `ipairs` returns.
    pub fn iterator(&self, builtin: Builtin) -> Known {
        use crate::builtins::{IPAIRS_STEP, NEXT};
        Known::of(Value::from(if builtin == Builtin::Pairs { &NEXT } else { &IPAIRS_STEP }))
    }

    /// What a function that has no code is called through.
    pub fn interpret_stub(&self) -> u64 {
        self.vm.tier.stubs.interpret as u64
    }

    /// The address of the word that says where to call a function. It is never 0 from now on.
    pub fn entry_word(&mut self, proto: ProtoRef) -> u64 {
        self.uses(proto.known());
        let interpret = self.vm.tier.stubs.interpret;
        proto.0.native_entry.update(|entry| if entry == 0 { interpret } else { entry });
        proto.0.native_entry.as_ptr().expose_provenance() as u64
    }

    /// The first word of a new closure of `proto`, which the code is going to make many of.
    pub fn closure_header(&mut self, proto: ProtoRef) -> u64 {
        self.uses(proto.known());
        proto.0.before_new_closure();
        proto.0.closures_made.set(u8::MAX);
        super::layout::closure_word(proto.0.upvalue_count, proto.0.arity.get(), proto.0.frame_bytes)
    }
}

fn as_upvalue(known: Known) -> Option<Upvalue> {
    // SAFETY: the tag says that the object is an upvalue.
    known.object().filter(|_| known.tag() == Tag::Upvalue).map(|it| Upvalue(unsafe { it.cast() }))
}
