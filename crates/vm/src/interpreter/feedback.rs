//! What an instruction has seen of its values. Its handler is chosen from this alone.

use ciranda_bytecode::{Instruction, Operand, Reg, UpvalueIndex};

use crate::object::{Frame, FrameFlags};
use crate::table::{KeyOrigin, ShapeId};
use crate::value::Tag;
use crate::{Builtin, Event, Str, Value, Vm};

/// After this many misses, an instruction gets a handler that takes any values.
const MOST_MISSES: u8 = 4;

/// The values that an instruction met when it last chose its handler.
#[derive(Clone, Copy, Debug)]
pub struct Feedback {
    /// The types of its operands, of its object and key, or of its function.
    pub types: [Tag; 2],
    /// What it has reached or called.
    pub target: Target,
    /// How often its handler has met values that it was not chosen for.
    pub(crate) misses: u8,
}

/// The field that an instruction reached, or the kind of function that it called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Nothing that a handler can make use of.
    Unknown,
    /// A field at this many bytes into the fields of any table with the shape.
    Shaped(ShapeId, u16),
    /// A field at this position in any dictionary that has the name there.
    Entry(u16),
    /// A field that a shaped table lacks, and leaves to its metatable.
    Inherited,
    /// A new field, which takes a table from the first shape to the second.
    NewField(ShapeId, ShapeId),
    /// A new table of the shape, with slots for so many fields and items in its own block.
    Layout(ShapeId, u8, u8),
    /// A Lua function with a fixed number of parameters.
    Lua,
    /// A Lua function that takes `...`.
    VarargLua,
    /// A native function with no upvalues.
    Native(Builtin),
    /// `coroutine.yield`, in a coroutine that Rust has resumed.
    YieldToHost,
    /// A native function with upvalues.
    NativeClosure(Builtin),
    /// A value that is called but is no function.
    Object,
}

impl Feedback {
    /// The feedback of an instruction that has not run.
    pub(super) const NONE: Feedback =
        Feedback { types: [Tag::Nil; 2], target: Target::Unknown, misses: 0 };

    /// Whether the values vary, so that the handler must be one that never misses.
    pub fn is_varied(self) -> bool {
        self.misses >= MOST_MISSES
    }

    /// Whether the instruction may well see the very same objects from now on.
    fn is_steady(self) -> bool {
        self.misses < MOST_MISSES / 2
    }

    /// Takes in the values with which `frame` is about to run `instruction`.
    pub(super) fn observe(self, vm: &mut Vm, frame: Frame, instruction: Instruction) -> Feedback {
        use Instruction::*;
        let [first, second] = inputs(frame, instruction);
        let name = second.as_short_str();
        let target = match (instruction, name) {
            (Call { .. } | TailCall { .. } | ForInCall { .. }, _) => callee(vm, first),
            (
                GetUpvalueField { .. } | GetMethod { .. } | GetIndex { key: Operand::Const(_), .. },
                Some(name),
            ) => self.field(vm, first, name).or_else(|| inherited(vm, first, name)).into(),
            (SetUpvalueField { .. } | SetIndex { key: Operand::Const(_), .. }, Some(name)) => {
                self.field(vm, first, name).or_else(|| self.new_field(vm, first, name)).into()
            }
            _ => Target::Unknown,
        };
        Feedback { types: [first.tag(), second.tag()], target, ..self }
    }

    /// Where `object` has or had the field `name`, unless the instruction sees too many layouts.
    fn field(self, vm: &mut Vm, object: Value, name: Str) -> Option<Target> {
        let table = object.as_table().filter(|_| !self.is_varied())?;
        let slot = table.find_field(&vm.heap, name)?;
        let bytes = u16::try_from(slot.as_ptr().addr() - table.fields.get().as_ptr().addr());
        let Some(dictionary) = table.dictionary() else {
            return Some(Target::Shaped(table.shape.get(), bytes.ok()?));
        };
        if let Ok(bytes) = bytes
            && self.is_steady()
            && let Some(shape) = table.private_shape(&mut vm.heap)
        {
            return Some(Target::Shaped(shape, bytes));
        }
        Some(Target::Entry(dictionary.position_of_name(name)?.try_into().ok()?))
    }

    fn new_field(self, vm: &mut Vm, object: Value, name: Str) -> Option<Target> {
        let table =
            object.as_table().filter(|table| !self.is_varied() && !table.is_dictionary())?;
        if table.is_guarded() || vm.metamethod(object, Event::NewIndex).is_some() {
            return None;
        }
        let old = table.shape.get();
        Some(Target::NewField(old, vm.heap.extend_shape(old, name, KeyOrigin::Literal)?))
    }
}

impl From<Option<Target>> for Target {
    fn from(target: Option<Target>) -> Target {
        target.unwrap_or(Target::Unknown)
    }
}

fn inherited(vm: &Vm, object: Value, name: Str) -> Option<Target> {
    let table = object.as_table().filter(|it| it.metatable().is_some() && !it.is_dictionary())?;
    table.find_field(&vm.heap, name).is_none().then_some(Target::Inherited)
}

fn callee(vm: &Vm, value: Value) -> Target {
    if let Some(closure) = value.as_closure() {
        return if closure.proto.portable.is_vararg { Target::VarargLua } else { Target::Lua };
    }
    match (value.as_native(), value.as_native_closure()) {
        (Some(native), _) if native.builtin == Builtin::Yield && is_resumed_by_host(vm) => {
            Target::YieldToHost
        }
        (Some(native), _) => Target::Native(native.builtin),
        (_, Some(closure)) => Target::NativeClosure(closure.native.builtin),
        _ => Target::Object,
    }
}

fn is_resumed_by_host(vm: &Vm) -> bool {
    let resumer = vm.thread.chain().nth(1);
    resumer.and_then(|it| it.frames().next()).is_some_and(|frame| frame.has(FrameFlags::BOUNDARY))
}

/// The two values on which the meaning of `instruction` depends most: its operands, its object and
/// key, or its function. Where it has fewer, the rest are nil.
pub(crate) fn inputs(frame: Frame, instruction: Instruction) -> [Value; 2] {
    use Instruction::*;
    let register = |register: Reg| frame.register(register).get();
    let upvalue = |index: UpvalueIndex| frame.closure().upvalue(index.0.into()).get();
    match instruction {
        GetUpvalueField { upvalue: index, key, .. }
        | SetUpvalueField { upvalue: index, key, .. } => [upvalue(index), frame.constant(key)],
        GetIndex { table, key, .. } | SetIndex { table, key, .. } => {
            [register(table), frame.read(key)]
        }
        GetMethod { object, key, .. } => [register(object), frame.constant(key)],
        Arith { lhs, rhs, .. } | Compare { lhs, rhs, .. } | JumpCompare { lhs, rhs, .. } => {
            [frame.read(lhs), frame.read(rhs)]
        }
        Concat { first, .. } | ForPrepare { state: first, .. } | ForInCall { state: first, .. } => {
            [register(first), frame.register(first).add(1).get()]
        }
        Unary { src: only, .. }
        | JumpIf { value: only, .. }
        | Call { function: only, .. }
        | TailCall { function: only, .. }
        | ToBeClosed { variable: only }
        | ForLoop { state: only, .. } => [register(only), Value::NIL],
        _ => [Value::NIL; 2],
    }
}
