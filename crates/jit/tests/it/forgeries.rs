//! Binary chunks that verify, but that no compiler would make, cannot harm compiled code.

use ciranda::{Jit, Libs};
use ciranda_bytecode::chunk;

use crate::Log;
use crate::limits::BUSY;

/// How many forgeries are run, unless the variable `FORGERIES` says.
const COUNT: u64 = 150;

#[test]
fn changed_bytes_of_a_busy_chunk_crash_nothing() {
    let count = std::env::var("FORGERIES").map_or(COUNT, |count| count.parse().unwrap());
    let mut lua = Log::default().state(Jit::Off);
    let genuine = lua.load("busy", BUSY).unwrap().dump(&lua, true).unwrap();
    let forgeries = (0..).filter_map(|seed| {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), genuine.clone());
        for _ in 0..random.u8(1..4) {
            let byte = &mut bytes[random.usize(..genuine.len())];
            *byte = byte.wrapping_add_signed(random.i8(-4..=4));
        }
        chunk::seal(&mut bytes);
        chunk::read(&bytes).is_ok().then_some(bytes)
    });

    let log = Log::default();
    for (bytes, choice) in forgeries
        .zip((0..count).map(|it| [Jit::Eager, Jit::Faulty, Jit::Baseline][it as usize % 3]))
    {
        let builder = log.builder(false).libs(Libs::Safe).jit(choice);
        let mut lua = builder.memory_limit(8 << 20).build().unwrap();
        let forged = lua.load_binary("forged", &bytes).unwrap();
        lua.set_fuel_limit(Some(2_000));
        // It ends with an error or runs out of fuel, unless its loop is gone.
        let _ = forged.call::<()>(&mut lua, ());
        lua.set_fuel_limit(Some(100_000));
        assert_eq!(lua.eval::<i64>("6 * 7").unwrap(), 42);
    }
    assert!(log.count("compiled") as u64 > count);
}
