//! Closures, with their code and their variables, and the iterators that libraries make.

use ciranda_bytecode::{Prototype, chunk};
use ciranda_vm::image::{Origin, Variable};
use ciranda_vm::{Function, Native, Result, Value};

use super::{Body, Head, Met, OUTSIDE, Rights, Walker};
use crate::wire::{GMATCH, ITERATORS, tag};

const CLOSED: &str = "a function that is not this script's own";

impl Walker<'_> {
    #[inline]
    pub(super) fn function_head(&mut self, function: Function) -> Head {
        if let Some(prototype) = function.prototype() {
            if !self.outside.may_open(self.vm, function) {
                return Ok(Err(CLOSED.into()));
            }
            return self.closure_head(function, prototype).map(|()| Ok(Body::Closure));
        }
        let natives = self.vm.natives();
        let iterators = self.iterators.get_or_insert_with(|| ITERATORS.map(|it| natives.get(it.0)));
        let native = function.native().filter(|_| function.native_upvalue(0).is_some());
        let is_it =
            |other: &Option<&Native>| native.zip(*other).is_some_and(|(a, b)| std::ptr::eq(a, b));
        if let Some(index) = iterators.iter().position(is_it) {
            let (_, count) = ITERATORS[index];
            let maker = Origin::from_value(function.native_upvalue(count));
            if index == GMATCH && !self.outside.is_own(self.vm, maker) {
                return Ok(Err("an iterator that is not this script's own".into()));
            }
            self.out.byte(tag::ITERATOR);
            self.out.count(index + usize::from(maker.consents_to_saves()));
            return Ok(Ok(Body::Iterator(count as u8)));
        }
        Ok(Err("a host function".into()))
    }

    #[inline]
    fn closure_head(&mut self, function: Function, prototype: &Prototype) -> Result<()> {
        self.out.byte(tag::CLOSURE);
        self.reserved_slots += prototype.captures.len();
        self.code(function, prototype)
    }

    #[inline]
    fn code(&mut self, function: Function, prototype: &Prototype) -> Result<()> {
        let next = self.codes.len() as u32;
        let number = *self.codes.entry(prototype).or_insert(next);
        self.out.unsigned(number.into());
        if number == next { self.new_code(function, prototype) } else { Ok(()) }
    }

    #[inline(never)]
    fn new_code(&mut self, function: Function, prototype: &Prototype) -> Result<()> {
        if self.rights != Rights::Copy {
            let verdict = self.inspection.check_code(self.vm, prototype);
            verdict.map_err(|error| self.refuse_image(function.into(), error))?;
        }
        self.out.byte(function.origin().consents_to_saves().into());
        self.value(function.source().into())?;
        self.unpaid_values += prototype.code.len();
        self.text(&chunk::write(None, prototype, false))
    }

    /// Writes the function of a Lua frame, which needs its own code even if it has a name.
    #[inline]
    pub(super) fn frame_function(&mut self, function: Function) -> Result<()> {
        let (value, prototype) = (Value::from(function), function.prototype());
        let (Some(address), Some(prototype)) = (value.address(), prototype) else {
            return self.value(value);
        };
        if !self.outside.may_open(self.vm, function) {
            return Err(self.refuse_here(&format!("a call of {CLOSED}")));
        }
        match self.numbers.get(address) {
            Some(number) if number & OUTSIDE == 0 => {
                self.reference(number);
                return Ok(());
            }
            None if !self.is_present(value)? => return self.object(value),
            _ => {}
        }
        let number = *self.twins.entry(address).or_insert(self.object_count);
        if number != self.object_count {
            self.reference(number);
            return Ok(());
        }
        self.object_count += 1;
        self.met.push(Met { value, origin: self.origin, body: Body::Closure });
        self.closure_head(function, prototype)
    }

    /// Writes `value`, if it is a constant of packed entries that a frame of `owner` has loaded.
    pub(super) fn packed_entries(&mut self, owner: Function, value: Value) -> Result<bool> {
        let is_hidden = |it: &Function| it.native().is_some_and(|it| it.name() == "constructor");
        let index =
            value.as_function().filter(is_hidden).and_then(|it| owner.packed_entries_index(it));
        let (Some(index), Some(prototype)) = (index, owner.prototype()) else { return Ok(false) };
        self.out.byte(tag::PACKED_ENTRIES);
        self.code(owner, prototype)?;
        self.out.count(index);
        Ok(true)
    }

    #[inline]
    pub(super) fn closure_body(&mut self, function: Function) -> Result<()> {
        (0..).map_while(|index| function.variable(index)).try_for_each(|it| self.variable(it))
    }

    /// Writes 0 and the value of a new variable, or one more than the number of an old one.
    #[inline]
    pub(super) fn variable(&mut self, variable: Variable) -> Result<()> {
        let number = self.numbers.get_or_insert(variable.address(), self.variable_count);
        if number != self.variable_count {
            self.out.unsigned(u64::from(number) + 1);
            return Ok(());
        }
        if let Some(what) = self.outside.shared_state(self.vm, variable) {
            return Err(self.refuse_here(&what));
        }
        self.variable_count += 1;
        self.out.byte(0);
        self.held_value(variable.get())
    }

    /// Writes a value that could be the key at which a traversal stands.
    #[inline(always)]
    pub(super) fn held_value(&mut self, value: Value) -> Result<()> {
        if !value.is_nil() {
            self.tables.held.push(value);
        }
        self.value(value)
    }

    pub(super) fn iterator_body(&mut self, function: Function, count: u8) -> Result<()> {
        (0..count.into())
            .map_while(|index| function.native_upvalue(index))
            .try_for_each(|it| self.value(it))
    }
}
