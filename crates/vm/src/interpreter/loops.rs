//! Jumps and `for` loops. Whatever may go backward burns fuel.
//!
//! A numeric loop's hidden registers start at `a`. For a generic loop, `a` is its first variable,
//! where the iterator is called, and the hidden registers are the four below.

use std::marker::PhantomData;
use std::ptr;

use ciranda_bytecode::{Count, Reg};

use super::calls::{CallAny, CallLua, Fixed};
use super::code::Operands;
use super::coroutines::{ResumeYielded, Wrapped};
use super::dispatch::{BurningFuel, Cpu, Dispatch, Exit, Handler, Next, form};
use super::feedback::Target;
use super::learn::{Choice, Site, offset};
use super::natives::CallNative;
use super::operand::{A, Source};
use crate::builtins::{IPAIRS_STEP, NEXT};
use crate::machine::{last_index, start_loop};
use crate::table::Cursor;
use crate::value::{Slot, Tag};
use crate::{Builtin, Event, Native, Table, Value, Vm};

/// The hidden registers of a generic loop.
const HIDDEN: u8 = 4;

fn operands(register: Reg, jump: i32) -> Operands {
    Operands { a: offset(register), ..Operands::default() }.jumping(jump)
}

pub(super) fn choose_jump(jump: i32) -> Choice {
    let form = if jump > 0 { form::<JumpForward>() } else { form::<JumpBack>() };
    Some((form, Operands::default().jumping(jump)))
}

pub(super) struct JumpForward;

impl Handler for JumpForward {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        cpu.jump()
    }
}

pub(super) struct JumpBack;

impl Handler for JumpBack {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        if cpu.burn_fuel() { cpu.jump() } else { cpu.slow_path() }
    }
}

pub(super) fn choose_start(state: Reg, exit: i32) -> Choice {
    Some((form::<StartCounting>(), operands(state, exit)))
}

/// Starts a loop over integers.
pub(super) struct StartCounting;

impl Handler for StartCounting {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let state = cpu.register(cpu.operands().a);
        let int = |position| state.add(position).get().as_int();
        let (Some(start), Some(limit), Some(step @ (..=-1 | 1..))) = (int(0), int(1), int(2))
        else {
            return cpu.defer_to::<StartWithFloats>();
        };
        let Some(last) = last_index(start, limit, step) else { return cpu.jump() };
        state.add(1).set_payload(last as u64);
        state.add(3).set(start);
        cpu.next::<N>()
    }
}

/// Starts a loop over any numbers.
struct StartWithFloats;

impl Handler for StartWithFloats {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        match start_with_floats(cpu.register(cpu.operands().a)) {
            Some(true) => cpu.next::<N>(),
            Some(false) => cpu.jump(),
            None => cpu.slow_path(),
        }
    }
}

#[inline(never)]
fn start_with_floats(state: Slot) -> Option<bool> {
    let number = |position| state.add(position).get().as_number();
    start_loop(state, number(0)?, number(1)?, number(2)?)
}

pub(super) fn choose_advance(site: &Site, state: Reg, body: i32) -> Choice {
    let is_float = site.feedback.types[0] == Tag::Float;
    Some((
        if is_float { form::<CountFloats>() } else { form::<CountInts>() },
        operands(state, body),
    ))
}

pub(super) struct CountInts;

impl Handler for CountInts {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let state = cpu.register(cpu.operands().a);
        let Some(index) = state.get().as_int() else { return cpu.defer_to::<CountFloats>() };
        // If the debug library has put something else in the other two, the loop miscounts. That
        // can show an address, but harms no memory.
        if index as u64 != state.add(1).get().bits() {
            if !cpu.burn_fuel() {
                return cpu.slow_path();
            }
            let next = index.wrapping_add(state.add(2).get().bits() as i64);
            state.set_payload(next as u64);
            state.add(3).set(next);
            return cpu.jump();
        }
        cpu.next::<N>()
    }
}

struct CountFloats;

