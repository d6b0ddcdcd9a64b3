//! Every function has a stable name, and its suspended frames can be read out, checked and put back.

use std::collections::BTreeSet;

use ciranda_vm::{FrameError, SavedFrame, Thread, Value, Vm};

use crate::testing::{run, run_between};
use crate::{Host, Output, Selection};

/// Sets the global `cases`, and returns how many there are.
fn vm_with_cases() -> (Box<Vm>, i64) {
    let mut vm = Vm::new().unwrap();
    let host = Host { output: Output::Writer(Box::new(std::io::sink())), ..Host::default() };
    crate::open(&mut vm, Selection::ALL, host).unwrap();
    let source =
        format!("cases = (function() {} end)() return #cases", include_str!("suspensions.lua"));
    let count = run(&mut vm, &source, None).unwrap().0.as_int().unwrap();
    (vm, count)
}

/// Runs a case in a coroutine, preempted after each unit of fuel, and shows `visit` each native
/// frame that can be read out each time. Returns whether the case gave its result.
fn run_case(
    vm: &mut Vm,
    case: i64,
    mut visit: impl FnMut(&mut Vm, Thread, usize, SavedFrame),
) -> bool {
    let source = format!(
        "subject = coroutine.create(cases[{case}][2])
        return select(2, coroutine.resume(subject)) == cases[{case}][1]"
    );
    let outcome = run_between(vm, &source, Some(1), |vm| {
        let Some(thread) = vm.raw_get_field(vm.globals(), "subject").as_thread() else { return };
        for index in thread.native_frames() {
            let frame = vm.save_native_frame(thread, index).unwrap();
            visit(vm, thread, index, frame);
        }
    });
    vm.raw_set_field(vm.globals(), "subject", Value::NIL).unwrap();
    outcome.is_ok_and(|(result, _)| result.is_truthy())
}

/// Saves hold these names and forms. A change to a line needs a new version, and a migration.
#[test]
fn names_and_forms_are_stable() {
    let (vm, _) = vm_with_cases();
    let mut lines = BTreeSet::new();
    for (name, native) in vm.natives().iter() {
        assert!(std::ptr::eq(vm.natives().get(&name).unwrap(), native), "{name}");
        assert_eq!(vm.natives().name_of(native).as_ref(), Some(&name));
        let form = native.form();
        lines.insert(if form.resumptions.is_empty() { name } else { format!("{name}: {form}") });
    }
    insta::assert_snapshot!(Vec::from_iter(lines).join("\n"));
}

