//! Random schedules of spawning, cancelling and channel operations. `schedules.lua` plays one and
//! checks it.

use ciranda::{Budget, Lua};
use ciranda_runtime::{Progress, Runtime, step};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::vm;

const TASKS: usize = 6;
const CHANNELS: usize = 3;

/// One operation, as a Lua table.
fn operation() -> impl Strategy<Value = String> {
    let names = prop_oneof![
        4 => Just("send"),
        4 => Just("recv"),
        2 => Just("select"),
        2 => Just("recv_within"),
        2 => Just("send_within"),
        2 => Just("yield"),
        1 => Just("sleep"),
        2 => Just("spawn"),
        2 => Just("cancel"),
        1 => Just("await"),
        1 => Just("close"),
    ];
    (names, 1..=CHANNELS, 1..=TASKS, 0..3).prop_map(|(name, channel, task, seconds)| {
        format!("{{ name = '{name}', channel = {channel}, task = {task}, seconds = {seconds} }}")
    })
}

fn schedule() -> impl Strategy<Value = String> {
    let script =
        vec(operation(), 0..12).prop_map(|operations| format!("{{ {} }}", operations.join(", ")));
    (vec(0..3, CHANNELS), vec(script, TASKS)).prop_map(|(capacities, scripts)| {
        let capacities: Vec<_> = capacities.iter().map(i32::to_string).collect();
        format!(
            "{{ capacities = {{ {} }}, scripts = {{ {} }} }}",
            capacities.join(", "),
            scripts.join(",\n")
        )
    })
}

/// The log of a schedule that is played in slices of `budget`.
fn play(schedule: &str, budget: Budget) -> ciranda::Result<String> {
    let (mut lua, transcript) = vm(Lua::builder(), Runtime::new().virtual_time(true));
    let schedule: ciranda::Table = lua.eval(schedule)?;
    let main = lua.load("schedules.lua", include_str!("schedules.lua"))?;
    let mut main = lua.spawn::<String>(&main, schedule)?;
    while step(&mut lua, budget)? != Progress::Done {}
    assert_eq!(transcript.take(), "");
    main.try_take().expect("every task has ended")
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_is_lost_and_preemption_changes_nothing(schedule in schedule(), fuel in 1..50_u64) {
        prop_assert_eq!(play(&schedule, Budget::UNLIMITED)?, play(&schedule, Budget::fuel(fuel))?);
    }
}
