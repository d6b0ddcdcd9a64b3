//! `require`
//!
//! A task can be suspended in the midst of a module. Another that requires it meanwhile waits for
//! the first, and loads it itself only if that fails.

use ciranda_scheduler::mutex;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{
    Call, Decision, Error, FrameForm, Lookup, Result, Resumption, Then, Value, Vm, is_text,
};

use super::{FILE_SEARCHERS, package_field};
use crate::support::{keep_first_result, push_index};
use crate::tostring::plain_text;

// Slots.
const NAME: usize = 1;
const SEARCHERS: usize = 2;
/// The position of the searcher that was asked last.
const POSITION: usize = 3;
/// What the searchers have said so far, and then what the successful one passes to its loader.
const NOTES: usize = 4;
/// The guard of the module's mutex, which is to be closed if this frame is unwound.
const GUARD: usize = 5;

// Steps.
const LOOKED_UP: u8 = 1;
const SEARCHED: u8 = 2;
const RAN: u8 = 3;
const STORED: u8 = 4;
const WAITED: u8 = 5;
const LOOKED_UP_AGAIN: u8 = 6;

/// `require` keeps all that it needs in its slots. A frame that waits for another task has no form.
pub(super) const FORM: FrameForm = FrameForm::of(&[
    Resumption::new(Then::step(LOOKED_UP).no_yield(), NAME).at_most(NAME),
    Resumption::new(Then::step(SEARCHED).no_yield(), GUARD).closing(GUARD),
    Resumption::new(Then::step(RAN).no_yield(), GUARD).closing(GUARD),
    Resumption::new(Then::step(STORED).no_yield(), GUARD + 1).closing(GUARD),
]);

/// As a VM's data, hears of the name and value of each module that `require` loads from a file.
/// It must not be a safe point.
pub struct ModuleObserver(pub fn(&mut Vm, &[u8], Value) -> Result<()>);

/// `require(name)`
pub(super) fn require(call: &mut Call) -> Result<Decision> {
    match call.step() {
        LOOKED_UP => keep_first_result(call).and_then(|()| begin_search(call)),
        WAITED => acquire(call),
        LOOKED_UP_AGAIN => keep_first_result(call).and_then(|()| search_unless_loaded(call)),
        SEARCHED => take_answer(call),
        RAN => store(call),
        STORED => {
            call.take_result();
            let module = call.pop();
            finish(call, module)
        }
        _ => {
            let name = call.arg_str(NAME)?.into();
            call.commit();
            call.truncate(NAME);
            call.set_slot(NAME, name);
            match push_index(call, call.loaded().into(), name, LOOKED_UP)? {
                Some(request) => Ok(request),
                None => begin_search(call),
            }
        }
    }
}

/// Goes on from the module's entry in `package.loaded`, which is on top.
fn begin_search(call: &mut Call) -> Result<Decision> {
    let module = call.pop();
    if module.is_truthy() {
        return call.ret1(module);
    }
    let searchers = package_field(call, "searchers");
    let notes = call.string(b"")?;
    let slots = [searchers, 0.into(), notes.into(), Value::NIL];
    slots.into_iter().try_for_each(|value| call.push(value))?;
    let name = call.arg_str(NAME)?;
    let Some(claim) = mutex::claim_module(call, name.as_bytes(), None)? else {
        return ask_next_searcher(call);
    };
    call.set_slot(GUARD, claim.guard.into());
    call.mark_slot_closable(GUARD);
    if claim.is_held { ask_next_searcher(call) } else { acquire(call) }
}

/// Waits for the task that is loading the module.
fn acquire(call: &mut Call) -> Result<Decision> {
    let guard = call.slot(GUARD).as_userdata().expect("`debug` cannot change the slot");
    if let Some(wait) = mutex::acquire(call, guard, WAITED)? {
        return Ok(wait);
    }
    let (loaded, name) = (call.loaded().into(), call.slot(NAME));
    push_index(call, loaded, name, LOOKED_UP_AGAIN)?.map_or_else(|| search_unless_loaded(call), Ok)
}

fn search_unless_loaded(call: &mut Call) -> Result<Decision> {
    let module = call.pop();
    if !module.is_truthy() {
        return ask_next_searcher(call);
    }
    release(call);
    call.ret1(module)
}

fn release(call: &mut Call) {
    if let Some(guard) = call.slot(GUARD).as_userdata() {
        call.unmark_closable();
        mutex::release(call, guard);
    }
}

fn finish(call: &mut Call, module: Value) -> Result<Decision> {
    release(call);
    if let Some(&ModuleObserver(observe)) = call.data().filter(|_| was_found_in_file(call)) {
        let name = call.arg_str(NAME)?;
        observe(call, name.as_bytes(), module)?;
    }
    call.ret([module, call.slot(NOTES)])
}

fn was_found_in_file(call: &Call) -> bool {
    let asked = call.slot(SEARCHERS).as_table().zip(call.slot(POSITION).as_int());
    let searcher = asked.and_then(|(list, at)| call.raw_get_int(list, at).as_function()?.native());
    searcher.is_some_and(|searcher| FILE_SEARCHERS.iter().any(|&it| std::ptr::eq(it, searcher)))
}

fn ask_next_searcher(call: &mut Call) -> Result<Decision> {
    let searchers = call.slot(SEARCHERS).as_table();
    let searchers =
        searchers.ok_or_else(|| Error::message("'package.searchers' must be a table"))?;
    let position = call.slot(POSITION).as_int().unwrap_or(0).wrapping_add(1);
    call.set_slot(POSITION, position.into());
    let searcher = call.raw_get_int(searchers, position);
    if searcher.is_nil() {
        let (name, notes) = (call.arg_str(NAME)?, call.arg_str(NOTES)?);
        return Err(Error::message(
            [b"module '", name.as_bytes(), b"' not found:", notes.as_bytes()].concat(),
        ));
    }
    call.request(searcher, [call.slot(NAME)], Then::step(SEARCHED).no_yield())
}

fn take_answer(call: &mut Call) -> Result<Decision> {
    let data = call.slot(call.results_at() + 1);
    let answer = call.take_result();
    let name = call.slot(NAME);
    if answer.as_function().is_some() {
        call.set_slot(NOTES, data);
        return call.request(answer, [name, data], Then::step(RAN).no_yield());
    }
    if is_text(answer) {
        let (notes, note) = (call.arg_str(NOTES)?, plain_text(call, answer)?);
        let notes = [notes.as_bytes(), b"\n\t", note.as_bytes()].concat();
        call.charge(notes.len() / BYTES_PER_FUEL);
        call.make_room(notes.len())?;
        let notes = call.string(&notes)?;
        call.set_slot(NOTES, notes.into());
    }
    ask_next_searcher(call)
}

fn store(call: &mut Call) -> Result<Decision> {
    let (returned, name, loaded) = (call.take_result(), call.slot(NAME), call.loaded());
    let present = call.raw_get(loaded, name);
    let module =
        [returned, present].into_iter().find(|value| !value.is_nil()).unwrap_or(Value::TRUE);
    match call.set_index(loaded.into(), name, module)? {
        Lookup::Ready(()) => finish(call, module),
        Lookup::Deferred(handler) => {
            call.push(module)?;
            call.request_meta(handler, Then::step(STORED).no_yield())
        }
    }
}
