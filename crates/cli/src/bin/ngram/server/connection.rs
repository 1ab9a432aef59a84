//! A socket that speaks RESP.
//!
//! The `redis` crate's own connection drops a reply when a signal interrupts the read. On a socket
//! with a timeout that happens at every Ctrl-C or Ctrl-Z, and would leave chunks in doubt.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, Parser, RedisResult, Value};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::Socket;

/// A host that has not answered by now is down, and a cluster has others to try.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Eq)]
pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    socket: Arc<Socket>,
    stream: Box<dyn Stream>,
    parser: Parser,
}

impl Connection {
    pub fn open(
        address: &Address,
        tls: Option<&Arc<ClientConfig>>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let socket: Arc<Socket> = Arc::new(match address {
            Address::Tcp(host, port) => connect(host, *port, timeout.min(CONNECT_TIMEOUT))?.into(),
            Address::Unix(path) => UnixStream::connect(path)?.into(),
        });
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        let plain = Resuming(Arc::clone(&socket));
        let stream: Box<dyn Stream> = match (address, tls) {
            (Address::Tcp(host, _), Some(config)) => {
                let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
                let session = ClientConnection::new(Arc::clone(config), name);
                Box::new(StreamOwned::new(session.map_err(io::Error::other)?, plain))
            }
            _ => Box::new(plain),
        };
        let parser = Parser::new();
        Ok(Self {
            socket,
            stream,
            parser,
        })
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> RedisResult<()> {
        Ok(self.socket.set_read_timeout(timeout)?)
    }

    pub fn send(&mut self, bytes: &[u8]) -> RedisResult<()> {
        self.stream.write_all(bytes)?;
        Ok(self.stream.flush()?)
    }

    /// The next reply, which may be the server's error. After an `Err` the connection is useless.
    pub fn receive(&mut self) -> RedisResult<Value> {
        self.parser.parse_value(&mut self.stream)
    }

    pub fn call(&mut self, command: &Cmd) -> RedisResult<Value> {
        self.send(&command.get_packed_command())?;
        self.receive()
    }
}

/// Tries each of the host's addresses.
fn connect(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    outcome.and_then(|stream| stream.set_nodelay(true).map(|()| stream))
}

/// A socket whose reads and writes go on after a signal.
struct Resuming(Arc<Socket>);

fn resume<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

impl Read for Resuming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        resume(|| (&*self.0).read(buffer))
    }
}

impl Write for Resuming {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        resume(|| (&*self.0).write(bytes))
    }

    fn write_vectored(&mut self, buffers: &[io::IoSlice]) -> io::Result<usize> {
        resume(|| (&*self.0).write_vectored(buffers))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
