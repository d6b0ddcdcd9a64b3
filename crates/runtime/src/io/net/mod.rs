//! `ciranda.net`: listeners and connections, and UDP sockets.

mod unix;

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use ciranda_vm::{Call, Decision, Native, Result, Table, Vm};
use tokio::io::ReadBuf;
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket};

use super::readiness::{self, Attempt, Readiness};
use super::stream::{self, Device};
use super::{blocking, closed, perform_on, return_address, return_failure};
use crate::class::{Class, data, text};
use crate::external_bytes::Charge;

/// Connections that may wait to be accepted. The system may allow fewer.
const BACKLOG: u32 = 16_384;
/// Bytes in a UDP datagram.
const MAX_DATAGRAM: usize = 65_535;
/// Bytes in a host's name.
const MAX_HOST_LENGTH: usize = 255;
/// What a socket holds outside the heap.
const SOCKET_BYTES: usize = 768;

static LISTEN: Native = Native::new("listen", listen);
static CONNECT: Native = Native::new("connect", connect);
static UDP: Native = Native::new("udp", udp);

static ACCEPT: Native = Native::new("accept", accept);
static LISTENER_ADDRESS: Native =
    Native::new("address", |call| address(call, &LISTENER, TcpListener::local_addr));
static LISTENER_CLOSE: Native = Native::new("close", |call| close::<TcpListener>(call, &LISTENER));
static LISTENER: Class = Class {
    name: "listener",
    methods: &[&ACCEPT, &LISTENER_ADDRESS, &LISTENER_CLOSE],
    metamethods: &[("__close", &LISTENER_CLOSE)],
};

static SEND: Native = Native::new("send", send);
static RECV: Native = Native::new("recv", recv);
static UDP_ADDRESS: Native =
    Native::new("address", |call| address(call, &UDP_SOCKET, UdpSocket::local_addr));
static UDP_CLOSE: Native = Native::new("close", |call| close::<UdpSocket>(call, &UDP_SOCKET));
static UDP_SOCKET: Class = Class {
    name: "UDP socket",
    methods: &[&SEND, &RECV, &UDP_ADDRESS, &UDP_CLOSE],
    metamethods: &[("__close", &UDP_CLOSE)],
};

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    ciranda_stdlib::library(vm, &[&LISTEN, &CONNECT, &UDP, &unix::LISTEN, &unix::CONNECT])
}

/// A listener or a UDP socket.
struct Socket<T> {
    /// Absent once it is closed.
    inner: RefCell<Option<Arc<T>>>,
    readiness: Readiness,
}

impl<T> Socket<T> {
    fn get(&self) -> io::Result<Arc<T>> {
        self.inner.borrow().clone().ok_or_else(closed)
    }
}

fn return_socket<T: 'static>(call: &mut Call, class: &'static Class, inner: T) -> Result<Decision> {
    let socket = Socket { inner: Some(Arc::new(inner)).into(), readiness: Readiness::default() };
    let object = class.instance(call, socket, 0)?;
    call.set_external_bytes(object, SOCKET_BYTES)?;
    call.ret1(object)
}

fn return_connection(call: &mut Call, connection: TcpStream) -> Result<Decision> {
    // Each write is sent as it is made. If this fails, so will the first use of the connection.
    let _ = connection.set_nodelay(true);
    let stream = stream::new(call, Device::Tcp(connection))?;
    call.ret1(stream)
}

/// Arguments `n` and `n + 1`, as a host and a port.
fn arg_endpoint(call: &mut Call, n: usize) -> Result<(String, u16)> {
    let (host, port) = (call.arg_str(n)?, call.arg_int(n + 1)?);
    let host = str::from_utf8(host.as_bytes()).ok().filter(|host| host.len() <= MAX_HOST_LENGTH);
    let host = host.ok_or_else(|| call.arg_error(n, "invalid host name"))?;
    Ok((host.to_owned(), port.try_into().map_err(|_| call.arg_error(n + 1, "port out of range"))?))
}

/// Arguments `N` and `N + 1`, as `host:port`.
fn endpoint_name<const N: usize>(call: &mut Call) -> Option<Vec<u8>> {
    let (host, port) = arg_endpoint(call, N).ok()?;
    Some(
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
            .into(),
    )
}

fn no_address() -> io::Error {
    io::Error::other("the name has no suitable address")
}

async fn resolve((host, port): (String, u16)) -> io::Result<Vec<SocketAddr>> {
    match host.parse::<IpAddr>() {
        Ok(address) => Ok(vec![SocketAddr::new(address, port)]),
        Err(_) => blocking::run(move || Ok((host, port).to_socket_addrs()?.collect())).await,
    }
}