#[test]
fn every_function_that_a_script_can_reach_is_registered() {
    let (mut vm, _) = vm_with_cases();
    let source = "
        local found, seen = {}, {}
        local function visit(value)
          if type(value) == 'function' then found[#found + 1] = value end
          if type(value) ~= 'table' or seen[value] then return end
          seen[value] = true
          for _, inner in pairs(value) do visit(inner) end
        end
        cases = nil
        visit { debug.getregistry(), getmetatable '', (ipairs {}), (utf8.codes ''), (utf8.codes('', true)),
          (''):gmatch '', io.lines(), coroutine.wrap(print) }
        return found";
    let found = run(&mut vm, source, None).unwrap().0.as_table().unwrap();
    let natives: Vec<_> =
        vm.pairs(found).filter_map(|(_, it)| it.as_function()?.native()).collect();
    assert!(natives.len() > 150);
    for native in natives {
        assert!(vm.natives().name_of(native).is_some(), "{native:?}");
    }
}

#[test]
fn a_name_finds_only_what_the_host_has_opened() {
    let vm = crate::testing::new_vm();
    assert!(vm.natives().get("os.time").is_some());
    for name in
        ["os.execute", "io.open", "base.dofile", "package.search_source_files", "debug.setlocal"]
    {
        assert!(vm.natives().get(name).is_none(), "{name}");
    }
}

#[test]
fn a_state_that_is_read_out_and_put_back_changes_no_result() {
    let (mut vm, count) = vm_with_cases();
    let mut restored = BTreeSet::new();
    for case in 1..=count {
        let mut last = None;
        let is_right = run_case(&mut vm, case, |vm, thread, index, frame| {
            let Some(state) = frame.state.clone() else { return };
            // A restored search makes its attempt again, which can take more than one turn.
            if last.replace(frame.clone()).as_ref() == Some(&frame) {
                return;
            }
            vm.restore_native_state(thread, index, state).unwrap();
            assert_eq!(vm.save_native_frame(thread, index).unwrap(), frame);
            restored.insert(frame.function);
        });
        assert!(is_right, "case {case}");
    }
    let with_state = vm.natives().iter().filter(|(_, native)| native.form().state.is_some());
    assert_eq!(restored, with_state.map(|(name, _)| name).collect());
}

/// Each run replaces one number of one state, at one moment. It may give anything but a panic.
#[test]
fn a_forged_state_is_refused_or_harmless() {
    const FORGERIES: [fn(i64) -> i64; 7] = [
        |n| n.wrapping_add(1),
        |n| n.wrapping_sub(1),
        |n| n.wrapping_add(8),
        |_| 0,
        |_| i64::MAX,
        |_| i64::MIN,
        |_| i32::MAX as i64 - 2,
    ];
    let (mut vm, count) = vm_with_cases();
    let (mut refused, mut accepted) = (0, 0);
    for case in 1..=count {
        let mut sizes = Vec::new();
        run_case(&mut vm, case, |_, _, _, frame| {
            sizes.extend(frame.state.map(|it| it.numbers.len()))
        });
        for (moment, &size) in sizes.iter().enumerate().step_by(1 + sizes.len() / 6) {
            for (field, forge) in (0..size).flat_map(|field| FORGERIES.map(|forge| (field, forge)))
            {
                let mut seen = 0;
                vm.set_fuel_limit(Some(2000));
                run_case(&mut vm, case, |vm, thread, index, frame| {
                    let Some(mut state) = frame.state else { return };
                    if seen == moment
                        && let Some(number) = state.numbers.get_mut(field)
                    {
                        *number = forge(*number);
                        match vm.restore_native_state(thread, index, state) {
                            Ok(()) => accepted += 1,
                            Err(_) => refused += 1,
                        }
                    }
                    seen += 1;
                });
                vm.set_fuel_limit(None);
            }
        }
    }
    assert!(refused > 500 && accepted > 500, "{refused} refused, {accepted} accepted");
}

#[test]
fn a_frame_outside_its_form_is_refused_with_the_part_at_fault() {
    let (mut vm, _) = vm_with_cases();
    let sound = SavedFrame {
        function: "os.time".into(),
        version: 1,
        step: 1,
        has_failed: false,
        kept_slots: 2,
        state: None,
    };
    let mut check = |frame: SavedFrame| vm.check_native_frame(&frame, &[Value::NIL; 20]);
    assert!(check(sound.clone()).is_ok());
    for (expected, frame) in [
        ("version", SavedFrame { version: 2, ..sound.clone() }),
        ("step", SavedFrame { step: 3, ..sound.clone() }),
        ("step", SavedFrame { has_failed: true, ..sound.clone() }),
        ("slots", SavedFrame { kept_slots: 12, ..sound.clone() }),
        ("slots", SavedFrame { function: "base.tostring".into(), kept_slots: 21, ..sound.clone() }),
        ("state", SavedFrame { state: Some(Default::default()), ..sound.clone() }),
        ("state", SavedFrame { function: "base.load".into(), ..sound.clone() }),
    ] {
        assert!(
            matches!(check(frame), Err(FrameError::Mismatch { part, .. }) if part == expected),
            "{expected}"
        );
    }
    let error = check(SavedFrame { function: "os.nothing".into(), ..sound }).unwrap_err();
    assert_eq!(error.to_string(), "the native function 'os.nothing' is not registered");
}
