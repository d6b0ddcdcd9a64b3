//! Table constructors.

use ciranda_bytecode::entries::ITEMS_PER_FLUSH;
use ciranda_bytecode::{Const, Count, Instruction, Operand, Reg};

use super::Generator;
use crate::tree::{ExprId, ExprKind, Literal};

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
        if self.may_index_before_flush(entry, *stored) {
            self.reload_items(entry, table, stored);
        }
    }

    /// Whether an entry that may have an integer key follows `run` before the batch is full, or
    /// another run starts. The constructor has `items` list items up to there.
    fn may_index_before_flush(&self, run: ExprId, mut items: u32) -> bool {
        for entry in self.tree.list(self.expr(run).next) {
            match self.expr(entry).kind {
                _ if items.is_multiple_of(ITEMS_PER_FLUSH.into()) => break,
                ExprKind::Packed { .. } => break,
                ExprKind::Pair { key, .. } => match self.expr(key).kind {
                    ExprKind::Literal(Literal::Str(_)) => {}
                    _ => return true,
                },
                _ => items += 1,
            }
        }
        false
    }

    /// Makes the items of the unfinished batch wait in registers again, so that they are stored
    /// after the keyed entries among them.
    fn reload_items(&mut self, run: ExprId, table: Reg, stored: &mut u32) {
        let end = *stored;
        *stored -= end % u32::from(ITEMS_PER_FLUSH);
        for index in *stored + 1..=end {
            let key = Operand::Const(self.constant(Literal::Int(index.into())));
            let dst = self.reserve_for(run, 1);
            self.emit(Instruction::GetIndex { dst, table, key }, self.expr(run).line);
        }
    }

    /// Stores the waiting list items if there is a full batch or `entry` was the last.
    fn flush_items(&mut self, entry: ExprId, table: Reg, is_open: bool, stored: &mut u32) {
        let entry = self.expr(entry);
        let count = self.count_from(table.0 + 1, is_open);
        // A packed run may have stored the start of the batch.
        let room = ITEMS_PER_FLUSH - (*stored % u32::from(ITEMS_PER_FLUSH)) as u8;
        if count == Count::Fixed(room) || (entry.next.is_none() && count != Count::Fixed(0)) {
            self.emit(Instruction::SetList { table, count, offset: *stored }, entry.used.line);
            *stored += u32::from(room);
            self.free = table.0 + 1;
        }
    }
}
