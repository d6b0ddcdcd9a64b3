//! Table constructors.

use ciranda_lexer::Token;

use super::Parser;
use super::expression::ExprList;
use super::packing::Counts;
use crate::tree::{ExprId, ExprKind, Tree};

/// A table constructor that is being read.
#[derive(Default)]
struct Constructor {
    entries: Option<ExprList>,
    /// The latest list item, which is consumed only when the next entry starts or the table ends.
    open_item: Option<ExprId>,
    counts: Counts,
}

impl Constructor {
    fn push(&mut self, entry: ExprId, tree: &mut Tree) {
        match &mut self.entries {
            Some(entries) => entries.push(entry, tree),
            None => self.entries = Some(ExprList::of(entry)),
        }
    }
}

impl Parser<'_, '_> {
    pub(super) fn constructor(&mut self) -> ExprId {
        let (table_line, brace_line) = (self.last_line, self.line());
        let mut table = Constructor::default();
        self.advance();
        while !self.at(Token::CloseBrace) {
            self.close_item(&mut table);
            if !self.add_packed_entries(&mut table) {
                let key = if self.at(Token::OpenBracket) {
                    Some(self.bracketed())
                } else {
                    self.field_name()
                };
                self.start_value(key);
                let value = self.expression(0);
                self.add_entry(&mut table, key, value);
            }
            if !self.accept(Token::Comma) && !self.accept(Token::Semicolon) {
                break;
            }
        }
        self.expect_closing(Token::CloseBrace, Token::OpenBrace, brace_line);
        self.constructor_node(&mut table, table_line)
    }

    /// Reads the name of a `name = value` entry, if that is what comes.
    fn field_name(&mut self) -> Option<ExprId> {
        (self.at(Token::Name) && self.peek() == Token::Assign).then(|| {
            let name = self.expect_name();
            self.name_key(name)
        })
    }

    fn start_value(&mut self, key: Option<ExprId>) {
        if let Some(key) = key {
            self.expect(Token::Assign);
            self.consume(key);
        }
    }

    fn close_item(&mut self, table: &mut Constructor) {
        if let Some(item) = table.open_item.take() {
            self.consume(item);
        }
    }

    fn add_entry(&mut self, table: &mut Constructor, key: Option<ExprId>, value: ExprId) {
        let entry = if let Some(key) = key {
            table.counts.fields += 1;
            self.consume(value);
            self.node_on(ExprKind::Pair { key, value }, self.last_line)
        } else {
            table.counts.items += 1;
            *table.open_item.insert(value)
        };
        table.push(entry, self.tree);
    }

    /// Reads a run of entries as one node, if it can, and returns whether it has.
    fn add_packed_entries(&mut self, table: &mut Constructor) -> bool {
        self.packed_entries(&mut table.counts).map(|run| table.push(run, self.tree)).is_some()
    }

    fn constructor_node(&mut self, table: &mut Constructor, line: u32) -> ExprId {
        let ends_open = table.open_item.is_some_and(|item| self.tree[item].is_multiple());
        let items = table.counts.items - u32::from(ends_open);
        let entries = table.entries.map(|entries| self.finish_list(entries));
        self.node_on(ExprKind::Table { entries, items, fields: table.counts.fields }, line)
    }
}
