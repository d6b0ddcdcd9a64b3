//! What the library takes from the C API, in a VM that has it: shared libraries and C's files.

use std::io::{self, Seek, Write};

use ciranda_vm::{Userdata, Value, Vm};

type Loader = fn(&mut Vm, &[u8], Option<&[u8]>) -> Result<Value, LibraryError>;

/// The services of the C API.
#[derive(Clone, Copy)]
pub struct CInterface {
    /// The function of a name in the shared library at a path. With no name, it only lets other
    /// libraries use that one's symbols, and gives `true`.
    pub load: Loader,
    /// The stream of a userdata that C code has made as a file, if it is one.
    pub stream_of: fn(&mut Vm, Userdata) -> Option<CStream>,
    /// Marks such a file as closed, and gives the function that closes it.
    pub take_closer: fn(&mut Vm, Userdata) -> Value,
}

/// Why a shared library gave no function.
#[derive(Debug)]
pub enum LibraryError {
    /// It cannot be opened.
    Open(String),
    /// It has no such function.
    Symbol(String),
}

/// The state of a file that C code has made.
pub enum CStream {
    /// It can be used.
    Open(Box<dyn CFile>),
    /// It has been closed.
    Closed,
}

/// A `FILE *`. C code may use it between any two calls, so the library keeps no bytes of it.
pub trait CFile: Write + Seek + Send {
    /// Copies the next bytes without using them up, after waiting if there are none yet.
    fn peek(&mut self, buffer: &mut [u8]) -> io::Result<usize>;

    /// Uses up bytes that [`CFile::peek`] gave.
    fn skip(&mut self, count: usize);

    /// Whether [`CFile::peek`] has bytes to give without asking the system.
    fn has_input(&self) -> bool;

    /// Makes `bytes` the next to be read.
    fn put_back(&mut self, bytes: &[u8]);

    /// Whether it is C's `stdin`.
    fn is_input(&self) -> bool;
}

/// Lets `require` and `package.loadlib` load C modules, and `io` work on their files.
pub fn set_c_interface(vm: &mut Vm, interface: CInterface) {
    vm.set_data(interface);
}

/// What [`set_c_interface`] has set.
pub fn c_interface(vm: &Vm) -> Option<CInterface> {
    vm.data().copied()
}
