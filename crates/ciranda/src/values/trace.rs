//! Showing the collector the handles that a Rust value holds.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError, RwLock};

use ciranda_vm::HeldAnchors;
use either::Either;

use crate::{Bytes, LuaString, Value};

/// A type that can show the collector the handles that it holds.
///
/// A handle is a root, unless it is in an object of a [traced](crate::Class::traced) class. Then it
/// keeps its value alive only while that object lives, so a cycle through it is collected. A handle
/// that `trace` leaves out, or a clone that is kept elsewhere, is still a root.
///
/// When the object's `Drop` runs, the values of its handles may be gone. Using one is then an error.
///
/// ```
/// use ciranda::{Function, Trace, Tracer};
///
/// struct Button { label: String, on_click: Vec<Function> }
///
/// impl Trace for Button {
///     fn trace(&mut self, tracer: &mut Tracer) {
///         self.on_click.trace(tracer);
///     }
/// }
/// ```
pub trait Trace {
    /// False if no value of this type holds a handle, so that none need be traced.
    const HOLDS_HANDLES: bool = true;

    /// Calls `trace` on each part that may hold a handle.
    fn trace(&mut self, tracer: &mut Tracer);
}

/// The collector's side of [`Trace`].
pub struct Tracer<'a, 'b>(pub(crate) &'a mut HeldAnchors<'b>);

impl fmt::Debug for Tracer<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").finish_non_exhaustive()
    }
}

impl Trace for Value {
    fn trace(&mut self, tracer: &mut Tracer) {
        match self {
            Self::Table(table) => table.trace(tracer),
            Self::Function(function) => function.trace(tracer),
            Self::Coroutine(coroutine) => coroutine.trace(tracer),
            Self::UserData(userdata) => userdata.trace(tracer),
            _ => {}
        }
    }
}

/// These can be in a tuple beside a handle. No cycle goes through a string.
macro_rules! without_handles {
    ($($type:ty),*) => {$(
        impl Trace for $type {
            const HOLDS_HANDLES: bool = false;

            fn trace(&mut self, _: &mut Tracer) {}
        }
    )*};
}
without_handles!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64);
without_handles!((), bool, char, &str, str, String, Bytes, LuaString, PathBuf);
without_handles!(std::time::Duration, std::time::Instant);

macro_rules! containers {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $items:expr;)*) => {$(
        impl<T: Trace, $($generics)*> Trace for $type {
            const HOLDS_HANDLES: bool = T::HOLDS_HANDLES;

            fn trace(&mut self, tracer: &mut Tracer) {
                let $this = self;
                if Self::HOLDS_HANDLES {
                    $items.into_iter().for_each(|item: &mut T| item.trace(tracer));
                }
            }
        }
    )*};
}
containers! {
    [] Option<T>, |option| option;
    [] [T], |items| items;
    [const N: usize] [T; N], |items| items;
    [] Vec<T>, |items| items;
    [] VecDeque<T>, |items| items;
    [K, S] HashMap<K, T, S>, |map| map.values_mut();
    [K] BTreeMap<K, T>, |map| map.values_mut();
    [] Cell<T>, |cell| [cell.get_mut()];
    [] RefCell<T>, |cell| [cell.get_mut()];
    [] Mutex<T>, |mutex| [mutex.get_mut().unwrap_or_else(PoisonError::into_inner)];
    [] RwLock<T>, |lock| [lock.get_mut().unwrap_or_else(PoisonError::into_inner)];
}

impl<T: Trace + ?Sized> Trace for Box<T> {
    const HOLDS_HANDLES: bool = T::HOLDS_HANDLES;

    fn trace(&mut self, tracer: &mut Tracer) {
        (**self).trace(tracer);
    }
}

impl<L: Trace, R: Trace> Trace for Either<L, R> {
    const HOLDS_HANDLES: bool = L::HOLDS_HANDLES || R::HOLDS_HANDLES;

    fn trace(&mut self, tracer: &mut Tracer) {
        either::for_both!(self, inner => inner.trace(tracer));
    }
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {$(
        impl<$($member: Trace),*> Trace for ($($member,)*) {
            const HOLDS_HANDLES: bool = $($member::HOLDS_HANDLES)||*;

            fn trace(&mut self, tracer: &mut Tracer) {
                $(self.$index.trace(tracer);)*
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
