//! The common cases of standard functions, done with no frame.
//!
//! Each gives exactly what the library's own function would, or does nothing and leaves the call to
//! that. So errors, conversions and metamethods are the library's business alone. One that may lend
//! out a local is never inlined into its handler.

use std::marker::PhantomData;

use ciranda_number::{ceil_to_int, floor_to_int};

use super::calls::{Arguments, VALUES_PER_FUEL};
use super::dispatch::{self, Cpu, Exit, Form, Handler, form};
use super::natives::CallNative;
use super::returns::MOST_COPIED_SINGLY;
use crate::builtins::{IPAIRS_STEP, NEXT};
use crate::object::MAX_SHORT_LENGTH;
use crate::value::{Slot, Tag};
use crate::{Builtin, Event, InPlaceCall, Table, Value, Vm};

/// The most items that `table.insert` and `table.remove` move here.
const MOST_SHIFTED: usize = 64;
/// The most bytes that `string.byte` and `string.char` take here.
const MOST_BYTES: usize = 8;

trait Shortcut: 'static {
    /// Replaces the function and its arguments with the results, and returns their number.
    fn apply(vm: &mut Vm, arguments: Arguments) -> Option<usize>;
}

macro_rules! shortcuts {
    ($($builtin:ident => $function:expr,)*) => {
        $(
            struct $builtin;

            impl Shortcut for $builtin {
                #[inline(always)]
                fn apply(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
                    $function(vm, arguments)
                }
            }
        )*

        /// The shortcut of a builtin, for compiled code to call.
        pub(crate) fn shortcut_of(builtin: Builtin) -> Option<extern "C" fn(&mut Vm, Slot, usize) -> i64> {
            match builtin {
                $(Builtin::$builtin => Some(apply::<$builtin>),)*
                _ => None,
            }
        }

        /// The handler for calls of the function in `k`.
        pub(super) fn form_of(builtin: Builtin) -> Option<Form> {
            match builtin {
                $(Builtin::$builtin => Some(form::<CallBuiltin<$builtin>>()),)*
                _ => None,
            }
        }
    };
}

shortcuts! {
    Assert => assert,
    Type => type_of,
    ToNumber => tonumber,
    Next => next,
    RawGet => rawget,
    RawSet => rawset,
    RawEqual => rawequal,
    RawLen => rawlen,
    SetMetatable => setmetatable,
    GetMetatable => getmetatable,
    Pairs => pairs,
    Ipairs => ipairs,
    MathFloor => floor,
    MathCeil => ceil,
    MathAbs => abs,
    MathSqrt => sqrt,
    MathMin => extreme::<false>,
    MathMax => extreme::<true>,
    StringByte => byte,
    StringSub => sub,
    StringLen => len,
    StringChar => char,
    TableInsert => insert,
    TableRemove => remove,
    TableUnpack => unpack,
    CoroutineStatus => status,
    Frameless => frameless,
    InPlace => in_place,
}

extern "C" fn apply<S: Shortcut>(vm: &mut Vm, function: Slot, count: usize) -> i64 {
    S::apply(vm, Arguments { function, count }).map_or(-1, |count| count as i64)
}

struct CallBuiltin<S>(PhantomData<S>);

impl<S: Shortcut> Handler for CallBuiltin<S> {
    #[inline(always)]
    fn run<N: dispatch::Next>(mut cpu: Cpu) -> Exit {
        if !cpu.calls_expected_native() {
            return cpu.miss();
        }
        let arguments = cpu.arguments();
        let Some(count) = S::apply(cpu.vm, arguments) else { return cpu.defer_to::<CallNative>() };
        let end = arguments.function.add(count);
        match cpu.results().as_fixed() {
            Some(wanted) if wanted <= count => {}
            Some(wanted) => end.clear(wanted - count),
            None => cpu.vm.thread.top.set(end),
        }
        cpu.next::<N>()
    }
}

impl Arguments {
    #[inline(always)]
    fn give(self, value: impl Into<Value>) -> Option<usize> {
        self.function.set(value);
        Some(1)
    }

