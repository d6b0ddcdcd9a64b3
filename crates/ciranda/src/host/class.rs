//! Classes: the methods, fields and metamethods of a Rust type's userdata.
//!
//! Without fields, `__index` is the table of methods, which the interpreter caches. With fields it
//! is a native function that looks among methods, then getters, then the host's own `__index`.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use ciranda_vm::{self as vm, Anchor, Call, Native, Step, Value as Raw};

use crate::host::argument::Object;
use crate::host::function::{Label, Upvalues};
use crate::values::convert::copying::key_text;
use crate::values::convert::{Rooted, Token, from_lua};
use crate::{
    AsyncCx, Cx, Error, ErrorKind, FromLua, FromLuaMulti, Function, HostFn, HostReturn, IntoLua,
    Result, Table, UserData, Value,
};

/// A registered class.
#[derive(Clone)]
pub(crate) struct ClassInfo {
    pub name: Rc<str>,
    pub metatable: Anchor,
    pub methods: Anchor,
    pub getters: Anchor,
    pub slots: usize,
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
    external_bytes: Option<Rc<Measure>>,
    _types: PhantomData<*mut (T, Threading)>,
}

impl<'a, T: 'static, Threading> Class<'a, T, Threading> {
    pub(crate) fn new(cx: &'a mut Cx, name: &str) -> Self {
        let parts = (|| Ok([cx.table()?, cx.table()?, cx.table()?, cx.table()?, cx.table()?]))();
        Self { cx, name: name.into(), parts, slots: 0, external_bytes: None, _types: PhantomData }
    }

    fn add(
        mut self,
        part: Part,
        name: &str,
        make: impl FnOnce(&mut Cx) -> Result<Function>,
    ) -> Self {
        self.parts = self.parts.and_then(|parts| {
            let function = make(self.cx)?;
            parts[part as usize].raw_set(self.cx, name, function).map(|()| parts)
        });
        self
    }

    /// Adds `object:name(..)`. The function's first parameter after the `Cx` is the object: a
    /// `&T`, a `&mut T`, or a [`UserData`] handle.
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
        let get = move |_: &mut Cx, this: &T| Ok(get(this));
        self.add(Part::Getters, name, |cx| cx.host_function::<(V, (&T, Object)), _>(name, get))
    }

    /// Adds a field that scripts can read and assign.
    pub fn field_mut<V: IntoLua + FromLua + 'static>(
        self,
        name: &str,
        get: impl Fn(&T) -> V + Callable<Threading> + 'static,
        set: impl Fn(&mut T, V) + Callable<Threading> + 'static,
    ) -> Self {
        let field = format!("bad value for field '{name}' of {}", self.name);
        let set = move |cx: &mut Cx, this: &mut T| {
            const VALUE: usize = 3;
            let value = V::from_raw(cx.vm().slot(VALUE), cx, Token);
            set(this, value.map_err(|error| error.within(format_args!("{field}")))?);
            Ok(())
        };
        let make = |cx: &mut Cx| cx.host_function::<((), (&mut T, Object)), _>(name, set);
        self.field(name, get).add(Part::Setters, name, make)
    }

    /// Adds a metamethod, such as `__add`, `__tostring` or `__close`.
    ///
    /// `__index` and `__newindex` get only the keys that are not methods or fields.
    pub fn meta<P>(self, name: &str, metamethod: impl HostFn<P> + Callable<Threading>) -> Self {
        self.add(Part::Metatable, name, |cx| match name.starts_with("__") {
            true => cx.host_function(name, metamethod),
            false => Err(Error::new(
                ErrorKind::Misuse,
                format!("metamethod '{name}' must start with '__'"),
            )),
        })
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

    /// Gives each object this many slots for Lua values. See [`UserData::set_slot`].
    ///
    /// The collector traces them, so a cycle through a slot is collected. One through a handle
    /// that is stored in the Rust value is not.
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
        let Self { cx, name, slots, external_bytes, .. } = self;
        let [metatable, methods, getters, setters, constructors] = self.parts?;
        if cx.class_info::<T>().is_ok() {
            return Err(Error::new(
                ErrorKind::Misuse,
                format!("{} has a class already", type_name::<T>()),
            ));
        }
        dispatch(cx, &metatable, &INDEX, &methods, &getters)?;
        dispatch(cx, &metatable, &NEW_INDEX, &methods, &setters)?;
        metatable.raw_set(cx, "__name", &*name)?;
        // Scripts that share the state must not be able to change the class for each other.
        metatable.raw_set(cx, "__metatable", &*name)?;
        if !is_empty(cx, &constructors)? {
            publish(cx, &name, constructors)?;
        }
        let mut anchor = |table: Table| table.raw(cx).map(|table| cx.vm().anchor(table.into()));
        let (metatable, methods, getters) =
            (anchor(metatable)?, anchor(methods)?, anchor(getters)?);
        let class = ClassInfo { name, metatable, methods, getters, slots, external_bytes };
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
    cx.expect_instance::<T>(raw)?;
    Ok(This(UserData::from_raw(raw, cx, Token)?, PhantomData))
});

