//! Closures, with their code and their variables, and the iterators that libraries make.

use ciranda_bytecode::chunk;
use ciranda_vm::image::Variable;
use ciranda_vm::{Function, Result, Value};

use super::{Blank, Builder};
use crate::wire::{GMATCH, ITERATORS, invalid, invalid_image, tag};

impl Builder<'_> {
    #[inline]
    pub(super) fn closure_head(&mut self) -> Result<Value> {
        // The name of its chunk may be a new object too, whose number comes after its own.
        let number = self.made.len();
        self.made.push(Value::NIL);
        let code = self.code()?;
        self.reserve_slots(self.codes[code].variable_count())?;
        let closure = self.vm.blank_closure(&self.codes[code], &mut self.inspection)?;
        self.blanks.push_back(Blank::Closure(closure, code as u32));
        self.made[number] = closure.into();
        Ok(closure.into())
    }

    /// Reads the number of some code, and that code if it is new.
    #[inline]
    fn code(&mut self) -> Result<usize> {
        let number = self.input.number::<usize>()?;
        if number == self.codes.len() {
            self.new_code()?;
        }
        if number < self.codes.len() { Ok(number) } else { Err(invalid("a reference to nothing")) }
    }

    #[inline(never)]
    fn new_code(&mut self) -> Result<()> {
        let consents = self.input.one_of(&[false, true])? || self.setting.is_scripts;
        // Any other value could have code of its own, and so recurse.
        let source = match self.input.0.first() {
            Some(&(tag::NIL | tag::STRING | tag::AGAIN)) => self.value()?.as_str(),
            _ => return Err(invalid("a chunk whose name is no string")),
        };
        let (bytes, mut stop) = (self.input.text()?, None);
        self.vm.charge(bytes.len());
        let code = chunk::read_monitored(bytes, &mut |held| {
            stop = self.vm.check_kill().and_then(|()| self.vm.check_room(held)).err();
            stop.is_none()
        });
        let code =
            code.map_err(|error| stop.unwrap_or_else(|| invalid(format!("bad code ({error})"))))?;
        if self.setting.kind.is_some() {
            self.inspection.check_code(self.vm, &code.chunk().main).map_err(invalid_image)?;
        }
        self.codes.push(self.vm.load_code(&code, source, self.setting.home, consents)?);
        Ok(())
    }

    pub(super) fn packed_entries(&mut self) -> Result<Value> {
        let code = self.code()?;
        let entries = self.codes[code].packed_entries(self.input.number()?);
        entries.ok_or_else(|| invalid("a reference to nothing"))
    }

    #[inline]
    pub(super) fn closure_body(&mut self, closure: Function, code: u32) -> Result<()> {
        for index in 0..self.codes[code as usize].variable_count() {
            let variable = self.variable()?;
            let owner = (closure, &self.codes[code as usize]);
            self.vm.give_variable(owner, index, variable, &mut self.inspection);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn variable(&mut self) -> Result<Variable> {
        if let Some(number) = self.input.number::<usize>()?.checked_sub(1) {
            return self
                .variables
                .get(number)
                .copied()
                .ok_or_else(|| invalid("a reference to nothing"));
        }
        let value = self.value()?;
        self.vm.variable(value).inspect(|&variable| self.variables.push(variable))
    }

    pub(super) fn iterator_head(&mut self) -> Result<Function> {
        let (index, consents) =
            self.input.one_of(&[(0, false), (GMATCH, false), (GMATCH, true)])?;
        let ((name, count), known) = (ITERATORS[index], &mut self.iterators[index]);
        *known = known.or_else(|| self.vm.natives().get(name));
        let native =
            known.ok_or_else(|| crate::names::missing(&format!("the function '{name}'")))?;
        let maker = self.vm.origin_in(Some(self.setting.home), consents || self.setting.is_scripts);
        let maker = maker.to_value().filter(|_| index == GMATCH);
        let upvalues = [Value::NIL, Value::NIL, Value::NIL, maker.into()];
        let upvalues = &upvalues[..count + usize::from(maker.is_some())];
        let iterator = self.vm.native_closure(native, upvalues)?;
        self.blanks.push_back(Blank::Iterator(iterator, count));
        Ok(iterator)
    }

    pub(super) fn iterator_body(&mut self, iterator: Function, count: usize) -> Result<()> {
        for index in 0..count {
            let value = self.value()?;
            self.vm.give_native_upvalue(iterator, index, value);
        }
        Ok(())
    }
}
