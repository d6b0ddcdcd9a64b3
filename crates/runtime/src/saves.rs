//! Tells saves about the runtime's objects.

use std::rc::Rc;

use ciranda_persist::{Class, extensions};
use ciranda_vm::Vm;

use crate::channel::saved::{self, ChannelClass};
use crate::task::{self, FailureClass, MembershipClass};

pub(crate) fn install(vm: &mut Vm) {
    let groups = [saved::register_natives(vm)].into_iter().chain(task::register_natives(vm));
    let classes: [Rc<dyn Class>; 3] =
        [Rc::new(ChannelClass), Rc::new(FailureClass), Rc::new(MembershipClass)];
    let extensions = extensions(vm);
    extensions.method_groups.extend(groups);
    extensions.classes.extend(classes);
    extensions.task_metatable = |vm| task::metatable(vm).map(Some);
    extensions.rejoin = saved::rejoin;
}