/// Makes `members` the global table `name`, or adds them to the one that there is.
fn publish(cx: &mut Cx, name: &str, members: Table) -> Result<()> {
    let taken = |place: &str| {
        Err(Error::new(ErrorKind::Misuse, format!("class {name} would replace the global {place}")))
    };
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

fn is_empty(cx: &mut Cx, table: &Table) -> Result<bool> {
    Ok(table.pairs::<Value, Value>(cx).next().is_none())
}

// The upvalues of `__index` and `__newindex`.
const METHODS: usize = 0;
const ACCESSORS: usize = 1;
const FALLBACK: usize = 2;

static INDEX: Native = Native::new("__index", index).opaque();
static NEW_INDEX: Native = Native::new("__newindex", new_index).opaque();

/// Sets the metamethod that `native` implements.
fn dispatch(
    cx: &mut Cx,
    metatable: &Table,
    native: &'static Native,
    methods: &Table,
    accessors: &Table,
) -> Result<()> {
    let fallback = metatable.raw(cx).map(|table| cx.vm().raw_get_field(table, native.name()))?;
    if std::ptr::eq(native, &INDEX) && fallback.is_nil() && is_empty(cx, accessors)? {
        return metatable.raw_set(cx, native.name(), methods);
    }
    let upvalues = [methods.raw(cx)?.into(), accessors.raw(cx)?.into(), fallback];
    cx.scoped(|cx| {
        let handler = cx.allocate(|vm| vm.native_closure(native, &upvalues))?;
        cx.push(handler)?;
        metatable.raw_set(cx, native.name(), Rooted(handler.into()))
    })
}

/// The member that the key of this call names, in the table that is upvalue `part`.
#[inline]
fn member(call: &Call, part: usize) -> Raw {
    call.upvalue(part).as_table().map_or(Raw::NIL, |table| call.raw_get(table, call.arg(2)))
}

/// Runs the getter or setter for the key of this call, in this frame, or else the host's handler.
#[inline]
fn access(call: &mut Call) -> Option<vm::Result<Step>> {
    let handler = Some(member(call, ACCESSORS)).filter(|accessor| !accessor.is_nil());
    let handler = handler.unwrap_or_else(|| call.upvalue(FALLBACK)).as_function()?;
    let invoke = Label::read(handler, |label| label.invoke)??;
    Some(invoke(call, Upvalues::Of(handler)))
}

fn index(call: &mut Call) -> vm::Result<Step> {
    match member(call, METHODS) {
        method if method.is_nil() => access(call).unwrap_or_else(|| call.ret1(Raw::NIL)),
        method => call.ret1(method),
    }
}

fn new_index(call: &mut Call) -> vm::Result<Step> {
    access(call).unwrap_or_else(|| {
        let (class, key) = (call.type_name(call.arg(1)), key_text(call.arg(2)));
        Err(vm::Error::message(format!("cannot assign to {class}{key}")))
    })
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
        class.ok_or_else(|| {
            Error::new(ErrorKind::Misuse, format!("{} has no class", type_name::<T>()))
        })
    }

    pub(crate) fn class_name<T: 'static>(&self) -> String {
        self.class_info::<T>()
            .map_or_else(|_| type_name::<T>().into(), |class| class.name.to_string())
    }
}
