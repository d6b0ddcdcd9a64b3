//! Lines and names, for error messages and the debug library.
//!
//! A value that is in no local variable is named after the instruction that produced it. Every
//! query accepts any position and register, and takes at most linear time.

use crate::Instruction::{self, *};
use crate::{
    ArithOp, CompareOp, Const, Constant, Count, LocalInfo, Operand, Pc, Prototype, Reg, UnaryOp,
    UpvalueIndex,
};

/// Through how many copies a value is followed. Each costs a pass over the code.
const MAX_COPIES: usize = 8;

/// The constant keys that the reference calls "integer index". It has no name for the others.
const NAMED_INDEXES: std::ops::RangeInclusive<i64> = 0..=255;

const UNKNOWN: &[u8] = b"?";
const ENVIRONMENT: &[u8] = b"_ENV";

/// What a value is called, as in "global 'print'".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// `local`, `global`, `field`, `method`, `upvalue`, `constant`, `metamethod` or `for iterator`.
    pub kind: &'static str,
    /// Its name, or `?`.
    pub name: Vec<u8>,
}

impl Variable {
    fn new(kind: &'static str, name: impl AsRef<[u8]>) -> Self {
        Self { kind, name: name.as_ref().to_vec() }
    }
}

/// Where the value in a register comes from.
enum Origin<'a> {
    Local(&'a [u8]),
    Instruction(Instruction, Pc),
}

impl Prototype {
    /// The source line of the instruction at `pc`, unless lines were stripped.
    pub fn line_at(&self, pc: Pc) -> Option<u32> {
        self.debug.lines.get(pc.0 as usize).copied()
    }

    /// The local variables that are active at `pc`, in the order of their registers.
    pub fn active_locals(&self, pc: Pc) -> impl Iterator<Item = &LocalInfo> {
        self.debug.locals.iter().filter(move |local| (local.start..local.end).contains(&pc))
    }

    /// The name of the local variable that is in `reg` at `pc`.
    pub fn local_name(&self, reg: Reg, pc: Pc) -> Option<&[u8]> {
        self.active_locals(pc).nth(reg.0.into()).map(|local| &*local.name)
    }

    /// The name of an upvalue, unless names were stripped.
    pub fn upvalue_name(&self, index: UpvalueIndex) -> Option<&[u8]> {
        self.debug.upvalue_names.get(usize::from(index.0)).map(|name| &**name)
    }

    /// What an upvalue is called in a message.
    pub fn describe_upvalue(&self, index: UpvalueIndex) -> Variable {
        Variable::new("upvalue", self.upvalue_name(index).unwrap_or(UNKNOWN))
    }

    /// What the value in `reg` is called just before the instruction at `pc` runs.
    pub fn describe_register(&self, reg: Reg, pc: Pc) -> Option<Variable> {
        let field = |is_global, key: Option<&[u8]>| {
            Variable::new(if is_global { "global" } else { "field" }, key.unwrap_or(UNKNOWN))
        };
        let (instruction, at) = match self.origin(reg, pc)? {
            Origin::Local(name) => return Some(Variable::new("local", name)),
            Origin::Instruction(instruction, at) => (instruction, at),
        };
        Some(match instruction {
            LoadConst { value, .. } => self.describe_constant(value)?,
            GetUpvalue { upvalue, .. } => self.describe_upvalue(upvalue),
            GetUpvalueField { upvalue, key, .. } => {
                field(self.upvalue_name(upvalue) == Some(ENVIRONMENT), self.text(key))
            }
            GetIndex { key: Operand::Const(key), .. } if self.is_named_index(key) => {
                Variable::new("field", "integer index")
            }
            GetIndex { table, key, .. } => {
                field(self.variable_name(table, at) == Some(ENVIRONMENT), self.key_name(key, at))
            }
            GetMethod { key, .. } => Variable::new("method", self.text(key)?),
            _ => return None,
        })
    }

    /// What an operand of the instruction at `pc` is called.
    pub fn describe_operand(&self, operand: Operand, pc: Pc) -> Option<Variable> {
        match operand {
            Operand::Reg(reg) => self.describe_register(reg, pc),
            Operand::Const(index) => self.describe_constant(index),
        }
    }

    /// What the function that the instruction at `pc` calls is called.
    pub fn describe_callee(&self, pc: Pc) -> Option<Variable> {
        match *self.code.get(pc.0 as usize)? {
            Call { function, .. } | TailCall { function, .. } => {
                self.describe_register(function, pc)
            }
            ForInCall { .. } => Some(Variable::new("for iterator", "for iterator")),
            other => Some(Variable::new("metamethod", event(other)?)),
        }
    }

    fn describe_constant(&self, index: Const) -> Option<Variable> {
        Some(Variable::new("constant", self.text(index)?))
    }

    fn text(&self, index: Const) -> Option<&[u8]> {
        self.string_constant(index).map(|string| &**string)
    }

