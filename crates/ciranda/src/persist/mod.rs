//! Saves: values, tasks and whole states as bytes that another process can restore.

mod class;

use std::fmt;
use std::io::{Read, Write};

use ciranda_persist::{HEADER_BYTES, Realm, Restore, Save, SaveKind};
use ciranda_vm::Value as Raw;

use crate::values::convert::Token;
use crate::{Cx, FromLua, IntoLua, Result, Table, Task};

/// How much of a save is read between two looks at the memory limit.
const READ_BYTES: u64 = 1 << 16;

/// Saves or restores something. Made by [`Cx::persist`].
///
/// The globals, the libraries, required modules and host functions go by name, and become the
/// restoring state's own. Saving changes nothing. A save that is refused, however it was damaged or
/// forged, has changed nothing either, except that it may have had modules required.
///
/// ```
/// use ciranda::{Coroutine, Lua, Resumed};
///
/// let mut lua = Lua::new()?;
/// let counter: Coroutine = lua.eval(
///     "local co = coroutine.create(function() for i = 1, 9 do coroutine.yield(i) end end)
///      coroutine.resume(co)
///      return co",
/// )?;
/// let mut file = Vec::new();
/// lua.persist().save(&counter, &mut file)?;
///
/// let mut later = Lua::new()?;
/// let counter: Coroutine = later.persist().restore(&file[..])?;
/// assert_eq!(counter.resume(&mut later, ())?, Resumed::<i64>::Yielded(2));
/// # Ok::<(), ciranda::Error>(())
/// ```
#[must_use = "nothing happens until it saves or restores"]
pub struct Persist<'a> {
    cx: &'a mut Cx,
    names: Option<Table>,
    environment: Option<Table>,
}

impl Cx {
    /// Starts to save or restore a value, a [`Task`] or the whole state.
    pub fn persist(&mut self) -> Persist<'_> {
        Persist { cx: self, names: None, environment: None }
    }
}

impl Persist<'_> {
    /// Has each value of `names` go by its key, which must be a string. The restoring side gives
    /// its own values under the same keys.
    pub fn names(self, names: &Table) -> Self {
        Self { names: Some(names.clone()), ..self }
    }

    /// Acts for an [isolated environment](Cx::isolated_environment): its globals and modules are
    /// those that go by name, and a save holds and reaches no more than its scripts could.
    pub fn environment(self, environment: &Table) -> Self {
        Self { environment: Some(environment.clone()), ..self }
    }

    /// Saves `value`, and all that it leads to. `ciranda.persist` reads and writes the same bytes.
    ///
    /// # Errors
    /// If it leads to something that cannot be saved. Then nothing has been written.
    pub fn save(mut self, value: impl IntoLua, writer: impl Write) -> Result<()> {
        let value = value.into_lua(self.cx)?;
        let root = value.raw(self.cx)?;
        self.write(SaveKind::Value, &[root], writer)
    }

    /// Reads one save of a value, and no more than that. Any tasks in it carry on in the background.
    pub fn restore<T: FromLua>(self, reader: impl Read) -> Result<T> {
        self.read(SaveKind::Value, reader, |cx, roots| T::from_raw(roots[0], cx, Token))
    }

    /// Saves a task between two of its steps, with the tasks that it has spawned.
    pub fn save_task(mut self, task: &Task, writer: impl Write) -> Result<()> {
        let roots = task.parts(self.cx)?;
        self.write(SaveKind::Task, &roots, writer)
    }

    /// Reads one save of a task. It goes on at its next step.
    pub fn restore_task(self, reader: impl Read) -> Result<Task> {
        self.read(SaveKind::Task, reader, |cx, roots| Ok(Task::from_parts(cx, roots[0], roots[1])))
    }

    /// Saves what the globals, the libraries and the loaded modules hold, the state of
    /// `math.random`, the tasks' clock, the tasks in the background, and `tasks`.
    pub fn save_state<'t>(
        mut self,
        tasks: impl IntoIterator<Item = &'t Task>,
        writer: impl Write,
    ) -> Result<()> {
        let parts =
            tasks.into_iter().map(|task| task.parts(self.cx)).collect::<Result<Vec<_>>>()?;
        self.write(SaveKind::State, parts.as_flattened(), writer)
    }

    /// Reads one save of a whole state into this one, and returns the tasks that were given to
    /// [`Persist::save_state`], in order.
    ///
    /// Set the state up as the saved one was before its scripts ran: with the same libraries, host
    /// functions and classes. Globals that the save does not have are removed, unless they are host
    /// functions.
    pub fn restore_state(self, reader: impl Read) -> Result<Vec<Task>> {
        self.read(SaveKind::State, reader, |cx, roots| {
            Ok(roots.chunks(2).map(|parts| Task::from_parts(cx, parts[0], parts[1])).collect())
        })
    }

    fn write(&mut self, kind: SaveKind, roots: &[Raw], mut writer: impl Write) -> Result<()> {
        let (names, environment) = (&self.names, &self.environment);
        let bytes = self.cx.scoped(|cx| {
            let (realm, names) = setting(cx, environment, names)?;
            cx.run_lua(|vm| {
                ciranda_persist::save(vm, Save { kind, roots, realm, names, is_hosts: true })
            })
        })?;
        writer.write_all(&bytes)?;
        Ok(writer.flush()?)
    }

    fn read<T>(
        self,
        kind: SaveKind,
        mut reader: impl Read,
        convert: impl FnOnce(&mut Cx, &[Raw]) -> Result<T>,
    ) -> Result<T> {
        let Self { cx, names, environment } = self;
        cx.enter();
        let mut bytes = Vec::new();
        (&mut reader).take(HEADER_BYTES as u64).read_to_end(&mut bytes)?;
        let length = cx.check(ciranda_persist::declared_length(&bytes))?;
        let mut reader = reader.take(length.saturating_sub(HEADER_BYTES as u64));
        while (&mut reader).take(READ_BYTES).read_to_end(&mut bytes)? > 0 {
            cx.attempt(|vm| vm.check_room(bytes.len()))?;
        }
        cx.scoped(|cx| {
            let ((realm, names), bytes) = (setting(cx, &environment, &names)?, &bytes[..]);
            let request = Restore { bytes, kind, realm, names, is_hosts: true };
            let count = cx.run_lua(|vm| ciranda_persist::restore(vm, request))?;
            let slots = cx.vm().slots();
            let roots = slots[slots.len() - count..].to_vec();
            convert(cx, &roots)
        })
    }
}

/// The realm and the names of a request. What they need is left in the top slots.
fn setting(
    cx: &mut Cx,
    environment: &Option<Table>,
    names: &Option<Table>,
) -> Result<(Realm, Option<ciranda_vm::Table>)> {
    let names = names.as_ref().map(|names| names.raw(cx)).transpose()?;
    let Some(environment) = environment else { return Ok((Realm::global(cx.vm()), names)) };
    let globals = environment.raw(cx)?;
    let vm = cx.vm();
    let package = vm.raw_get_field(globals, "package").as_table();
    let modules = package.and_then(|package| vm.raw_get_field(package, "loaded").as_table());
    cx.push(modules)?;
    cx.attempt(|vm| vm.identity(globals.into()))?;
    Ok((Realm::new(cx.vm(), globals, modules), names))
}

impl fmt::Debug for Persist<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Persist").finish_non_exhaustive()
    }
}
