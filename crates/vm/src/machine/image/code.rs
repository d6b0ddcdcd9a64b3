//! Code, closures, and the variables that closures share.

use std::rc::Rc;

use ciranda_bytecode::{Constant, Prototype, Verified};
use hashbrown::{HashMap, HashSet};

use super::flow::{BYTES_PER_INSTRUCTION, Flow};
use super::{ImageError, ImageResult};
use crate::limits::BYTES_PER_FUEL;
use crate::object::{Closure, Proto, Upvalue};
use crate::tier::{Captures, Registers};
use crate::{Function, Result, Str, Table, Value, Vm};

/// A variable that closures can share: an upvalue.
#[derive(Clone, Copy)]
pub struct Variable(pub(super) Upvalue);

impl Variable {
    /// Its value.
    #[inline]
    pub fn get(self) -> Value {
        self.0.get()
    }

    /// Tells it from the other variables, and from every object.
    #[inline]
    pub fn address(self) -> usize {
        self.0.0.as_ptr().addr()
    }
}

/// The code of a function, as [`Vm::load_code`] has made it.
#[derive(Clone, Copy)]
pub struct Code {
    proto: Proto,
    assigned_upvalues: Registers,
}

impl Code {
    /// How many variables a closure of it has.
    #[inline]
    pub fn variable_count(&self) -> usize {
        self.proto.upvalue_count.into()
    }

    /// The function that the constant at `index` stands for, if it is a run of packed entries.
    pub fn packed_entries(&self, index: usize) -> Option<Value> {
        let is_packed = matches!(self.proto.portable.constants.get(index)?, Constant::Entries(_));
        is_packed.then(|| self.proto.constants[index])
    }
}

/// What has been found out about code while images are taken or built. A safe point ends its use.
#[derive(Default)]
pub struct Inspection {
    flows: HashMap<*const Prototype, Rc<Flow>>,
    bytes: usize,
    /// What a new closure has until it is given its variables.
    placeholder: Option<Upvalue>,
    /// The variables that new closures assign.
    assigned: Vec<Variable>,
    /// The variables in new frames that, by those frames' code, no closure assigns.
    pub(super) steady: Vec<Variable>,
    /// A buffer for the frames of the thread that is being built.
    pub(super) plans: Vec<super::write::Plan>,
}

impl Inspection {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn examine(&self, vm: &mut Vm, function: &Prototype) -> ImageResult<Flow> {
        vm.check_room(self.bytes + function.code.len().saturating_mul(BYTES_PER_INSTRUCTION))?;
        let flow = Flow::of(function);
        let flow = flow.ok_or(ImageError::Unfit("code that the compiler could not have made"))?;
        vm.charge(flow.work);
        Ok(flow)
    }

    #[inline]
    pub(super) fn flow(&mut self, vm: &mut Vm, function: &Prototype) -> ImageResult<Rc<Flow>> {
        if let Some(flow) = self.flows.get(&std::ptr::from_ref(function)) {
            return Ok(flow.clone());
        }
        let flow = Rc::new(self.examine(vm, function)?);
        self.bytes += function.code.len() * BYTES_PER_INSTRUCTION;
        self.flows.insert(function, flow.clone());
        Ok(flow)
    }

    /// Fails if `function`, or one inside it, could see the values of a function that it calls.
    pub fn check_code(&self, vm: &mut Vm, function: &Prototype) -> ImageResult<()> {
        let mut pending = vec![function];
        while let Some(function) = pending.pop() {
            self.examine(vm, function)?;
            if vm.out_of_fuel() {
                vm.check_kill()?;
            }
            pending.extend(function.children.iter().map(|child| &**child));
        }
        Ok(())
    }

    /// Must come after the last closure or thread has been built, and before any of them runs.
    pub fn finish(self, vm: &mut Vm) {
        if self.steady.is_empty() {
            return;
        }
        let assigned: HashSet<usize> = self.assigned.iter().map(|it| it.address()).collect();
        if self.steady.iter().any(|variable| assigned.contains(&variable.address())) {
            vm.heap.units.distrust_upvalues();
        }
    }
}

impl Function {
    /// A variable of a Lua function, counting from 0.
    #[inline]
    pub fn variable(self, index: usize) -> Option<Variable> {
        Some(Variable(self.0.as_closure()?.upvalues().get(index)?.get()))
    }

    /// The index of `constant` among those of a Lua function, if it is a run of packed entries.
    pub fn packed_entries_index(self, constant: Function) -> Option<usize> {
        let proto = self.0.as_closure()?.proto;
        proto.constants.iter().position(|it| it.as_function() == Some(constant))
    }
}

impl Vm {
    /// The code of the outermost function of `chunk`, which is from the file `source`. Its closures
    /// are at home in `environment`.
    pub fn load_code(
        &mut self,
        chunk: &Verified,
        source: Option<Str>,
        environment: Table,
        consents_to_saves: bool,
    ) -> Result<Code> {
        let before = self.heap.used();
        let proto = Proto::load(&mut self.heap, chunk, source)?;
        self.charge((self.heap.used() - before) / BYTES_PER_FUEL);
        proto.owns_upvalues.set(false);
        self.set_origin(proto, Some(environment), consents_to_saves);
        Ok(Code { proto, assigned_upvalues: Captures::assigned_upvalues(&proto.portable) })
    }

    /// A closure of `code`, which must be [given](Vm::give_variable) each of its variables.
    #[inline]
    pub fn blank_closure(&mut self, code: &Code, inspection: &mut Inspection) -> Result<Function> {
        let placeholder = match inspection.placeholder {
            Some(placeholder) => placeholder,
            None => *inspection.placeholder.insert(self.variable(Value::NIL)?.0),
        };
        Ok(Function(Closure::new(&mut self.heap, code.proto, |_, _| Ok(placeholder))?.into()))
    }

    /// A variable that no frame has.
    #[inline]
    pub fn variable(&mut self, value: Value) -> Result<Variable> {
        Upvalue::closed(&mut self.heap, value).map(Variable)
    }

    /// Gives a [blank closure](Vm::blank_closure) of `code` its variable at `index`.
    #[inline]
    pub fn give_variable(
        &mut self,
        (function, code): (Function, &Code),
        index: usize,
        variable: Variable,
        inspection: &mut Inspection,
    ) {
        let closure = function.0.as_closure().expect("a blank closure is a Lua function");
        closure.upvalues()[index].set(variable.0);
        if closure.header.is_watched() {
            self.heap.collector.shade_object(variable.0.0.erase());
        }
        if code.assigned_upvalues.has(index) {
            inspection.assigned.push(variable);
        }
    }

    /// Sets an upvalue of a native function that has just been made.
    #[inline]
    pub fn give_native_upvalue(&mut self, function: Function, index: usize, value: Value) {
        let closure = function.0.as_native_closure().expect("the function has upvalues");
        closure.upvalue(index).expect("it has that one").set(value);
        self.heap.collector.barrier(closure.0.erase(), value);
    }
}
