//! Indexing. The object is in `a`, the key in `b` or `k`, and the value goes to the register `c`.
//!
//! A handler that remembers where a field is treats a nil there as no field at all.

use std::marker::PhantomData;

use ciranda_bytecode::{Operand, Reg, UpvalueIndex};

use super::code::Operands;
use super::dispatch::{Cpu, Exit, Form, Handler, Next, SlowPath, form};
use super::feedback::Target;
use super::learn::{Choice, Site, offset};
use super::operand::{A, B, ConstantB, IntK, NameK, Source, UpvalueA};
use super::out_of_line::{Done, OutOfLineHandler};
use crate::operations::ChainEnd;
use crate::table::ShapeId;
use crate::value::{Slot, Tag};
use crate::{Event, Table, Value, Vm};

/// Where the object that is indexed is.
#[derive(Clone, Copy)]
pub(super) enum Holder {
    Register(Reg),
    /// A register that is also passed to the method.
    Receiver(Reg),
    Upvalue(UpvalueIndex),
}

impl Holder {
    /// The operand `a`.
    pub(super) fn operand(self) -> u16 {
        match self {
            Holder::Register(object) | Holder::Receiver(object) => offset(object),
            Holder::Upvalue(index) => index.0.into(),
        }
    }
}

impl Operands {
    /// Puts in `b` and `d` where a field is.
    pub(super) fn with_place(self, target: Target) -> Operands {
        match target {
            Target::Shaped(shape, bytes) => Operands { b: shape.0, d: bytes, ..self },
            Target::Entry(position) => Operands { b: position, ..self },
            _ => self,
        }
    }
}

pub(super) fn choose(site: &Site, dst: Reg, holder: Holder, key: Operand) -> Choice {
    let operands = Operands { a: holder.operand(), c: offset(dst), ..Operands::default() };
    if let Some(name) = site.name(key) {
        let operands = operands.with_name(name).with_place(site.feedback.target);
        return Some((field_form(site, holder), operands));
    }
    let Holder::Register(_) = holder else { return None };
    let is_int = site.feedback.types[1] == Tag::Int;
    Some(match key {
        Operand::Reg(key) => {
            let form = if is_int { form::<Item<B>>() } else { form::<AnyKey<A, B>>() };
            (form, Operands { b: offset(key), ..operands })
        }
        Operand::Const(key) => {
            let form = if is_int { form::<Item<IntK>>() } else { form::<AnyKey<A, ConstantB>>() };
            (form, operands.with_constant_b(site.constant(key)))
        }
    })
}

fn field_form(site: &Site, holder: Holder) -> Form {
    let is_table = site.feedback.types[0] == Tag::Table;
    let is_userdata = site.feedback.types[0] == Tag::Userdata;
    match (holder, site.feedback.target) {
        (Holder::Upvalue(_), _) if is_userdata => form::<NonTableField<UpvalueA>>(),
        (Holder::Register(_), _) if is_userdata => form::<NonTableField<A>>(),
        (Holder::Upvalue(_), Target::Shaped(..)) => form::<OwnField<UpvalueA>>(),
        (Holder::Upvalue(_), Target::Entry(_)) => form::<EntryField<UpvalueA>>(),
        (Holder::Upvalue(_), _) => site.for_now::<AnyField<UpvalueA>>(),
        (Holder::Register(_), Target::Shaped(..)) => form::<OwnField<A>>(),
        (Holder::Register(_), Target::Entry(_)) => form::<EntryField<A>>(),
        (Holder::Register(_), _) => site.for_now::<AnyField<A>>(),
        (Holder::Receiver(_), Target::Shaped(..)) => form::<Method<OwnField<A>>>(),
        (Holder::Receiver(_), Target::Entry(_)) => form::<Method<EntryField<A>>>(),
        (Holder::Receiver(_), Target::Inherited) => form::<Method<Inherited>>(),
        (Holder::Receiver(_), _) if is_table => form::<Method<AnyField<A>>>(),
        (Holder::Receiver(_), _) => form::<Method<NonTableField<A>>>(),
    }
}

impl Cpu<'_> {
    /// Produces what a cache gave for the name in `k`.
    #[inline(always)]
    fn produce_cached<N: Next>(self, object: Value, value: Value) -> Exit {
        let name = NameK::get(&self);
        check_cache(self.vm, object, name, value);
        self.produce::<N>(value)
    }
}

#[cfg(not(feature = "stress"))]
#[inline(always)]
fn check_cache(_: &mut Vm, _: Value, _: Value, _: Value) {}

/// Looks the name up in full as well.
#[cfg(feature = "stress")]
#[inline(never)]
fn check_cache(vm: &mut Vm, object: Value, name: Value, cached: Value) {
    use crate::Lookup;
    let fuel = vm.fuel;
    let Ok(Lookup::Ready(value)) = vm.index(object, name) else { panic!("a cache hid a call") };
    assert!(value.is_identical(cached));
    vm.fuel = fuel;
}

/// Copies the object to the register after `c`, and then finds the method with `H`.
pub(super) struct Method<H>(PhantomData<H>);

