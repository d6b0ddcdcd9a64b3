//! The functions that compiled code calls.
//!
//! Each takes the VM and then words: a value is its tag and its payload, and a flag is 0 or 1. One
//! that cannot do what it is asked declines before it has any effect, and never raises an error.
//! Only those that return [`super::UNWIND`] can collect or run Lua code.

use std::ptr;

use ciranda_bytecode::Pc;
use ciranda_number::ArithOp;

use super::exits::ExitCall;
use super::{LONGEST_FREE_COMPARISON, Tag};
use crate::heap::{Gc, Object};
use crate::interpreter::{self, Member};
use crate::object::{Frame, Results};
use crate::operations::ChainEnd;
use crate::table::{Cursor, KeyOrigin, ShapeId};
use crate::value::Slot;
use crate::{Builtin, Event, Str, Table, Thread, Userdata, Value, Vm};

/// What a helper returns, as a number or as a tag, when it declines.
pub const DECLINED: i64 = Tag::DeadKey as i64;

/// A value, as it is returned in two registers.
#[repr(C)]
pub(crate) struct Parts(u64, u64);

impl From<Option<Value>> for Parts {
    #[inline(always)]
    fn from(value: Option<Value>) -> Parts {
        value.map_or(Parts(DECLINED as u64, 0), |value| Parts(value.tag() as u64, value.bits()))
    }
}

/// # Safety
/// These must be the parts of a live value.
#[inline(always)]
pub(super) unsafe fn value(tag: u64, bits: u64) -> Value {
    // SAFETY: passed on from the caller.
    unsafe { Value::from_parts(std::mem::transmute::<u8, Tag>(tag as u8), bits) }
}

/// A word that compiled code passes, as the type that a helper takes.
trait Word {
    /// # Safety
    /// `word` must stand for a live `Self`.
    unsafe fn of(word: u64) -> Self;
}

macro_rules! words {
    ($($kind:ty: |$word:ident| $value:expr,)*) => {$(
        impl Word for $kind {
            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn of($word: u64) -> $kind {
                // SAFETY: passed on from the caller.
                unsafe { $value }
            }
        }
    )*};
}

words! {
    u64: |word| word,
    i64: |word| word as i64,
    usize: |word| word as usize,
    Object: |word| Gc::new(ptr::with_exposed_provenance_mut(word as usize)),
    Table: |word| Table(Object::of(word).cast()),
    Thread: |word| Thread(Object::of(word).cast()),
    Userdata: |word| Userdata(Object::of(word).cast()),
    Str: |word| Str(Object::of(word).cast()),
    Slot: |word| Slot::at(ptr::with_exposed_provenance_mut::<Value>(word as usize)),
    Frame: |word| Frame::at(ptr::with_exposed_provenance_mut(word as usize)),
}

/// Lists each helper once. A parameter written `[tag, bits]` is a value.
macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident($vm:tt $(, $parameter:ident: $kind:ty)* $(; $($value:ident[$tag:ident, $bits:ident]),*)?) -> $result:ty $body:block)*) => {
        /// A function that compiled code can call.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Helper {
            $($(#[$doc])* $name,)*
            /// `(function, count)`: the interpreter's shortcut for a builtin, which replaces the
            /// function and its arguments with results. Returns their number, or -1.
            Shortcut(Builtin),
            /// `base ^ exponent`, with no VM, on floats.
            Power,
            /// `a % b`, with no VM, on floats.
            FloatModulo,
        }

        impl Helper {
            /// Where it is, unless it is the shortcut of a builtin that has none.
            pub fn address(self) -> Option<u64> {
                let address = match self {
                    $(Helper::$name => {
                        /// # Safety
                        /// The words must stand for live things of the listed types.
                        #[allow(non_snake_case, reason = "a profile then names it as the IR does")]
                        unsafe extern "C" fn $name(vm: &mut Vm $(, $parameter: u64)* $($(, $tag: u64, $bits: u64)*)?) -> $result {
                            let $vm = vm;
                            // SAFETY: passed on from the caller.
                            $(let $parameter = unsafe { <$kind>::of($parameter) };)*
                            // SAFETY: as above.
                            $($(let $value = unsafe { value($tag, $bits) };)*)?
                            $body
                        }
                        $name as *const ()
                    })*
                    Helper::Shortcut(builtin) => interpreter::shortcut_of(builtin)? as *const (),
                    Helper::Power => power as *const (),
                    Helper::FloatModulo => float_modulo as *const (),
                };
                Some(address.expose_provenance() as u64)
            }
        }
    };
}

