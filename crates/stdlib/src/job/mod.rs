//! Library functions that may have to stop midway, to let Lua code run or to be preempted.
//!
//! 1. A job's fields say how far it has got, and hold no Lua value. They move to the heap only when
//!    it first stops, so a call that runs straight through allocates nothing.
//! 2. A job stops by returning [`Stop`], usually through `?`. When it is run again it must reach the
//!    operation that stopped it before any other, and that one then finds its [`Answer`].
//! 3. Lua 5.4 lets none of these functions yield, so neither does any request made here.

#[cfg(test)]
mod tests;

use std::cell::RefCell;

use ciranda_vm::{Call, Error, ErrorKind, Lookup, Result, Step, Then, Value, Vm};

const AFTER_PAUSE: u8 = 1;
pub(crate) const AFTER_REQUEST: u8 = 2;

/// What follows every request of a job.
pub(crate) const REQUEST: Then = Then::step(AFTER_REQUEST).no_yield();

/// Why a job cannot go on now.
pub(crate) enum Stop {
    Error(Error),
    /// The function in this slot must be called with the slots above it.
    Call(usize),
    Pause,
}

impl Stop {
    /// Stops to have the first of `values` called with the others.
    pub(crate) fn calling(call: &mut Call, values: &[Value]) -> Self {
        let function = call.top() + 1;
        let pushed = values.iter().try_for_each(|&value| call.push(value));
        pushed.map_or_else(Self::Error, |()| Self::Call(function))
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// The result of a part of a job.
pub(crate) type Flow<T> = std::result::Result<T, Stop>;

/// One call of a library function.
pub(crate) trait Job: Sized + 'static {
    /// Checks the arguments. If this stops, it is run again from its beginning.
    fn start(call: &mut Call, answer: &mut Answer) -> Flow<Self>;

    /// Works until the function returns or has to stop.
    fn run(&mut self, call: &mut Call, answer: &mut Answer) -> Flow<Step>;

    /// Says how much memory the job holds while it is stopped, which is then counted for it.
    fn declare_memory(&mut self) -> usize {
        0
    }
}

/// The native function that does the job `J`.
#[inline(always)]
pub(crate) fn drive<J: Job>(call: &mut Call) -> Result<Step> {
    if call.step() == 0 { begin::<J>(call, &mut Answer::none()) } else { resume::<J>(call) }
}

#[inline(always)]
fn begin<J: Job>(call: &mut Call, answer: &mut Answer) -> Result<Step> {
    match J::start(call, answer) {
        Ok(job) => launch(call, job, answer),
        Err(stop) => wait(call, stop),
    }
}

/// Runs a job that has just been made. Later steps must go to [`drive`].
#[inline(always)]
pub(crate) fn launch<J: Job>(call: &mut Call, mut job: J, answer: &mut Answer) -> Result<Step> {
    match job.run(call, answer) {
        Ok(step) => Ok(step),
        Err(stop) => park(call, job, stop),
    }
}

#[inline(never)]
fn resume<J: Job>(call: &mut Call) -> Result<Step> {
    let answer = &mut Answer(call.step() == AFTER_REQUEST);
    let Some(state) = call.state() else { return begin::<J>(call, answer) };
    let mut job = state.get::<RefCell<J>>().expect("only `park` sets the state").borrow_mut();
    job.run(call, answer).or_else(|stop| {
        if !matches!(stop, Stop::Error(_)) {
            call.set_external_bytes(state, job.declare_memory())?;
        }
        wait(call, stop)
    })
}

#[inline(never)]
fn park<J: Job>(call: &mut Call, mut job: J, stop: Stop) -> Result<Step> {
    if !matches!(stop, Stop::Error(_)) {
        let held = job.declare_memory();
        let state = call.set_state(RefCell::new(job), 0)?;
        call.set_external_bytes(state, held)?;
    }
    wait(call, stop)
}

/// Asks the VM for what a job, whose state is saved, has stopped for.
#[inline]
pub(crate) fn wait(call: &mut Call, stop: Stop) -> Result<Step> {
    match stop {
        Stop::Error(error) => Err(error),
        Stop::Call(slot) => call.request_from(slot, REQUEST),
        Stop::Pause => call.pause(AFTER_PAUSE),
    }
}

/// Pays for work that has been done and recorded, and stops the job if the fuel has run out.
#[inline]
pub(crate) fn tick(vm: &mut Vm, fuel: usize) -> Flow<()> {
    vm.charge(fuel);
    if vm.out_of_fuel() { Err(Stop::Pause) } else { Ok(()) }
}

/// Whether the results of a request are waiting on the stack, and the operations that expect them.
pub(crate) struct Answer(bool);

impl Answer {
    #[inline]
    pub(crate) fn none() -> Self {
        Self(false)
    }

    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.0
    }

