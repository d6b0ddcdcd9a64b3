//! Assigning to a key. The table is in `a`, the key in `b` or `k`, and the value in `c`.

use std::any::TypeId;
use std::marker::PhantomData;

use ciranda_bytecode::Operand;

use super::code::Operands;
use super::dispatch::{Cpu, Exit, Form, Handler, Next, SlowPath, form};
use super::feedback::Target;
use super::get::Holder;
use super::learn::{Choice, Relearning, Site, offset};
use super::operand::{A, B, C, ConstantB, IntK, NameK, PooledC, Source, UpvalueA};
use super::out_of_line::{Done, OutOfLineHandler};
use crate::object::{Results, StrFlags};
use crate::operations::ChainEnd;
use crate::table::{KeyOrigin, ShapeId, TableFlags};
use crate::value::Tag;
use crate::{Event, Lookup, Str, Table};

pub(super) fn choose(site: &mut Site, holder: Holder, key: Operand, value: Operand) -> Choice {
    match value {
        Operand::Reg(value) => choose_for::<C>(site, holder, key, offset(value)),
        Operand::Const(value) => choose_for::<PooledC>(site, holder, key, value.0.try_into().ok()?),
    }
}

fn choose_for<V: Source>(site: &mut Site, holder: Holder, key: Operand, c: u16) -> Choice {
    let operands = Operands { a: holder.operand(), c, ..Operands::default() };
    Some(match (holder, site.name(key), key, site.feedback.types[1]) {
        (Holder::Upvalue(_), name, ..) => choose_field::<UpvalueA, V>(site, name?, operands),
        (_, Some(name), ..) => choose_field::<A, V>(site, name, operands),
        (.., Operand::Reg(key), Tag::Int | Tag::Float) => {
            (form::<SetItem<B, V>>(), Operands { b: offset(key), ..operands })
        }
        (.., Operand::Reg(key), _) => {
            (form::<SetKnownKey<V>>(), Operands { b: offset(key), ..operands })
        }
        (.., Operand::Const(key), Tag::Int) => {
            (form::<SetItem<IntK, V>>(), operands.with_constant_b(site.constant(key)))
        }
        (.., Operand::Const(key), _) => {
            (form::<SetAnyKey<A, ConstantB, V>>(), operands.with_constant_b(site.constant(key)))
        }
    })
}

fn choose_field<T: Source, V: Source>(
    site: &mut Site,
    name: Str,
    operands: Operands,
) -> (Form, Operands) {
    let named = operands.with_name(name).with_place(site.feedback.target);
    match site.feedback.target {
        // Cached chains depend on the value of this one field.
        _ if name == site.vm.names.events[Event::Index as usize] => {
            (form::<SetAnyKey<T, NameK, V>>(), named)
        }
        Target::NewField(old, new) => {
            let position = site.vm.heap.shapes.keys(old).len() as u64;
            (form::<AddField<T, V>>(), Operands { b: old.0, d: new.0, k: position, ..operands })
        }
        // Compiled code may assume a field that is only ever set by instructions that run once.
        Target::Shaped(..) | Target::Entry(_) | Target::Unknown
            if site.feedback.misses == 0 && !name.header.has(StrFlags::OVERWRITTEN) =>
        {
            (form::<Relearning<SetAnyKey<T, NameK, V>>>(), named)
        }
        target => {
            site.vm.heap.units.allow_unseen_stores(name);
            let form = match target {
                Target::Shaped(..) => form::<SetOwnField<T, V>>(),
                Target::Entry(_) => form::<SetEntryField<T, V>>(),
                _ => site.for_now::<SetAnyField<T, V>>(),
            };
            (form, named)
        }
    }
}

impl Table {
    /// Whether a string key that is absent can be given a value with nothing else to do.
    #[inline(always)]
    fn takes_new_fields(self) -> bool {
        !self.is_guarded() && !self.is_dictionary() && self.is_plain_for(Event::NewIndex)
    }
}

/// A field at a [`Target::Shaped`].
pub(super) struct SetOwnField<T, V>(PhantomData<(T, V)>);

impl<T: Source, V: Source> Handler for SetOwnField<T, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Operands { b: shape, d: bytes, .. } = cpu.operands();
        let Some(table) = T::get(&cpu).as_table().filter(|it| it.shape.get().0 == shape) else {
            return cpu.miss();
        };
        let slot = table.fields.get().add_bytes(bytes.into());
        if slot.get().is_nil() && !table.takes_new_fields() {
            return cpu.defer_to::<SetAnyKey<T, NameK, V>>();
        }
        let value = V::get(&cpu);
        cpu.store::<N>(table.0.erase(), slot, value)
    }
}

/// A field at a [`Target::Entry`].
struct SetEntryField<T, V>(PhantomData<(T, V)>);

