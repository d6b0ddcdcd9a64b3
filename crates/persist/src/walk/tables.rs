//! Tables. Some are written a second time at the end, when it is known what else the graph holds:
//!
//! - A weak table, with the entries that the graph keeps alive.
//! - One with a deleted key that a frame or a closure still holds, so that `next` can go on from it.
//! - One with a protected metatable, if the script may read only what it can reach another way.

use ciranda_vm::image::{Field, KeyId, Template};
use ciranda_vm::{Event, Result, Table, Value, Vm};
use foldhash::HashMap;

use super::{Body, Head, Met, Origin, Rights, Walker, identity};
use crate::wire::{part, table_bits, tag};

#[derive(Default)]
pub(super) struct Tables {
    templates: HashMap<Template, u32>,
    /// The last of them to be used, with its number.
    last_template: Option<(Template, u32)>,
    /// The tables that will be written again, by their index among the objects met.
    incomplete: Vec<u32>,
    /// Those that have deleted keys.
    with_gaps: Vec<u32>,
    /// The values in frames and variables.
    pub held: Vec<Value>,
    /// By the address of the weak half of an entry, the other half, which lives if that does.
    dormant: HashMap<usize, Vec<(Value, Origin)>>,
    /// A buffer for the values of a record.
    record: Vec<Value>,
}

impl Tables {
    pub fn bytes(&self) -> usize {
        (self.held.len() + 6 * self.dormant.len()) * size_of::<Value>()
    }

    /// Hears that the object at `address` is in the graph.
    #[inline]
    pub fn wake_entries(&mut self, address: usize, kept: &mut Vec<(Value, Origin)>) {
        if !self.dormant.is_empty() {
            kept.extend(self.dormant.remove(&address).unwrap_or_default());
        }
    }
}

/// Whether the keys of `table` are weak, and whether its values are.
#[inline]
fn weakness(vm: &Vm, table: Table) -> (bool, bool) {
    let mode = vm.metamethod(table.into(), Event::Mode).and_then(Value::as_str);
    mode.map_or((false, false), |mode| {
        (mode.as_bytes().contains(&b'k'), mode.as_bytes().contains(&b'v'))
    })
}

pub(crate) fn is_protected(vm: &Vm, metatable: Table) -> bool {
    !vm.raw_get_field(metatable, "__metatable").is_nil()
}

