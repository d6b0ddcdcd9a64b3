//! Classes: the methods, fields and metamethods of a Rust type's userdata.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use ciranda_vm::{Anchor, FindAnchors, Vm};

use crate::host::argument::Object;
use crate::host::members::{INDEX, NEW_INDEX, dispatch, scalar_field};
use crate::values::convert::{Token, from_lua};
use crate::values::stored::Stored;
use crate::{
    AsyncCx, Cx, Error, ErrorKind, FromLua, FromLuaMulti, HostFn, HostReturn, IntoLua, Result,
    Table, Trace, UserData, Value,
};

/// A registered class.
#[derive(Clone)]
pub(crate) struct ClassInfo {
    pub name: Rc<str>,
    pub metatable: Anchor,
    pub methods: Anchor,
    pub getters: Anchor,
    pub slots: usize,
    pub find_anchors: Option<FindAnchors>,
    pub external_bytes: Option<Rc<Measure>>,
}

type Measure = dyn Fn(&dyn Any) -> usize;

/// The threading of a class that any `Cx` can make.
pub struct Threaded;
/// The threading of a class that only a `LocalLua` can make.
pub struct Local;

/// A closure that a class with this threading may hold.
pub trait Callable<Threading> {}
impl<F: Send + Sync> Callable<Threaded> for F {}
impl<F> Callable<Local> for F {}

/// A future that a class with this threading may hold.
pub trait Movable<Threading> {}
impl<F: Send> Movable<Threaded> for F {}
impl<F> Movable<Local> for F {}

/// Which table of a class a member goes in.
#[derive(Clone, Copy)]
enum Part {
    Metatable,
    Methods,
    Getters,
    Setters,
    /// What the interpreter reads with no call.
    Shortcuts,
    Constructors,
}

const PARTS: usize = Part::Constructors as usize + 1;

/// Describes a class. Made by [`Cx::class`]; nothing takes effect until [`Class::finish`].
///
/// Its closures must be `Send + Sync`, unless it is from [`LocalLua::class`](crate::LocalLua::class).
#[must_use = "a class is registered by `finish`"]
pub struct Class<'a, T, Threading = Threaded> {
    cx: &'a mut Cx,
    name: Rc<str>,
    /// The first error is kept for `finish`.
    parts: Result<[Table; PARTS]>,
    slots: usize,
    find_anchors: Option<FindAnchors>,
    external_bytes: Option<Rc<Measure>>,
    /// Is given the class's name once it has been registered.
    on_finish: fn(&mut Vm, Rc<str>),
    _types: PhantomData<*mut (T, Threading)>,
}

