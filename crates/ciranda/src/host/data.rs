//! The host's own data in a state: one value of each type.

use std::any::type_name;

use crate::{Cx, Error, LocalLua, Result};

/// Keeps a host's types apart from those that Ciranda's own crates store in the VM.
struct HostData<T>(Option<T>);

fn missing<T>() -> Error {
    Error::runtime(format!("the host has set no data of type {}", type_name::<T>()))
}

impl Cx {
    /// Keeps `value` with the state, where any host function finds it by its type. Returns the
    /// value of that type that it replaces.
    ///
    /// ```
    /// # use ciranda::{Cx, Lua};
    /// struct Visits(u32);
    ///
    /// let mut lua = Lua::new()?;
    /// lua.set_data(Visits(0));
    /// lua.define("visit", |cx: &mut Cx| Ok(cx.data_mut::<Visits>()?.0 += 1))?;
    /// lua.eval::<()>("visit() visit()")?;
    /// assert_eq!(lua.data::<Visits>()?.0, 2);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn set_data<T: Send + 'static>(&mut self, value: T) -> Option<T> {
        self.replace_data(value)
    }

    /// The state's [data](Cx::set_data) of type `T`. An error if there is none.
    pub fn data<T: 'static>(&self) -> Result<&T> {
        self.vm_ref().data().and_then(|HostData(value)| value.as_ref()).ok_or_else(missing::<T>)
    }

    /// As [`Cx::data`], to change it.
    pub fn data_mut<T: 'static>(&mut self) -> Result<&mut T> {
        self.vm().data_mut().and_then(|HostData(value)| value.as_mut()).ok_or_else(missing::<T>)
    }

    /// Takes the state's [data](Cx::set_data) of type `T` out, if there is any.
    pub fn remove_data<T: 'static>(&mut self) -> Option<T> {
        self.vm().data_mut().and_then(|HostData(value)| value.take())
    }

    fn replace_data<T: 'static>(&mut self, value: T) -> Option<T> {
        let old = self.remove_data();
        self.vm().set_data(HostData(Some(value)));
        old
    }
}

impl LocalLua {
    /// As [`Cx::set_data`], for any type.
    pub fn set_data<T: 'static>(&mut self, value: T) -> Option<T> {
        self.replace_data(value)
    }
}
