//! Writes random Lua programs whose output the language fixes, so that two interpreters can be compared on them.
//!
//! A program is the expansion of the templates in `general` or `hot`, and runs inside [`DRIVER`]. It is:
//!
//! 1. A function of its seed alone.
//! 2. Valid, and mostly well typed: each variable has a `Kind`, so a program gets far before an error ends it.
//! 3. Terminating, by the rules of its grammar.
//! 4. Deterministic: it shows no address, iteration order, NaN sign, border of a table with holes or collector timing.

mod general;
mod grammar;
mod hot;

use std::fmt::Write;

use fastrand::Rng;
use grammar::{Grammar, Kind, Rules};

/// Lua source that defines `run(seed, source)`, which runs one program.
pub const DRIVER: &str = concat!(include_str!("driver.lua"), include_str!("hot.lua"));

/// Some changes make a compiled tier assume less for as long as its state lives. Only the last few
/// of each so many seeds make them, so a process that starts at a multiple of this loses little.
pub const SEEDS_PER_STATE: u64 = 100;
const SEEDS_WITH_LASTING_CHANGES: u64 = 16;

/// Once this many statements are written, no more nest. It keeps a program short enough to read.
const STATEMENT_BUDGET: u32 = 90;

/// The program for `seed`.
pub fn program(seed: u64) -> String {
    // The driver runs odd seeds in a coroutine, so the grammars take turns by twos.
    let grammar = if seed % 4 < 2 { &general::GRAMMAR } else { &hot::GRAMMAR };
    let mut writer = Writer {
        grammar,
        makes_lasting_changes: SEEDS_PER_STATE - seed % SEEDS_PER_STATE
            <= SEEDS_WITH_LASTING_CHANGES,
        rng: Rng::with_seed(seed),
        text: String::new(),
        variables: Vec::new(),
        scopes: vec![Scope::default()],
        names: 0,
        statements: 0,
        statement_depth: 0,
        expression_depth: 0,
    };
    writer.expand(grammar.program);
    writer.text
}

struct Variable {
    name: String,
    kind: Kind,
    assignable: bool,
}

#[derive(Clone, Copy, Default)]
struct Scope {
    /// How many variables were visible when it opened.
    outer_variables: usize,
    /// The number in the label that ends the innermost loop's body, within this function.
    loop_label: Option<u32>,
    has_varargs: bool,
    /// Whether it is in a function that must not call a stored one, since that could be itself.
    is_leaf: bool,
}

/// What one expansion of a template remembers.
#[derive(Default)]
struct Expansion {
    id: u32,
    visible_from_next_line: Vec<Variable>,
    visible_afterwards: Vec<Variable>,
}

struct Writer {
    grammar: &'static Grammar,
    makes_lasting_changes: bool,
    rng: Rng,
    text: String,
    variables: Vec<Variable>,
    scopes: Vec<Scope>,
    names: u32,
    statements: u32,
    statement_depth: u32,
    expression_depth: u32,
}

impl Writer {
    /// A number below `bound`, drawn as `u32` so that it is the same on every platform.
    fn below(&mut self, bound: usize) -> usize {
        self.rng.u32(..bound as u32) as usize
    }

