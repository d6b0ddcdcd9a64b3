//! Unix sockets.

use ciranda_vm::Native;

pub(super) static LISTEN: Native = Native::new("listen_unix", system::listen);
pub(super) static CONNECT: Native = Native::new("connect_unix", system::connect);

#[cfg(not(unix))]
mod system {
    pub use listen as connect;

    pub fn listen(call: &mut ciranda_vm::Call) -> ciranda_vm::Result<ciranda_vm::Decision> {
        crate::class::fail(call, "this system has no Unix sockets")
    }
}

#[cfg(unix)]
mod system {
    use std::ffi::OsString;
    use std::io;
    use std::time::Duration;

    use ciranda_vm::{Call, Decision, Native, Result};
    use tokio::net::{UnixListener, UnixStream};
    use tokio::time::sleep;

    use crate::class::Class;
    use crate::io::net::{close, return_socket, when_ready};
    use crate::io::perform;
    use crate::io::stream::{self, Device};

    /// More than any system allows.
    const MAX_PATH_LENGTH: usize = 1024;
    const RETRY: Duration = Duration::from_millis(10);

    static ACCEPT: Native = Native::new("accept", accept);
    static CLOSE: Native = Native::new("close", |call| close::<UnixListener>(call, &LISTENER));
    static LISTENER: Class = Class {
        name: "Unix listener",
        methods: &[&ACCEPT, &CLOSE],
        metamethods: &[("__close", &CLOSE)],
    };

    fn arg_path(call: &mut Call) -> Result<OsString> {
        match call.arg_str(1)? {
            path if path.len() > MAX_PATH_LENGTH => Err(call.arg_error(1, "path too long")),
            path => Ok(ciranda_stdlib::os_string(path.as_bytes())),
        }
    }

    fn return_connection(call: &mut Call, connection: UnixStream) -> Result<Decision> {
        let stream = stream::new(call, Device::Unix(connection))?;
        call.ret1(stream)
    }

    /// `net.listen_unix(path)`
    pub fn listen(call: &mut Call) -> Result<Decision> {
        let start = |call: &mut Call, _: &_| {
            arg_path(call).map(|path| async move { UnixListener::bind(path) })
        };
        perform(call, "for a name", start, |call, it| return_socket(call, &LISTENER, it))
    }

    /// `net.connect_unix(path)`
    pub fn connect(call: &mut Call) -> Result<Decision> {
        async fn connect_to(path: OsString) -> io::Result<UnixStream> {
            loop {
                match UnixStream::connect(&path).await {
                    // The listener's backlog is full, and no event tells when it has room.
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => sleep(RETRY).await,
                    outcome => return outcome,
                }
            }
        }
        let start = |call: &mut Call, _: &_| arg_path(call).map(connect_to);
        perform(call, "to connect", start, return_connection)
    }

    /// `listener:accept()`
    fn accept(call: &mut Call) -> Result<Decision> {
        let finish = |call: &mut Call, (connection, _)| return_connection(call, connection);
        when_ready(call, (&LISTENER, "for a connection"), UnixListener::poll_accept, finish)
    }
}