impl Walker<'_> {
    #[inline]
    pub(super) fn table_head(&mut self, table: Table) -> Head {
        let mut is_weak = false;
        if table.metatable().is_some() {
            if self.vm.behind_view(table).is_some() {
                return Ok(Err("a read-only table".into()));
            }
            is_weak = weakness(self.vm, table) != (false, false);
        }
        let (capacity, _) = table.array_form();
        self.out.byte(tag::TABLE);
        self.out.count(capacity);
        self.reserved_slots += capacity;
        // The names of deleted fields keep their places, but no script could list them.
        let hides =
            |values: &[Value]| self.rights == Rights::Script && values.iter().any(|it| it.is_nil());
        let Some(record) = self.vm.record(&table).filter(|it| !is_weak && !hides(it.values)) else {
            self.out.count(0);
            return Ok(Ok(if is_weak { Body::WeakTable } else { Body::Table }));
        };
        self.reserved_slots += record.keys.len();
        let (template, next) = (record.template, self.tables.templates.len() as u32 + 1);
        let (number, is_new) = match self.tables.last_template {
            Some((last, number)) if last == template => (number, false),
            _ => {
                let number = *self.tables.templates.entry(template).or_insert(next);
                (number, number == next)
            }
        };
        self.tables.last_template = Some((template, number));
        self.out.unsigned(number.into());
        if is_new {
            self.out.count(record.keys.len());
            record.keys.iter().for_each(|key| self.out.text(key.as_bytes()));
        }
        Ok(Ok(Body::Record))
    }

    #[inline]
    pub(super) fn table_body(&mut self, table: Table, body: Body) -> Result<()> {
        let index = self.written as u32 - 1;
        let mut metatable = table.metatable();
        if let Some(hidden) = metatable.filter(|_| self.rights == Rights::Script)
            && !self.is_present(hidden.into())?
            && is_protected(self.vm, hidden)
        {
            metatable = None;
        }
        if body == Body::WeakTable || metatable != table.metatable() {
            self.tables.incomplete.push(index);
        }
        if body == Body::WeakTable {
            self.out.byte(0);
            self.kept.extend(metatable.map(|metatable| (metatable.into(), self.origin)));
            return self.note_weak_entries(table);
        }

        let (mut live, mut places) = (0, 0);
        while let Some(field) = self.vm.field_at(table, places).filter(|_| body == Body::Table) {
            (live, places) = (live + usize::from(matches!(field, Field::Live(..))), places + 1);
        }
        if live < places {
            self.unpaid_values += places - live;
            self.tables.with_gaps.push(index);
        }
        self.table_start(table, table.items().len(), live, metatable)?;
        self.values(table.items())?;
        if body == Body::Record {
            let mut values = std::mem::take(&mut self.tables.record);
            values.clear();
            values.extend_from_slice(self.vm.record(&table).map_or(&[], |record| record.values));
            values.iter().try_for_each(|&value| self.value(value))?;
            self.tables.record = values;
        }
        for position in 0..places {
            if let Some(Field::Live(key, value)) = self.vm.field_at(table, position) {
                self.values(&[key, value])?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn table_start(
        &mut self,
        table: Table,
        items: usize,
        pairs: usize,
        metatable: Option<Table>,
    ) -> Result<()> {
        let bit = |bit: u8, is_set: bool| if is_set { bit } else { 0 };
        self.out.byte(
            bit(table_bits::ITEMS, items > 0)
                | bit(table_bits::PAIRS, pairs > 0)
                | bit(table_bits::METATABLE, metatable.is_some())
                | bit(table_bits::FINALIZER, metatable.is_some() && table.has_finalizer())
                | bit(table_bits::MEASURED, table.array_form().1),
        );
        [items, pairs]
            .into_iter()
            .filter(|&count| count > 0)
            .for_each(|count| self.out.count(count));
        metatable.map_or(Ok(()), |metatable| self.object(metatable.into()))
    }

    #[cold]
    fn note_weak_entries(&mut self, table: Table) -> Result<()> {
        let weakness = weakness(self.vm, table);
        for (key, value) in self.vm.pairs(table).collect::<Vec<_>>() {
            self.unpaid_values += 2;
            let (weak, strong) = match weakness {
                (true, false) => (key, value),
                (false, true) => (value, key),
                _ => continue,
            };
            match identity(weak) {
                _ if strong.address().is_none() => {}
                Some(address) if !self.is_present(weak)? => {
                    self.tables.dormant.entry(address).or_default().push((strong, self.origin));
                }
                _ => self.kept.push((strong, self.origin)),
            }
        }
        Ok(())
    }

    pub(super) fn refill_tables(&mut self) -> Result<()> {
        let mut tables = std::mem::take(&mut self.tables.incomplete);
        if tables.is_empty() && self.tables.with_gaps.is_empty() {
            return Ok(());
        }
        let held = std::mem::take(&mut self.tables.held);
        self.check_room(held.len() * 4 * size_of::<Value>())?;
        let held: HashMap<KeyId, Value> = held.into_iter().map(|it| (KeyId::of(it), it)).collect();
        for &index in self.tables.with_gaps.iter().filter(|_| !held.is_empty()) {
            let table = self.met[index as usize].value.as_table().expect("a table was met there");
            let mut fields = (0..).map_while(|position| self.vm.field_at(table, position));
            if fields.any(|field| matches!(field, Field::Deleted(key) if held.contains_key(&key))) {
                tables.push(index);
            }
        }
        tables.sort_unstable();
        tables.dedup();
        tables.into_iter().try_for_each(|index| self.refill(index, &held))
    }

    fn refill(&mut self, index: u32, held: &HashMap<KeyId, Value>) -> Result<()> {
        let value = self.met[index as usize].value;
        let table = value.as_table().expect("a table was met there");
        self.origin = Origin::In(index);
        if let Some(metatable) = table.metatable().map(Value::from)
            && let (false, Some(address)) = (self.is_present(metatable)?, metatable.address())
        {
            let number = self.outside.last_resort(self.vm, metatable)?;
            let number = number.ok_or_else(|| self.refuse(metatable, "a protected metatable"))?;
            self.numbers.insert(address, number | super::OUTSIDE);
        }
        let mut items = table.items().to_vec();
        for item in &mut items {
            *item = if self.is_present(*item)? { *item } else { Value::NIL };
        }
        let mut pairs = Vec::new();
        for position in 0.. {
            let deleted = match self.vm.field_at(table, position) {
                Some(Field::Live(key, value))
                    if self.is_present(key)? && self.is_present(value)? =>
                {
                    pairs.extend([key, value]);
                    continue;
                }
                Some(Field::Live(key, _)) => held.get(&KeyId::of(key)),
                // A key that was collected may have been added again since, in another place.
                Some(Field::Deleted(key)) => {
                    held.get(&key).filter(|&&it| self.vm.raw_get(table, it).is_nil())
                }
                None => break,
            };
            pairs.extend(deleted.into_iter().flat_map(|&key| [key, Value::NIL]));
        }
        self.out.byte(part::REFILL);
        self.value(value)?;
        self.table_start(table, items.len(), pairs.len() / 2, table.metatable())?;
        self.values(&items)?;
        self.values(&pairs)
    }

    /// Writes what a table that stays outside the graph holds. The root `index` stands for it.
    pub(crate) fn contents(&mut self, index: usize, table: Table) -> Result<()> {
        let pairs: Vec<Value> = self.vm.pairs(table).flat_map(<[Value; 2]>::from).collect();
        self.origin = Origin::In(self.met.len() as u32);
        self.met.push(Met {
            value: table.into(),
            origin: Origin::Root(index as u32),
            body: Body::None,
        });
        self.out.byte(part::CONTENTS);
        self.values(&[table.into(), table.metatable().into()])?;
        self.out.count(pairs.len() / 2);
        self.values(&pairs)?;
        self.write_bodies()
    }
}
