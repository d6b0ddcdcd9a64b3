//! The operations of the IR, listed once with their types and effects.

use ciranda_vm::tier::{Helper, Types};

use super::ExitId;

/// The machine type of a node. A use converts it to the one that it needs, keeping the bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Float,
    /// A word that is 0 or 1.
    Flag,
    /// As an input: whichever it is. As a result: the builder says.
    Any,
}

/// What an operation does besides giving its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, so it may be shared, moved or dropped.
    None,
    /// It is valid only after the guards that its instruction has made, but may be dropped.
    Reads,
    /// It must stay where it is.
    Acts,
}

/// How many bits a load or store moves. A load fills the rest of the word with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Byte,
    Half,
    Single,
    Word,
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident $(($($field:ty),*))? [$($input:ident),*] -> $result:ident, $effect:ident;)*) => {
        /// An operation. Its inputs are those of its node.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($(#[$doc])* $name $(($($field),*))?,)*
        }

        impl Op {
            /// The types of its inputs and of its result, and its effect. The last input's type
            /// stands for any further ones.
            pub fn signature(self) -> (&'static [Kind], Kind, Effect) {
                match self {
                    $(Op::$name { .. } => (&[$(Kind::$input),*], Kind::$result, Effect::$effect),)*
                }
            }
        }
    };
}

operations! {
    /// An integer, an address, a tag or the bits of a float.
    Constant(i64) [] -> Word, None;
    /// The address of the unit's own frame.
    Frame [] -> Word, None;
    /// The address of its first register.
    Base [] -> Word, None;
    /// A parameter of its block.
    Phi [] -> Any, None;
    /// An object that has not been allocated. No other node takes one.
    Unmade(u32) [] -> Word, None;
    /// Its first input, which is known to be a valid pointer from here on. The second is a constant
    /// that tells different checks of it apart.
    Checked [Word, Word] -> Word, Reads;

    Add [Word, Word] -> Word, None;
    Subtract [Word, Word] -> Word, None;
    Multiply [Word, Word] -> Word, None;
    /// The high word of an unsigned product.
    MultiplyHigh [Word, Word] -> Word, None;
    /// Unsigned, by a divisor that is known not to be zero.
    Divide [Word, Word] -> Word, Reads;
    And [Word, Word] -> Word, None;
    Or [Word, Word] -> Word, None;
    Xor [Word, Word] -> Word, None;
    /// The shifts take their count modulo 64.
    ShiftLeft [Word, Word] -> Word, None;
    ShiftRight [Word, Word] -> Word, None;
    ShiftRightSigned [Word, Word] -> Word, None;

    FloatAdd [Float, Float] -> Float, None;
    FloatSubtract [Float, Float] -> Float, None;
    FloatMultiply [Float, Float] -> Float, None;
    FloatDivide [Float, Float] -> Float, None;
    FloatNegate [Float] -> Float, None;
    FloatAbs [Float] -> Float, None;
    SquareRoot [Float] -> Float, None;
    Floor [Float] -> Float, None;
    Ceil [Float] -> Float, None;
    ToFloat [Word] -> Float, None;
    /// Rounds toward zero, and saturates.
    ToInt [Float] -> Word, None;
    /// The string that `type` gives for a tag.
    TypeName [Word] -> Word, None;
    /// A helper that takes floats alone.
    FloatHelper(Helper) [Float] -> Float, None;

    Equal [Word, Word] -> Flag, None;
    Less [Word, Word] -> Flag, None;
    /// Unsigned.
    Below [Word, Word] -> Flag, None;
    FloatEqual [Float, Float] -> Flag, None;
    FloatLess [Float, Float] -> Flag, None;
    FloatLessEqual [Float, Float] -> Flag, None;
    /// Whether a tag is one of these.
    HasType(Types) [Word] -> Flag, None;
    /// Whether a word has any of these bits.
    HasBits(u8) [Word] -> Flag, None;
    Not [Flag] -> Flag, None;
    Both [Flag, Flag] -> Flag, None;
    Either [Flag, Flag] -> Flag, None;
    Select [Flag, Any, Any] -> Any, None;

    /// From an address and this offset.
    Load(Width, i32) [Word] -> Any, Reads;
    /// The second input, to an address and this offset.
    Store(Width, i32) [Word, Any] -> Word, Acts;
    /// The write barrier for a holder, the tag that was stored, and an address with this offset.
    SlotBarrier(i32) [Word] -> Word, Acts;
    /// The write barrier for a holder and its new metatable.
    ObjectBarrier [Word] -> Word, Acts;
    /// A block of so many bytes. It exits if the collector must run first.
    Allocate(u32, ExitId) [] -> Word, Acts;

    /// Exits unless its input is true.
    Guard(ExitId) [Flag] -> Word, Acts;
    /// Exits if its input is 0, which says that a helper has done nothing.
    Succeeded(ExitId) [Flag] -> Word, Acts;
    /// Exits unless the fuel is at least this much, or can be made so.
    CheckFuel(u32, ExitId) [] -> Word, Acts;
    UseFuel(u32) [] -> Word, Acts;
    /// Exits unless the thread has the room that the exit names.
    CheckRoom(ExitId) [] -> Word, Acts;

    /// Calls a helper that neither uses fuel nor changes anything that the code has read.
    Query(Helper) [Word] -> Word, Reads;
    /// Calls a helper that does not use fuel.
    Change(Helper) [Word] -> Word, Acts;
    /// Calls a helper that may use fuel.
    Run(Helper) [Word] -> Word, Acts;
    /// The payload of the value that a helper has returned.
    Payload [Any] -> Word, Reads;
    /// Calls the unit at an address, with a frame and its first register.
    Call [Word] -> Word, Acts;
    /// Calls the continuation of a frame of the running thread, and those of its callers in turn.
    Continue [Word] -> Word, Acts;
    /// Returns its input if that says that native frames are being dropped.
    Unwind [Word] -> Word, Acts;
}

