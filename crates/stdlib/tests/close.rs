//! `file:close()` reports what the system says. This is a process of its own, because it closes a
//! descriptor behind the library's back, and another test could be given that number.

#![cfg(target_os = "linux")]

use std::fs;

use ciranda_stdlib::{Host, Mode, Selection, load, open};
use ciranda_vm::Vm;

fn run(vm: &mut Vm, source: &str) -> String {
    let env = vm.globals().into();
    let function = load(vm, source.as_bytes(), b"=test", Mode::TEXT, env).unwrap();
    vm.push(function).unwrap();
    assert_eq!(vm.call(0).ok(), Some(1), "{source}");
    String::from_utf8(vm.pop().as_str().unwrap().as_bytes().into()).unwrap()
}

#[test]
fn an_error_of_the_system_is_returned() {
    let mut vm = Vm::new().unwrap();
    open(&mut vm, Selection::ALL, Host::default()).unwrap();
    let path = run(&mut vm, "local path = os.tmpname() file = io.open(path, 'w') return path");
    let path = fs::canonicalize(path).unwrap();
    let link = fs::read_dir("/proc/self/fd")
        .unwrap()
        .map(Result::unwrap)
        .find(|link| fs::read_link(link.path()).is_ok_and(|target| target == path));
    let descriptor: i32 = link.unwrap().file_name().to_str().unwrap().parse().unwrap();
    fs::remove_file(path).unwrap();
    nix::unistd::close(descriptor).unwrap();
    assert_eq!(
        run(&mut vm, "return ('%s, %s, %s'):format(file:close())"),
        "nil, Bad file descriptor, 9"
    );
}