extern "C" fn power(base: f64, exponent: f64) -> f64 {
    ciranda_number::pow(base, exponent)
}

extern "C" fn float_modulo(a: f64, b: f64) -> f64 {
    ciranda_number::float_mod(a, b)
}

helpers! {
    /// `(point, unit, frame, words)`: takes an exit. Returns what the unit must.
    Exit(vm, point: u64, unit: u64, frame: Frame, words: usize) -> i64 {
        let call = ExitCall { unit: unit as u32, point: point as u16, words: ptr::with_exposed_provenance(words) };
        vm.catching_panics(|vm| vm.leave_unit(frame, call))
    }
    /// `(frame)`: does the call in a frame that is written but for its position, as a unit would.
    Interpret(vm, frame: Frame) -> i64 {
        vm.catching_panics(|vm| vm.interpret_call(frame))
    }
    /// `(frame, pc)`: has the interpreter do the instruction that the frame is at. Returns the position
    /// of the next, or [`super::UNWIND`].
    Instruction(vm, frame: Frame, pc: u64) -> i64 {
        vm.catching_panics(|vm| vm.interpret_instruction(frame, Pc(pc as u32)))
    }
    /// `(frame, function, count, results)`: calls a native function, as a unit would return.
    CallNative(vm, frame: Frame, function: Slot, count: usize, results: u64) -> i64 {
        vm.catching_panics(|vm| vm.call_native(frame, function, count, Results(results as u16)))
    }
    /// As [`Helper::CallNative`], and quicker for a function that needs no frame.
    CallDirect(vm, frame: Frame, function: Slot, count: usize, results: u64) -> i64 {
        vm.catching_panics(|vm| vm.call_direct(frame, function, count, Results(results as u16)))
    }
    /// `(status, epoch, frame, function, results)`: goes on with a resume whose coroutine has not
    /// simply yielded. Returns as a unit would.
    FinishResuming(vm, status: i64, epoch: u64, frame: Frame, function: Slot, results: u64) -> i64 {
        vm.catching_panics(|vm| vm.finish_resuming((status, epoch), frame, function, Results(results as u16)))
    }
    /// `(coroutine, first, count)`: gives a fresh coroutine the frame of its body, with these
    /// arguments. Returns that, or 0.
    StartBody(_, coroutine: Thread, first: Slot, count: usize) -> u64 {
        super::switching::push_body(coroutine, first, count).map_or(0, Frame::address)
    }
    /// Starts a new slice of fuel, unless the driver has something to do.
    Refuel(vm) -> i64 {
        vm.catching_panics(|vm| {
            vm.count_omitted_garbage();
            vm.tier.budget.earn_by_compiled_code();
            if vm.heap.is_collection_due() || vm.thread.is_hooked() {
                vm.poll_soon();
            } else {
                vm.tier.kill = vm.check_kill().err();
            }
            0
        })
    }
    /// `(bytes)`: leaves a block at [`super::layout::ALLOCATED`], or 0 if the driver must run first.
    Allocate(vm, bytes: usize) -> i64 {
        // The block may be for several objects, which a sanitizer's heap cannot allow.
        let may_allocate = !vm.heap.is_collection_due() && !cfg!(feature = "system-allocator");
        let block = may_allocate.then(|| vm.heap.object_block(bytes).ok()).flatten();
        vm.tier.allocated = block.map_or(0, |block| block.as_ptr().expose_provenance());
        0
    }
    /// `(holder, slot)`: the barrier, after a store.
    SlotBarrier(vm, holder: Object, slot: Slot) -> i64 {
        vm.heap.collector.barrier_at(holder, slot);
        0
    }
    /// `(holder, object)`: the barrier, after a metatable is set.
    ObjectBarrier(vm, holder: Object, object: Object) -> i64 {
        vm.heap.collector.barrier(holder, Value::object(object.tag(), object));
        0
    }
    /// `(table, name)`: indexing with a short string, unless that takes a call.
    GetName(vm, table: Table, name: Str) -> Parts {
        let own = table.get_field(&vm.heap, name);
        match table.metatable().filter(|_| own.is_nil()) {
            None => Some(own).into(),
            Some(class) => vm.inherited_name(class, name).into(),
        }
    }
    /// `(table, index)`: indexing with an integer, unless that takes a call.
    GetInt(vm, table: Table, index: i64) -> Parts {
        let own = table.nearby_item(index.into()).map_or_else(|| table.get_int(&vm.heap, index), Slot::get);
        if own.is_nil() && !table.is_plain_for(Event::Index) { vm.get(table.into(), index.into()) } else { Some(own) }.into()
    }
    /// `(object, key)`: indexing, unless that takes a call or fuel.
    Get(vm; object[object_tag, object_bits], key[key_tag, key_bits]) -> Parts {
        vm.get(object, key).into()
    }
    /// `(table, key)`: indexing with no metamethods, unless that takes fuel.
    GetRaw(vm, table: Table; key[tag, bits]) -> Parts {
        match key.as_short_str() {
            Some(name) => Some(table.get_field(&vm.heap, name)),
            None => (key.tag() != Tag::LongStr).then(|| table.get(&vm.heap, key)),
        }
        .into()
    }
    /// `(field, object, handler)`: a field that [`super::Inspector::member`] has found. It uses fuel.
    ReadField(vm, field: Userdata, object: Userdata; handler[tag, bits]) -> Parts {
        let read = handler.as_native_closure().and_then(|closure| closure.native.read_field);
        read.and_then(|read| vm.read_member(Member::Field(read, field), object)).into()
    }
    /// `(table, name, value)`: assignment to a name that is a constant. Returns whether it was done.
    SetLiteral(vm, table: Table, name: Str; stored[tag, bits]) -> i64 {
        vm.set_name(table, name, stored, KeyOrigin::Literal).is_some().into()
    }
    /// `(table, name, value)`: assignment to any other short string. Returns whether it was done.
    SetName(vm, table: Table, name: Str; stored[tag, bits]) -> i64 {
        vm.set_name(table, name, stored, KeyOrigin::Computed).is_some().into()
    }
    /// `(table, index, value)`: assignment to an integer. Returns whether it was done.
    SetInt(vm, table: Table, index: i64; stored[tag, bits]) -> i64 {
        if !stored.is_nil() && table.is_plain_for(Event::NewIndex) && let Some(slot) = table.add_nearby_item(index) {
            table.store(&mut vm.heap, slot, stored);
            return 1;
        }
        let holder = vm.holder_for_store(table, index.into());
        holder.is_some_and(|holder| holder.set_int(&mut vm.heap, index, stored).is_ok()).into()
    }
    /// `(table, key, value)`: assignment to any key. Returns whether it was done.
    Set(vm, table: Table; key[key_tag, key_bits], stored[tag, bits]) -> i64 {
        match key.as_short_str() {
            Some(name) => vm.set_name(table, name, stored, KeyOrigin::Computed).is_some(),
            None => vm.holder_for_store(table, key).is_some_and(|it| it.set(&mut vm.heap, key, stored).is_ok()),
        }
        .into()
    }
    /// `(table, shape, position, value)`: gives a table its next field. Returns whether it has.
    AppendField(vm, table: Table, shape: u64, position: usize; stored[tag, bits]) -> i64 {
        table.append_field(&mut vm.heap, ShapeId(shape as u16), position, stored).is_ok().into()
    }
    /// `(table)`: `#` with no metamethods. It may shorten the array part.
    Border(vm, table: Table) -> i64 {
        table.quick_border().map_or_else(|| table.border(&vm.heap), |border| border as i64)
    }
    /// `(items, fields, shape)`: a new table, or 0 if the driver must run first.
    NewTable(vm, items: usize, fields: usize, shape: u64) -> u64 {
        let table = (!vm.heap.is_collection_due()).then(|| Table::new(&mut vm.heap, items, fields, ShapeId(shape as u16)));
        table.and_then(Result::ok).map_or(0, |table| Value::from(table).bits())
    }
    /// `(table, offset, first, count)`: stores the items of a constructor. Returns whether it has.
    SetList(vm, table: Table, offset: usize, first: Slot, count: usize) -> i64 {
        table.set_list(&mut vm.heap, offset, first, count).is_ok().into()
    }
    /// `(slot)`: the open upvalue of a slot, or 0.
    Capture(vm, slot: Slot) -> u64 {
        vm.thread.open_upvalue(&mut vm.heap, slot).map_or(0, |it| it.0.as_ptr().expose_provenance() as u64)
    }
    /// `(level)`: closes the upvalues from a slot up.
    CloseUpvalues(vm, level: Slot) -> i64 {
        vm.thread.close_upvalues(&mut vm.heap, level);
        0
    }
    /// `(first, count)`: joins strings and numbers. It uses fuel, and ends the slice if the collector
    /// is due.
    Concat(vm, first: Slot, count: usize) -> Parts {
        let joined = vm.join(first, count).ok().flatten();
        if vm.heap.is_collection_due() {
            vm.poll_soon();
        }
        joined.map(Value::from).into()
    }
    /// `(operator, left, right)`: arithmetic on numbers, by its place in [`OPERATORS`].
    Arith(_, operator: usize; left[left_tag, left_bits], right[right_tag, right_bits]) -> Parts {
        let numbers = left.as_number().zip(right.as_number());
        numbers.and_then(|(a, b)| ciranda_number::arith(OPERATORS[operator], a, b).ok()).map(Value::from).into()
    }
    /// `(left, right)`: `==`, unless that takes a call or fuel.
    Equal(vm; left[left_tag, left_bits], right[right_tag, right_bits]) -> i64 {
        let may_ask = left.tag() == right.tag() && left.bits() != right.bits() && matches!(left.tag(), Tag::Table | Tag::Userdata);
        let is_long = |value: Value| value.as_str().is_some_and(|text| text.len() > LONGEST_FREE_COMPARISON);
        if may_ask && vm.either_handler(Event::Eq, left, right).is_some() || is_long(left) && is_long(right) {
            return DECLINED;
        }
        left.raw_equals(right).into()
    }
    /// `(is_strict, left, right)`: `<` or `<=`, unless that takes a call or fuel.
    Less(_, is_strict: u64; left[left_tag, left_bits], right[right_tag, right_bits]) -> i64 {
        if let (Some(a), Some(b)) = (left.as_number(), right.as_number()) {
            return if is_strict != 0 { ciranda_number::less_than(a, b) } else { ciranda_number::less_equal(a, b) }.into();
        }
        let texts = left.as_str().zip(right.as_str()).filter(|(a, b)| a.len().min(b.len()) <= LONGEST_FREE_COMPARISON);
        let order = texts.map(|(a, b)| a.as_bytes().cmp(b.as_bytes()));
        order.map_or(DECLINED, |order| if is_strict != 0 { order.is_lt() } else { order.is_le() }.into())
    }
    /// `(table, first)`: a turn of `pairs` whose variables start at a slot. Returns whether there was
    /// a pair. It uses the fuel for the turn, and for what it skips.
    NextPair(vm, table: Table, first: Slot) -> i64 {
        let Some(cursor) = interpreter::cursor_of(vm, table, first) else { return DECLINED };
        let mut skipped = 0;
        let pair: Option<(Cursor, Value, Value)> = table.advance_counting(&vm.heap, cursor, || skipped += 1);
        vm.fuel -= 1 + skipped;
        let Some((cursor, key, item)) = pair else { return 0 };
        first.sub(1).set_payload(cursor.0);
        first.sub(2).set(key);
        first.set(key);
        first.add(1).set(item);
        1
    }
}

