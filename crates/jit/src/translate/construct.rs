//! Making tables and strings.

use std::ops::Range;

use ciranda_bytecode::{Count, Reg};
use ciranda_vm::Event;
use ciranda_vm::tier::{ExitKind, Helper, Met, Tag, Types, layout};

use super::calls::{MANY_VALUES, Wanted};
use crate::build::{Builder, Chance, Ended, Object, Open, Value};
use crate::ir::{Node, Op};

impl Builder<'_, '_> {
    pub(super) fn new_table(
        &mut self,
        dst: Reg,
        items: u32,
        fields: u32,
        template: Option<u32>,
    ) -> Option<Ended> {
        let Some(layout) = self.proto().table_layout(self.pc()) else {
            let shape = self.vm.template_shape(self.proto(), template);
            self.vm.uses_shape(shape);
            let inputs = [items.into(), fields.into(), shape.into()].map(|word| self.word(word));
            let (table, exit) =
                (self.act(Op::Change(Helper::NewTable), &inputs), self.exit(ExitKind::Planned));
            self.act(Op::Succeeded(exit), &[table]);
            let table = self.typed(Tag::Table, table);
            return self.give(dst, table);
        };
        self.limit_unmade(layout::MOST_TABLE_BYTES)?;
        self.vm.uses_shape(layout.shape);
        self.gains(2.0);
        let nil = self.nil();
        let fields = vec![nil; self.vm.key_count(layout.shape)];
        let table = self.add_object(
            Tag::Table,
            Object::Table { layout, metatable: nil, fields, items: Vec::new() },
            0,
        );
        self.give(dst, table)
    }

    pub(super) fn set_list(&mut self, table: Reg, count: Count, offset: u32) -> Option<Ended> {
        let slot = self.slot_of(table);
        let Some(count) = self.count_values(slot + 1, count)? else {
            return self.set_open_list(slot, offset);
        };
        let (table, slots) = (self.get(slot), slot + 1..slot + 1 + count);
        if let Some(number) = self.unmade(table)
            && let Object::Table { mut layout, metatable, fields, mut items } =
                self.object(number).clone()
            && items.len() == offset as usize
            && layout::fits_one_block(layout.fields, (offset + count).min(u8::MAX.into()) as u8)
        {
            layout.items = layout.items.max((offset + count) as u8);
            items.extend(slots.map(|slot| self.get(slot)));
            *self.object_mut(number) = Object::Table { layout, metatable, fields, items };
            return self.go_on();
        }
        let count = self.word(count.into());
        self.store_list(slot..slots.end, offset, count)
    }

    /// Stores items that end with the results of a call, whose number varies.
    fn set_open_list(&mut self, slot: u32, offset: u32) -> Option<Ended> {
        let Open::Counted(start, results) = self.state.open else { return self.interpret() };
        let count = self.offset(results, i64::from(start) - i64::from(slot + 1));
        let is_free = self.with(Op::Below, count, MANY_VALUES.into());
        self.unless(is_free, Chance::Unlikely, Self::interpret)?;
        self.store_list(slot..start + MANY_VALUES, offset, count)
    }

    /// Has a helper store `count` items in a table. Those and the table are within `slots`.
    fn store_list(&mut self, slots: Range<u32>, offset: u32, count: Node) -> Option<Ended> {
        let slot = slots.start;
        self.write_slots(slots);
        self.snapshot_at(self.pc());
        let table = self.get(slot);
        let table = self.expect(table, Types::TABLE)?;
        let inputs = [table, self.word(offset.into()), self.slot_address(slot + 1), count];
        self.change(Helper::SetList, &inputs, &Self::REARRANGED)
    }

    pub(super) fn concat(&mut self, first: Reg, count: u8) -> Option<Ended> {
        let slot = self.slot_of(first);
        if self.seen.has(Met::HANDLER) {
            let operands = [self.get(slot), self.get(slot + 1)];
            return if count == 2 {
                self.overloaded(Event::Concat, operands, Wanted::Store(first))
            } else {
                self.interpret()
            };
        }
        self.write_slots(slot..slot + u32::from(count));
        self.pay_fuel();
        self.snapshot_at(self.pc());
        let (inputs, exit) =
            ([self.slot_address(slot), self.word(count.into())], self.exit(ExitKind::Guard));
        let tag = self.run_helper(Helper::Concat, &inputs);
        let joined = Value { tag, bits: self.act(Op::Payload, &[tag]) };
        let is_joined = self.act(Op::HasType(Types::STRING), &[tag]);
        self.act(Op::Succeeded(exit), &[is_joined]);
        self.limit_tag(tag, Types::STRING);
        self.gains(-1.0);
        self.drop_slots(slot);
        self.set(slot, joined);
        self.check_fuel_before_next();
        self.go_on()
    }

    /// Lets the driver run before the next instruction, if a helper has ended the slice.
    pub(super) fn check_fuel_before_next(&mut self) {
        self.take_snapshot(ciranda_bytecode::Pc(self.pc().0 + 1));
        self.check_fuel();
    }
}