impl Handler for CountFloats {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let state = cpu.register(cpu.operands().a);
        if state.get().as_int().is_some() {
            return cpu.defer_to::<CountInts>();
        }
        let float = |position| state.add(position).get().as_float();
        let (Some(index), Some(limit), Some(step)) = (float(0), float(1), float(2)) else {
            return cpu.slow_path();
        };
        let next = index + step;
        let goes_on = if step > 0.0 { next <= limit } else { limit <= next };
        if !goes_on {
            return cpu.next::<N>();
        }
        if !cpu.burn_fuel() {
            return cpu.slow_path();
        }
        state.set(next);
        state.add(3).set(next);
        cpu.jump()
    }
}

/// The registers of a generic loop, by the first of its variables.
#[derive(Clone, Copy)]
struct Iteration(Slot);

impl Iteration {
    #[inline(always)]
    fn of(cpu: &Cpu) -> Iteration {
        Iteration(cpu.register(cpu.operands().a))
    }

    #[inline(always)]
    fn iterator(self) -> Slot {
        self.0.sub(4)
    }

    #[inline(always)]
    fn control(self) -> Slot {
        self.0.sub(2)
    }

    /// The closing value. While that is nil, its payload is the cursor in the table, or 0.
    #[inline(always)]
    fn closing(self) -> Slot {
        self.0.sub(1)
    }

    #[inline(always)]
    fn has_iterator(self, native: &'static Native) -> bool {
        self.iterator().get().as_native().is_some_and(|actual| ptr::eq(actual, native))
    }

    #[inline(always)]
    fn table(self) -> Option<Table> {
        self.0.sub(3).get().as_table()
    }

    /// Where a traversal of `table` goes on, unless that has to be searched for.
    #[inline(always)]
    fn known_cursor(self, table: Table) -> Option<Cursor> {
        let cursor = Cursor(self.closing().get().bits());
        (cursor != Cursor(0) || self.control().get().is_nil() && table.starts_promptly())
            .then_some(cursor)
    }

    /// Goes to the body, which is `k` bytes away, for a unit of fuel. There are always registers for two variables.
    #[inline(always)]
    fn repeat(self, cpu: Cpu, key: Value, value: Value) -> Exit {
        self.control().set(key);
        self.0.set(key);
        self.0.add(1).set(value);
        let body = cpu.ip.offset_bytes(cpu.operands().k as isize);
        BurningFuel::run(Cpu { ip: body, ..cpu })
    }
}

impl Cpu<'_> {
    /// Goes past the `ForInLoop` that follows.
    #[inline(always)]
    fn end_iteration(self) -> Exit {
        Dispatch::run(Cpu { ip: self.ip.add(2), ..self })
    }
}

pub(super) fn choose_open(state: Reg, call: i32) -> Choice {
    Some((form::<StartIterating>(), operands(Reg(state.0 + HIDDEN), call)))
}

/// Starts a generic loop that has nothing to close.
struct StartIterating;

impl Handler for StartIterating {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let closing = Iteration::of(&cpu).closing();
        if !closing.get().is_nil() {
            return cpu.slow_path();
        }
        closing.set(Value::NIL);
        cpu.jump()
    }
}

pub(super) fn choose_iterator(site: &Site, state: Reg, variables: u8) -> Choice {
    let call = Operands::call(Reg(state.0 + HIDDEN), Count::Fixed(2), Count::Fixed(variables));
    let body = site.jump_to(site.following().jump_target()?)?;
    let form = match site.feedback.target {
        _ if site.is_varied() => form::<Iterate<CallAny>>(),
        Target::Native(Builtin::Next) if variables <= 2 => form::<NextPair>(),
        Target::Native(Builtin::IpairsStep) if variables <= 2 => form::<NextItem>(),
        Target::NativeClosure(Builtin::Wrapped) => form::<Iterate<ResumeYielded<Wrapped>>>(),
        Target::Native(_) | Target::NativeClosure(_) => form::<Iterate<CallNative>>(),
        Target::Lua | Target::VarargLua => form::<Iterate<CallLua<Fixed>>>(),
        _ => form::<Iterate<CallAny>>(),
    };
    Some((form, Operands { k: i64::from(body) as u64, ..call }))
}

