//! Expressions.
//!
//! Whoever uses an expression calls [`Parser::consume`] on it. The token after which that happens
//! decides the lines of its instructions, so moving such a call changes what line hooks see.

use ciranda_bytecode::{ArithOp, CompareOp, UnaryOp};
use ciranda_lexer::{Name, Token};

use super::{Parser, fold};
use crate::tree::{Comparison, Expr, ExprId, ExprKind, Form, Literal, Tree};

const UNARY_PRECEDENCE: u8 = 11;

#[derive(Clone, Copy)]
enum BinaryOp {
    Logical { stops_on: bool },
    Compare(Comparison),
    Concat,
    Arith(ArithOp),
}

#[derive(Clone, Copy)]
struct Operator {
    op: BinaryOp,
    precedence: u8,
}

impl Operator {
    /// The operator that `token` is, if it binds tighter than `floor`.
    #[inline]
    fn above(floor: u8, token: Token) -> Option<Self> {
        let compare =
            |op, swapped, expect| (BinaryOp::Compare(Comparison { op, swapped, expect }), 3);
        let (op, precedence) = match token {
            Token::Or => (BinaryOp::Logical { stops_on: true }, 1),
            Token::And => (BinaryOp::Logical { stops_on: false }, 2),
            Token::Equal => compare(CompareOp::Equal, false, true),
            Token::NotEqual => compare(CompareOp::Equal, false, false),
            Token::Less => compare(CompareOp::Less, false, true),
            Token::LessEqual => compare(CompareOp::LessEqual, false, true),
            Token::Greater => compare(CompareOp::Less, true, true),
            Token::GreaterEqual => compare(CompareOp::LessEqual, true, true),
            Token::Pipe => (BinaryOp::Arith(ArithOp::BitOr), 4),
            Token::Tilde => (BinaryOp::Arith(ArithOp::BitXor), 5),
            Token::Ampersand => (BinaryOp::Arith(ArithOp::BitAnd), 6),
            Token::ShiftLeft => (BinaryOp::Arith(ArithOp::ShiftLeft), 7),
            Token::ShiftRight => (BinaryOp::Arith(ArithOp::ShiftRight), 7),
            Token::Concat => (BinaryOp::Concat, 8),
            Token::Plus => (BinaryOp::Arith(ArithOp::Add), 9),
            Token::Minus => (BinaryOp::Arith(ArithOp::Sub), 9),
            Token::Star => (BinaryOp::Arith(ArithOp::Mul), 10),
            Token::Slash => (BinaryOp::Arith(ArithOp::Div), 10),
            Token::DoubleSlash => (BinaryOp::Arith(ArithOp::FloorDiv), 10),
            Token::Percent => (BinaryOp::Arith(ArithOp::Mod), 10),
            Token::Caret => (BinaryOp::Arith(ArithOp::Pow), UNARY_PRECEDENCE + 1),
            _ => return None,
        };
        (precedence > floor).then_some(Self { op, precedence })
    }

    /// The floor for the right operand: `..` and `^` group to the right.
    fn right_floor(self) -> u8 {
        self.precedence
            - u8::from(matches!(self.op, BinaryOp::Concat | BinaryOp::Arith(ArithOp::Pow)))
    }
}

fn unary_operator(token: Token) -> Option<UnaryOp> {
    match token {
        Token::Not => Some(UnaryOp::Not),
        Token::Minus => Some(UnaryOp::Negate),
        Token::Tilde => Some(UnaryOp::BitNot),
        Token::Hash => Some(UnaryOp::Length),
        _ => None,
    }
}

/// A list of expressions that is being built.
#[derive(Clone, Copy)]
pub struct ExprList {
    pub first: ExprId,
    pub last: ExprId,
}

impl ExprList {
    pub fn of(only: ExprId) -> Self {
        Self { first: only, last: only }
    }

    pub fn push(&mut self, expr: ExprId, tree: &mut Tree) {
        tree[self.last].next = Some(expr);
        self.last = expr;
    }
}

impl Parser<'_, '_> {
    /// A node whose line is settled when it is consumed.
    #[inline]
    pub(super) fn node(&mut self, kind: ExprKind) -> ExprId {
        self.node_on(kind, 0)
    }

