//! Says how a value that cannot be written was reached.
//!
//! The walk keeps only the object that led to each other. The step between them is searched for here.

use ciranda_scheduler::Task;
use ciranda_scheduler::listing::LIBRARY_CHUNK;
use ciranda_stdlib::key_text;
use ciranda_vm::image::ImageError;
use ciranda_vm::{Error, Function, Kind, Table, Thread, Value, Vm};

use super::{Origin, Walker};

/// How much of a path an error shows, from its end.
const MAX_PATH_STEPS: usize = 8;
/// How far out in a coroutine the name of a variable is searched for, and among how many.
const MAX_LEVELS: usize = 200;
const MAX_LOCALS: i64 = 256;

impl Walker<'_> {
    /// The error for `value`, which the object that is being written holds.
    #[cold]
    pub(super) fn refuse(&self, value: Value, what: &str) -> Error {
        self.refuse_at(value, self.origin, what)
    }

    /// The error for the object that is being written.
    #[cold]
    pub(super) fn refuse_here(&self, what: &str) -> Error {
        match self.origin {
            Origin::In(index) => {
                let met = self.met[index as usize];
                self.refuse_at(met.value, met.origin, what)
            }
            Origin::Root(_) => self.refuse(Value::NIL, what),
        }
    }

    /// The error for the image of `value`, or with nil of the object that is being written.
    #[cold]
    pub(super) fn refuse_image(&self, value: Value, error: ImageError) -> Error {
        match error {
            ImageError::Unfit(what) if value.is_nil() => self.refuse_here(what),
            ImageError::Unfit(what) => self.refuse(value, what),
            ImageError::Stopped(error) => error,
        }
    }

    fn refuse_at(&self, mut value: Value, mut origin: Origin, what: &str) -> Error {
        let mut steps = Vec::from_iter(
            waiting_place(self.vm, value).map(|it| format!(", which waits at {it}")),
        );
        let root = loop {
            let holder = match origin {
                Origin::Root(index) => break self.outside.label(index as usize),
                Origin::In(index) => self.met[index as usize],
            };
            match steps.len() {
                ..MAX_PATH_STEPS => steps.push(step(self.vm, holder.value, value)),
                MAX_PATH_STEPS => steps.push(" ... ".to_owned()),
                _ => {}
            }
            (value, origin) = (holder.value, holder.origin);
        };
        self.outside
            .refusal(what, &String::from_iter([root].into_iter().chain(steps.into_iter().rev())))
    }
}

fn place(function: Function, line: Option<u32>) -> Option<String> {
    function.source().filter(|source| source.as_bytes() != LIBRARY_CHUNK)?;
    Some(format!("{}:{}", String::from_utf8_lossy(&function.short_source()), line?))
}

/// The line of the script at which a coroutine or a task stands.
fn waiting_place(vm: &Vm, value: Value) -> Option<String> {
    let leaf = Task::from_value(value).filter(|task| task.is_live()).map(|task| task.leaf(vm));
    let thread = leaf.or(value.as_thread()).filter(|&it| it != vm.current_thread())?;
    thread.lines().find_map(|(function, line)| place(function, line))
}

/// How `holder` leads to `value`.
fn step(vm: &Vm, holder: Value, value: Value) -> String {
    match holder.kind() {
        Kind::Table(table) => step_in_table(vm, table, value),
        Kind::Thread(thread) => step_in_thread(vm, thread, value),
        Kind::Function(function) if function.prototype().is_some() => {
            let mut upvalues = (0..).map_while(|index| function.upvalue(index));
            let name = upvalues.find(|it| it.1.raw_equals(value)).unwrap_or_default().0;
            format!(", upvalue {}", String::from_utf8_lossy(&name))
        }
        Kind::Function(_) => String::new(),
        _ if Task::from_value(holder).is_some() && value.as_thread().is_some() => String::new(),
        _ if Task::from_value(value).is_some() => ", a task that it involves".to_owned(),
        _ => ", a value in it".to_owned(),
    }
}

fn step_in_table(vm: &Vm, table: Table, value: Value) -> String {
    match vm.pairs(table).find(|pair| pair.0.raw_equals(value) || pair.1.raw_equals(value)) {
        Some((key, found)) if found.raw_equals(value) => key_text(key),
        Some(_) => ", a key".to_owned(),
        None => ", its metatable".to_owned(),
    }
}

fn step_in_thread(vm: &Vm, thread: Thread, value: Value) -> String {
    let waiting = waiting_place(vm, thread.into())
        .map_or(String::new(), |it| format!(", which waits at {it}"));
    for (level, (function, line)) in thread.lines().enumerate().take(MAX_LEVELS) {
        let call = || place(function, line).map_or(String::new(), |it| format!(" at {it}"));
        if Value::from(function).raw_equals(value) {
            return format!(", the function that waits{}", call());
        }
        let mut locals = (1..MAX_LOCALS).map_while(|n| vm.local(thread, level, n));
        if let Some((name, _)) = locals.find(|it| !it.0.starts_with(b"(") && it.1.raw_equals(value))
        {
            return format!("{waiting}, local {}", String::from_utf8_lossy(&name));
        }
    }
    match value.kind() {
        Kind::Thread(_) if value.as_thread().is_some_and(|it| it.chain_root().is_some()) => {
            String::new()
        }
        Kind::Function(_) if thread.lines().next().is_none() => ", its body".to_owned(),
        _ => format!("{waiting}, a value on its stack"),
    }
}