    fn fresh_number(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn scope(&self) -> Scope {
        *self.scopes.last().expect("templates close only the scopes that they open")
    }

    fn open(&mut self, scope: Scope) {
        self.scopes.push(Scope { outer_variables: self.variables.len(), ..scope });
    }

    fn close(&mut self) {
        self.variables.truncate(self.scope().outer_variables);
        self.scopes.pop();
    }

    fn write(&mut self, text: impl std::fmt::Display) {
        write!(self.text, "{text}").expect("a String takes any text");
    }

    fn choose(&mut self, rules: Rules) {
        let mut ticket = self.below(rules.iter().map(|(weight, _)| weight).sum());
        for &(weight, template) in rules {
            match ticket.checked_sub(weight) {
                Some(rest) => ticket = rest,
                None => return self.expand(template),
            }
        }
    }

    /// Copies `template`, replacing each placeholder between a pair of `$`.
    fn expand(&mut self, template: &str) {
        let mut expansion = Expansion { id: self.fresh_number(), ..Expansion::default() };
        for (index, piece) in template.split('$').enumerate() {
            if index % 2 == 1 {
                self.placeholder(piece, &mut expansion);
                continue;
            }
            self.text.push_str(piece);
            if piece.contains('\n') {
                self.variables.append(&mut expansion.visible_from_next_line);
            }
        }
        self.variables.append(&mut expansion.visible_from_next_line);
        self.variables.append(&mut expansion.visible_afterwards);
    }

    fn placeholder(&mut self, placeholder: &str, expansion: &mut Expansion) {
        let scope = self.scope();
        match placeholder.split_once(' ').unwrap_or((placeholder, "")) {
            ("#", _) => self.write(expansion.id),
            ("var", kind) => self.mention(Kind::named(kind), false),
            ("set", kind) => self.mention(Kind::named(kind), true),
            ("new", kind) => expansion.visible_from_next_line.push(self.declare(kind, true)),
            ("fixed", kind) => expansion.visible_from_next_line.push(self.declare(kind, false)),
            ("defined", kind) => expansion.visible_afterwards.push(self.declare(kind, false)),
            ("scope", _) => self.open(scope),
            ("function", varargs) => self.open(Scope {
                has_varargs: varargs == "...",
                is_leaf: scope.is_leaf,
                ..Scope::default()
            }),
            ("leaf", _) => {
                self.open(Scope { has_varargs: true, is_leaf: true, ..Scope::default() })
            }
            ("dispatch", _) if scope.is_leaf => self.expand("$direct$"),
            ("lasting", _) if !self.makes_lasting_changes => self.expand("$change$"),
            ("end", _) => self.close(),
            ("block", _) => self.block(),
            ("body", _) => {
                self.write(self.grammar.charge_call);
                self.block();
            }
            ("loop", _) => self.loop_body(),
            ("...", _) => self.write(if scope.has_varargs { "..." } else { "nil" }),
            ("break", _) => {
                self.write(if scope.loop_label.is_some() { "break" } else { "log('no loop')" })
            }
            ("continue", _) => match scope.loop_label {
                Some(label) => self.write(format_args!("goto next{label}")),
                None => self.write("log('no loop')"),
            },
            (name, _) => match (self.grammar.phrase)(name) {
                Some(rules) => self.choose(rules),
                None => self.expression(Kind::named(name)),
            },
        }
    }

    fn declare(&mut self, kind: &str, assignable: bool) -> Variable {
        let name = format!("{kind}{}", self.fresh_number());
        self.write(&name);
        Variable { name, kind: Kind::named(kind), assignable }
    }

    /// Names a visible variable, more often a recent one, since those are in registers.
    fn mention(&mut self, kind: Kind, to_assign: bool) {
        let fits =
            |variable: &&Variable| variable.kind == kind && (variable.assignable || !to_assign);
        let count = self.variables.iter().filter(fits).count();
        let index = self.below(count).max(self.below(count));
        self.text
            .push_str(&self.variables.iter().filter(fits).nth(index).expect("it was counted").name);
    }

    fn expression(&mut self, kind: Kind) {
        let (leaves, compounds) = (self.grammar.expressions)(kind);
        let nests = !compounds.is_empty()
            && self.rng.u32(..=self.grammar.max_expression_depth) > self.expression_depth;
        self.expression_depth += 1;
        self.choose(if nests { compounds } else { leaves });
        self.expression_depth -= 1;
    }

    fn block(&mut self) {
        self.statement_depth += 1;
        for index in 0..self.rng.u32(1..=self.grammar.max_block_statements) {
            if index > 0 {
                self.text.push('\n');
            }
            self.statements += 1;
            let nests = self.statements < STATEMENT_BUDGET
                && self.rng.u32(..=self.grammar.max_statement_depth) > self.statement_depth;
            self.choose(if nests {
                self.grammar.compound_statements
            } else {
                self.grammar.simple_statements
            });
        }
        self.statement_depth -= 1;
    }

    /// The block has a `do` of its own, so that a jump to the label enters no local's scope.
    fn loop_body(&mut self) {
        let label = self.fresh_number();
        self.open(Scope { loop_label: Some(label), ..self.scope() });
        self.write(self.grammar.charge_pass);
        self.write("do\n");
        self.block();
        self.write(format_args!("\nend ::next{label}::"));
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use super::program;

    #[test]
    fn a_seed_fixes_the_program() {
        assert_eq!(program(7), program(7));
        assert_ne!(program(7), program(8));
    }
}
