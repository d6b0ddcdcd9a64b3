//! `require`
//!
//! A task can be suspended in the midst of a module, and another can then require it too. Both run
//! the module, neither waits, and both get the value of the one that finishes first.

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Error, FrameForm, Lookup, Result, Resumption, Step, Then, Value};

use super::package_field;
use crate::support::{is_text, keep_first_result, push_index, registry_table};
use crate::tostring::plain_text;

/// In the registry: for each module, the identity of the thread that loaded it last.
const LOADED_BY_KEY: &str = "_LOADED_BY";

// Slots.
const NAME: usize = 1;
const SEARCHERS: usize = 2;
/// The position of the searcher that was asked last.
const POSITION: usize = 3;
/// What the searchers have said so far, and then what the successful one passes to its loader.
const NOTES: usize = 4;

// Steps.
const LOOKED_UP: u8 = 1;
const SEARCHED: u8 = 2;
const RAN: u8 = 3;
const STORED: u8 = 4;

/// `require` keeps all that it needs in its slots.
pub(super) const FORM: FrameForm = FrameForm::of(&[
    Resumption::new(Then::step(LOOKED_UP).no_yield(), NAME).at_most(NAME),
    Resumption::new(Then::step(SEARCHED).no_yield(), NOTES),
    Resumption::new(Then::step(RAN).no_yield(), NOTES),
    Resumption::new(Then::step(STORED).no_yield(), NOTES + 1),
]);

/// `require(name)`
pub(super) fn require(call: &mut Call) -> Result<Step> {
    match call.step() {
        LOOKED_UP => keep_first_result(call).and_then(|()| begin_search(call)),
        SEARCHED => take_answer(call),
        RAN => store(call),
        STORED => {
            call.take_result();
            let module = call.pop();
            call.ret([module, call.slot(NOTES)])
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
fn begin_search(call: &mut Call) -> Result<Step> {
    let module = call.pop();
    if module.is_truthy() {
        return call.ret1(module);
    }
    let searchers = package_field(call, "searchers");
    let notes = call.string(b"")?;
    [searchers, 0.into(), notes.into()].into_iter().try_for_each(|value| call.push(value))?;
    ask_next_searcher(call)
}

fn ask_next_searcher(call: &mut Call) -> Result<Step> {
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

fn take_answer(call: &mut Call) -> Result<Step> {
    let data = call.slot(call.results_at() + 1);
    let answer = call.take_result();
    let name = call.slot(NAME);
    if answer.as_function().is_some() {
        call.set_slot(NOTES, data);
        let loaded_by = registry_table(call, LOADED_BY_KEY)?;
        if !call.raw_get(call.loaded(), name).is_truthy() {
            call.raw_set(loaded_by, name, Value::NIL)?;
        }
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

fn store(call: &mut Call) -> Result<Step> {
    let (returned, name, loaded) = (call.take_result(), call.slot(NAME), call.loaded());
    let present = call.raw_get(loaded, name);
    let loaded_by = registry_table(call, LOADED_BY_KEY)?;
    let thread = call.current_thread();
    let loader = call.identity(thread.into())?.map(u64::cast_signed);
    let was_overtaken =
        call.raw_get(loaded_by, name).as_int().is_some_and(|other| Some(other) != loader);
    if was_overtaken && present.is_truthy() {
        return call.ret([present, call.slot(NOTES)]);
    }
    let module =
        [returned, present].into_iter().find(|value| !value.is_nil()).unwrap_or(Value::TRUE);
    call.raw_set(loaded_by, name, loader.map_or(Value::NIL, Value::from))?;
    match call.set_index(loaded.into(), name, module)? {
        Lookup::Ready(()) => call.ret([module, call.slot(NOTES)]),
        Lookup::Deferred(handler) => {
            call.push(module)?;
            call.request_meta(handler, Then::step(STORED).no_yield())
        }
    }
}