impl<H: Handler> Handler for Method<H> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.register(cpu.operands().c).add(1).set(A::get(&cpu));
        H::run::<N>(cpu)
    }
}

/// A field at a [`Target::Shaped`].
pub(super) struct OwnField<T>(PhantomData<T>);

impl<T: Source> Handler for OwnField<T> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (object, Operands { b: shape, d: bytes, .. }) = (T::get(&cpu), cpu.operands());
        let Some(table) = object.as_table().filter(|table| table.shape.get().0 == shape) else {
            return cpu.miss();
        };
        let value = table.fields.get().add_bytes(bytes.into()).get();
        if value.is_nil() {
            return cpu.defer_to::<AnyField<T>>();
        }
        cpu.produce_cached::<N>(object, value)
    }
}

/// A field at a [`Target::Entry`].
pub(super) struct EntryField<T>(PhantomData<T>);

impl<T: Source> Handler for EntryField<T> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (object, position) = (T::get(&cpu), cpu.operands().b.into());
        let dictionary = object.as_table().and_then(|table| table.dictionary());
        let Some(slot) = dictionary.and_then(|entries| entries.slot_if_named(position, cpu.name()))
        else {
            return cpu.miss();
        };
        if slot.get().is_nil() {
            return cpu.defer_to::<AnyField<T>>();
        }
        cpu.produce_cached::<N>(object, slot.get())
    }
}

/// A field that a shaped table is expected to get from its class.
pub(super) struct Inherited;

impl Handler for Inherited {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let object = A::get(&cpu);
        if let Some(table) = object.as_table().filter(|table| !table.is_dictionary())
            && let Some(class) = table.metatable()
            && let Some(value) = cpu.vm.cached_inherited(class, cpu.name(), table.shape.get())
        {
            return cpu.produce_cached::<N>(object, value);
        }
        cpu.defer_to::<UncachedInherited>()
    }
}

/// As [`Inherited`], when the cache does not know the table's shape and class.
struct UncachedInherited;

impl OutOfLineHandler for UncachedInherited {
    type Fallback = AnyField<A>;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (table, name) = (A::get(&cpu).as_table()?, cpu.name());
        if table.is_dictionary() || table.find_field(&cpu.vm.heap, name).is_some() {
            return None;
        }
        let value = cpu.vm.inherited(table.metatable()?, name, table.shape.get())?;
        cpu.give(value)
    }
}

/// A field that a string or userdata is expected to get from its metatable.
pub(super) struct NonTableField<T>(PhantomData<T>);

impl<T: Source> Handler for NonTableField<T> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let object = T::get(&cpu);
        let class = match object.as_userdata() {
            Some(userdata) => userdata.metatable(),
            None => object.as_str().and_then(|_| cpu.vm.string_metatable()),
        };
        let cached =
            class.and_then(|it| cpu.vm.cached_inherited(it, cpu.name(), ShapeId::DICTIONARY));
        // A table may have cached a nil for a class with no `__index`, which is an error here.
        match cached.filter(|value| !value.is_nil()) {
            Some(value) => cpu.produce_cached::<N>(object, value),
            None => cpu.continue_as::<UserdataField<T>>(),
        }
    }
}

/// A field that the `__index` function of a userdata can give without being called.
struct UserdataField<T>(PhantomData<T>);

impl<T: Source> OutOfLineHandler for UserdataField<T> {
    type Fallback = AnyKey<T, NameK>;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let object = T::get(&cpu).as_userdata()?;
        let handler = cpu.vm.handler_in(object.metatable()?, Event::Index)?;
        let member = cpu.vm.member(handler, cpu.name())?;
        let value = cpu.vm.read_member(member, object)?;
        cpu.give(value)
    }
}

/// A field of tables of many shapes.
pub(super) struct AnyField<T>(PhantomData<T>);

impl<T: Source> Handler for AnyField<T> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (object, name) = (T::get(&cpu), cpu.name());
        let Some(table) = object.as_table().filter(|table| !table.is_dictionary()) else {
            return cpu.defer_to::<DictionaryField<T, NameK>>();
        };
        let position = cpu.vm.heap.shapes.position(table.shape.get(), name);
        let value = position.map_or(Value::NIL, |position| table.fields.get().add(position).get());
        if value.is_nil() && !table.is_plain_for(Event::Index) {
            return cpu.defer_to::<AbsentField<T, NameK>>();
        }
        cpu.produce_cached::<N>(object, value)
    }
}

/// A key that a table with a metatable does not have.
struct AbsentField<T, K>(PhantomData<(T, K)>);

impl<T: Source, K: Source> Handler for AbsentField<T, K> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (object, key) = (T::get(&cpu), K::get(&cpu));
        if let Some(class) = object.as_table().and_then(Table::metatable)
            && let Some(name) = key.as_short_str()
            && let Some(value) = cpu.vm.cached_inherited(class, name, ShapeId::DICTIONARY)
        {
            check_cache(cpu.vm, object, key, value);
            return cpu.produce::<N>(value);
        }
        cpu.defer_to::<AbsentKey<T, K>>()
    }
}

/// An item of the array part.
pub(super) struct Item<K>(PhantomData<K>);

