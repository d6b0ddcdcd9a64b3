//! The names of functions, which Lua's own values do not have.

use std::collections::{HashMap, HashSet};

use ciranda_bytecode::{Const, Constant, Instruction, Operand, Pc, Prototype, Reg};
use ciranda_vm::{Level, Vm};

use super::code::with_code;
use super::instruments::Instruments;
use super::{Code, text};
use crate::host::function::Label;

/// What each function is stored as where it is written, by chunk and then by its place there.
#[derive(Default)]
pub(super) struct Names(HashMap<Vec<u8>, HashMap<Place, String>>);

/// A function's first line, its last, and the length of its code.
type Place = (u32, u32, usize);

fn place(function: &Prototype) -> Place {
    (function.line_defined, function.last_line_defined, function.code.len())
}

impl Names {
    /// Notes the names of the functions in `parent`. A chunk that is named by its own text is left
    /// out, since a script may make any number of those.
    pub(super) fn note(&mut self, parent: Code) {
        if !parent.prototype.children.is_empty() && matches!(parent.chunk, [b'@' | b'=', ..]) {
            let names = self.0.entry(parent.chunk.to_vec()).or_default();
            names.extend(of_children(parent.prototype).map(|(child, name)| (place(child), name)));
            // Functions that look alike must not get each other's names.
            let mut seen = HashSet::new();
            for place in parent.children().map(|child| place(child.prototype)) {
                if !seen.insert(place) {
                    names.remove(&place);
                }
            }
        }
    }

    fn get(&self, code: Code) -> Option<String> {
        self.0.get(code.chunk)?.get(&place(code.prototype)).cloned()
    }
}

/// The functions that `parent` stores as soon as it has made them, each with where it does.
pub(super) fn of_children(parent: &Prototype) -> impl Iterator<Item = (&Prototype, String)> {
    (0..).zip(&parent.code).filter_map(|(position, instruction)| {
        let &Instruction::Closure { dst, child } = instruction else { return None };
        let child = &**parent.children.get(child as usize)?;
        Some((child, stored_as(parent, Pc(position), dst, child)?))
    })
}

/// The name for `child`, a closure of which the instruction at `pc` puts in `register`.
fn stored_as(parent: &Prototype, pc: Pc, register: Reg, child: &Prototype) -> Option<String> {
    use Instruction::{GetIndex, GetUpvalue, GetUpvalueField, Move};
    use Instruction::{SetIndex, SetUpvalue, SetUpvalueField};
    let constant = |key: Const| match parent.constants.get(key.0 as usize)? {
        Constant::Str(name) => Some(&**name),
        _ => None,
    };
    let (next, made) = (Pc(pc.0 + 1), Operand::Reg(register));
    if let Some(name) = parent.local_name(register, next) {
        return Some(text(name));
    }
    match *parent.code.get(next.0 as usize)? {
        SetUpvalueField { key, value, .. } if value == made => constant(key).map(text),
        SetUpvalue { upvalue, src } if src == register => parent.upvalue_name(upvalue).map(text),
        Move { dst, src } if src == register => parent.local_name(dst, next).map(text),
        SetIndex { table, key: Operand::Const(key), value } if value == made => {
            let loaded = || match *parent.code.get(pc.0.checked_sub(1)? as usize)? {
                GetUpvalue { dst, upvalue } if dst == table => parent.upvalue_name(upvalue),
                GetUpvalueField { dst, key, .. } if dst == table => constant(key),
                GetIndex { dst, key: Operand::Const(key), .. } if dst == table => constant(key),
                _ => None,
            };
            let is_method =
                child.parameters > 0 && child.local_name(Reg(0), Pc(0)) == Some(b"self");
            let (field, mark) = (text(constant(key)?), if is_method { ':' } else { '.' });
            Some(match parent.local_name(table, pc).or_else(loaded) {
                Some(table) => format!("{}{mark}{field}", text(table)),
                None => field,
            })
        }
        _ => None,
    }
}

/// The best name for the function that runs at `level`.
pub(super) fn of_call(vm: &Vm, level: Level) -> Option<String> {
    let function = level.function();
    let called = || level.name().filter(|it| it.kind != "hook").map(|it| text(&it.name));
    let exported = || vm.library_name(function).as_deref().map(text);
    if let Some(native) = function.native() {
        let own = || match native.name() {
            "?" => None,
            "wrapped" => Some("coroutine.wrap".to_owned()),
            name => Some(name.to_owned()),
        };
        let labelled = Label::read(function, |label| label.name.to_string());
        return labelled.or_else(exported).or_else(own).or_else(called);
    }
    let written = with_code(function, |code| match code.first_line() {
        0 => Some("main chunk".to_owned()),
        _ => Instruments::find(vm)?.names.borrow().get(code),
    });
    written.flatten().or_else(called).or_else(exported)
}
