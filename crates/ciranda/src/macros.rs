//! The macros with their documentation, and what the code that they generate calls.

/// Derives [`FromLua`](trait@crate::FromLua), as the inverse of [`IntoLua`](macro@crate::IntoLua).
///
/// Fields are read with metamethods. One with `#[lua(default)]` may be `nil`, and one with
/// `#[lua(skip)]` always takes its default.
pub use ciranda_macros::FromLua;
/// Derives [`IntoLua`](trait@crate::IntoLua), which copies the value into plain Lua data.
///
/// | Rust | Lua |
/// |---|---|
/// | a struct | a table of its fields; a list, if they have no names |
/// | a newtype | what it holds |
/// | a variant | its name; if it holds something, a table with that at its name |
///
/// `#[lua(name = "..")]` renames a field or a variant, and `#[lua(skip)]` leaves a field out.
///
/// ```
/// use ciranda::{FromLua, Function, IntoLua, Lua};
///
/// #[derive(FromLua, IntoLua)]
/// struct Button { label: String, on_click: Option<Function> }
///
/// let mut lua = Lua::new()?;
/// let button: Button = lua.eval("{ label = 'OK', on_click = print }")?;
/// lua.set("ok", button)?;
/// assert!(lua.eval::<bool>("ok.label == 'OK' and ok.on_click == print")?);
/// # Ok::<(), ciranda::Error>(())
/// ```
pub use ciranda_macros::IntoLua;
/// Derives [`Trace`](trait@crate::Trace) for a part of an object. It traces each field whose type
/// implements that trait, and leaves out the others.
pub use ciranda_macros::Trace;
/// Declares a type as a [class](crate::Cx::register), whose values become userdata. It also
/// derives [`Trace`](macro@crate::Trace), so that cycles through their handles are collected.
///
/// `#[lua(get)]` lets scripts read a clone of a field, and `#[lua(set)]` assign it.
/// `#[lua(name = "..")]` renames a field or the class. See [`methods`](macro@crate::methods).
pub use ciranda_macros::UserData;
/// Makes the items of an `impl` block members of the type's [class](macro@crate::UserData). Their
/// doc comments and the names of their parameters go into the [definitions](crate::Cx::definitions).
///
/// | Item | Scripts see |
/// |---|---|
/// | a function of `&self` or `&mut self`, or of a first parameter `this: UserData` | `object:name(..)` |
/// | a function of `self` | the same, which [takes](crate::UserData::take) the object |
/// | any other function | `Class.name(..)` |
/// | a function whose name starts with `__` | that metamethod |
/// | `#[lua(get)] fn name`, `#[lua(set)] fn set_name` | `object.name` |
/// | a constant | `Class.NAME` |
///
/// `#[lua(name = "..")]` renames an item, and `#[lua(skip)]` leaves it out. A function may take a
/// `&mut Cx`, or an [`AsyncCx`](crate::AsyncCx) if it is async. If its type is called `Result`, the
/// `Err` is raised. `#[methods(local)]` allows futures that are not `Send`, in a
/// [`LocalLua`](crate::LocalLua).
///
/// ```
/// use ciranda::{Lua, UserData, methods};
///
/// #[derive(UserData)]
/// struct Counter {
///     #[lua(get)]
///     count: i64,
/// }
///
/// #[methods]
/// impl Counter {
///     fn new() -> Self {
///         Self { count: 0 }
///     }
///
///     /// Counts `steps` more.
///     fn add(&mut self, steps: i64) {
///         self.count += steps;
///     }
/// }
///
/// let mut lua = Lua::new()?;
/// lua.register::<Counter>()?;
/// assert_eq!(lua.eval::<i64>("local c = Counter.new(); c:add(2); return c.count")?, 2);
/// # Ok::<(), ciranda::Error>(())
/// ```
pub use ciranda_macros::methods;

/// Not part of this crate's interface.
pub mod support {
    use crate::host::argument::Argument;
    pub use crate::host::class::{Local, Threaded};
    use crate::{Cx, Error, HostReturn, Result, Trace, Tracer, Value};

    /// Traces a `T` if it can be traced: an inherent item wins over one of [`Untraced`].
    pub struct Field<T: ?Sized>(std::marker::PhantomData<T>);

    impl<T: Trace + ?Sized> Field<T> {
        /// Whether tracing may find anything.
        pub const HOLDS_HANDLES: bool = T::HOLDS_HANDLES;

        /// Traces the field.
        pub fn trace(field: &mut T, tracer: &mut Tracer) {
            field.trace(tracer);
        }
    }

    /// What [`Field`] does for any other type.
    pub trait Untraced<T: ?Sized> {
        /// Tracing finds nothing.
        const HOLDS_HANDLES: bool = false;

        /// Does nothing.
        fn trace(_: &mut T, _: &mut Tracer) {}
    }

    impl<T: ?Sized> Untraced<T> for Field<T> {}

    /// Has the compiler point at a parameter's type, if no script can pass it.
    pub fn parameter<T: Argument<Kind>, Kind>() {}

    /// The same for the type of a result.
    #[inline(always)]
    pub fn results<T: HostReturn>(values: T) -> Result<T> {
        Ok(values)
    }

    /// The position among `names` of the variant that `value` is, and what it holds.
    pub fn read_variant(value: Value, cx: &mut Cx, names: &[&str]) -> Result<(usize, Value)> {
        let (name, contents) = match &value {
            Value::Table(table) => match table.next::<Value>(cx, &Value::Nil)? {
                Some((key, contents)) if table.next::<Value>(cx, &key)?.is_none() => {
                    (key, contents)
                }
                _ => (value, Value::Nil),
            },
            _ => (value, Value::Nil),
        };
        let position = names.iter().position(|&known| name == known.into());
        position.map(|position| (position, contents)).ok_or_else(|| {
            let found = match &name {
                Value::String(text) => format!("'{text:.60}'"),
                other => other.type_name().into(),
            };
            Error::conversion(format!("one of '{}' expected, got {found}", names.join("', '")))
        })
    }

    /// The variant `name`, which holds `contents` or nil.
    pub fn write_variant(name: &str, contents: Value, cx: &mut Cx) -> Result<Value> {
        if contents.is_nil() {
            return Ok(name.into());
        }
        let table = cx.table()?;
        table.raw_set(cx, name, contents).map(|()| table.into())
    }
}
