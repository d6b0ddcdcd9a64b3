//! The processor's registers, and sets of them.

use std::ops::{BitAnd, BitOr, Sub};

/// A register. Those for words are numbered from 0, and those for floats from 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

impl Reg {
    pub const COUNT: usize = 64;
    const FIRST_FLOAT: u8 = 32;

    pub const fn float(number: u8) -> Reg {
        Reg(Reg::FIRST_FLOAT + number)
    }

    pub fn is_float(self) -> bool {
        self.0 >= Reg::FIRST_FLOAT
    }

    /// Its number among the registers of its kind.
    pub fn number(self) -> u8 {
        self.0 % Reg::FIRST_FLOAT
    }
}

/// A set of registers, which iterates in order of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub const NONE: RegSet = RegSet(0);

    /// From a bit for each register of words, and one for each of floats.
    pub const fn new(words: u32, floats: u32) -> RegSet {
        RegSet(words as u64 | (floats as u64) << Reg::FIRST_FLOAT)
    }

    pub fn has(self, register: Reg) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    /// Its registers for floats, or else those for words.
    pub fn of_kind(self, is_float: bool) -> RegSet {
        self & if is_float { RegSet::new(0, u32::MAX) } else { RegSet::new(u32::MAX, 0) }
    }

    pub fn first(mut self) -> Option<Reg> {
        self.next()
    }

    pub fn size(self) -> u16 {
        self.0.count_ones() as u16
    }

    /// How many of its registers come before this one.
    pub fn rank(self, register: Reg) -> u16 {
        RegSet(self.0 & ((1 << register.0) - 1)).size()
    }
}

impl Iterator for RegSet {
    type Item = Reg;

    fn next(&mut self) -> Option<Reg> {
        let first = (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))?;
        self.0 &= self.0 - 1;
        Some(first)
    }
}

impl From<Reg> for RegSet {
    fn from(register: Reg) -> RegSet {
        RegSet(1 << register.0)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl<T: Into<RegSet>> BitOr<T> for RegSet {
    type Output = RegSet;

    fn bitor(self, other: T) -> RegSet {
        RegSet(self.0 | other.into().0)
    }
}

impl<T: Into<RegSet>> Sub<T> for RegSet {
    type Output = RegSet;

    fn sub(self, other: T) -> RegSet {
        RegSet(self.0 & !other.into().0)
    }
}