impl<'a, T: 'static, Threading> Class<'a, T, Threading> {
    pub(crate) fn new(cx: &'a mut Cx, name: &str) -> Self {
        let parts = (|| {
            Ok([cx.table()?, cx.table()?, cx.table()?, cx.table()?, cx.table()?, cx.table()?])
        })();
        Self {
            cx,
            name: name.into(),
            parts,
            slots: 0,
            find_anchors: None,
            external_bytes: None,
            on_finish: |_, _| {},
            _types: PhantomData,
        }
    }

    pub(crate) fn with_threading<Other>(self) -> Class<'a, T, Other> {
        let Self { cx, name, parts, slots, find_anchors, external_bytes, on_finish, .. } = self;
        Class {
            cx,
            name,
            parts,
            slots,
            find_anchors,
            external_bytes,
            on_finish,
            _types: PhantomData,
        }
    }

    #[cfg(feature = "persist")]
    pub(crate) fn when_finished(self, on_finish: fn(&mut Vm, Rc<str>)) -> Self {
        Self { on_finish, ..self }
    }

    fn add<V: IntoLua>(
        mut self,
        part: Part,
        name: &str,
        make: impl FnOnce(&mut Cx) -> Result<V>,
    ) -> Self {
        // A script reads methods and fields alike.
        let rivals = match part {
            Part::Methods | Part::Getters => &[Part::Methods, Part::Getters],
            _ => &[part, part],
        };
        self.parts = self.parts.and_then(|parts| {
            if matches!(part, Part::Metatable) && !name.starts_with("__") {
                return Err(misuse(format!("metamethod '{name}' must start with '__'")));
            }
            for &rival in rivals {
                if !parts[rival as usize].raw_get::<Value>(self.cx, name)?.is_nil() {
                    return Err(misuse(format!("class {} has two members '{name}'", self.name)));
                }
            }
            let member = make(self.cx)?;
            parts[part as usize].raw_set(self.cx, name, member).map(|()| parts)
        });
        self
    }

    /// Adds `object:name(..)`. The function's first parameter after the `Cx` is the object: a
    /// `&T`, a `&mut T`, or a [`struct@UserData`] handle.
    pub fn method<P>(self, name: &str, method: impl HostFn<P> + Callable<Threading>) -> Self {
        self.add(Part::Methods, name, |cx| cx.host_function(name, method))
    }

    /// Adds an [async](Cx::async_function) method. It gets the object as a handle, since no borrow
    /// may last across an `await`: borrow it inside [`AsyncCx::with`].
    pub fn async_method<A, R, F>(
        self,
        name: &str,
        method: impl Fn(AsyncCx, UserData, A) -> F + Callable<Threading> + 'static,
    ) -> Self
    where
        A: FromLuaMulti,
        R: HostReturn,
        F: Future<Output = Result<R>> + Movable<Threading> + 'static,
    {
        let method = move |cx, (This(this, _), args): (This<T>, A)| method(cx, this, args);
        self.add(Part::Methods, name, |cx| cx.async_host_function(name, method))
    }

    /// Adds a field that scripts can read.
    pub fn field<V: IntoLua + 'static>(
        self,
        name: &str,
        get: impl Fn(&T) -> V + Callable<Threading> + 'static,
    ) -> Self {
        let get = Rc::new(get);
        let shared = get.clone();
        let getter = move |_: &mut Cx, this: &T| Ok(shared(this));
        let make = |cx: &mut Cx| cx.host_function::<(V, (&T, Object)), _>(name, getter);
        let class = self.add(Part::Getters, name, make);
        match V::IS_SCALAR {
            true => class.add(Part::Shortcuts, name, |cx| scalar_field(cx, move |this| get(this))),
            false => class,
        }
    }

    /// Adds a field that scripts can read and assign.
    pub fn field_mut<V: IntoLua + FromLua + 'static>(
        self,
        name: &str,
        get: impl Fn(&T) -> V + Callable<Threading> + 'static,
        set: impl Fn(&mut T, V) + Callable<Threading> + 'static,
    ) -> Self {
        self.field(name, get).add_setter(name, move |_, this, value| {
            set(this, value);
            Ok(())
        })
    }

    /// Adds a field whose reading needs the `Cx`, or can fail. The function's one parameter after
    /// the `Cx` is the object, as for a [method](Class::method).
    pub fn getter<P>(self, name: &str, get: impl HostFn<P> + Callable<Threading>) -> Self {
        self.add(Part::Getters, name, |cx| cx.host_function(name, get))
    }

    /// Adds the assignment of a field, where that needs the `Cx` or can fail.
    pub fn setter<V: FromLua + 'static>(
        self,
        name: &str,
        set: impl Fn(&mut Cx, &mut T, V) -> Result<()> + Callable<Threading> + 'static,
    ) -> Self {
        self.add_setter(name, set)
    }

    fn add_setter<V: FromLua + 'static>(
        self,
        name: &str,
        set: impl Fn(&mut Cx, &mut T, V) -> Result<()> + 'static,
    ) -> Self {
        let field = format!("bad value for field '{name}' of {}", self.name);
        let set = move |cx: &mut Cx, this: &mut T| {
            const VALUE: usize = 3;
            let value = V::from_raw(cx.vm().slot(VALUE), cx, Token);
            set(cx, this, value.map_err(|error| error.within(format_args!("{field}")))?)
        };
        self.add(Part::Setters, name, |cx| cx.host_function::<((), (&mut T, Object)), _>(name, set))
    }

    /// Adds a value that scripts read as `Class.name`, and as `object.name` too.
    pub fn constant(self, name: &str, value: impl IntoLua) -> Self {
        let mut shared = Value::Nil;
        let class = self.add(Part::Constructors, name, |cx| {
            shared = value.into_lua(cx)?;
            Ok(shared.clone())
        });
        class.add(Part::Methods, name, |_| Ok(shared))
    }

    /// Adds a metamethod, such as `__add`, `__tostring` or `__close`.
    ///
    /// `__index` and `__newindex` get only the keys that are not methods or fields.
    pub fn meta<P>(self, name: &str, metamethod: impl HostFn<P> + Callable<Threading>) -> Self {
        self.add(Part::Metatable, name, |cx| cx.host_function(name, metamethod))
    }

    /// Adds an [async](Cx::async_function) metamethod. Its arguments are Lua's: the object is one of
    /// them, as a [`struct@UserData`]. Nothing can await in `__gc`.
    pub fn async_meta<A, R, F>(
        self,
        name: &str,
        metamethod: impl Fn(AsyncCx, A) -> F + Callable<Threading> + 'static,
    ) -> Self
    where
        A: FromLuaMulti,
        R: HostReturn,
        F: Future<Output = Result<R>> + Movable<Threading> + 'static,
    {
        self.add(Part::Metatable, name, |cx| cx.async_host_function(name, metamethod))
    }

    /// Adds an [async](Cx::async_function) [constructor](Class::constructor).
    pub fn async_constructor<A, R, F>(
        self,
        name: &str,
        function: impl Fn(AsyncCx, A) -> F + Callable<Threading> + 'static,
    ) -> Self
    where
        A: FromLuaMulti,
        R: HostReturn,
        F: Future<Output = Result<R>> + Movable<Threading> + 'static,
    {
        self.add(Part::Constructors, name, |cx| cx.async_host_function(name, function))
    }

    /// Adds `Class.name(..)` to a global table that has the class's name. To make an object,
    /// return an [`Instance`](crate::Instance).
    ///
    /// If there is such a table already, this is added to it. Nothing is ever replaced: that would
    /// be an error from [`Class::finish`].
    pub fn constructor<P>(
        self,
        name: &str,
        function: impl HostFn<P> + Callable<Threading>,
    ) -> Self {
        self.add(Part::Constructors, name, |cx| cx.host_function(name, function))
    }

    /// Describes a member in the [definitions](Cx::definitions), and names its parameters. An
    /// empty `member` stands for the class itself.
    pub fn document(self, member: &str, parameters: &[&str], text: &str) -> Self {
        let separators: &[&str] = if member.is_empty() { &[""] } else { &[".", ":"] };
        for separator in separators {
            self.cx.document(&format!("{}{separator}{member}", self.name), parameters, text);
        }
        self
    }

    /// Has the collector [trace](Trace) the handles in each object, so that a cycle through one is
    /// collected. `#[derive(UserData)]` does this by itself.
    pub fn traced(self) -> Self
    where
        T: Trace,
    {
        Self { find_anchors: T::HOLDS_HANDLES.then_some(Stored::<T>::find_anchors), ..self }
    }

    /// Gives each object this many slots for Lua values, which the collector traces. See
    /// [`UserData::set_slot`].
    pub fn slots(self, slots: usize) -> Self {
        Self { slots, ..self }
    }

    /// Measures what a new object owns outside Lua's heap. See [`UserData::set_external_bytes`].
    pub fn external_bytes(
        self,
        measure: impl Fn(&T) -> usize + Callable<Threading> + 'static,
    ) -> Self {
        let measure = move |value: &dyn Any| value.downcast_ref().map_or(0, &measure);
        Self { external_bytes: Some(Rc::new(measure)), ..self }
    }

    /// Registers the class. An error if `T` already has one.
    pub fn finish(self) -> Result<()> {
        let Self { cx, name, slots, find_anchors, external_bytes, on_finish, .. } = self;
        let [metatable, methods, getters, setters, shortcuts, constructors] = self.parts?;
        if cx.class_info::<T>().is_ok() {
            return Err(misuse(format!("{} has a class already", type_name::<T>())));
        }
        for (name, method) in methods.pairs(cx).collect::<Result<Vec<(Value, Value)>>>()? {
            shortcuts.raw_set(cx, name, method)?;
        }
        dispatch(cx, &metatable, &INDEX, &methods, &getters, &shortcuts)?;
        dispatch(cx, &metatable, &NEW_INDEX, &methods, &setters, &shortcuts)?;
        metatable.raw_set(cx, "__name", &*name)?;
        // Scripts that share the state must not be able to change the class for each other.
        metatable.raw_set(cx, "__metatable", &*name)?;
        if !constructors.is_empty(cx)? {
            publish(cx, &name, constructors)?;
        }
        let mut anchor = |table: Table| table.raw(cx).map(|table| cx.vm().anchor(table.into()));
        let (metatable, methods, getters) =
            (anchor(metatable)?, anchor(methods)?, anchor(getters)?);
        on_finish(cx.vm(), name.clone());
        let class =
            ClassInfo { name, metatable, methods, getters, slots, find_anchors, external_bytes };
        cx.state().classes.borrow_mut().insert(TypeId::of::<T>(), class);
        Ok(())
    }
}

