//! Sorting numbers and strings by `<` in one go. No script can observe how that is done.

use std::ops::Range;

use ciranda_vm::{Kind, Table, Value, Vm};

/// The most items that are sorted in one go, which cannot be preempted.
pub(super) const MAX_DIRECT_ITEMS: usize = 1 << 14;

/// The longest string for which a comparison counts as one unit of work.
const MAX_DIRECT_STRING: usize = 256;

/// Up to this many items are sorted where they are, which saves an allocation.
const MAX_SORTED_IN_PLACE: usize = 12;

/// Sorts part of an array by `<` in one go, if it is short and simple enough.
pub(super) fn sort_directly(vm: &mut Vm, table: Table, part: Range<usize>) -> bool {
    let count = part.len();
    let sorted =
        count <= MAX_DIRECT_ITEMS && vm.items_mut(table).get_mut(part).is_some_and(sort_primitives);
    if sorted {
        vm.charge(count * count.ilog2() as usize / 2);
    }
    sorted
}

/// Sorts items of one type among which equal ones cannot be told apart, or else declines.
fn sort_primitives(items: &mut [Value]) -> bool {
    /// Flipping these bits of a negative float, or back, makes floats order as integers do.
    fn flip(bits: i64) -> i64 {
        if bits < 0 { bits ^ i64::MAX } else { bits }
    }
    let float_key = |item: &Value| match item.kind() {
        Kind::Float(float) if !float.is_nan() && float.to_bits() != (-0.0f64).to_bits() => {
            Some(flip(float.to_bits() as i64))
        }
        _ => None,
    };
    let is_short_string =
        |item: &Value| item.as_str().is_some_and(|it| it.len() <= MAX_DIRECT_STRING);
    match items[0].kind() {
        Kind::Int(_) => sort_by_keys(items, |item| item.as_int(), Value::from),
        Kind::Float(_) => {
            sort_by_keys(items, float_key, |key| f64::from_bits(flip(key) as u64).into())
        }
        Kind::Str(_) if items.iter().all(is_short_string) => {
            items.sort_unstable_by(|a, b| match (a.as_str(), b.as_str()) {
                (Some(a), Some(b)) => {
                    let (a, b) = (a.as_bytes(), b.as_bytes());
                    a.first().cmp(&b.first()).then_with(|| a.cmp(b))
                }
                _ => unreachable!("every item is a string"),
            });
            true
        }
        _ => false,
    }
}

/// Bare integers sort much faster than values do.
fn sort_by_keys(
    items: &mut [Value],
    key: impl Fn(&Value) -> Option<i64>,
    value: impl Fn(i64) -> Value,
) -> bool {
    if !items.iter().all(|item| key(item).is_some()) {
        return false;
    }
    if items.len() <= MAX_SORTED_IN_PLACE {
        items.sort_unstable_by_key(|item| key(item).unwrap_or_default());
        return true;
    }
    let mut keys: Vec<i64> = items.iter().map(|item| key(item).unwrap_or_default()).collect();
    keys.sort_unstable();
    items.iter_mut().zip(keys).for_each(|(item, key)| *item = value(key));
    true
}
