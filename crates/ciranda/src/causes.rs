//! What a host's error loses by becoming a Lua value, kept until that value comes back.
//!
//! A cause is filed under each Lua thread that its error can pass through, in a table with weak
//! keys, and is looked for only under the thread that the error comes out of. So tasks never get
//! each other's, and a cause is freed with its thread.
//!
//! Equal strings are one Lua value. So when a script raises a text that several caught errors had,
//! nothing tells which it means, and the error gets back only what they have in common.

use std::cell::{Cell, RefCell};
use std::error::Error as StdError;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use ciranda_vm::{self as vm, Anchor, Thread, Value as Raw, Vm};

use crate::{Cx, Error, ErrorKind, Traceback, panics};

/// How many causes one thread keeps. Those of errors that a script has caught go first.
const MAX_CAUSES: usize = 8;
/// What a cause counts as toward the memory limit, besides its message.
const CAUSE_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Causes {
    /// Maps a thread to a userdata that holds a [`List`].
    by_thread: Cell<Option<Anchor>>,
}

/// The causes of one thread, oldest first.
type List = RefCell<Vec<RememberedCause>>;

struct RememberedCause {
    cause: Rc<Cause>,
    /// Whether a script caught the error, so that it comes back only if that raises it again.
    is_caught: bool,
}

#[derive(Clone)]
struct Cause {
    thrown: Thrown,
    kind: ErrorKind,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    traceback: Option<Traceback>,
    bytes: usize,
}

impl Cause {
    /// Keeps only what is true of `other` too.
    fn narrow_to(&mut self, other: &Cause) {
        let describe = |cause: &Cause| panics::contain(|| format!("{:?}", cause.source));
        if self.kind != other.kind || describe(self) != describe(other) {
            self.kind = ErrorKind::Host;
            self.source = Some(Arc::new(Ambiguous));
        }
        let others = other.traceback.as_ref().map(|it| &it.threads);
        self.traceback.take_if(|it| Some(&it.threads) != others);
    }
}

/// The source of an error that may be any of several.
#[derive(Debug)]
struct Ambiguous;

impl fmt::Display for Ambiguous {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the script has caught several errors of the host with this message: \
             return them with `into_object` to tell them apart",
        )
    }
}

impl StdError for Ambiguous {}

/// Recognises a thrown value without keeping it alive.
#[derive(Clone, PartialEq)]
enum Thrown {
    Text { length: usize, hash: u64 },
    Object(u64),
}

impl Thrown {
    fn text(bytes: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        Self::Text { length: bytes.len(), hash: hasher.finish() }
    }

    fn of(vm: &mut Vm, value: Raw) -> Option<Self> {
        match value.as_str() {
            Some(text) => Some(Self::text(text.as_bytes())),
            None => vm.identity(value).ok().flatten().map(Self::Object),
        }
    }

    fn matches(&self, vm: &mut Vm, value: Raw) -> bool {
        match (self, value.as_str()) {
            (&Self::Text { length, .. }, Some(text)) => {
                let Some(start) = text.len().checked_sub(length) else { return false };
                let (front, end) = text.as_bytes().split_at(start);
                (start == 0 || ends_with_position(front)) && *self == Self::text(end)
            }
            _ => Self::of(vm, value).as_ref() == Some(self),
        }
    }
}

/// Whether `text` ends with what `error` and `coroutine.wrap` put in front of a message.
fn ends_with_position(text: &[u8]) -> bool {
    let line = text.strip_suffix(b": ").and_then(|text| text.rsplit(|&byte| byte == b':').next());
    line.is_some_and(|line| !line.is_empty() && line.iter().all(u8::is_ascii_digit))
}

impl Causes {
    fn table(&self, vm: &Vm) -> Option<vm::Table> {
        vm.anchored(self.by_thread.get()?).as_table()
    }

    fn list(&self, vm: &Vm, thread: Thread) -> Option<vm::Userdata> {
        vm.raw_get(self.table(vm)?, thread.into()).as_userdata()
    }

    fn new_list(&self, vm: &mut Vm, thread: Thread) -> vm::Result<vm::Userdata> {
        let table = crate::values::table::weak_keyed(vm, &self.by_thread)?;
        let list = vm.userdata(List::default(), 0)?;
        vm.raw_set(table, thread.into(), list.into()).map(|()| list)
    }

    fn file(&self, vm: &mut Vm, thread: Thread, new: RememberedCause) -> vm::Result<()> {
        let holder = self.list(vm, thread).map_or_else(|| self.new_list(vm, thread), Ok)?;
        let mut list = holder.get::<List>().expect("made by `new_list`").borrow_mut();
        let bytes: usize = list.iter().chain([&new]).map(|filed| filed.cause.bytes).sum();
        vm.set_external_bytes(holder, bytes)?;
        let oldest = list.iter().position(|filed| filed.is_caught).unwrap_or(0);
        let evicted = (list.len() == MAX_CAUSES).then(|| list.remove(oldest));
        list.push(new);
        panics::contain(|| drop(evicted));
        Ok(())
    }

    fn take(&self, vm: &mut Vm, thread: Thread, value: Raw) -> Option<Rc<Cause>> {
        let holder = self.list(vm, thread)?;
        let mut list = holder.get::<List>()?.borrow_mut();
        let matching: Vec<usize> =
            (0..list.len()).filter(|&it| list[it].cause.thrown.matches(vm, value)).collect();
        let &position = matching.iter().max_by_key(|&&it| !list[it].is_caught)?;
        if !list[position].is_caught || matching.len() == 1 {
            return Some(list.remove(position).cause);
        }
        // They all stay, or the next error with this text would be taken for the one that is left.
        let mut common = Cause::clone(&list[position].cause);
        matching.iter().for_each(|&it| common.narrow_to(&list[it].cause));
        Some(Rc::new(common))
    }
}

impl Cx {
    /// Keeps what `error` loses by becoming `value`. `path` is as [`Vm::error_path`] gives it.
    pub(crate) fn keep_cause(&mut self, error: Error, value: Raw, path: &[(Thread, bool)]) {
        let (vm, state) = self.parts();
        let Some(thrown) = Thrown::of(vm, value) else { return };
        let Error(error) = error;
        let bytes = CAUSE_BYTES + error.message.len();
        let (kind, source, traceback) = (error.kind, error.source, error.traceback);
        let cause = Rc::new(Cause { thrown, kind, source, traceback, bytes });
        for &(thread, is_caught) in path {
            // At the memory limit the error goes on as the plain value that it is for scripts.
            let _ =
                state.causes.file(vm, thread, RememberedCause { cause: cause.clone(), is_caught });
        }
        state.has_entry_checks.set(true);
    }

    /// Gives `error` back its cause, if `value` is a host's error that has come out of `thread`.
    pub(crate) fn restore_cause(&mut self, error: &mut Error, value: Raw, thread: Thread) {
        let (vm, state) = self.parts();
        if let Some(cause) = state.causes.take(vm, thread, value) {
            error.0.kind = cause.kind;
            error.0.source = cause.source.clone();
            error.0.traceback = cause.traceback.clone();
        }
    }

    /// Forgets what earlier calls have left under the host's own thread, which never ends.
    pub(crate) fn forget_causes(&mut self) {
        let (vm, state) = self.parts();
        if let Some(holder) = state.causes.list(vm, vm.current_thread()) {
            // Giving bytes back cannot fail.
            let _ = vm.set_external_bytes(holder, 0);
            panics::contain(|| drop(holder.get::<List>().map(List::take)));
        }
    }
}