/// `net.listen(host, port)`
fn listen(call: &mut Call) -> Result<Decision> {
    fn listen_at(address: SocketAddr) -> io::Result<TcpListener> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let the socket take over a port that is in use.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }
    async fn bind(endpoint: (String, u16)) -> io::Result<TcpListener> {
        let mut failure = no_address();
        for address in resolve(endpoint).await? {
            match listen_at(address) {
                Ok(listener) => return Ok(listener),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
    let start = |call: &mut Call, _: &_| arg_endpoint(call, 1).map(bind);
    perform_on(call, ("for a name", endpoint_name::<1>), start, |call, listener| {
        return_socket(call, &LISTENER, listener)
    })
}

/// `net.connect(host, port)`
fn connect(call: &mut Call) -> Result<Decision> {
    async fn connect_to(endpoint: (String, u16)) -> io::Result<TcpStream> {
        TcpStream::connect(&resolve(endpoint).await?[..]).await
    }
    let start = |call: &mut Call, _: &_| arg_endpoint(call, 1).map(connect_to);
    perform_on(call, ("to connect", endpoint_name::<1>), start, return_connection)
}

/// `net.udp(host, port)`
fn udp(call: &mut Call) -> Result<Decision> {
    async fn bind(endpoint: (String, u16)) -> io::Result<UdpSocket> {
        UdpSocket::bind(&resolve(endpoint).await?[..]).await
    }
    let start = |call: &mut Call, _: &_| arg_endpoint(call, 1).map(bind);
    perform_on(call, ("for a name", endpoint_name::<1>), start, |call, socket| {
        return_socket(call, &UDP_SOCKET, socket)
    })
}

/// The whole of a method that waits until `poll` is ready.
fn when_ready<T: 'static, R>(
    call: &mut Call,
    (class, description): (&Class, &'static str),
    poll: impl FnOnce(&T, &mut Context) -> Poll<io::Result<R>>,
    finish: impl FnOnce(&mut Call, R) -> Result<Decision>,
) -> Result<Decision> {
    let object = class.this::<Socket<T>>(call)?;
    let socket = data::<Socket<T>>(&object);
    readiness::begin(call)?;
    match socket.readiness.attempt(call, description, |context| poll(&*socket.get()?, context))? {
        Attempt::Done(Ok(value)) => finish(call, value),
        Attempt::Done(Err(error)) => return_failure(call, &error, None),
        Attempt::Suspended(step) => Ok(step),
    }
}

/// `listener:accept()`
fn accept(call: &mut Call) -> Result<Decision> {
    let finish = |call: &mut Call, (connection, _)| return_connection(call, connection);
    when_ready(call, (&LISTENER, "for a connection"), TcpListener::poll_accept, finish)
}

/// `socket:recv()`
fn recv(call: &mut Call) -> Result<Decision> {
    // Once a datagram is taken from the system, there must be room for it.
    call.make_room(MAX_DATAGRAM)?;
    let poll = |socket: &UdpSocket, context: &mut Context| {
        let mut space = Box::new_uninit_slice(MAX_DATAGRAM);
        let mut datagram = ReadBuf::uninit(&mut space);
        let sender = ready!(socket.poll_recv_from(context, &mut datagram))?;
        Poll::Ready(Ok((datagram.filled().to_vec(), sender)))
    };
    when_ready(
        call,
        (&UDP_SOCKET, "for a datagram"),
        poll,
        |call, (datagram, sender): (Vec<u8>, SocketAddr)| {
            let (datagram, host) = (call.string(&datagram)?, text(call, &sender.ip().to_string())?);
            call.ret([datagram.into(), host, i64::from(sender.port()).into()])
        },
    )
}

/// `socket:send(data, host, port)`
fn send(call: &mut Call) -> Result<Decision> {
    let start = |call: &mut Call, _: &_| {
        let object = UDP_SOCKET.this::<Socket<UdpSocket>>(call)?;
        let socket = data::<Socket<UdpSocket>>(&object);
        let shared_waker = socket.readiness.shared_waker();
        // A send that waits must not keep the socket open.
        let socket = socket.get().map(|socket| Arc::downgrade(&socket));
        let (datagram, endpoint) = (call.arg_str(2)?, arg_endpoint(call, 3)?);
        let mut charge = Charge::new(call);
        charge.add(datagram.len())?;
        let datagram = datagram.as_bytes().to_vec();
        Ok(async move {
            let (socket, _charge) = (socket?, charge);
            let socket = || socket.upgrade().ok_or_else(closed);
            let is_ipv4 = socket()?.local_addr()?.is_ipv4();
            let target =
                resolve(endpoint).await?.into_iter().find(|target| target.is_ipv4() == is_ipv4);
            let target = target.ok_or_else(no_address)?;
            poll_fn(|context| {
                let waker = shared_waker(context);
                socket()?.poll_send_to(&mut Context::from_waker(&waker), &datagram, target)
            })
            .await
        })
    };
    perform_on(call, ("to send a datagram", endpoint_name::<3>), start, |call, _| call.ret1(true))
}

/// `socket:address()`
fn address<T: 'static>(
    call: &mut Call,
    class: &Class,
    ask: fn(&T) -> io::Result<SocketAddr>,
) -> Result<Decision> {
    let address =
        data::<Socket<T>>(&class.this::<Socket<T>>(call)?).get().and_then(|socket| ask(&socket));
    return_address(call, address)
}

/// `socket:close()`
fn close<T: 'static>(call: &mut Call, class: &Class) -> Result<Decision> {
    let object = class.this::<Socket<T>>(call)?;
    let socket = data::<Socket<T>>(&object);
    socket.inner.take();
    socket.readiness.wake_all();
    call.ret1(true)
}