impl<T: Source, V: Source> Handler for SetEntryField<T, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Some(table) = T::get(&cpu).as_table() else { return cpu.miss() };
        let (position, name) = (cpu.operands().b.into(), cpu.name());
        let Some(slot) = table.dictionary().and_then(|it| it.slot_if_named(position, name)) else {
            return cpu.miss();
        };
        if slot.get().is_nil() {
            return cpu.defer_to::<SetAnyKey<T, NameK, V>>();
        }
        let value = V::get(&cpu);
        cpu.store::<N>(table.0.erase(), slot, value)
    }
}

/// A new field, the `k`th, that takes a table from the shape `b` to the shape `d`.
pub(super) struct AddField<T, V>(PhantomData<(T, V)>);

impl<T: Source, V: Source> Handler for AddField<T, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Operands { b: old, d: new, k: position, .. } = cpu.operands();
        let is_expected = |table: &Table| table.shape.get().0 == old && table.takes_new_fields();
        let Some(table) = T::get(&cpu).as_table().filter(is_expected) else { return cpu.miss() };
        if !table.has_field_room(position as usize) || table.header.is_watched() {
            return cpu.defer_to::<AddFieldSlowly<T, V>>();
        }
        // As in the reference, a nil takes no place in the order of the keys.
        let value = V::get(&cpu);
        if !value.is_nil() {
            table.shape.set(ShapeId(new));
            table.fields.get().add(position as usize).set(value);
        }
        cpu.next::<N>()
    }
}

/// As [`AddField`], when the table is full or the collector must be told.
struct AddFieldSlowly<T, V>(PhantomData<(T, V)>);

impl<T: Source, V: Source> OutOfLineHandler for AddFieldSlowly<T, V> {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (table, value) = (T::get(&cpu).as_table()?, V::get(&cpu));
        let Operands { d: new, k: position, .. } = cpu.operands();
        if !value.is_nil() {
            table.append_field(&mut cpu.vm.heap, ShapeId(new), position as usize, value).ok()?;
        }
        Some(Done::Next)
    }
}

/// A field of tables of many shapes.
pub(super) struct SetAnyField<T, V>(PhantomData<(T, V)>);

impl<T: Source, V: Source> Handler for SetAnyField<T, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        // The shape of a dictionary has no keys.
        if let Some(table) = T::get(&cpu).as_table()
            && let Some(position) = cpu.vm.heap.shapes.position(table.shape.get(), cpu.name())
            && let slot = table.fields.get().add(position)
            && (!slot.get().is_nil() || table.takes_new_fields())
        {
            let value = V::get(&cpu);
            return cpu.store::<N>(table.0.erase(), slot, value);
        }
        cpu.defer_to::<SetDictionaryField<T, NameK, V>>()
    }
}

/// A short string key that a dictionary has an entry for.
struct SetDictionaryField<T, K, V>(PhantomData<(T, K, V)>);

impl<T: Source, K: Source, V: Source> Handler for SetDictionaryField<T, K, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        if let Some(table) = T::get(&cpu).as_table().filter(|table| !table.is_guarded())
            && let Some(slot) = K::get(&cpu).as_short_str().and_then(|it| table.entry_to_set(it))
            && (!slot.get().is_nil() || table.is_plain_for(Event::NewIndex))
        {
            let value = V::get(&cpu);
            return cpu.store::<N>(table.0.erase(), slot, value);
        }
        cpu.continue_as::<SetAnyKey<T, K, V>>()
    }
}

/// An item of the array part, or the one just after it.
pub(super) struct SetItem<K, V>(PhantomData<(K, V)>);

impl<K: Source, V: Source> Handler for SetItem<K, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (Some(table), Some(index)) = (A::get(&cpu).as_table(), K::get(&cpu).as_int()) else {
            return cpu.defer_to::<SetNearbyItem<K, V>>();
        };
        let slot = match table.item(index) {
            Some(slot) if !slot.get().is_nil() => Some(slot),
            _ if !table.is_plain_for(Event::NewIndex) => None,
            Some(hole) => {
                table.header.clear(TableFlags::DRAINING);
                Some(hole)
            }
            None if V::get(&cpu).is_nil() => None,
            None => table.extend_to(index),
        };
        let Some(slot) = slot else { return cpu.defer_to::<SetOutlyingItem<K, V>>() };
        let value = V::get(&cpu);
        cpu.store::<N>(table.0.erase(), slot, value)
    }
}

/// A [`Table::nearby_item`].
struct SetNearbyItem<K, V>(PhantomData<(K, V)>);