impl Op {
    pub fn effect(self) -> Effect {
        self.signature().2
    }

    /// The type of the input at `position`.
    pub fn input_kind(self, position: usize) -> Kind {
        let inputs = self.signature().0;
        inputs.get(position).or(inputs.last()).copied().unwrap_or(Kind::Any)
    }

    /// Whether it always calls something.
    pub fn is_call(self) -> bool {
        matches!(
            self,
            Op::FloatHelper(_)
                | Op::Query(_)
                | Op::Change(_)
                | Op::Run(_)
                | Op::Call
                | Op::Continue
        )
    }

    /// The exit that it may take.
    pub fn exit(self) -> Option<ExitId> {
        match self {
            Op::Allocate(_, exit)
            | Op::Guard(exit)
            | Op::Succeeded(exit)
            | Op::CheckFuel(_, exit)
            | Op::CheckRoom(exit) => Some(exit),
            _ => None,
        }
    }

    /// Its result for constant inputs, if it has no effect and is worth folding.
    pub fn fold(self, inputs: &[i64]) -> Option<i64> {
        let float = |word: i64| f64::from_bits(word as u64);
        Some(match (self, inputs) {
            (Op::Add, &[a, b]) => a.wrapping_add(b),
            (Op::Subtract, &[a, b]) => a.wrapping_sub(b),
            (Op::Multiply, &[a, b]) => a.wrapping_mul(b),
            (Op::Divide, &[a, b]) => (a as u64).checked_div(b as u64)? as i64,
            (Op::And, &[a, b]) => a & b,
            (Op::Or, &[a, b]) => a | b,
            (Op::Xor, &[a, b]) => a ^ b,
            (Op::ShiftLeft, &[a, b]) => a.wrapping_shl(b as u32),
            (Op::ShiftRight, &[a, b]) => (a as u64).wrapping_shr(b as u32) as i64,
            (Op::ShiftRightSigned, &[a, b]) => a.wrapping_shr(b as u32),
            (Op::ToFloat, &[a]) => (a as f64).to_bits() as i64,
            (Op::Equal, &[a, b]) => (a == b).into(),
            (Op::Less, &[a, b]) => (a < b).into(),
            (Op::Below, &[a, b]) => ((a as u64) < b as u64).into(),
            (Op::FloatEqual, &[a, b]) => (float(a) == float(b)).into(),
            (Op::FloatLess, &[a, b]) => (float(a) < float(b)).into(),
            (Op::FloatLessEqual, &[a, b]) => (float(a) <= float(b)).into(),
            (Op::Not, &[a]) => (a == 0).into(),
            (Op::Checked, &[a, _]) => a,
            _ => return None,
        })
    }
}