    #[inline]
    pub(super) fn node_on(&mut self, kind: ExprKind, line: u32) -> ExprId {
        self.tree.add_expr(Expr {
            kind,
            form: Form::Plain,
            line,
            used: self.position(),
            next: None,
        })
    }

    /// `name` as a constant string.
    pub(super) fn name_key(&mut self, name: Name) -> ExprId {
        let text = self.name_string(name);
        self.node(ExprKind::Literal(Literal::Str(text)))
    }

    /// Records that a variable or field is read here at the latest.
    fn settle(&mut self, id: ExprId) {
        let expr = &mut self.tree[id];
        if expr.line == 0 {
            expr.line = self.last_line;
        }
    }

    /// Records that the value is put to use here.
    #[inline]
    pub(super) fn consume(&mut self, mut id: ExprId) {
        self.settle(id);
        let position = self.position();
        loop {
            let expr = &mut self.tree[id];
            expr.used = position;
            let ExprKind::Logical { rhs, .. } = expr.kind else { return };
            id = rhs;
        }
    }

    /// An expression that is consumed at its last token.
    pub(super) fn value(&mut self) -> ExprId {
        let value = self.expression(0);
        self.consume(value);
        value
    }

    /// Expressions between commas. The last is left for the caller to consume.
    pub(super) fn expression_list(&mut self) -> ExprList {
        let mut list = ExprList::of(self.expression(0));
        while self.accept(Token::Comma) {
            self.consume(list.last);
            let next = self.expression(0);
            list.push(next, self.tree);
        }
        list
    }

    /// An expression whose operators all bind tighter than `floor`.
    pub(super) fn expression(&mut self, floor: u8) -> ExprId {
        self.enter();
        let mut lhs = match self.current.token {
            Token::Name | Token::OpenParen => self.suffixed(),
            Token::OpenBrace => self.constructor(),
            Token::Function => {
                self.advance();
                self.function_body(false, self.line())
            }
            token => match unary_operator(token) {
                Some(op) => self.unary(op),
                None => self.atom(),
            },
        };
        while let Some(operator) = Operator::above(floor, self.current.token) {
            lhs = self.binary(lhs, operator);
        }
        self.nesting -= 1;
        lhs
    }

    fn atom(&mut self) -> ExprId {
        let kind = match self.current.token {
            Token::Number | Token::String => ExprKind::Literal(self.current.literal),
            Token::Nil => ExprKind::Literal(Literal::Nil),
            Token::True => ExprKind::Literal(Literal::Bool(true)),
            Token::False => ExprKind::Literal(Literal::Bool(false)),
            Token::Ellipsis if self.function.is_vararg => {
                // The reference gives this one the line of the token before it.
                let vararg = self.node_on(ExprKind::Vararg, self.last_line);
                self.advance();
                return vararg;
            }
            Token::Ellipsis => {
                return self.fail_expression("cannot use '...' outside a vararg function");
            }
            _ => return self.fail_expression("unexpected symbol"),
        };
        self.advance();
        self.node(kind)
    }

    #[cold]
    fn fail_expression(&mut self, problem: &str) -> ExprId {
        self.fail_near(problem);
        self.node(ExprKind::Literal(Literal::Nil))
    }

    fn unary(&mut self, op: UnaryOp) -> ExprId {
        let line = self.line();
        self.advance();
        let operand = self.expression(UNARY_PRECEDENCE);
        self.unary_node(op, operand, line)
    }

    fn unary_node(&mut self, op: UnaryOp, operand: ExprId, line: u32) -> ExprId {
        self.consume(operand);
        if let Some(folded) = fold::unary(op, &self.tree[operand].kind) {
            self.tree[operand].kind = folded;
            return operand;
        }
        let line = if op == UnaryOp::Not { self.last_line } else { line };
        self.node_on(ExprKind::Unary { op, operand }, line)
    }

    fn binary(&mut self, lhs: ExprId, operator: Operator) -> ExprId {
        let line = self.line();
        self.advance();
        self.consume(lhs);
        let rhs = self.expression(operator.right_floor());
        self.binary_node(operator.op, lhs, rhs, line)
    }

