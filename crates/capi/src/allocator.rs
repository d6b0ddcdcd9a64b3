//! A host's `lua_Alloc`, by which it counts and limits a state's memory.
//!
//! The heap takes its own pages from the system. So the allocator is asked for blocks that add up
//! to as much. Nothing writes to them, so they take almost no real memory.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;

use ciranda_vm::Vm;

use crate::types::Opaque;
use crate::universe::Universe;

pub(crate) type Allocator = unsafe extern "C" fn(Opaque, Opaque, usize, usize) -> Opaque;

/// Each block is a multiple of this.
const STEP_BYTES: usize = 64 << 10;

/// The allocator of `luaL_newstate`, and of a VM that Rust code has made.
pub(crate) unsafe extern "C" fn allocate(
    _: Opaque,
    block: Opaque,
    _: usize,
    size: usize,
) -> Opaque {
    // SAFETY: the block is null or from this function, as the manual demands of the caller.
    unsafe {
        if size > 0 {
            return libc::realloc(block, size);
        }
        libc::free(block);
    }
    ptr::null_mut()
}

/// An allocator, and the blocks that it has given.
pub(crate) struct Account {
    pub allocator: Cell<(Allocator, Opaque)>,
    blocks: RefCell<Vec<(Opaque, usize)>>,
    total: Cell<usize>,
}

impl Default for Account {
    fn default() -> Self {
        let allocator = Cell::new((allocate as Allocator, ptr::null_mut()));
        Self { allocator, blocks: RefCell::default(), total: 0.into() }
    }
}

impl Account {
    /// Makes the blocks add up to `bytes` or a little more, unless the allocator refuses.
    fn cover(&self, bytes: usize) -> bool {
        while self.total.get() >= bytes + 2 * STEP_BYTES && self.free_last() {}
        let size = bytes.saturating_sub(self.total.get()).next_multiple_of(STEP_BYTES);
        if size == 0 {
            return true;
        }
        let (allocator, data) = self.allocator.get();
        // SAFETY: the host gave the function and its argument together.
        let block = unsafe { allocator(data, ptr::null_mut(), 0, size) };
        if !block.is_null() {
            self.blocks.borrow_mut().push((block, size));
            self.total.update(|total| total + size);
        }
        !block.is_null()
    }

    /// Returns whether there was a block.
    fn free_last(&self) -> bool {
        let Some((block, size)) = self.blocks.borrow_mut().pop() else { return false };
        let (allocator, data) = self.allocator.get();
        // SAFETY: the block is from this allocator, or one whose blocks the host has handed on to it.
        unsafe { allocator(data, block, size, 0) };
        self.total.update(|total| total - size);
        true
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        while self.free_last() {}
    }
}

/// Makes `allocator` that of `vm`. Returns whether it grants what the heap holds already.
pub(crate) fn set(vm: &mut Vm, allocator: Allocator, data: Opaque) -> bool {
    let account = Rc::clone(&Universe::of(vm).account);
    account.allocator.set((allocator, data));
    // Ours neither counts nor refuses.
    if !ptr::fn_addr_eq(allocator, allocate as Allocator) {
        vm.set_quota(Box::new(move |bytes| account.cover(bytes)));
    }
    vm.is_within_quota()
}
