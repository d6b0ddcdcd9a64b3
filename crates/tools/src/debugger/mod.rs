//! The debug adapter.
//!
//! A thread of its own reads requests, and answers those that only change settings: see [`session`].
//! The others wait for the state's thread, which is woken for them: see [`target`].

mod breakpoints;
mod evaluate;
mod expressions;
mod launch;
mod relay;
mod requests;
mod session;
mod sources;
mod stack;
mod stepping;
mod subjects;
mod target;
mod values;
mod variables;
mod wire;

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::{fmt, thread};

use ciranda::Cx;
use dapts::OutputEventCategory;
pub use launch::Launch;
pub use relay::{Relay, Stream};
use session::{Kind, Session};

/// Lets an editor attach to a state, by the Debug Adapter Protocol.
///
/// The adapter lasts as long as the state, whether or not this handle is kept. A client can run any
/// code in the state. Its requests are answered while scripts run or tasks wait, and otherwise when
/// the host next calls or steps a script.
///
/// ```no_run
/// let mut lua = ciranda::Lua::new()?;
/// ciranda_tools::DebugAdapter::listen(&mut lua, 4711)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct DebugAdapter {
    session: Arc<Session>,
    address: Option<SocketAddr>,
}

impl DebugAdapter {
    /// Takes one client after another at a port of the loopback interface. With 0, the system
    /// chooses the [port](DebugAdapter::address).
    pub fn listen(cx: &mut Cx, port: u16) -> io::Result<Self> {
        Self::serve(cx, TcpListener::bind((Ipv4Addr::LOCALHOST, port))?)
    }

    /// As [`DebugAdapter::listen`], at any address. Nothing checks who a client is.
    pub fn serve(cx: &mut Cx, listener: TcpListener) -> io::Result<Self> {
        let (session, address) = (Session::new(Kind::Attach), listener.local_addr()?);
        listener.set_nonblocking(false)?;
        let served = session.clone();
        spawn(move || {
            for stream in listener.incoming().take_while(|_| !served.is_closed()) {
                // A client that fails is dropped, and the next gets its turn.
                stream.and_then(|stream| serve_socket(&served, stream)).ok();
            }
        })?;
        // The connection ends the wait for the next client.
        target::attach(cx, &session, move || drop(TcpStream::connect(address)));
        Ok(Self { session, address: Some(address) })
    }

    /// Serves one client, on any transport.
    pub fn connect(
        cx: &mut Cx,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let session = Session::new(Kind::Attach);
        session.client.connect(output);
        let served = session.clone();
        spawn(move || {
            served.serve(&mut BufReader::new(input));
            served.close();
        })?;
        target::attach(cx, &session, || {});
        Ok(Self { session, address: None })
    }

    /// Where it listens, if it does.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Blocks until a client has attached and has set its breakpoints, or none can any more.
    pub fn wait_for_client(&self) {
        self.session.wait_until_configured();
    }

    /// Shows a script's output to the client, if there is one.
    pub fn output(&self, text: &[u8]) {
        self.session
            .client
            .print(OutputEventCategory::Stdout, String::from_utf8_lossy(text).into());
    }
}

impl fmt::Debug for DebugAdapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DebugAdapter").field("address", &self.address).finish_non_exhaustive()
    }
}

fn spawn(body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("ciranda-debugger".into()).spawn(body).map(drop)
}

/// Ends the connection when it is dropped, even for a thread that is reading from it.
struct Socket(TcpStream);

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.0.shutdown(Shutdown::Both).ok();
    }
}

fn serve_socket(session: &Session, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    session.client.connect(Socket(stream.try_clone()?));
    session.serve(&mut BufReader::new(stream));
    Ok(())
}
