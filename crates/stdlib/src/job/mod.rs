//! Library functions that may have to stop midway, to let Lua code run or to be preempted.
//!
//! 1. A job's fields say how far it has got, and hold no Lua value. They move to the heap only when
//!    it first stops, so a call that runs straight through allocates nothing.
//! 2. A job stops by returning an [`Interruption`], usually through `?`. When it is run again it must
//!    reach the operation that stopped it before any other, and that one then finds its [`Answer`].
//! 3. Lua 5.4 lets none of these functions yield, so neither does any request made here.
//! 4. A job that [`Job::restore`] accepts must not panic, whatever its slots hold.

mod answer;
mod form;
#[cfg(test)]
mod form_tests;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

pub(crate) use answer::{Answer, integer_length};
use ciranda_vm::{
    Call, Decision, Error, MetaCall, OpenRequest, Result, SavedState, Then, Userdata, Value, Vm,
};
pub(crate) use form::{flag, native, native_with, up_to};

const AFTER_PAUSE: u8 = 1;
pub(crate) const AFTER_REQUEST: u8 = 2;

/// What follows every request of a job.
pub(crate) const REQUEST: Then = Then::step(AFTER_REQUEST).no_yield();

/// Why a job cannot go on now.
pub(crate) enum Interruption {
    Error(Error),
    /// The function in this slot must be called with the slots above it.
    Call(usize),
    /// The slice of fuel has ended.
    Pause,
}

impl Interruption {
    /// The interruption that has the first of `values` called with the others.
    #[inline(always)]
    pub(crate) fn calling<const N: usize>(call: &mut Call, values: [Value; N]) -> Self {
        let function = call.top() + 1;
        call.push_each(values.into_iter()).map_or_else(Self::Error, |()| Self::Call(function))
    }

    /// The interruption that has a metamethod called.
    #[inline(always)]
    fn calling_meta(call: &mut Call, request: MetaCall) -> Self {
        call.push_meta(request).map_or_else(Self::Error, Self::Call)
    }
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// The result of a part of a job.
pub(crate) type JobResult<T> = std::result::Result<T, Interruption>;

/// One call of a library function.
pub(crate) trait Job: Sized + 'static {
    /// The names of the numbers that [`Job::save`] gives.
    const FIELDS: &'static [&'static str];

    /// Whether [`Job::declare_memory`] can be more than nothing.
    const HOLDS_MEMORY: bool = false;

    /// Checks the arguments. If this stops, it is run again from its beginning.
    fn start(call: &mut Call, answer: &mut Answer) -> JobResult<Self>;

    /// Works until the function returns or has to stop.
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> JobResult<Decision>;

    /// Says how much memory the job holds while it is stopped, which is then counted for it.
    fn declare_memory(&mut self, _: &mut Vm) -> usize {
        0
    }

    /// The stopped job as plain data.
    fn save(&self) -> SavedState;

    /// The job that untrusted data stands for, if it can go on in a frame with these slots.
    fn restore(saved: &SavedState, slots: &[Value]) -> Option<Self>;
}

/// The native function that does the job `J`.
#[inline(always)]
pub(crate) fn drive<J: Job>(call: &mut Call) -> Result<Decision> {
    if call.step() == 0 { begin::<J>(call, &mut Answer::none()) } else { resume::<J>(call) }
}

#[inline(always)]
fn begin<J: Job>(call: &mut Call, answer: &mut Answer) -> Result<Decision> {
    match J::start(call, answer) {
        Ok(job) => run_new(call, job, answer),
        Err(interruption) => wait_apart(call, interruption),
    }
}

/// Runs a job that has just been made. Later steps must go to [`resume`].
#[inline(always)]
pub(crate) fn run_new<J: Job>(
    call: &mut Call,
    mut job: J,
    answer: &mut Answer,
) -> Result<Decision> {
    match job.run(call, answer) {
        Ok(step) => Ok(step),
        Err(Interruption::Error(error)) => Err(error),
        Err(interruption) => store(call, job, interruption),
    }
}

