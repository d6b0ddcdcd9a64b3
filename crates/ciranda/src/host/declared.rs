//! Classes that a type declares for itself, with `#[derive(UserData)]` and `#[methods]`.

use crate::host::class::Threaded;
use crate::values::convert::Token;
use crate::{Class, Cx, Instance, IntoLua, LocalLua, Result, Value};

/// A type that becomes a userdata of its own class. `#[derive(UserData)]` implements it.
#[diagnostic::on_unimplemented(note = "add `#[derive(ciranda::UserData)]` to `{Self}`")]
pub trait ClassType: Sized + 'static {
    /// The name of the class.
    const NAME: &'static str;

    #[doc(hidden)]
    fn add_fields(class: Class<'_, Self>) -> Class<'_, Self>;
}

/// The methods of a [`ClassType`]. `#[methods]` implements it.
#[diagnostic::on_unimplemented(
    note = "add `#[ciranda::methods]` to an `impl` block of `{Self}`, even an empty one"
)]
pub trait Methods: ClassType {
    #[doc(hidden)]
    type Threading;

    #[doc(hidden)]
    fn add_methods(class: Class<'_, Self, Self::Threading>) -> Class<'_, Self, Self::Threading>;
}

#[diagnostic::do_not_recommend]
impl<T: ClassType> IntoLua for T {
    fn into_lua(self, cx: &mut Cx) -> Result<Value> {
        Instance(self).into_lua(cx)
    }

    #[inline]
    fn into_raw(self, cx: &mut Cx, _: Token) -> Result<ciranda_vm::Value> {
        Instance(self).into_raw(cx, Token)
    }

    fn lua_type(_: &Cx, _: Token) -> String {
        T::NAME.into()
    }
}

/// The caller has checked that `T` and its members may go wherever the VM goes.
fn register<T: Methods>(cx: &mut Cx) -> Result<()> {
    T::add_methods(T::add_fields(Class::new(cx, T::NAME)).with_threading()).finish()
}

impl Cx {
    /// Registers the [class](Cx::class) that `T` declares with `#[derive(UserData)]` and
    /// `#[methods]`, which need the feature `macros`.
    pub fn register<T: Methods<Threading = Threaded> + Send>(&mut self) -> Result<()> {
        register::<T>(self)
    }
}

impl LocalLua {
    /// As [`Cx::register`], for any type, and for `#[methods(local)]`.
    pub fn register<T: Methods>(&mut self) -> Result<()> {
        register::<T>(self)
    }
}
