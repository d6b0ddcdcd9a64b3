//! `load`, `loadfile` and `dofile`.

use std::cell::RefCell;

use ciranda_number::NumberText;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{
    Call, Decision, Error, FrameForm, Function, MAX_STRING_LENGTH, Result, Resumption, SavedState,
    StateForm, Str, Then, Userdata, Value, Vm, is_text,
};

use crate::load::{self, ChunkName, LoadError, Mode, load_file};
use crate::support::return_failure;

/// What a reader function has given so far.
type Pieces = RefCell<Vec<u8>>;

const AFTER_PIECE: Then = Then::step(1).no_yield().protected();

/// `load` is suspended in its reader, and its state is the source so far.
pub(super) const LOAD_FORM: FrameForm = FrameForm {
    state: Some(StateForm {
        fields: &[],
        is_required: true,
        save: save_pieces,
        restore: restore_pieces,
    }),
    ..FrameForm::of(&[Resumption::new(AFTER_PIECE, 1)])
};

fn save_pieces(state: Userdata) -> SavedState {
    let pieces = state.get::<Pieces>().expect("the state is the pieces");
    SavedState { numbers: Vec::new(), bytes: pieces.borrow().clone() }
}

fn restore_pieces(vm: &mut Vm, saved: &SavedState, _: &[Value]) -> Result<Option<Userdata>> {
    let state = vm.userdata(Pieces::default(), 0)?;
    vm.set_external_bytes(state, saved.bytes.len())?;
    state.get::<Pieces>().inspect(|pieces| pieces.borrow_mut().clone_from(&saved.bytes));
    Ok(Some(state))
}

/// `load(chunk [, chunkname [, mode [, env]]])`
pub(super) fn load(call: &mut Call) -> Result<Decision> {
    if call.step() > 0 {
        return take_piece(call);
    }
    call.opt_str(3).and(call.opt_str(2))?;
    if is_text(call.arg(1)) {
        let source = call.arg_str(1)?;
        call.set_slot(1, source.into());
        return load_source(call, source.as_bytes(), ChunkName::Shared(&source));
    }
    let reader = call.arg_function(1)?;
    call.set_state(Pieces::default(), 0)?;
    request_piece(call, reader.into())
}

fn request_piece(call: &mut Call, reader: Value) -> Result<Decision> {
    call.request(reader, [], AFTER_PIECE)
}

fn take_piece(call: &mut Call) -> Result<Decision> {
    let failed = call.failed();
    let piece = call.take_result();
    if failed {
        return call.ret([Value::NIL, piece]);
    }
    let (text, numeral) = (piece.as_str(), piece.as_number().map(NumberText::new));
    let bytes = match (&text, &numeral) {
        (Some(text), _) => text.as_bytes(),
        (_, Some(numeral)) => numeral.as_bytes(),
        _ if piece.is_nil() => b"",
        _ => {
            let message =
                [&call.position(1), &b"reader function must return a string"[..]].concat();
            return return_failure(call, &message);
        }
    };
    let state = call.state().expect("the first step set the state");
    let pieces = state.get::<Pieces>().expect("the state is the pieces");
    if bytes.is_empty() {
        return load_source(call, &pieces.take(), ChunkName::Bytes(b"=(load)"));
    }
    let length = pieces.borrow().len() + bytes.len();
    call.push(piece)?;
    let room =
        if length > MAX_STRING_LENGTH { Err(Error::memory()) } else { call.make_room(bytes.len()) };
    if let Err(error) = room.and_then(|()| call.set_external_bytes(state, length)) {
        return return_loaded(call, Err(error.into()));
    }
    call.charge(bytes.len() / BYTES_PER_FUEL);
    pieces.borrow_mut().extend_from_slice(bytes);
    call.pop();
    request_piece(call, call.arg(1))
}

fn load_source(call: &mut Call, source: &[u8], default_name: ChunkName) -> Result<Decision> {
    let name = rooted_text(call, 2)?;
    let mode = rooted_text(call, 3)?;
    let mode = mode_of(mode.as_ref()).for_script(call);
    let env = environment(call, 4);
    let loaded = load::load_named(
        call,
        source,
        name.as_ref().map_or(default_name, ChunkName::Shared),
        mode,
        env,
    );
    return_loaded(call, loaded)
}

/// `loadfile([filename [, mode [, env]]])`
pub(super) fn loadfile(call: &mut Call) -> Result<Decision> {
    let (path, mode) = (rooted_text(call, 1)?, rooted_text(call, 2)?);
    let env = environment(call, 3);
    let loaded = load_file(call, path.as_ref().map(Str::as_bytes), mode_of(mode.as_ref()), env);
    return_loaded(call, loaded)
}

/// `dofile([filename])`
pub(super) fn dofile(call: &mut Call) -> Result<Decision> {
    let path = rooted_text(call, 1)?;
    let env = call.registered_globals();
    let chunk = load_file(call, path.as_ref().map(Str::as_bytes), Mode::ANY, env)?;
    call.request(chunk.into(), [], Then::RETURN)
}

/// An optional string argument that outlives a collection even if it was given as a number.
fn rooted_text(call: &mut Call, n: usize) -> Result<Option<Str>> {
    Ok(call.opt_str(n)?.inspect(|&text| call.set_slot(n, text.into())))
}

fn mode_of(text: Option<&Str>) -> Mode<'_> {
    text.map_or(Mode::ANY, |text| Mode(text.as_bytes()))
}

/// Argument `n` if it is given, even as nil, or else the globals.
fn environment(call: &Call, n: usize) -> Value {
    if call.top() >= n { call.arg(n) } else { call.registered_globals() }
}

fn return_loaded(
    call: &mut Call,
    loaded: std::result::Result<Function, LoadError>,
) -> Result<Decision> {
    match loaded {
        Ok(function) => call.ret1(function),
        Err(LoadError::Stopped(error)) if error.is_memory() => {
            let message = call.error_value(error);
            call.ret([Value::NIL, message])
        }
        Err(error) => return_failure(call, &error.into_message()?),
    }
}