/// Does a later step of the job `J`.
#[inline(never)]
pub(crate) fn resume<J: Job>(call: &mut Call) -> Result<Decision> {
    let answer = Answer::of_step(call);
    let Some(state) = call.state() else { return begin_again::<J>(call, answer) };
    run_stored::<J>(call, state, answer)
}

#[inline(always)]
fn run_stored<J: Job>(call: &mut Call, state: Userdata, mut answer: Answer) -> Result<Decision> {
    let mut job = state.get::<RefCell<J>>().expect("only `store` sets the state").borrow_mut();
    let outcome = job.run(call, &mut answer);
    if J::HOLDS_MEMORY {
        // What an ended job still counted as would bring the next collection forward.
        let has_ended = matches!(outcome, Ok(_) | Err(Interruption::Error(_)));
        let held = if has_ended { 0 } else { job.declare_memory(call) };
        call.set_external_bytes(state, held)?;
    }
    match outcome {
        Ok(step) => Ok(step),
        Err(interruption) => wait(call, interruption),
    }
}

/// A job that reads a list item by item. Where each read calls an `__index` function, it goes from
/// one call straight to the next.
pub(crate) trait ListReader: Job {
    /// Uses the item that it has asked for, if that is simple, and returns whether it has.
    fn take_item(&mut self, vm: &mut Vm, item: Value) -> bool;

    /// The position in argument 1 that it reads next, if that is what it does next.
    fn next_position(&self) -> Option<i64>;
}

/// The [`OnResult`](ciranda_vm::OnResult) of the job `J`.
pub(crate) fn on_item<J: ListReader>(mut request: OpenRequest, item: Value) -> Result<Decision> {
    let Some(state) = request.state() else { return resume::<J>(request.put_back(item)?) };
    let mut job = state.get::<RefCell<J>>().expect("only `store` sets the state").borrow_mut();
    let is_taken = job.take_item(&mut request, item);
    let next = job.next_position();
    drop(job);
    if !is_taken {
        return resume::<J>(request.put_back(item)?);
    }
    request.charge(1);
    let list = request.slot(1);
    if let Some(position) = next
        && let Some(handler) = request.index_function(list, position)
    {
        return request.again(handler, [list, position.into()], REQUEST);
    }
    run_unanswered::<J>(request.end(), state)
}

#[inline(never)]
fn run_unanswered<J: Job>(call: &mut Call, state: Userdata) -> Result<Decision> {
    run_stored::<J>(call, state, Answer::none())
}

/// Goes on with a job that has stopped in [`Job::start`].
#[inline(never)]
fn begin_again<J: Job>(call: &mut Call, mut answer: Answer) -> Result<Decision> {
    begin::<J>(call, &mut answer)
}

/// Moves a job to the heap when it first stops.
#[inline(never)]
fn store<J: Job>(call: &mut Call, mut job: J, interruption: Interruption) -> Result<Decision> {
    let held = job.declare_memory(call);
    let state = call.set_state(RefCell::new(job), 0)?;
    if J::HOLDS_MEMORY {
        call.set_external_bytes(state, held)?;
    }
    wait_apart(call, interruption)
}

/// Asks the VM for what a job, whose state is stored, has stopped for.
#[inline(always)]
pub(crate) fn wait(call: &mut Call, interruption: Interruption) -> Result<Decision> {
    match interruption {
        Interruption::Error(error) => Err(error),
        Interruption::Call(slot) => call.request_from(slot, REQUEST),
        Interruption::Pause => call.pause(AFTER_PAUSE),
    }
}

/// As [`wait`], for the paths that are not worth a copy of it.
#[inline(never)]
fn wait_apart(call: &mut Call, interruption: Interruption) -> Result<Decision> {
    wait(call, interruption)
}

/// Pays for work that has been done and recorded, and stops the job if the fuel has run out.
#[inline]
pub(crate) fn charge_or_pause(vm: &mut Vm, fuel: usize) -> JobResult<()> {
    vm.charge(fuel);
    if vm.out_of_fuel() { Err(Interruption::Pause) } else { Ok(()) }
}
