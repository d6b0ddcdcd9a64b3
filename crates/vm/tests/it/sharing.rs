//! Two `&mut Vm` at once: one inside `unlocked`, and one that uses the VM meanwhile.

use std::ptr::NonNull;
use std::sync::Arc;

use ciranda_vm::{Call, Result, UniverseLock, Vm};

/// Rust takes `&mut T` to be unique only if `T` is `Unpin`. For such a type, the method below is
/// ambiguous and this does not compile.
const _: fn() = || {
    trait AmbiguousIfUnpin<Which> {
        fn check() {}
    }
    impl<T> AmbiguousIfUnpin<()> for T {}
    impl<T: Unpin> AmbiguousIfUnpin<u8> for T {}
    <Vm as AmbiguousIfUnpin<_>>::check();
    <Call as AmbiguousIfUnpin<_>>::check();
};

/// The lock of a universe whose users all take turns on one OS thread.
struct NoWaiting;

impl UniverseLock for NoWaiting {
    fn release(&self) {}
    fn acquire(&self) {}
    fn hand_off_due(&self) -> bool {
        false
    }
    fn hand_off(&self) {}
}

#[inline(never)]
fn wait_for(vm: &mut Vm, other: impl FnOnce() -> Result<()>) -> Result<()> {
    let (kept, used) = (vm.string(b"kept on the stack")?, vm.memory_used());
    vm.push(kept)?;
    vm.unlocked(other)?;
    assert!(vm.memory_used() > used + 50_000);
    assert_eq!(vm.raw_get_field(vm.globals(), "left").as_str().unwrap().len(), 60_000);
    assert_eq!(vm.pop().as_str().unwrap().as_bytes(), b"kept on the stack");
    Ok(())
}

#[test]
fn a_waiter_sees_what_another_user_has_done_meanwhile() -> Result<()> {
    let owner = NonNull::from(Box::leak(Vm::new()?));
    // SAFETY: each reference is used only while the others are inside `unlocked`.
    let enter = || unsafe { &mut *owner.as_ptr() };
    enter().set_universe_lock(Some(Arc::new(NoWaiting)));
    let outcome = wait_for(enter(), || {
        let vm = enter();
        let mut entry = vm.new_entry()?;
        vm.swap_entry(&mut entry);
        let text = vm.string_with(60_000, |_| {})?;
        vm.raw_set_field(vm.globals(), "left", text)?;
        vm.collect()?;
        vm.swap_entry(&mut entry);
        vm.drop_entry(entry);
        Ok(())
    });
    // SAFETY: it came from a box, and no reference to it is left.
    drop(unsafe { Box::from_raw(owner.as_ptr()) });
    outcome
}