/// The operators, in the order by which [`Helper::Arith`] knows them.
pub const OPERATORS: [ArithOp; 12] = {
    use ArithOp::*;
    [Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight]
};

impl Vm {
    #[inline(always)]
    fn inherited_name(&mut self, class: Table, name: Str) -> Option<Value> {
        self.cached_inherited(class, name, ShapeId::DICTIONARY)
            .or_else(|| self.inherited(class, name, ShapeId::DICTIONARY))
    }

    #[inline(always)]
    fn get(&mut self, object: Value, key: Value) -> Option<Value> {
        let Some(table) = object.as_table() else {
            let class = self.metatable(object)?;
            return self.inherited_name(class, key.as_short_str()?).filter(|it| !it.is_nil());
        };
        let own = (key.tag() != Tag::LongStr).then(|| table.get(&self.heap, key))?;
        let Some(class) = table
            .metatable()
            .filter(|it| own.is_nil() && self.handler_in(*it, Event::Index).is_some())
        else {
            return Some(own);
        };
        if let Some(name) = key.as_short_str() {
            return self.inherited_name(class, name);
        }
        match self.follow_short_chain(table, key, Event::Index)? {
            ChainEnd::Present(_, slot) => Some(slot.get()),
            ChainEnd::Absent(_) => Some(Value::NIL),
            ChainEnd::Handler(..) => None,
        }
    }

