//! Joining strings and numbers.

use ciranda_number::NumberText;

use crate::limits::BYTES_PER_FUEL;
use crate::object::MAX_SHORT_LENGTH;
use crate::value::Slot;
use crate::{Error, Result, Str, Value, Vm};

/// Results up to this long are put together on the native stack.
const SMALL_RESULT: usize = 128;

/// Whether `value` is a string, or a number that can stand for one.
#[inline(always)]
pub fn is_text(value: Value) -> bool {
    value.as_str().is_some() || value.as_number().is_some()
}

impl Vm {
    /// The text of `count` slots, or `None` if one is neither a string nor a number.
    /// The numbers among them may have been turned into strings.
    #[inline]
    pub(crate) fn join(&mut self, first: Slot, count: usize) -> Result<Option<Str>> {
        if count == 2
            && let (Some(left), Some(right)) = (first.get().as_str(), first.add(1).get().as_str())
            && !left.is_short()
            && !right.is_empty()
        {
            let length = left.len() + right.len();
            self.charge(length / BYTES_PER_FUEL);
            return self.heap.long_string(length, [left, right]).map(Some);
        }
        let mut text = [0; SMALL_RESULT];
        let mut length = 0;
        for offset in 0..count {
            let value = first.add(offset).get();
            let mut append = |piece: &[u8]| {
                text.get_mut(length..length + piece.len())?.copy_from_slice(piece);
                length += piece.len();
                Some(())
            };
            let appended = match (value.as_str(), value.as_number()) {
                (Some(string), _) => append(string.as_bytes()),
                (_, Some(number)) => append(NumberText::new(number).as_bytes()),
                _ => return Ok(None),
            };
            if appended.is_none() {
                return self.join_long(first, count);
            }
        }
        self.heap.string(&text[..length]).map(Some)
    }

    #[inline(never)]
    fn join_long(&mut self, first: Slot, count: usize) -> Result<Option<Str>> {
        const { assert!(SMALL_RESULT > MAX_SHORT_LENGTH) };
        let slots = (0..count).map(|offset| first.add(offset));
        if !slots.clone().all(|slot| is_text(slot.get())) {
            return Ok(None);
        }
        for slot in slots.clone() {
            if let Some(number) = slot.get().as_number() {
                slot.set(self.heap.string(NumberText::new(number).as_bytes())?);
            }
        }
        let pieces = slots.filter_map(|slot| slot.get().as_str());
        let length = pieces.clone().try_fold(0usize, |sum, piece| sum.checked_add(piece.len()));
        let length = length.ok_or_else(Error::memory)?;
        if let Some(whole) = pieces.clone().find(|piece| piece.len() == length) {
            return Ok(Some(whole));
        }
        self.charge(length / BYTES_PER_FUEL);
        self.heap.long_string(length, pieces).map(Some)
    }
}
