//! The two kinds of job, and how each becomes a task in a worker.

use std::sync::Arc;

use ciranda_scheduler::Task;
use ciranda_vm::{Call, Decision, Native, Result, Then, Value, Vm};

use crate::channel::message::Message;

static MAP_SLICE: Native = Native::new("map", map_slice).opaque();

pub(super) enum Work {
    /// A function and its arguments.
    Call(Message),
    Map {
        function: Arc<Message>,
        items: Message,
    },
}

impl Work {
    pub fn start(&self, vm: &mut Vm) -> Result<Task> {
        let args = match self {
            Work::Call(message) => message.unpack(vm)? - 1,
            Work::Map { function, items } => {
                vm.push(&MAP_SLICE)?;
                vm.push(FIRST_ITEM_SLOT as i64)?;
                1 + function.unpack(vm)? + items.unpack(vm)?
            }
        };
        ciranda_scheduler::start_family(vm, args, false)
    }
}

const NEXT_SLOT: usize = 1;
const FUNCTION_SLOT: usize = 2;
const FIRST_ITEM_SLOT: usize = 3;

/// Replaces each item on the stack with what the function makes of it, and returns them.
fn map_slice(call: &mut Call) -> Result<Decision> {
    let mut next = usize::try_from(call.arg_int(NEXT_SLOT)?).unwrap_or(0).max(FIRST_ITEM_SLOT);
    if call.step() > 0 {
        let result = call.take_result();
        call.set_slot(next, result);
        next += 1;
        call.set_slot(NEXT_SLOT, Value::from(next as i64));
    }
    if next > call.top() {
        return call.ret_from(FIRST_ITEM_SLOT);
    }
    let (function, item) = (call.slot(FUNCTION_SLOT), call.slot(next));
    call.request(function, [item], Then::step(1))
}