    /// Argument `n`, if it is a whole number.
    #[inline(always)]
    fn int(self, n: usize) -> Option<i64> {
        self.get(n)?.as_number()?.to_int()
    }

    /// The same, or `default` if there is no such argument.
    #[inline(always)]
    fn int_or(self, n: usize, default: i64) -> Option<i64> {
        if n <= self.count { self.int(n) } else { Some(default) }
    }

    /// Argument `n`, unless it is a key that takes fuel to look up.
    #[inline(always)]
    fn key(self, n: usize) -> Option<Value> {
        self.get(n).filter(|key| key.tag() != Tag::LongStr)
    }

    /// The first argument, if it is a table with no metatable.
    #[inline(always)]
    fn bare_table(self) -> Option<Table> {
        self.get(1)?.as_table().filter(|table| table.metatable().is_none())
    }

    /// Gives what a generic loop over the first argument starts with.
    #[inline(always)]
    fn give_iterator(self, vm: &Vm, iterator: Value, control: Value) -> Option<usize> {
        vm.thread.has_room(self.function, 3).then(|| {
            self.function.set(iterator);
            self.function.add(2).set(control);
            3
        })
    }
}

#[inline(always)]
fn assert(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.get(1)?.is_truthy().then(|| {
        arguments.function.copy_from(arguments.function.add(1), arguments.count);
        arguments.count
    })
}

#[inline(always)]
fn type_of(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.give(vm.names.types[arguments.get(1)?.type_index()])
}

#[inline(always)]
fn tonumber(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    match arguments.get(1)?.as_number() {
        Some(number) if arguments.count == 1 => arguments.give(number),
        _ => in_place(vm, arguments),
    }
}

#[inline(never)]
fn next(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let table = arguments.get(1)?.as_table().filter(|_| !vm.out_of_fuel())?;
    let key = if arguments.count > 1 { arguments.key(2)? } else { Value::NIL };
    let (pair, slots) = table.next(&vm.heap, key)?;
    vm.charge_for_slots(slots);
    let Some((key, value)) = pair else { return arguments.give(Value::NIL) };
    arguments.function.set(key);
    arguments.function.add(1).set(value);
    Some(2)
}

#[inline(never)]
fn rawget(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let (key, table) = (arguments.key(2)?, arguments.get(1)?.as_table()?);
    arguments.give(match key.as_short_str() {
        Some(name) => table.get_field(&vm.heap, name),
        None => table.get(&vm.heap, key),
    })
}

#[inline(never)]
fn rawset(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let (value, key) = (arguments.get(3)?, arguments.key(2)?);
    // Compiled code that calls this may assume the fields of a guarded table.
    let is_plain = |table: &Table| !table.is_guarded() && vm.behind_view(*table).is_none();
    let table = arguments.get(1)?.as_table().filter(is_plain)?;
    table.set(&mut vm.heap, key, value).ok()?;
    arguments.give(table)
}

#[inline(always)]
fn rawequal(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    let (right, left) = (arguments.get(2)?, arguments.get(1)?);
    arguments.give(right.as_table()? == left.as_table()?)
}

#[inline(always)]
fn rawlen(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.give(arguments.get(1)?.as_table()?.obvious_border()? as i64)
}

#[inline(never)]
fn setmetatable(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let (metatable, table) = (arguments.get(2)?.as_table()?, arguments.bare_table()?);
    if vm.handler_in(metatable, Event::Gc).is_some() || table.is_guarded() {
        return None;
    }
    table.metatable.set(Some(metatable));
    vm.heap.collector.barrier(table.0.erase(), metatable.into());
    arguments.give(table)
}

#[inline(always)]
fn getmetatable(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    match vm.metatable(arguments.get(1)?) {
        Some(metatable) if !metatable.is_known_to_lack(Event::Metatable) => None,
        metatable => arguments.give(metatable),
    }
}

#[inline(always)]
fn pairs(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.get(1)?.as_table().filter(|table| table.is_plain_for(Event::Pairs))?;
    arguments.give_iterator(vm, (&NEXT).into(), Value::NIL)
}

