//! The parts that only the save of a whole state has. They change what exists already.

use ciranda_scheduler::saved;
use ciranda_stdlib::{RandomState, set_random_state};
use ciranda_vm::image::KeyId;
use ciranda_vm::{Function, Result, Table, Value, Vm};
use foldhash::HashSet;

use super::Builder;
use crate::SaveKind;
use crate::limits::Limited;
use crate::wire::{invalid, part};

#[derive(Default)]
pub(super) struct State {
    contents: Vec<Contents>,
    /// A value of each type that has no metatables of its own, and the type's metatable.
    type_metatables: Vec<(Value, Option<Table>)>,
    /// `math.random`, and its state.
    random: Option<(Function, RandomState)>,
    clock: Option<u64>,
}

struct Contents {
    table: Table,
    metatable: Option<Table>,
    pairs: Vec<(Value, Value)>,
}

impl State {
    pub fn values(&self) -> usize {
        // The pairs are held once here, and will be again in their tables.
        self.contents.iter().map(|contents| 6 * contents.pairs.len()).sum()
    }
}

/// The most tables whose contents a save may replace.
const MAX_CONTENTS: usize = 64;

/// Whether `value` is a function of the host's, which a state keeps if a save does not mention it.
fn is_host_function(vm: &Vm, value: Value) -> bool {
    value
        .as_function()
        .and_then(Function::native)
        .is_some_and(|it| vm.natives().name_of(it).is_none())
}

impl Builder<'_> {
    pub(super) fn state_part(&mut self, kind: u8) -> Result<()> {
        match kind {
            _ if self.setting.kind != Some(SaveKind::State) => {}
            part::CONTENTS => return self.contents(),
            // An isolated environment shares these with all the others.
            part::TYPE_METATABLE | part::RANDOM | part::CLOCK
                if self.setting.home != self.vm.globals() =>
            {
                return Err(invalid("a change to something that is not its own"));
            }
            part::TYPE_METATABLE => {
                let (sample, metatable) = (self.value()?, self.value()?.as_table());
                if sample.as_table().is_some() || sample.as_userdata().is_some() {
                    return Err(invalid("a change to something that is not its own"));
                } else if !self.setting.has_debug {
                    return Err(crate::names::missing(
                        "the debug library, for the metatable of a type",
                    ));
                }
                self.state.type_metatables.push((sample, metatable));
                return Ok(());
            }
            part::RANDOM => {
                self.state.random = self.value()?.as_function().zip(Some(self.input.array()?));
                return Ok(());
            }
            part::CLOCK => {
                self.state.clock = Some(self.input.unsigned()?);
                return Ok(());
            }
            _ => {}
        }
        Err(invalid("a part of an unknown kind"))
    }

    fn contents(&mut self) -> Result<()> {
        let (table, metatable) = (self.value()?.as_table(), self.value()?.as_table());
        // A script could not have changed these.
        let is_open = |&table: &Table| {
            let is_locked =
                table.metatable().is_some_and(|it| crate::walk::is_protected(self.vm, it));
            self.vm.behind_view(table).is_none() && (self.setting.has_debug || !is_locked)
        };
        let table = table.filter(is_open).filter(|_| self.state.contents.len() < MAX_CONTENTS);
        let table = table.ok_or_else(|| invalid("a change to a table that is protected here"))?;
        let count = self.input.count()?;
        self.vm.check_room(count * size_of::<(Value, Value)>())?;
        let mut pairs = Vec::new();
        for _ in 0..count {
            let (key, value) = (self.value()?, self.value()?);
            if key.is_nil() || key.as_float().is_some_and(f64::is_nan) {
                return Err(invalid("a table with a key that it cannot have"));
            }
            pairs.push((key, value));
            self.check_limits_if_due()?;
        }
        self.state.contents.push(Contents { table, metatable, pairs });
        Ok(())
    }

    pub(super) fn replace_state(&mut self) -> Result<()> {
        let (vm, state) = (&mut *self.vm, std::mem::take(&mut self.state));
        // The room for this has been checked, and it must not stop half-way.
        let limit = vm.memory_limit();
        if !state.contents.is_empty() {
            vm.set_memory_limit(None);
            let outcome = state.contents.into_iter().try_for_each(|it| replace_contents(vm, it));
            vm.set_memory_limit(limit);
            outcome?;
        }
        state.type_metatables.into_iter().for_each(|(sample, it)| vm.set_metatable(sample, it));
        state.random.inspect(|&(function, state)| set_random_state(function, state));
        state.clock.inspect(|&now| saved::set_clock(vm, now));
        Ok(())
    }
}

fn replace_contents(vm: &mut Vm, Contents { table, metatable, pairs }: Contents) -> Result<()> {
    let keys: HashSet<KeyId> = pairs.iter().map(|pair| KeyId::of(pair.0)).collect();
    let is_gone =
        |&(key, value): &_| !keys.contains(&KeyId::of(key)) && !is_host_function(vm, value);
    let gone: Vec<_> = vm.pairs(table).filter(is_gone).map(|(key, _)| (key, Value::NIL)).collect();
    gone.into_iter().chain(pairs).try_for_each(|(key, value)| vm.raw_set(table, key, value))?;
    vm.set_metatable(table.into(), metatable);
    Ok(())
}