    /// Whether there are results, which are then the caller's to take.
    #[inline]
    pub(crate) fn claim(&mut self) -> bool {
        std::mem::take(&mut self.0)
    }

    /// The first result, if there are results.
    #[inline]
    pub(crate) fn take(&mut self, call: &mut Call) -> Option<Value> {
        self.claim().then(|| call.take_result())
    }

    /// `object[key]`
    pub(crate) fn index(&mut self, call: &mut Call, object: Value, key: Value) -> Flow<Value> {
        self.take(call).map_or_else(|| ready(call.index(object, key)?, call), Ok)
    }

    /// `list[position]`
    #[inline]
    pub(crate) fn get(&mut self, call: &mut Call, list: Value, position: i64) -> Flow<Value> {
        if !self.0
            && let Some(table) = list.as_table()
            && let Ok(offset) = usize::try_from(position.wrapping_sub(1))
            && let Some(&item) = table.items().get(offset)
            && !item.is_nil()
        {
            return Ok(item);
        }
        self.index(call, list, position.into())
    }

    /// `list[position] = value`
    pub(crate) fn set(
        &mut self,
        call: &mut Call,
        list: Value,
        position: i64,
        value: Value,
    ) -> Flow<()> {
        if self.take(call).is_some() {
            return Ok(());
        }
        // The VM must not repeat the earlier writes of this call, so a failed one is retried here.
        call.commit();
        let lookup = match call.set_index(list, position.into(), value) {
            Err(error) if matches!(error.kind(), ErrorKind::Memory) => {
                call.push(value)?;
                call.collect_without_finalizers()?;
                call.pop();
                call.set_index(list, position.into(), value)?
            }
            outcome => outcome?,
        };
        ready(lookup, call)
    }

    /// `#list`, which must be an integer.
    #[inline]
    pub(crate) fn length(&mut self, call: &mut Call, list: Value) -> Flow<i64> {
        let length = self.take(call).map_or_else(|| ready(call.length(list)?, call), Ok)?;
        Ok(integer_length(call, length)?)
    }

    /// `a < b`
    pub(crate) fn less_than(&mut self, call: &mut Call, a: Value, b: Value) -> Flow<bool> {
        if let Some(result) = self.take(call) {
            return Ok(result.is_truthy());
        }
        ready(call.less_than(a, b)?, call)
    }

    /// `a == b`
    pub(crate) fn equals(&mut self, call: &mut Call, a: Value, b: Value) -> Flow<bool> {
        self.take(call)
            .map_or_else(|| ready(call.equals(a, b), call), |result| Ok(result.is_truthy()))
    }
}

/// Checks what `#` gave.
#[inline]
pub(crate) fn integer_length(vm: &mut Vm, length: Value) -> Result<i64> {
    vm.to_int(length).ok_or_else(|| Error::message("object length is not an integer"))
}

#[inline]
fn ready<T>(lookup: Lookup<T>, call: &mut Call) -> Flow<T> {
    match lookup {
        Lookup::Ready(value) => Ok(value),
        Lookup::Deferred(request) => Err(Stop::calling(call, request.values())),
    }
}