impl<K: Source, V: Source> Handler for SetNearbyItem<K, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        if let Some(table) = A::get(&cpu).as_table()
            && let Some(slot) = table.nearby_item(K::get(&cpu))
        {
            let value = V::get(&cpu);
            return cpu.store::<N>(table.0.erase(), slot, value);
        }
        cpu.continue_as::<SetAnyKey<A, K, V>>()
    }
}

/// A [`Table::slot_in_run`], or a new item that [`Table::add_nearby_item`] has room for.
struct SetOutlyingItem<K, V>(PhantomData<(K, V)>);

impl<K: Source, V: Source> Handler for SetOutlyingItem<K, V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (Some(table), Some(index)) = (A::get(&cpu).as_table(), K::get(&cpu).as_int()) else {
            return cpu.defer_to::<SetNearbyItem<K, V>>();
        };
        let slot = match table.slot_in_run(index) {
            None if !V::get(&cpu).is_nil() && table.is_plain_for(Event::NewIndex) => {
                table.add_nearby_item(index)
            }
            found => found,
        };
        let Some(slot) = slot else { return cpu.continue_as::<SetNearbyItem<K, V>>() };
        let value = V::get(&cpu);
        cpu.store::<N>(table.0.erase(), slot, value)
    }
}

/// A key that is expected to be a string that a table has already.
struct SetKnownKey<V>(PhantomData<V>);

impl<V: Source> Handler for SetKnownKey<V> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        if let Some(table) = A::get(&cpu).as_table().filter(|table| !table.is_guarded())
            && let Some(name) = B::get(&cpu).as_short_str()
            && let Some(slot) = match table.dictionary() {
                Some(dictionary) => dictionary.slot_at_last_position(name),
                None => {
                    let position = cpu.vm.heap.shapes.position(table.shape.get(), name);
                    position.map(|position| table.fields.get().add(position))
                }
            }
            && !slot.get().is_nil()
        {
            let value = V::get(&cpu);
            return cpu.store::<N>(table.0.erase(), slot, value);
        }
        cpu.continue_as::<SetDictionaryField<A, B, V>>()
    }
}

/// Any key of any object.
struct SetAnyKey<T, K, V>(PhantomData<(T, K, V)>);

impl<T: Source, K: Source, V: Source> OutOfLineHandler for SetAnyKey<T, K, V> {
    type Fallback = SetThroughHandler<T, K, V>;

    #[inline(always)]
    fn run(mut cpu: Cpu) -> Option<Done> {
        let table = T::get(&cpu).as_table().filter(|table| table.is_plain_for(Event::NewIndex))?;
        let (key, value, heap) = (K::get(&cpu), V::get(&cpu), &mut cpu.vm.heap);
        let outcome = match (key.as_short_str(), key.as_int()) {
            (Some(name), _) => table.set_field(heap, name, value, origin_of::<K>()),
            (_, Some(index)) => table.set_int(heap, index, value),
            _ => cpu.pay_for_key(key).map(|()| table.set(&mut cpu.vm.heap, key, value))?,
        };
        outcome.ok().map(|()| Done::Next)
    }
}

#[inline(always)]
fn origin_of<K: Source>() -> KeyOrigin {
    if TypeId::of::<K>() == TypeId::of::<NameK>() {
        KeyOrigin::Literal
    } else {
        KeyOrigin::Computed
    }
}

/// Any key but a long string, of an object that may have `__newindex`.
struct SetThroughHandler<T, K, V>(PhantomData<(T, K, V)>);

impl<T: Source, K: Source, V: Source> OutOfLineHandler for SetThroughHandler<T, K, V> {
    type Fallback = SlowPath;

    #[inline(always)]
    fn run(cpu: Cpu) -> Option<Done> {
        let (mut object, key, value) = (T::get(&cpu), K::get(&cpu), V::get(&cpu));
        match object.as_table().and_then(|it| cpu.vm.follow_short_chain(it, key, Event::NewIndex)) {
            Some(ChainEnd::Present(last, slot)) if !last.is_guarded() && !value.is_nil() => {
                last.store(&mut cpu.vm.heap, slot, value);
                return Some(Done::Next);
            }
            Some(ChainEnd::Present(last, _) | ChainEnd::Absent(last)) => object = last.into(),
            Some(ChainEnd::Handler(last, handler)) => {
                return cpu.call_metamethod(handler, [last.into(), key, value], Results::fixed(0));
            }
            None => {}
        }
        if key.tag() == Tag::LongStr || cpu.vm.out_of_fuel() {
            return None;
        }
        match cpu.vm.assign(object, key, value, origin_of::<K>()).ok()? {
            Lookup::Ready(()) => Some(Done::Next),
            Lookup::Deferred(call) => {
                let &[handler, object, key, value] = call.values() else { return None };
                cpu.call_metamethod(handler, [object, key, value], Results::fixed(0))
            }
        }
    }
}