    fn binary_node(&mut self, op: BinaryOp, lhs: ExprId, rhs: ExprId, line: u32) -> ExprId {
        self.consume(rhs);
        match op {
            BinaryOp::Logical { stops_on } => {
                self.node_on(ExprKind::Logical { stops_on, lhs, rhs }, line)
            }
            BinaryOp::Compare(how) => {
                self.node_on(ExprKind::Compare { how, lhs, rhs }, self.last_line)
            }
            BinaryOp::Concat => self.node_on(ExprKind::Concat { lhs, rhs }, line),
            BinaryOp::Arith(op) => {
                match fold::arith(op, &self.tree[lhs].kind, &self.tree[rhs].kind) {
                    Some(folded) => {
                        self.tree[lhs].kind = folded;
                        lhs
                    }
                    None => self.node_on(ExprKind::Arith { op, lhs, rhs }, line),
                }
            }
        }
    }

    /// A name or a parenthesised expression, then any fields, indices and calls.
    pub(super) fn suffixed(&mut self) -> ExprId {
        let mut expr = match self.current.token {
            Token::Name => self.variable(),
            Token::OpenParen => self.parenthesized(),
            _ => self.fail_expression("unexpected symbol"),
        };
        loop {
            expr = match self.current.token {
                Token::Dot => self.field(expr),
                Token::OpenBracket => self.index(expr),
                Token::Colon | Token::OpenParen | Token::String | Token::OpenBrace => {
                    self.call(expr)
                }
                _ => return expr,
            };
        }
    }

    pub(super) fn variable(&mut self) -> ExprId {
        let name = self.expect_name();
        self.resolve(name)
    }

    fn parenthesized(&mut self) -> ExprId {
        let line = self.line();
        self.advance();
        let inner = self.expression(0);
        self.expect_closing(Token::CloseParen, Token::OpenParen, line);
        self.settle(inner);
        self.tree[inner].form = Form::Parenthesized;
        inner
    }

    /// Reads `.name`, or `:name` in the name of a function.
    pub(super) fn field(&mut self, table: ExprId) -> ExprId {
        self.consume(table);
        self.advance();
        let name = self.expect_name();
        let key = self.name_key(name);
        self.index_node(table, key)
    }

    fn index(&mut self, table: ExprId) -> ExprId {
        self.consume(table);
        let key = self.bracketed();
        self.consume(key);
        self.index_node(table, key)
    }

    pub(super) fn bracketed(&mut self) -> ExprId {
        self.advance();
        let key = self.expression(0);
        self.settle(key);
        self.expect(Token::CloseBracket);
        key
    }

    fn index_node(&mut self, table: ExprId, key: ExprId) -> ExprId {
        match self.tree[table] {
            Expr {
                kind: ExprKind::Upvalue(upvalue), form: Form::Plain | Form::ReadOnly, ..
            } => self.node(ExprKind::IndexUpvalue { upvalue, key }),
            _ => self.node(ExprKind::Index { table, key }),
        }
    }

    fn call(&mut self, prefix: ExprId) -> ExprId {
        let function = self.callee(prefix);
        let line = self.line();
        let args = match self.current.token {
            Token::OpenParen => {
                self.advance();
                let args =
                    if self.at(Token::CloseParen) { None } else { Some(self.expression_list()) };
                self.expect_closing(Token::CloseParen, Token::OpenParen, line);
                args
            }
            Token::OpenBrace => Some(ExprList::of(self.constructor())),
            _ => Some(self.string_argument()),
        };
        self.call_node(function, args, line)
    }

    fn callee(&mut self, prefix: ExprId) -> ExprId {
        if !self.accept(Token::Colon) {
            self.consume(prefix);
            return prefix;
        }
        let name = self.expect_name();
        let key = self.name_key(name);
        self.consume(prefix);
        self.node_on(ExprKind::Method { object: prefix, key }, self.last_line)
    }

    fn string_argument(&mut self) -> ExprList {
        let argument = if self.at(Token::String) {
            self.atom()
        } else {
            self.fail_expression("function arguments expected")
        };
        ExprList::of(argument)
    }

    fn call_node(&mut self, function: ExprId, args: Option<ExprList>, line: u32) -> ExprId {
        let args = args.map(|args| self.finish_list(args));
        self.node_on(ExprKind::Call { function, args }, line)
    }

    /// Consumes the last member of a list, and gives the first.
    pub(super) fn finish_list(&mut self, list: ExprList) -> ExprId {
        self.consume(list.last);
        list.first
    }
}
