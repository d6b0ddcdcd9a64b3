//! Finds the state that modules keep in their locals.
//!
//! A module goes by name, but a function in a save has copies of its upvalues. If one of those is a
//! local that the module changes, the restored function and the module would each go on with their own.

use ciranda_bytecode::{Capture, Instruction, Pc, Prototype, Reg};
use ciranda_vm::image::Variable;
use ciranda_vm::tier::{Captures, Registers};
use ciranda_vm::{Function, Str, Value, Vm};
use foldhash::{HashMap, HashSet};

use super::naming::{is_class, is_saved};
use super::shown;
use crate::walk::identity;

/// The library's functions that change a table which they are given.
const CHANGERS: [&[u8]; 5] = [b"insert", b"remove", b"move", b"sort", b"rawset"];

/// A function of a module, and the index of one of its upvalues.
#[derive(Clone, Copy)]
struct User {
    module: Str,
    function: Function,
    index: usize,
}

/// The variables that the functions of modules have.
#[derive(Default)]
pub(super) struct Locals {
    users: HashMap<usize, Vec<User>>,
}

impl Locals {
    /// `fixtures` are the modules that are functions and the fields that go by name, each with the
    /// name of its module.
    pub fn of(vm: &mut Vm, mut fixtures: Vec<(Str, Value)>) -> Self {
        let (mut locals, mut seen, mut work) = (Self::default(), HashSet::default(), 0);
        while let Some((module, value)) = fixtures.pop() {
            work += 1;
            if !identity(value).is_some_and(|address| seen.insert(address)) {
                continue;
            }
            if let Some(class) = value.as_table().filter(|&table| is_class(vm, table)) {
                let fields = vm.pairs(class).inspect(|_| work += 1);
                let methods = fields.filter(|it| it.1.as_function().is_some());
                fixtures.extend(methods.map(|it| (module, it.1)));
            }
            let Some(function) = value.as_function() else { continue };
            for (index, variable) in (0..).map_while(|it| function.variable(it)).enumerate() {
                let users = locals.users.entry(variable.address()).or_default();
                users.push(User { module, function, index });
                // A callback that the module has been given is no part of it.
                let held = variable.get();
                if held.as_function().is_none_or(|it| it.source() == function.source()) {
                    fixtures.push((module, held));
                }
            }
        }
        vm.charge(work);
        locals
    }

    /// Whether a module has `variable`.
    #[inline]
    pub fn has(&self, variable: Variable) -> bool {
        self.users.contains_key(&variable.address())
    }

    /// What to call `variable`, if a module changes it, or its value unless that `is_named`.
    pub fn state_in(&self, vm: &mut Vm, variable: Variable, is_named: bool) -> Option<String> {
        let (users, value) = (self.users.get(&variable.address())?, variable.get());
        let table = value.as_table().filter(|_| !is_named);
        let is_object = table.is_some_and(|it| it.metatable().is_some() && !is_class(vm, it));
        let changes_itself = !is_named && (value.as_thread().is_some() || is_saved(vm, value));
        let mut work = 0;
        let user = users.iter().find(|User { function, index, .. }| {
            function.prototype().is_some_and(|code| {
                work += code.code.len();
                changes_itself
                    || Captures::assigned_upvalues(code).has(*index)
                    || table.is_some()
                        && changes_table(code, *index, is_object, &changers_in(*function))
            })
        });
        vm.charge(work / 16);
        let User { module, function, index } = *user?;
        let (name, module) = (shown(&function.upvalue(index)?.0), shown(module.as_bytes()));
        Some(format!(
            "a copy of the local '{name}', which the module '{module}' may change: \
             make it a field of the module"
        ))
    }
}

/// The names under which `function` may call one of [`CHANGERS`].
fn changers_in(function: Function) -> Vec<Vec<u8>> {
    let is_changer = |value: Value| {
        let native = value.as_function().and_then(Function::native);
        native.is_some_and(|native| CHANGERS.contains(&native.name().as_bytes()))
    };
    let upvalues = (0..).map_while(|index| function.upvalue(index));
    let aliases = upvalues.filter(|it| is_changer(it.1)).map(|it| it.0);
    aliases.chain(CHANGERS.map(Vec::from)).collect()
}

/// Whether `code`, or a function inside it, stores into the table in an upvalue or into one that it
/// has got from there. A call of a method counts too, if the table `is_object`.
///
/// It reads the code in order and follows no call, so it finds only what is plain to see.
fn changes_table(code: &Prototype, index: usize, is_object: bool, changers: &[Vec<u8>]) -> bool {
    use Instruction::*;
    // The registers that hold the table or a part of it.
    let mut parts = Registers::NONE;
    let mut at_targets = HashMap::<u32, Registers>::default();
    for (pc, &instruction) in code.code.iter().enumerate() {
        parts |= at_targets.remove(&(pc as u32)).unwrap_or_default();
        let holds = |register: Reg| parts.has(register.0.into());
        let (changes, gives_part) = match instruction {
            GetUpvalue { upvalue, .. } | GetUpvalueField { upvalue, .. } => {
                (false, usize::from(upvalue.0) == index)
            }
            Move { src: from, .. } | GetIndex { table: from, .. } => (false, holds(from)),
            SetUpvalueField { upvalue, .. } => (usize::from(upvalue.0) == index, false),
            SetIndex { table, .. } => (holds(table), false),
            GetMethod { object, .. } => (is_object && holds(object), false),
            Call { function, .. } | TailCall { function, .. } => {
                let is_given = parts.has(usize::from(function.0) + 1);
                let callee = is_given.then(|| code.describe_callee(Pc(pc as u32))).flatten();
                (
                    callee.is_some_and(|it| changers.iter().any(|name| name[..] == it.name[..])),
                    false,
                )
            }
            _ => (false, false),
        };
        if changes {
            return true;
        }
        let written = Registers::written_by(instruction);
        parts = if gives_part { parts | written } else { parts - written };
        if let Some(target) = instruction.jump_target() {
            *at_targets.entry(target.0).or_default() |= parts;
        }
    }
    code.children.iter().any(|child| {
        let is_it = |it: &Capture| matches!(it, Capture::Upvalue(it) if usize::from(it.0) == index);
        child
            .captures
            .iter()
            .position(is_it)
            .is_some_and(|it| changes_table(child, it, is_object, changers))
    })
}