#[inline(always)]
fn ipairs(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.get(1)?.as_table()?;
    arguments.give_iterator(vm, (&IPAIRS_STEP).into(), 0.into())
}

#[inline(always)]
fn floor(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    let number = arguments.get(1)?;
    arguments.give(number.as_float().map_or(number.as_int(), floor_to_int)?)
}

#[inline(always)]
fn ceil(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    let number = arguments.get(1)?;
    arguments.give(number.as_float().map_or(number.as_int(), ceil_to_int)?)
}

#[inline(always)]
fn abs(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    let number = arguments.get(1)?;
    match number.as_int() {
        Some(int) => arguments.give(int.wrapping_abs()),
        None => arguments.give(number.as_float()?.abs()),
    }
}

#[inline(always)]
fn sqrt(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.give(arguments.get(1)?.as_number()?.to_float().sqrt())
}

#[inline(always)]
fn extreme<const MAX: bool>(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    let further = |first, second| {
        let (low, high) = if MAX { (first, second) } else { (second, first) };
        if ciranda_number::less_than(low, high) { second } else { first }
    };
    let number = |n| arguments.get(n)?.as_number();
    match arguments.count {
        2 => arguments.give(further(number(1)?, number(2)?)),
        3 => arguments.give(further(further(number(1)?, number(2)?), number(3)?)),
        _ => None,
    }
}

#[inline(always)]
fn byte(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    #[inline(never)]
    fn several(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
        let (text, first, last) =
            (arguments.get(1)?.as_str()?, arguments.int(2)?, arguments.int(3)?);
        let start = usize::try_from(first).ok()?.checked_sub(1)?;
        let bytes = text.as_bytes().get(start..usize::try_from(last).ok()?)?;
        let fits = bytes.len() <= MOST_BYTES && vm.thread.has_room(arguments.function, bytes.len());
        (fits && !bytes.is_empty()).then(|| {
            for (offset, &byte) in bytes.iter().enumerate() {
                arguments.function.add(offset).set(i64::from(byte));
            }
            bytes.len()
        })
    }
    let (text, position) = (arguments.get(1)?.as_str()?, arguments.int_or(2, 1)?);
    if arguments.int_or(3, position)? != position {
        return several(vm, arguments);
    }
    let byte = *text.as_bytes().get(usize::try_from(position).ok()?.wrapping_sub(1))?;
    arguments.give(i64::from(byte))
}

#[inline(always)]
fn sub(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let (first, text) = (arguments.int(2)?, arguments.get(1)?.as_str()?);
    let last = match arguments.int_or(3, -1)? {
        from_end @ ..0 => text.len() as i64 + from_end + 1,
        last => last.min(text.len() as i64),
    };
    let start = usize::try_from(first).ok()?.checked_sub(1)?;
    let piece = match text.as_bytes().get(start..usize::try_from(last).ok()?)? {
        &[byte] => vm.heap.strings.single_bytes[usize::from(byte)],
        piece if piece.len() <= MAX_SHORT_LENGTH => vm.heap.try_intern(piece),
        _ => None,
    };
    arguments.give(piece?)
}

#[inline(always)]
fn len(_: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.give(arguments.get(1)?.as_str()?.len() as i64)
}

#[inline(always)]
fn char(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    #[inline(never)]
    fn several(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
        let mut buffer = [0; MOST_BYTES];
        let bytes = buffer.get_mut(..arguments.count)?;
        for (byte, n) in bytes.iter_mut().zip(1..) {
            *byte = arguments.int(n)?.try_into().ok()?;
        }
        arguments.give(vm.heap.try_intern(bytes)?)
    }
    if arguments.count != 1 {
        return several(vm, arguments);
    }
    let byte = u8::try_from(arguments.int(1)?).ok()?;
    arguments.give(vm.heap.strings.single_bytes[usize::from(byte)]?)
}