    /// The table that an assignment to `table` changes, unless that takes a call or fuel.
    #[inline(always)]
    fn holder_for_store(&self, table: Table, key: Value) -> Option<Table> {
        if key.tag() == Tag::LongStr {
            return None;
        }
        if table.metatable().is_none_or(|it| self.handler_in(it, Event::NewIndex).is_none()) {
            return Some(table);
        }
        match self.follow_short_chain(table, key, Event::NewIndex)? {
            ChainEnd::Present(holder, _) | ChainEnd::Absent(holder) => Some(holder),
            ChainEnd::Handler(..) => None,
        }
    }

    #[inline(always)]
    fn set_name(
        &mut self,
        table: Table,
        name: Str,
        stored: Value,
        origin: KeyOrigin,
    ) -> Option<()> {
        let slot = match table.dictionary() {
            Some(dictionary) => dictionary.slot_at_last_position(name),
            None => table.find_field(&self.heap, name),
        };
        match slot.filter(|slot| !slot.get().is_nil() && !table.is_guarded()) {
            Some(slot) => table.store(&mut self.heap, slot, stored),
            None => self.set_any_name(table, name, stored, origin)?,
        }
        Some(())
    }

    #[inline(never)]
    fn set_any_name(
        &mut self,
        table: Table,
        name: Str,
        stored: Value,
        origin: KeyOrigin,
    ) -> Option<()> {
        let holder = self.holder_for_store(table, Value::from_short(name))?;
        // The code that asks may itself assume the old value.
        if holder.is_guarded() && self.heap.units.assumes_field(holder, name) {
            return holder.get_field(&self.heap, name).is_identical(stored).then_some(());
        }
        holder.set_field(&mut self.heap, name, stored, origin).ok()
    }
}