impl<T, Threading> fmt::Debug for Class<'_, T, Threading> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Class").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A handle to a userdata that is known to be a `T`.
struct This<T>(UserData, PhantomData<T>);

from_lua!(<[T: 'static]> This<T>, |cx| cx.class_name::<T>(), |raw, cx| {
    Stored::<T>::of(cx, raw)?;
    Ok(This(UserData::from_raw(raw, cx, Token)?, PhantomData))
});

fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Misuse, message)
}

/// Makes `members` the global table `name`, or adds them to the one that there is.
fn publish(cx: &mut Cx, name: &str, members: Table) -> Result<()> {
    let taken = |place: &str| Err(misuse(format!("class {name} would replace the global {place}")));
    let existing = match cx.globals().raw_get(cx, name)? {
        Value::Nil => return cx.set(name, members),
        Value::Table(existing) => existing,
        _ => return taken(name),
    };
    let members = members.pairs(cx).collect::<Result<Vec<(String, Value)>>>()?;
    for (key, _) in &members {
        if !existing.raw_get::<Value>(cx, key)?.is_nil() {
            return taken(&format!("{name}.{key}"));
        }
    }
    members.into_iter().try_for_each(|(key, member)| existing.raw_set(cx, key, member))
}

impl Cx {
    /// Starts to describe how values of type `T` look to scripts.
    ///
    /// A type has at most one class, and needs one before it can become a userdata. Scripts
    /// cannot get at the metatable.
    ///
    /// ```
    /// use ciranda::{Cx, Instance, Lua};
    ///
    /// struct Counter { count: i64 }
    ///
    /// let mut lua = Lua::new()?;
    /// lua.class::<Counter>("Counter")
    ///     .constructor("new", |_: &mut Cx, count: i64| Ok(Instance(Counter { count })))
    ///     .field("count", |counter| counter.count)
    ///     .method("add", |_: &mut Cx, counter: &mut Counter, n: i64| Ok(counter.count += n))
    ///     .meta("__tostring", |_: &mut Cx, counter: &Counter| Ok(format!("<{}>", counter.count)))
    ///     .finish()?;
    /// let seen: (i64, String) = lua.eval("local c = Counter.new(1); c:add(2); return c.count, tostring(c)")?;
    /// assert_eq!(seen, (3, "<3>".into()));
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn class<T: Send + 'static>(&mut self, name: &str) -> Class<'_, T> {
        Class::new(self, name)
    }

    pub(crate) fn class_info<T: 'static>(&self) -> Result<ClassInfo> {
        let class = self.state().classes.borrow().get(&TypeId::of::<T>()).cloned();
        class.ok_or_else(|| misuse(format!("{} has no class", type_name::<T>())))
    }

    pub(crate) fn class_name<T: 'static>(&self) -> String {
        self.class_info::<T>()
            .map_or_else(|_| type_name::<T>().into(), |class| class.name.to_string())
    }
}