impl<K: Source> Handler for Item<K> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        if let Some(table) = A::get(&cpu).as_table()
            && let Some(index) = K::get(&cpu).as_int()
            && let Some(slot) = table.item(index)
            && !slot.get().is_nil()
        {
            return cpu.produce::<N>(slot.get());
        }
        cpu.defer_to::<OutlyingItem<K>>()
    }
}

/// A [`Table::outlying_item`], or a hole in the array.
struct OutlyingItem<K>(PhantomData<K>);

impl<K: Source> Handler for OutlyingItem<K> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        if let Some(table) = A::get(&cpu).as_table()
            && let Some(index) = K::get(&cpu).as_int()
            && let Some(value) = table.outlying_item(index)
            && (!value.is_nil() || table.is_plain_for(Event::Index))
        {
            return cpu.produce::<N>(value);
        }
        cpu.continue_as::<AnyKey<A, K>>()
    }
}

/// A short string key of a dictionary.
struct DictionaryField<T, K>(PhantomData<(T, K)>);

impl<T: Source, K: Source> Handler for DictionaryField<T, K> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (Some(table), Some(name)) = (T::get(&cpu).as_table(), K::get(&cpu).as_short_str())
        else {
            return cpu.defer_to::<AnyKey<T, K>>();
        };
        let Some(dictionary) = table.dictionary() else { return cpu.defer_to::<AnyKey<T, K>>() };
        let value = dictionary.slot_of_name(name).map_or(Value::NIL, Slot::get);
        if value.is_nil() && !table.is_plain_for(Event::Index) {
            return cpu.defer_to::<AbsentField<T, K>>();
        }
        cpu.produce::<N>(value)
    }
}

/// Any key of any object.
struct AnyKey<T, K>(PhantomData<(T, K)>);

impl<T: Source, K: Source> Handler for AnyKey<T, K> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (Some(table), key) = (T::get(&cpu).as_table(), K::get(&cpu)) else {
            return cpu.defer_to::<AbsentKey<T, K>>();
        };
        let value = match (table.dictionary(), key.as_short_str()) {
            (Some(dictionary), Some(name)) => match dictionary.slot_at_last_position(name) {
                Some(slot) => slot.get(),
                None => return cpu.continue_as::<DictionaryField<T, K>>(),
            },
            (None, Some(name)) => {
                let position = cpu.vm.heap.shapes.position(table.shape.get(), name);
                position.map_or(Value::NIL, |position| table.fields.get().add(position).get())
            }
            (dictionary, None) => match table.nearby_item(key) {
                Some(slot) => slot.get(),
                None if dictionary.is_none() => Value::NIL,
                None => return cpu.continue_as::<HashedKey<T, K>>(),
            },
        };
        if value.is_nil() && !table.is_plain_for(Event::Index) {
            return cpu.defer_to::<AbsentField<T, K>>();
        }
        cpu.produce::<N>(value)
    }
}

/// A key that a table has to hash.
struct HashedKey<T, K>(PhantomData<(T, K)>);

impl<T: Source, K: Source> OutOfLineHandler for HashedKey<T, K> {
    type Fallback = AbsentField<T, K>;

    #[inline(always)]
    fn run(mut cpu: Cpu) -> Option<Done> {
        let (table, key) = (T::get(&cpu).as_table()?, K::get(&cpu));
        let value = match key.as_int() {
            Some(index) => table.get_int(&cpu.vm.heap, index),
            _ => cpu.pay_for_key(key).map(|()| table.get(&cpu.vm.heap, key))?,
        };
        if value.is_nil() && !table.is_plain_for(Event::Index) {
            return None;
        }
        cpu.give(value)
    }
}

/// A key that the object itself does not have, so that `__index` decides. Or else a long string,
/// which may not have been looked for, and is left to the machine.
struct AbsentKey<T, K>(PhantomData<(T, K)>);

impl<T: Source, K: Source> OutOfLineHandler for AbsentKey<T, K> {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (object, key) = (T::get(&cpu), K::get(&cpu));
        let class = cpu.vm.metatable(object).filter(|_| key.tag() != Tag::LongStr)?;
        let Some(handler) = cpu.vm.handler_in(class, Event::Index) else {
            return object.as_table().and_then(|_| cpu.give(Value::NIL));
        };
        if handler.as_function().is_some() {
            return cpu.give_by_calling(handler, [object, key]);
        }
        let cached = |name| cpu.vm.inherited(class, name, ShapeId::DICTIONARY);
        if let Some(value) = key.as_short_str().and_then(cached) {
            return cpu.give(value);
        }
        match object.as_table().and_then(|it| cpu.vm.follow_short_chain(it, key, Event::Index)) {
            Some(ChainEnd::Present(_, slot)) => return cpu.give(slot.get()),
            Some(ChainEnd::Absent(_)) => return cpu.give(Value::NIL),
            Some(ChainEnd::Handler(last, handler)) => {
                return cpu.give_by_calling(handler, [last.into(), key]);
            }
            None => {}
        }
        let lookup = cpu.vm.index(object, key).ok().filter(|_| !cpu.vm.out_of_fuel())?;
        cpu.give_found(lookup)
    }
}