/// Calls the iterator with `H`.
struct Iterate<H>(PhantomData<H>);

impl<H: Handler> Handler for Iterate<H> {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let iteration = Iteration::of(&cpu);
        if iteration.closing().get().is_nil() {
            iteration.closing().set_payload(0);
        }
        for position in 0..3 {
            iteration.0.add(position).set(iteration.iterator().add(position).get());
        }
        H::run::<N>(cpu)
    }
}

/// A turn of `ipairs`, together with the `ForInLoop` after it.
pub(super) struct NextItem;

impl Handler for NextItem {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let iteration = Iteration::of(&cpu);
        if !iteration.has_iterator(&IPAIRS_STEP) {
            return cpu.miss();
        }
        let (Some(table), Some(last)) = (iteration.table(), iteration.control().get().as_int())
        else {
            return cpu.defer_to::<Iterate<CallNative>>();
        };
        let index = last.wrapping_add(1);
        let value = table.item(index).map_or(Value::NIL, Slot::get);
        if value.is_nil() {
            std::hint::cold_path();
            if table.is_dictionary() || !table.is_plain_for(Event::Index) {
                return cpu.defer_to::<Iterate<CallNative>>();
            }
            return cpu.end_iteration();
        }
        iteration.repeat(cpu, index.into(), value)
    }
}

/// A turn of `pairs`, together with the `ForInLoop` after it.
struct NextPair;

impl Handler for NextPair {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let iteration = Iteration::of(&cpu);
        if !iteration.has_iterator(&NEXT) {
            return cpu.miss();
        }
        let closing = iteration.closing().get();
        let Some(table) = iteration.table().filter(|_| closing.is_nil()) else {
            return cpu.defer_to::<Iterate<CallNative>>();
        };
        let Some(cursor) = iteration.known_cursor(table) else {
            return cpu.defer_to::<FindCursor>();
        };
        let mut skipped = 0;
        let pair = table.advance_counting(&cpu.vm.heap, cursor, || skipped += 1);
        cpu.vm.fuel -= skipped;
        let Some((cursor, key, value)) = pair else {
            return BurningFuel::run(Cpu { ip: cpu.ip.add(2), ..cpu });
        };
        iteration.closing().set_payload(cursor.0);
        iteration.repeat(cpu, key, value)
    }
}

/// Searches the table for where [`NextPair`] is to go on, and hands the instruction back.
struct FindCursor;

impl Handler for FindCursor {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let iteration = Iteration::of(&cpu);
        if find_cursor(cpu.vm, iteration, iteration.table()) {
            cpu.continue_as::<NextPair>()
        } else {
            cpu.slow_path()
        }
    }
}

#[inline(never)]
fn find_cursor(vm: &mut Vm, iteration: Iteration, table: Option<Table>) -> bool {
    let key = iteration.control().get();
    vm.charge_for_text(key);
    let found = table.and_then(|table| table.search_cursor(&vm.heap, key));
    let Some((cursor, skipped)) = found.filter(|&(cursor, _)| cursor != Cursor(0)) else {
        return false;
    };
    vm.charge(skipped);
    iteration.closing().set_payload(cursor.0);
    true
}

/// Where the generic loop whose variables start at `first` goes on in `table`, if that can be found.
#[inline(always)]
pub(crate) fn cursor_of(vm: &mut Vm, table: Table, first: Slot) -> Option<Cursor> {
    let iteration = Iteration(first);
    iteration.known_cursor(table).or_else(|| {
        find_cursor(vm, iteration, Some(table)).then(|| iteration.known_cursor(table))?
    })
}

pub(super) fn choose_repeat(state: Reg, body: i32) -> Choice {
    Some((form::<Repeat>(), operands(Reg(state.0 + HIDDEN), body)))
}

/// Goes back to the body unless the iterator has returned nil.
struct Repeat;

impl Handler for Repeat {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let first = A::get(&cpu);
        if first.is_nil() {
            return cpu.next::<N>();
        }
        if !cpu.burn_fuel() {
            return cpu.slow_path();
        }
        Iteration::of(&cpu).control().set(first);
        cpu.jump()
    }
}
