//! What C code and hosts rely on in the layout of strings and userdata.

use std::cell::Cell;
use std::panic;
use std::rc::Rc;

use ciranda_vm::{Result, Vm};

#[test]
fn a_zero_byte_follows_every_string() -> Result<()> {
    let mut vm = Vm::new()?;
    for length in (0..50).rev().chain([495, 496, 5000]) {
        // Garbage of the same size leaves no zeros in the block that is used next.
        vm.string(&vec![b'x'; length + 1])?;
        vm.collect()?;
        let expected = [vec![b'y'; length], vec![0]].concat();
        assert_eq!(vm.string(&expected[..length])?.as_bytes_with_nul(), expected);
        assert_eq!(vm.string_with(length, |bytes| bytes.fill(b'y'))?.as_bytes_with_nul(), expected);
    }
    Ok(())
}

#[test]
fn raw_userdata_is_aligned_zeroed_and_apart_from_its_slots() -> Result<()> {
    let mut vm = Vm::new()?;
    let mut made = Vec::new();
    for (length, slots) in (0..40).chain([600, 5000]).zip((0..3).cycle()) {
        let userdata = vm.raw_userdata(length, slots)?;
        let mut bytes = userdata.raw_bytes().unwrap();
        assert_eq!(bytes.addr().get() % 16, 0);
        // SAFETY: the userdata is alive, and nothing else uses its bytes.
        let bytes = unsafe { bytes.as_mut() };
        assert_eq!(bytes, vec![0; length]);
        bytes.fill(0xff);
        made.push((vm.anchor(userdata.into()), length, slots));
    }
    vm.collect()?;
    for (anchor, length, slots) in made {
        let userdata = vm.anchored(anchor).as_userdata().unwrap();
        // SAFETY: as above.
        assert_eq!(unsafe { userdata.raw_bytes().unwrap().as_ref() }, vec![0xff; length]);
        assert!((0..slots).all(|index| userdata.slot(index).unwrap().is_nil()));
    }
    assert!(vm.userdata(7_usize, 0)?.raw_bytes().is_none());
    assert!(vm.raw_userdata(usize::MAX, 0).unwrap_err().is_memory());
    Ok(())
}

#[test]
fn a_userdata_is_dropped_once_even_if_its_panic_payload_panics() -> Result<()> {
    struct Payload;
    impl Drop for Payload {
        fn drop(&mut self) {
            panic!("the payload's drop panics");
        }
    }

    struct Counted(Rc<Cell<usize>>);
    impl Drop for Counted {
        fn drop(&mut self) {
            if self.0.replace(self.0.get() + 1) == 3 {
                panic::panic_any(Payload);
            }
        }
    }

    let (mut vm, drops) = (Vm::new()?, Rc::new(Cell::new(0)));
    for _ in 0..8 {
        vm.userdata(Counted(drops.clone()), 0)?;
    }
    vm.collect()?;
    assert_eq!(drops.get(), 8);
    drop(vm);
    assert_eq!(drops.get(), 8);
    Ok(())
}