/// The first argument and its length, if only a hole in it could call a metamethod.
#[inline(always)]
fn sequence(arguments: Arguments) -> Option<(Table, usize)> {
    let table = arguments.get(1)?.as_table()?;
    if let Some(class) = table.metatable() {
        std::hint::cold_path();
        if !class.is_known_to_lack(Event::Len) || !class.is_known_to_lack(Event::NewIndex) {
            return None;
        }
    }
    Some((table, table.quick_border()?))
}

/// The offset of the item `position`, if at most [`MOST_SHIFTED`] lie from there to `end`, which may
/// then be moved.
#[inline(always)]
fn shift_from(vm: &mut Vm, table: Table, position: Value, end: usize) -> Option<usize> {
    let offset = usize::try_from(position.as_int()?).ok()?.checked_sub(1)?;
    (end.checked_sub(offset)? <= MOST_SHIFTED && table.is_plain_for(Event::Index)).then(|| {
        vm.heap.before_moving(table);
        offset
    })
}

#[inline(always)]
fn insert(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let (table, length) = sequence(arguments)?;
    let offset = match arguments.count {
        2 => length,
        3 if !table.is_draining() => shift_from(vm, table, arguments.get(2)?, length)?,
        _ => return None,
    };
    let value = arguments.get(arguments.count).filter(|value| !value.is_nil())?;
    let index = length as i64 + 1;
    let mut slot = table.extend_to(index).or_else(|| table.extend_in_buffer(index))?;
    while slot > table.array_start().add(offset) {
        slot.set(slot.sub(1).get());
        slot = slot.sub(1);
    }
    table.store(&mut vm.heap, slot, value);
    Some(0)
}

#[inline(always)]
fn remove(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let (table, length) = sequence(arguments)?;
    let last = length.checked_sub(1)?;
    let offset = match arguments.count {
        1 => last,
        2 => shift_from(vm, table, arguments.get(2)?, last)?,
        _ => return None,
    };
    let slot = table.array_start().add(offset);
    let removed = slot.get();
    slot.copy_from(slot.add(1), last - offset);
    table.drop_last_item();
    arguments.give(removed)
}

#[inline(never)]
fn unpack(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let is_plain = |it: &Table| it.is_plain_for(Event::Len) && it.is_plain_for(Event::Index);
    let table = arguments.get(1)?.as_table().filter(is_plain)?;
    let skipped = usize::try_from(arguments.int_or(2, 1)?).ok()?.checked_sub(1)?;
    let end = arguments.get(3).map_or_else(|| Some(table.border(&vm.heap)), Value::as_int)?;
    let end = usize::try_from(end).ok().filter(|&end| end <= table.array_length())?;
    let count = end.checked_sub(skipped)?;
    vm.fuel -= (count / VALUES_PER_FUEL) as i64;
    (vm.thread.has_room(arguments.function, count) && !vm.out_of_fuel()).then(|| {
        let items = table.array_start().add(skipped);
        match count {
            ..=MOST_COPIED_SINGLY => arguments.function.copy_from(items, count),
            _ => arguments.function.copy_block_from(items, count),
        }
        count
    })
}

#[inline(always)]
fn status(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    arguments.give(vm.names.statuses[vm.status(arguments.get(1)?.as_thread()?) as usize])
}

#[inline(never)]
fn frameless(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    let native = arguments.function.get().as_native().filter(|_| arguments.count <= 2)?;
    let argument = |n| {
        if n <= arguments.count { arguments.function.add(n).get_argument() } else { Value::NIL }
    };
    arguments.give((native.frameless)(vm, argument(1), argument(2))?)
}

#[inline(never)]
fn in_place(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
    #[inline(always)]
    fn call(vm: &mut Vm, Arguments { function, count }: Arguments) -> Option<usize> {
        let native = function.get().as_native()?;
        (native.in_place)(InPlaceCall::new(vm, function, count)?).map(|returned| returned.0)
    }
    #[inline(never)]
    fn sampled(vm: &mut Vm, arguments: Arguments) -> Option<usize> {
        vm.call_in_place_sampled(|vm| call(vm, arguments))
    }
    if vm.is_sampled() { sampled(vm, arguments) } else { call(vm, arguments) }
}
