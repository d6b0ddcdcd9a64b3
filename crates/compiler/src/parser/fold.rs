//! Operators on constants. What would raise an error or give NaN is left for run time.

use ciranda_bytecode::{ArithOp, UnaryOp};
use ciranda_number::Number;

use crate::tree::{Comparison, ExprKind, Literal};

impl From<Number> for Literal {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::Float(value) => Self::Float(value),
        }
    }
}

fn number(kind: &ExprKind) -> Option<Number> {
    match *kind {
        ExprKind::Literal(Literal::Int(value)) => Some(Number::Int(value)),
        ExprKind::Literal(Literal::Float(value)) => Some(Number::Float(value)),
        _ => None,
    }
}

pub fn unary(op: UnaryOp, operand: &ExprKind) -> Option<ExprKind> {
    let literal = match (op, *operand) {
        (UnaryOp::Not, ExprKind::Compare { how, lhs, rhs }) => {
            return Some(ExprKind::Compare {
                how: Comparison { expect: !how.expect, ..how },
                lhs,
                rhs,
            });
        }
        (UnaryOp::Not, ExprKind::Literal(literal)) => Literal::Bool(!literal.is_truthy()),
        (UnaryOp::Negate, _) => ciranda_number::negate(number(operand)?).into(),
        (UnaryOp::BitNot, _) => ciranda_number::bit_not(number(operand)?).ok()?.into(),
        _ => return None,
    };
    Some(ExprKind::Literal(literal))
}

pub fn arith(op: ArithOp, lhs: &ExprKind, rhs: &ExprKind) -> Option<ExprKind> {
    match ciranda_number::arith(op, number(lhs)?, number(rhs)?).ok()? {
        Number::Float(value) if value.is_nan() => None,
        result => Some(ExprKind::Literal(result.into())),
    }
}
