//! What the heap holds of the system's memory.

use ciranda_vm::{Result, Table, Value, Vm};

const MEGABYTE: usize = 1 << 20;

fn rooted_table(vm: &mut Vm) -> Result<Table> {
    let table = vm.table(0, 0)?;
    vm.anchor(table.into());
    Ok(table)
}

/// Makes about `bytes` of objects, and then drops all but one in `kept_one_in`.
fn batch(
    vm: &mut Vm,
    bytes: usize,
    kept_one_in: usize,
    make: impl Fn(&mut Vm) -> Result<Value>,
) -> Result<()> {
    let (list, end) = (rooted_table(vm)?, vm.memory_used() + bytes);
    let mut count = 0;
    while vm.memory_used() < end {
        count += 1;
        let object = make(vm)?;
        vm.raw_set_int(list, count, object)?;
    }
    for index in (1..=count).filter(|&index| !(index as usize).is_multiple_of(kept_one_in)) {
        vm.raw_set_int(list, index, Value::NIL)?;
    }
    vm.collect()
}

fn string_of(length: usize) -> impl Fn(&mut Vm) -> Result<Value> {
    move |vm| vm.string_with(length, |_| {}).map(Value::from)
}

#[test]
fn the_gaps_between_survivors_take_objects_of_other_sizes() -> Result<()> {
    let mut vm = Vm::new()?;
    for length in (200..=500).step_by(30) {
        batch(&mut vm, 2 * MEGABYTE, 30, string_of(length))?;
    }
    assert!(vm.memory_held() < 6 * MEGABYTE, "{} bytes are held", vm.memory_held());
    Ok(())
}

#[test]
fn free_pages_go_back_to_the_system() -> Result<()> {
    let mut vm = Vm::new()?;
    batch(&mut vm, 8 * MEGABYTE, usize::MAX, string_of(1000))?;
    batch(&mut vm, 8 * MEGABYTE, usize::MAX, |vm| vm.table(50, 0).map(Value::from))?;
    assert!(vm.memory_held() < 2 * MEGABYTE, "{} bytes are held", vm.memory_held());
    Ok(())
}

#[test]
#[cfg(not(feature = "system-allocator"))]
fn the_limit_bounds_what_survivors_pin() -> Result<()> {
    use ciranda_vm::limits::most_held_bytes;

    const LIMIT: usize = 4 * MEGABYTE;
    let mut vm = Vm::new()?;
    vm.set_memory_limit(Some(LIMIT));
    // Each size of array has pages of its own, and this leaves one in every page.
    let outcome = (20..=64).step_by(2).try_for_each(|items| {
        batch(&mut vm, LIMIT / 4, 12, |vm| vm.table(items, 0).map(Value::from))
    });
    assert!(outcome.unwrap_err().is_memory());
    assert!(vm.memory_used() < LIMIT / 2 && vm.memory_held() <= most_held_bytes(LIMIT));
    assert!(most_held_bytes(LIMIT) <= 2 * LIMIT);
    Ok(())
}

#[test]
fn keys_in_ever_new_combinations_do_not_make_shapes_without_end() -> Result<()> {
    let mut vm = Vm::new()?;
    let kept = rooted_table(&mut vm)?;
    for number in 0..4096_i64 {
        let record = vm.table(0, 0)?;
        for digit in 0..8 {
            let key =
                vm.string(format!("key{digit}_{}", (number >> (digit % 3 * 4)) & 15).as_bytes())?;
            vm.raw_set(record, key.into(), number.into())?;
        }
        assert_eq!(vm.pairs(record).count(), 8);
        vm.raw_set_int(kept, number + 1, record.into())?;
    }
    vm.collect()?;
    // A shape for each of their 25,000 prefixes would take over 4 MB.
    assert!(vm.memory_used() < 2 * MEGABYTE, "{} bytes are in use", vm.memory_used());
    Ok(())
}
