//! How the crates above say that their userdata can be saved.

use std::rc::Rc;

use ciranda_scheduler::{State, Task};
use ciranda_vm::{Result, Table, Userdata, Value, Vm};
use foldhash::HashSet;

use crate::Writer;
use crate::mutexes::{GuardClass, MutexClass};

/// An object taken apart.
#[derive(Default)]
pub struct Parts {
    /// What [`Class::create`] makes it from.
    pub data: Writer,
    /// The values that it holds.
    pub values: Vec<Value>,
    /// Values that it knows of. One that is not in the save for another reason comes back as nil.
    pub links: Vec<Value>,
    /// Values that must be in the save because it is.
    pub companions: Vec<Value>,
}

impl Parts {
    /// Has `task` saved too, unless it is the host's or is running. Returns whether it will be.
    pub fn bring(&mut self, task: Task) -> bool {
        let can_come = task.number().is_some() && task.state() != State::Running;
        self.companions.extend(can_come.then(|| Value::from(task)));
        can_come
    }
}

/// The live tasks that a restore has made.
#[derive(Default)]
pub struct NewTasks(pub(crate) HashSet<Task>);

impl NewTasks {
    /// The task that `value` is, if it is one of them.
    pub fn get(&self, value: Value) -> Option<Task> {
        Task::from_value(value).filter(|task| self.0.contains(task))
    }
}

/// A type of userdata that can be saved. No method may reach a safe point.
pub trait Class {
    /// The name by which saves know it.
    fn name(&self) -> &str;

    /// Whether `object` is of this class.
    fn has(&self, object: Userdata) -> bool;

    /// The metatable of its objects, if their methods go by the class's name.
    fn metatable(&self, _vm: &Vm) -> Option<Table> {
        None
    }

    /// Takes an object apart, or says what it is that cannot be saved, as in "a lent Player".
    fn save(&self, vm: &Vm, object: Userdata, parts: &mut Parts)
    -> std::result::Result<(), String>;

    /// Makes an object from untrusted data.
    fn create(&self, vm: &mut Vm, data: &[u8]) -> Result<Userdata>;

    /// Gives it its untrusted values. It must change nothing else.
    fn fill(&self, vm: &mut Vm, object: Userdata, values: &[Value]) -> Result<()>;

    /// Where the object comes among those that are started. Lower is earlier.
    fn rank(&self, _object: Userdata) -> u64 {
        0
    }

    /// Puts it into service, once nothing can fail. `links` are as untrusted as the rest.
    fn start(&self, _vm: &mut Vm, _object: Userdata, _links: &[Value], _tasks: &NewTasks) {}
}

/// What the saves of one VM can hold besides Lua's own values.
pub struct Extensions {
    /// The classes.
    pub classes: Vec<Rc<dyn Class>>,
    /// The groups of native functions that any script may have: the methods of those classes.
    pub method_groups: Vec<&'static str>,
    /// Makes the metatable of a script's task.
    pub task_metatable: fn(&mut Vm) -> Result<Option<Table>>,
    /// Puts a new task in the queues that its frame waits in, unless it is there.
    pub rejoin: fn(&mut Vm, Task),
}

/// The extensions of `vm`.
pub fn extensions(vm: &mut Vm) -> &mut Extensions {
    if vm.data::<Extensions>().is_none() {
        let method_groups = ciranda_scheduler::mutex::register_natives(vm).into();
        vm.set_data(Extensions {
            classes: vec![Rc::new(MutexClass), Rc::new(GuardClass)],
            method_groups,
            task_metatable: |_| Ok(None),
            rejoin: |_, _| {},
        });
    }
    vm.data_mut().expect("it has just been set")
}
