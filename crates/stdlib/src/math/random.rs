//! `math.random` and `math.randomseed`. A seed gives the same numbers as in Lua 5.4.

use std::cell::RefCell;

use ciranda_vm::{Call, Decision, DirectCall, Error, Function, Native, Result, Table, Value, Vm};
use rand_xoshiro::Xoshiro256StarStar;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// The outputs thrown away after seeding, while the seed spreads through the state.
const WARM_UP: usize = 16;

static FUNCTIONS: &[&Native] = &[
    &Native::new("random", random).opaque().with_direct_call(random_directly),
    &Native::new("randomseed", randomseed).opaque(),
];

/// Adds both functions. They share one generator as their upvalue.
pub(super) fn register(vm: &mut Vm, library: Table) -> Result<()> {
    let generator = RefCell::new(seeded(crate::host::seed(vm)));
    let generator = vm.userdata(generator, 0)?;
    vm.register_natives("math", FUNCTIONS);
    for &native in FUNCTIONS {
        let function = vm.native_closure(native, &[generator.into()])?;
        vm.raw_set_field(library, native.name(), function)?;
    }
    Ok(())
}

fn seeded((first, second): (u64, u64)) -> Xoshiro256StarStar {
    let mut seed = [0; 32];
    // The constant word keeps the state from being all zeros.
    seed.copy_from_slice([first, 0xff, second, 0].map(u64::to_le_bytes).as_flattened());
    let mut generator = Xoshiro256StarStar::from_seed(seed);
    for _ in 0..WARM_UP {
        generator.next_u64();
    }
    generator
}

/// The four words of the generator, each with its lowest byte first.
pub type RandomState = [u8; 32];

/// The state of the generator of `random`, if that is `math.random`.
pub fn random_state(random: Function) -> Option<RandomState> {
    in_generator(random.native_upvalue(0)?, |generator| generator.state())
}

/// Sets that state.
pub fn set_random_state(random: Function, state: RandomState) {
    in_generator(random.native_upvalue(0).into(), |it| *it = Xoshiro256StarStar::from_seed(state));
}

#[inline(always)]
fn in_generator<T>(upvalue: Value, action: impl FnOnce(&mut Xoshiro256StarStar) -> T) -> Option<T> {
    Some(action(&mut upvalue.as_userdata()?.get::<RefCell<Xoshiro256StarStar>>()?.borrow_mut()))
}

#[inline(always)]
fn with_generator<T>(call: &Call, action: impl FnOnce(&mut Xoshiro256StarStar) -> T) -> Result<T> {
    in_generator(call.upvalue(0), action)
        .ok_or_else(|| Error::message("the random generator is missing"))
}

/// `math.random([m [, n]])`: a float in [0, 1), or an integer from `m` to `n`.
fn random(call: &mut Call) -> Result<Decision> {
    let bits = with_generator(call, Rng::next_u64)?;
    let (low, high) = match call.top() {
        0 => return call.ret1(fraction(bits)),
        1 => match call.arg_int(1)? {
            0 => return call.ret1(bits as i64),
            high => (1, high),
        },
        2 => (call.arg_int(1)?, call.arg_int(2)?),
        _ => return Err(Error::message("wrong number of arguments")),
    };
    if low > high {
        return Err(call.arg_error(1, "interval is empty"));
    }
    let result = with_generator(call, |generator| between(low, high, bits, generator))?;
    call.ret1(result)
}

/// The same with no frame, unless an argument has to be converted or is wrong.
fn random_directly(vm: &mut Vm, call: DirectCall) -> Result<Decision> {
    let draw = |generator: &mut Xoshiro256StarStar| {
        let (low, high) = match call.arguments() {
            0 => return Some(Value::from(fraction(generator.next_u64()))),
            1 => (1, call.arg(1).as_int()?),
            2 => (call.arg(1).as_int()?, call.arg(2).as_int()?),
            _ => return None,
        };
        (low <= high).then(|| between(low, high, generator.next_u64(), generator).into())
    };
    if let Some(result) = in_generator(call.upvalue(0), draw).flatten() {
        return call.finish(result);
    }
    call.open_frame(vm);
    random(call.with_frame(vm))
}

#[inline]
fn fraction(bits: u64) -> f64 {
    let digits = f64::MANTISSA_DIGITS;
    (bits >> (64 - digits)) as i64 as f64 / (1u64 << digits) as f64
}

#[inline]
fn between(low: i64, high: i64, bits: u64, generator: &mut Xoshiro256StarStar) -> i64 {
    // Drawing again when the low bits are too large keeps every result equally likely.
    let span = high.abs_diff(low);
    let mask = u64::MAX.unbounded_shr(span.leading_zeros());
    let mut offset = bits & mask;
    while offset > span {
        offset = generator.next_u64() & mask;
    }
    low.wrapping_add_unsigned(offset)
}

/// `math.randomseed([x [, y]])`: restarts the generator, and returns the two parts of its seed.
fn randomseed(call: &mut Call) -> Result<Decision> {
    let seed = if call.top() == 0 {
        let (first, second) = crate::host::seed(call);
        // A host that fixes the seed still gets a new sequence each time.
        (first, second ^ with_generator(call, Rng::next_u64)?)
    } else {
        (call.arg_int(1)? as u64, call.opt_int(2, 0)? as u64)
    };
    with_generator(call, |generator| *generator = seeded(seed))?;
    call.ret([(seed.0 as i64).into(), (seed.1 as i64).into()])
}