    fn is_named_index(&self, key: Const) -> bool {
        matches!(self.constants.get(key.0 as usize), Some(Constant::Int(int)) if NAMED_INDEXES.contains(int))
    }

    /// The text of `key`, if it is a string constant or a temporary that holds one.
    fn key_name(&self, key: Operand, pc: Pc) -> Option<&[u8]> {
        match key {
            Operand::Const(index) => self.text(index),
            Operand::Reg(reg) => match self.origin(reg, pc)? {
                Origin::Instruction(LoadConst { value, .. }, _) => self.text(value),
                _ => None,
            },
        }
    }

    /// The name of the local or upvalue whose value is in `reg`.
    fn variable_name(&self, reg: Reg, pc: Pc) -> Option<&[u8]> {
        match self.origin(reg, pc)? {
            Origin::Local(name) => Some(name),
            Origin::Instruction(GetUpvalue { upvalue, .. }, _) => self.upvalue_name(upvalue),
            Origin::Instruction(..) => None,
        }
    }

    fn origin(&self, mut reg: Reg, mut pc: Pc) -> Option<Origin<'_>> {
        for _ in 0..=MAX_COPIES {
            if let Some(name) = self.local_name(reg, pc) {
                return Some(Origin::Local(name));
            }
            let at = self.certain_writer(reg, pc)?;
            match self.code[at.0 as usize] {
                Move { dst, src } if src < dst => (reg, pc) = (src, at),
                GetMethod { dst, .. } if dst != reg => return None,
                instruction => return Some(Origin::Instruction(instruction, at)),
            }
        }
        None
    }

    /// The last instruction before `pc` that writes `reg`, unless a jump can skip it on the way.
    fn certain_writer(&self, reg: Reg, pc: Pc) -> Option<Pc> {
        let before = self.code.get(..pc.0 as usize)?;
        let index = before.iter().rposition(|&instruction| overwrites(instruction, reg))?;
        let writer = Pc(index as u32);
        let mut targets =
            before[..index].iter().filter_map(|instruction| instruction.jump_target());
        (!targets.any(|target| writer < target && target <= pc)).then_some(writer)
    }
}

/// Whether `instruction` may change `reg`.
fn overwrites(instruction: Instruction, reg: Reg) -> bool {
    let among = |first: Reg, count: u8| reg.0.checked_sub(first.0).is_some_and(|nth| nth < count);
    match instruction {
        Move { dst, .. }
        | LoadConst { dst, .. }
        | GetUpvalue { dst, .. }
        | GetUpvalueField { dst, .. }
        | GetIndex { dst, .. }
        | NewTable { dst, .. }
        | Arith { dst, .. }
        | Unary { dst, .. }
        | Compare { dst, .. }
        | Closure { dst, .. } => dst == reg,
        GetMethod { dst, .. } => among(dst, 2),
        LoadNil { first, count }
        | Concat { first, count }
        | Vararg { first, count: Count::Fixed(count) } => among(first, count),
        Call { function: first, .. }
        | TailCall { function: first, .. }
        | Vararg { first, count: Count::Open }
        | ForLoop { state: first, .. }
        | ForInLoop { state: first, .. }
        | ForPrepare { state: first, .. } => reg >= first,
        ForInCall { state, .. } => reg >= state && !among(state, 4),
        SetUpvalue { .. }
        | SetUpvalueField { .. }
        | SetIndex { .. }
        | SetList { .. }
        | Jump { .. }
        | JumpIf { .. }
        | JumpCompare { .. }
        | Return { .. }
        | Close { .. }
        | ToBeClosed { .. }
        | ForInPrepare { .. } => false,
    }
}

/// The metamethod that `instruction` may call, without its underscores.
fn event(instruction: Instruction) -> Option<&'static str> {
    Some(match instruction {
        GetUpvalueField { .. } | GetIndex { .. } | GetMethod { .. } => "index",
        SetUpvalueField { .. } | SetIndex { .. } => "newindex",
        Arith { op, .. } => match op {
            ArithOp::Add => "add",
            ArithOp::Sub => "sub",
            ArithOp::Mul => "mul",
            ArithOp::Mod => "mod",
            ArithOp::Pow => "pow",
            ArithOp::Div => "div",
            ArithOp::FloorDiv => "idiv",
            ArithOp::BitAnd => "band",
            ArithOp::BitOr => "bor",
            ArithOp::BitXor => "bxor",
            ArithOp::ShiftLeft => "shl",
            ArithOp::ShiftRight => "shr",
        },
        Unary { op: UnaryOp::Negate, .. } => "unm",
        Unary { op: UnaryOp::BitNot, .. } => "bnot",
        Unary { op: UnaryOp::Length, .. } => "len",
        Concat { .. } => "concat",
        Compare { op, .. } | JumpCompare { op, .. } => match op {
            CompareOp::Equal => "eq",
            CompareOp::Less => "lt",
            CompareOp::LessEqual => "le",
        },
        Close { .. } | Return { .. } => "close",
        _ => return None,
    })
}
