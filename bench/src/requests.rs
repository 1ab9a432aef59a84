//! Commands encoded ahead of time, with the exact bytes that must come back.
//!
//! The client then only copies and compares, so it neither limits the server nor takes its core.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Requests {
    commands: Vec<u8>,
    replies: Vec<u8>,
}

/// A reply, or the start of an array, in RESP2.
#[derive(Clone, Copy)]
pub enum Reply<'a> {
    Ok,
    Nil,
    Integer(i64),
    /// A number as a string, which is how Redis's own types return one.
    Decimal(i64),
    Bytes(&'a [u8]),
    Array(usize),
}

impl Requests {
    /// Starts a command with `words`. The caller adds `more` arguments.
    pub fn command(&mut self, words: &[&str], more: usize) -> &mut Self {
        push_line(&mut self.commands, b'*', words.len() + more);
        for word in words {
            self.bytes(word.as_bytes());
        }
        self
    }

    pub fn bytes(&mut self, argument: &[u8]) -> &mut Self {
        push_string(&mut self.commands, argument);
        self
    }

    pub fn number(&mut self, argument: i64) -> &mut Self {
        self.bytes(itoa::Buffer::new().format(argument).as_bytes())
    }

    pub fn expect(&mut self, reply: Reply) {
        let replies = &mut self.replies;
        match reply {
            Reply::Ok => replies.extend_from_slice(b"+OK\r\n"),
            Reply::Nil => replies.extend_from_slice(b"$-1\r\n"),
            Reply::Integer(n) => push_line(replies, b':', n),
            Reply::Decimal(n) => push_string(replies, itoa::Buffer::new().format(n).as_bytes()),
            Reply::Bytes(bytes) => push_string(replies, bytes),
            Reply::Array(len) => push_line(replies, b'*', len),
        }
    }

    /// The commands as they go over the wire.
    pub fn encoded(&self) -> &[u8] {
        &self.commands
    }

    /// Pipelines everything on a connection of its own, whose buffers then leave `used_memory`.
    pub fn replay(&self, address: SocketAddr) -> Result<()> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        thread::scope(|scope| {
            // A failed write shows as a missing reply.
            scope.spawn(|| (&stream).write_all(&self.commands));
            let checked = check_replies(&stream, &self.replies);
            // Releases the writer after a wrong reply; fails only if the server has gone.
            let _ = stream.shutdown(Shutdown::Both);
            checked
        })
    }
}

fn push_line(out: &mut Vec<u8>, kind: u8, number: impl itoa::Integer) {
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    out.extend_from_slice(b"\r\n");
}

fn push_string(out: &mut Vec<u8>, bytes: &[u8]) {
    push_line(out, b'$', bytes.len());
    out.extend_from_slice(bytes);
    out.extend_from_slice(b"\r\n");
}

fn check_replies(mut source: impl Read, mut expected: &[u8]) -> Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while !expected.is_empty() {
        let len = source.read(&mut buffer).context("no reply")?;
        ensure!(len > 0, "the server closed the connection");
        let found = &buffer[..len];
        let Some(rest) = expected.strip_prefix(found) else {
            let same = (found.iter().zip(expected)).take_while(|(a, b)| a == b);
            let from = same.count().saturating_sub(8);
            let excerpt = |bytes: &[u8]| {
                let excerpt = &bytes[from..bytes.len().min(from + 120)];
                excerpt.escape_ascii().to_string()
            };
            bail!(
                "wrong reply: expected {}, found {}",
                excerpt(expected),
                excerpt(found)
            );
        };
        expected = rest;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_replies_pass() {
        let mut requests = Requests::default();
        requests.expect(Reply::Array(2));
        requests.expect(Reply::Integer(-7));
        requests.expect(Reply::Decimal(12));
        let check = |found: &str| check_replies(found.as_bytes(), &requests.replies).is_ok();
        assert!(check("*2\r\n:-7\r\n$2\r\n12\r\n"));
        assert!(!check("*2\r\n:-7\r\n$2\r\n13\r\n"));
        assert!(!check("*2\r\n:-7\r\n"));
        assert!(!check("*2\r\n:-7\r\n$2\r\n12\r\n+OK\r\n"));
        assert!(!check("-ERR no\r\n"));
    }
}
