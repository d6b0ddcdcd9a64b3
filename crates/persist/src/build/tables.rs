//! Tables.

use ciranda_vm::image::Template;
use ciranda_vm::{Result, Str, Table, Value};
use foldhash::HashSet;

use super::{Blank, Builder};
use crate::limits::Limited;
use crate::wire::{invalid, table_bits};

/// The most keys that a template may have.
const MAX_TEMPLATE_KEYS: usize = 255;
const PAIRS_PER_BATCH: usize = 16;

#[derive(Default)]
pub(super) struct Tables {
    /// The keys of each template, and the VM's form of it if it has one.
    templates: Vec<(Vec<Str>, Option<Template>)>,
    /// Each table that has a metatable, with that and whether it has a finaliser.
    metatables: Vec<(Table, Table, bool)>,
    refilled: HashSet<Table>,
}

fn bad_key() -> ciranda_vm::Error {
    invalid("a table with a key that it cannot have")
}

impl Builder<'_> {
    #[inline]
    pub(super) fn table_head(&mut self) -> Result<Table> {
        let (capacity, number) = (self.input.number()?, self.input.number::<u32>()?);
        self.reserve_slots(capacity)?;
        let mut template = None;
        if let Some(index) = (number as usize).checked_sub(1) {
            if index == self.tables.templates.len() {
                self.new_template()?;
            }
            let found = self.tables.templates.get(index).map(|it| (it.0.len(), it.1));
            let keys;
            (keys, template) = found.ok_or_else(|| invalid("a reference to nothing"))?;
            self.reserve_slots(keys)?;
        }
        let table = self.vm.blank_table(capacity, template)?;
        self.blanks.push_back(Blank::Table(table, number));
        Ok(table)
    }

    #[inline(never)]
    fn new_template(&mut self) -> Result<()> {
        let count =
            Some(self.input.count()?).filter(|&it| it <= MAX_TEMPLATE_KEYS).ok_or_else(bad_key)?;
        let keys = (0..count).map(|_| self.vm.string(self.input.text()?));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        self.unpaid_values += count * count / 2;
        let template = self.vm.template(&keys);
        self.tables.templates.push((keys, template));
        Ok(())
    }

    #[inline]
    pub(super) fn table_body(&mut self, table: Table, template: u32) -> Result<()> {
        let bits = self.input.byte()?;
        let mut count = |bit: u8| if bits & bit == 0 { Ok(0) } else { self.input.count() };
        let (items, pairs) = (count(table_bits::ITEMS)?, count(table_bits::PAIRS)?);
        if bits > table_bits::ALL || items > table.array_form().0 || template != 0 && pairs > 0 {
            return Err(invalid("a table that does not fit its head"));
        }
        if bits & table_bits::METATABLE != 0 {
            let metatable = self.value()?.as_table();
            let metatable = metatable.ok_or_else(|| invalid("a metatable that is no table"))?;
            self.tables.metatables.push((table, metatable, bits & table_bits::FINALIZER != 0));
        }
        for _ in 0..items {
            let item = self.value()?;
            self.vm.append_item(table, item);
            self.check_limits_if_due()?;
        }
        table.set_measured(bits & table_bits::MEASURED != 0);
        if let Some(index) = (template as usize).checked_sub(1) {
            return self.record_values(table, index);
        }
        if pairs > 0 { self.pairs(table, pairs) } else { Ok(()) }
    }

    /// Reads some pairs before it adds them, so that their places in a large index arrive meanwhile.
    fn pairs(&mut self, table: Table, count: usize) -> Result<()> {
        self.vm.reserve_fields(table, count)?;
        let mut batch = [(Value::NIL, Value::NIL); PAIRS_PER_BATCH];
        for first in (0..count).step_by(PAIRS_PER_BATCH) {
            let batch = &mut batch[..PAIRS_PER_BATCH.min(count - first)];
            for pair in batch.iter_mut() {
                *pair = (self.value()?, self.value()?);
                self.vm.prefetch_field(table, pair.0);
            }
            for &mut (key, value) in batch {
                self.vm.charge_for_text(key);
                if !self.vm.append_field(table, key, value) && !value.is_nil() {
                    return Err(bad_key());
                }
            }
            self.check_limits_if_due()?;
        }
        Ok(())
    }

    #[inline]
    fn record_values(&mut self, table: Table, template: usize) -> Result<()> {
        let (keys, shape) = &self.tables.templates[template];
        let (count, is_shaped) = (keys.len(), shape.is_some());
        if !is_shaped {
            self.vm.reserve_fields(table, count)?;
        }
        for position in 0..count {
            let value = self.value()?;
            if is_shaped {
                self.vm.set_record_value(table, position, value);
            } else if !self.vm.append_field(
                table,
                self.tables.templates[template].0[position].into(),
                value,
            ) {
                return Err(bad_key());
            }
        }
        Ok(())
    }

    pub(super) fn refill(&mut self) -> Result<()> {
        let table = self.own_object()?.as_table().filter(|&it| self.tables.refilled.insert(it));
        let table = table.ok_or_else(|| invalid("a table that is filled too often"))?;
        self.vm.make_blank_again(table);
        self.table_body(table, 0)
    }

    /// A metatable must have its `__gc` and its `__mode` by the time that it is set.
    pub(super) fn set_metatables(&mut self) {
        for (table, metatable, has_finalizer) in std::mem::take(&mut self.tables.metatables) {
            match has_finalizer {
                true => self.vm.set_metatable(table.into(), Some(metatable)),
                false => self.vm.set_metatable_without_finalizer(table, metatable),
            }
        }
    }
}
