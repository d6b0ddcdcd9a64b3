//! The form of the templates from which programs are made. Any change to a grammar changes the digest of the reference's output.
//!
//! A template is Lua with placeholders, each between a pair of `$`:
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `int`, `num`, … | An expression of that [`Kind`] |
//! | `field`, `values`, … | One of the choices of that [phrase](Grammar::phrase) |
//! | `var K`, `set K` | A visible variable of kind `K`; one that may be assigned |
//! | `new K`, `fixed K` | A new variable, visible from the next line; one that is never assigned |
//! | `defined K` | A new variable that is never assigned, visible after the template, so a function cannot call itself |
//! | `#` | A number of this expansion's own, for private names |
//! | `scope`, `function`, `function ...`, `end` | Nothing: they open and close the scopes that the Lua has |
//! | `leaf` | As `function ...`, for a function that may be stored where `dispatch` finds it |
//! | `dispatch` | The phrase of that name, which calls a stored function. In a leaf, the phrase `direct` |
//! | `lasting` | The phrase of that name, or `change` for [most seeds](super::SEEDS_PER_STATE) |
//! | `block`, `body`, `loop` | Statements; those of a function, or of a loop, which first spend from the budget |
//! | `...`, `break`, `continue` | That, or something harmless where it is not allowed |
//!
//! Every generated function returns a number first.

/// Templates, each with its weight.
pub type Rules = &'static [(usize, &'static str)];

/// The templates of one style of program.
pub struct Grammar {
    /// A whole program. It declares a variable of each kind before any is needed.
    pub program: &'static str,
    /// The expressions of a kind that end the nesting, and those that continue it.
    pub expressions: fn(Kind) -> (Rules, Rules),
    /// The choices of a placeholder that is not a whole expression of some kind.
    pub phrase: fn(&str) -> Option<Rules>,
    pub simple_statements: Rules,
    pub compound_statements: Rules,
    /// What each function, and each pass of a loop, starts with.
    pub charge_call: &'static str,
    pub charge_pass: &'static str,
    /// Below these depths only rules that do not nest are chosen.
    pub max_expression_depth: u32,
    pub max_statement_depth: u32,
    pub max_block_statements: u32,
}

/// What a variable or an expression holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer,
    /// An integer or a float.
    Number,
    String,
    Boolean,
    Any,
    /// A table whose fields are numbers or absent.
    Record,
    /// A record that always has a class.
    Object,
    /// A metatable with every operator, which inherits the methods `m` and `n`.
    Class,
    /// A sequence of integers with no holes.
    List,
    /// Takes an integer, a number and anything more.
    Function,
    Thread,
}

impl Kind {
    pub fn named(name: &str) -> Self {
        match name {
            "int" => Self::Integer,
            "num" => Self::Number,
            "str" => Self::String,
            "bool" => Self::Boolean,
            "any" => Self::Any,
            "rec" => Self::Record,
            "obj" => Self::Object,
            "class" => Self::Class,
            "list" => Self::List,
            "fun" => Self::Function,
            "co" => Self::Thread,
            _ => panic!("no placeholder is called `{name}`"),
        }
    }
}
