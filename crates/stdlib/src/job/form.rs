//! The stated form of a job's frames, and what jobs use to check a saved state.

use std::cell::RefCell;
use std::marker::PhantomData;

use ciranda_vm::{
    Call, Decision, FrameForm, Native, Result, Resumption, SavedState, StateForm, Then, Userdata,
    Value, Vm,
};

use super::{AFTER_PAUSE, Job, REQUEST, drive};

/// The native function that does the job `J`.
pub(crate) const fn native<J: Job>(name: &'static str) -> Native {
    native_with::<J>(name, drive::<J>)
}

/// A native function that may take shortcuts, but is suspended only as the job `J`.
pub(crate) const fn native_with<J: Job>(
    name: &'static str,
    run: fn(&mut Call) -> Result<Decision>,
) -> Native {
    Native::new(name, run).with_form(FormOf::<J>::FORM)
}

struct FormOf<J>(PhantomData<J>);

impl<J: Job> FormOf<J> {
    const FORM: &'static FrameForm = &FrameForm {
        version: 1,
        resumptions: &[Resumption::new(Then::step(AFTER_PAUSE), 0), Resumption::new(REQUEST, 0)],
        // A job that has stopped in `start` has no state yet.
        state: Some(StateForm {
            fields: J::FIELDS,
            is_required: false,
            save: Self::save,
            restore: Self::restore,
        }),
    };

    fn save(state: Userdata) -> SavedState {
        state.get::<RefCell<J>>().expect("a job's state is the job").borrow().save()
    }

    fn restore(vm: &mut Vm, saved: &SavedState, slots: &[Value]) -> Result<Option<Userdata>> {
        vm.check_room(saved.bytes.len())?;
        let Some(mut job) = J::restore(saved, slots) else { return Ok(None) };
        let held = job.declare_memory(vm);
        let state = vm.userdata(RefCell::new(job), 0)?;
        vm.set_external_bytes(state, held)?;
        Ok(Some(state))
    }
}

/// A saved number as a count or an offset, if it is from 0 to `most`.
pub(crate) fn up_to(most: usize, number: i64) -> Option<usize> {
    usize::try_from(number).ok().filter(|&number| number <= most)
}

/// A saved number as a flag, if it is 0 or 1.
pub(crate) fn flag(number: i64) -> Option<bool> {
    up_to(1, number).map(|bit| bit == 1)
}
