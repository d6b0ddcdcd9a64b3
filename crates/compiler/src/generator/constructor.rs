//! Table constructors.

use ciranda_bytecode::entries::ITEMS_PER_FLUSH;
use ciranda_bytecode::{Const, Count, Instruction, Operand, Reg};

use super::Generator;
use crate::tree::{ExprId, ExprKind};

/// A constructor with more distinct string keys than this is building a map, and has no template.
const MAX_TEMPLATE_KEYS: usize = 64;

impl Generator<'_, '_> {
    pub(super) fn constructor(&mut self, id: ExprId, dst: Reg) {
        let table = Reg(self.free);
        let mut next = self.new_table(id);
        let mut stored = 0;
        while let Some(entry) = next
            && self.proceed()
        {
            next = self.expr(entry).next;
            let mut is_open = false;
            if let ExprKind::Pair { key, value } = self.expr(entry).kind {
                let free = self.free;
                let key = self.operand(key);
                let value = self.operand(value);
                self.emit_pair(entry, table, key, value);
                self.free = free;
            } else if matches!(self.expr(entry).kind, ExprKind::Packed { .. }) {
                self.packed_entries(entry, table, &mut stored);
            } else if next.is_none() {
                is_open = self.push_all(Some(entry));
            } else {
                self.push(entry);
            }
            self.flush_items(entry, table, is_open, &mut stored);
        }
        self.deliver(id, table, dst);
    }

    /// Pushes the empty table, and gives the first entry.
    fn new_table(&mut self, id: ExprId) -> Option<ExprId> {
        let expr = self.expr(id);
        let ExprKind::Table { entries, items, fields } = expr.kind else {
            unreachable!("not a constructor")
        };
        let template = if fields == 0 { None } else { self.template(entries) };
        let dst = self.reserve_for(id, 1);
        self.emit(Instruction::NewTable { dst, items, fields, template }, expr.line);
        entries
    }

    #[inline(never)]
    fn template(&mut self, entries: Option<ExprId>) -> Option<u32> {
        let mut keys = [Const(0); MAX_TEMPLATE_KEYS];
        let mut count = 0;
        // The keys of a template come first in the table, so they must not follow packed ones.
        let tree = self.tree;
        for entry in
            tree.list(entries).take_while(|&it| !matches!(tree[it].kind, ExprKind::Packed { .. }))
        {
            if let ExprKind::Pair { key, .. } = self.expr(entry).kind
                && let Some(key) = self.string_constant(key)
                && !keys[..count].contains(&key)
            {
                *keys.get_mut(count)? = key;
                count += 1;
            }
        }
        (count > 0).then(|| self.work.constants.add_template(&keys[..count]))
    }

    fn emit_pair(&mut self, pair: ExprId, table: Reg, key: Operand, value: Operand) {
        self.emit(Instruction::SetIndex { table, key, value }, self.expr(pair).line);
    }

    /// Stores the waiting list items, and then calls the constant that stores a packed run.
    #[inline(never)]
    fn packed_entries(&mut self, entry: ExprId, table: Reg, stored: &mut u32) {
        let (kind, line) = (self.expr(entry).kind, self.expr(entry).line);
        let ExprKind::Packed { index, items } = kind else { unreachable!("not a packed run") };
        let count = self.count_from(table.0 + 1, false);
        if count != Count::Fixed(0) {
            self.emit(Instruction::SetList { table, count, offset: *stored }, line);
        }
        let entries = self.tree.packed(index);
        *stored = entries.offset + items;
        let value = self.work.constants.add_entries(entries);
        self.free = table.0 + 1;
        let function = self.reserve_for(entry, 2);
        self.emit(Instruction::LoadConst { dst: function, value }, line);
        self.emit(Instruction::Move { dst: Reg(function.0.saturating_add(1)), src: table }, line);
        self.emit(
            Instruction::Call { function, args: Count::Fixed(1), results: Count::Fixed(0) },
            line,
        );
        self.free = table.0 + 1;
    }

    /// Stores the waiting list items if there is a full batch or `entry` was the last.
    fn flush_items(&mut self, entry: ExprId, table: Reg, is_open: bool, stored: &mut u32) {
        let entry = self.expr(entry);
        let count = self.count_from(table.0 + 1, is_open);
        if count == Count::Fixed(ITEMS_PER_FLUSH)
            || (entry.next.is_none() && count != Count::Fixed(0))
        {
            self.emit(Instruction::SetList { table, count, offset: *stored }, entry.used.line);
            *stored += u32::from(ITEMS_PER_FLUSH);
            self.free = table.0 + 1;
        }
    }
}
