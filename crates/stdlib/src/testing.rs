//! Running Lua source in this crate's unit tests.

use ciranda_vm::{Error, Resume, Task, TaskOutcome, Value, Vm};

use crate::{Host, Mode, Selection};

pub(crate) fn new_vm() -> Box<Vm> {
    let mut vm = Vm::new().unwrap();
    crate::open(&mut vm, Selection::SAFE, Host::default()).unwrap();
    vm
}

/// Runs `source` as a task in turns of `fuel`. Gives its one result and how many turns it took.
pub(crate) fn run(vm: &mut Vm, source: &str, fuel: Option<u64>) -> Result<(Value, usize), Error> {
    run_between(vm, source, fuel, |_| {})
}

/// As [`run`], and calls `between` after each turn but the last.
pub(crate) fn run_between(
    vm: &mut Vm,
    source: &str,
    fuel: Option<u64>,
    mut between: impl FnMut(&mut Vm),
) -> Result<(Value, usize), Error> {
    let environment = vm.globals().into();
    let function = crate::load(vm, source.as_bytes(), b"=test", Mode::TEXT, environment).unwrap();
    vm.push(function)?;
    let (record, root) = (vm.userdata((), 1)?, vm.new_task(0, Value::NIL)?);
    vm.set_userdata_slot(record, 0, root.into());
    vm.anchor(record.into());
    let mut task = Task::new(record, root, None);
    let mut turns = 1;
    loop {
        match vm.run_task(&mut task, Resume::Continue, fuel, |_, _| None) {
            TaskOutcome::Finished(1) => return Ok((vm.pop(), turns)),
            TaskOutcome::Failed(error) => return Err(error),
            TaskOutcome::OutOfFuel => {
                between(vm);
                turns += 1;
            }
            _ => panic!("the source must return one value"),
        }
    }
}

/// The string that `source` returns.
pub(crate) fn text_of(vm: &mut Vm, source: &str, fuel: Option<u64>) -> String {
    let value =
        run(vm, source, fuel).map_or_else(|error| vm.error_value(error), |(value, _)| value);
    String::from_utf8_lossy(value.as_str().expect("a string").as_bytes()).into_owned()
}
