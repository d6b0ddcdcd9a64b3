//! A value that is held across a safe point fails an assertion, unless it is rooted.

use std::panic::{self, AssertUnwindSafe};

use ciranda_vm::{Result, Value, Vm, builtins};

type Action = fn(&mut Vm, Value) -> Result<()>;

const SOURCES: [fn(&mut Vm) -> Result<Value>; 4] = [
    |vm| vm.table(0, 0).map(Value::from),
    |vm| vm.string(b"short").map(Value::from),
    |vm| vm.userdata(7_u8, 0).map(Value::from),
    |vm| {
        let old = vm.string(&[b'x'; 100])?;
        vm.push(old)?;
        vm.collect()?;
        Ok(vm.pop())
    },
];

const SAFE_POINTS: [fn(&mut Vm) -> Result<()>; 4] = [
    Vm::safe_point,
    |vm| vm.make_room(1),
    |vm| vm.unlocked(|| Ok(())),
    |vm| {
        vm.push(&builtins::PCALL)?;
        vm.push(Value::NIL)?;
        vm.call(1).map(drop)
    },
];

const USES: [Action; 4] = [
    |vm, value| vm.push(value),
    |vm, value| vm.raw_set_int(vm.globals(), 1, value),
    |vm, value| {
        vm.anchor(value);
        Ok(())
    },
    |vm, value| {
        value.as_str().inspect(|string| assert!(!string.as_bytes().is_empty()));
        value.as_table().inspect(|&table| assert!(vm.raw_get_int(table, 1).is_nil()));
        value.as_userdata().inspect(|userdata| assert_eq!(userdata.get(), Some(&7_u8)));
        Ok(())
    },
];

/// How many of all the ways to get a value, pass a safe point and use it fail after `root`.
fn failures(root: Action) -> Result<usize> {
    let mut count = 0;
    for source in SOURCES {
        for (safe_point, use_it) in SAFE_POINTS.iter().flat_map(|a| USES.map(|b| (a, b))) {
            let mut vm = Vm::new()?;
            let value = source(&mut vm)?;
            root(&mut vm, value)?;
            safe_point(&mut vm)?;
            match panic::catch_unwind(AssertUnwindSafe(|| use_it(&mut vm, value))) {
                Ok(outcome) => outcome?,
                Err(panic) => {
                    assert!(panic.downcast_ref::<&str>().unwrap().contains("without being rooted"));
                    count += 1;
                }
            }
        }
    }
    Ok(count)
}

#[test]
fn every_use_of_an_unrooted_value_fails() -> Result<()> {
    assert_eq!(failures(|_, _| Ok(()))?, SOURCES.len() * SAFE_POINTS.len() * USES.len());
    Ok(())
}

#[test]
fn no_use_of_a_rooted_value_fails() -> Result<()> {
    let in_a_nested_table: Action = |vm, value| {
        let table = vm.table(0, 0)?;
        vm.raw_set(table, value, Value::TRUE)?;
        vm.raw_set_field(vm.registry(), "holder", table)
    };
    for root in [USES[0], USES[1], USES[2], in_a_nested_table] {
        assert_eq!(failures(root)?, 0);
    }
    Ok(())
}

#[test]
#[cfg(not(feature = "system-allocator"))]
#[should_panic = "without being rooted"]
fn a_value_that_a_collection_has_freed_fails() {
    let mut vm = Vm::new().unwrap();
    let table = vm.table(0, 0).unwrap();
    vm.collect().unwrap();
    vm.push(table).unwrap();
}

#[test]
fn a_string_that_is_made_again_is_valid_again() -> Result<()> {
    let mut vm = Vm::new()?;
    vm.string(b"twice")?;
    vm.safe_point()?;
    assert_eq!(vm.string(b"twice")?.as_bytes(), b"twice");
    Ok(())
}
