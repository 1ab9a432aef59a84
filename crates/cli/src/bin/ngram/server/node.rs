//! One server process, and the connection to it, which is opened on demand.

use std::time::{Duration, Instant};

use redis::{RedisResult, Value, cmd};

use super::connection::{Address, Connection};
use super::endpoint::Endpoint;
use super::{Failure, Request};

/// The shortest `timeout` after which a server can hang up on an idle client is one second.
const MAY_HAVE_HUNG_UP: Duration = Duration::from_millis(900);
/// For this long after a failure to connect, requests fail without another attempt. Otherwise each
/// request of a pipeline would wait for a dead host in turn.
const STAYS_DOWN: Duration = Duration::from_millis(500);

pub(super) struct Node {
    pub address: Address,
    connection: Option<Connection>,
    /// Counts the connections, since a reply can only come on the one that took the request.
    pub session: u64,
    unanswered: usize,
    last_used: Instant,
    /// Why there is no connection.
    failure: Option<Failure>,
}

/// Says which connection took a request, and how many replies are due for it.
pub(super) struct Ticket {
    session: u64,
    replies: usize,
}

impl Node {
    pub fn new(address: Address) -> Self {
        Self {
            address,
            connection: None,
            session: 0,
            unanswered: 0,
            last_used: Instant::now(),
            failure: None,
        }
    }

    pub fn send(
        &mut self,
        endpoint: &Endpoint,
        request: &Request,
        asking: bool,
    ) -> Result<Ticket, Failure> {
        let connection = self.connection(endpoint)?;
        let preamble = asking.then(|| cmd("ASKING").get_packed_command());
        let sent =
            (preamble.iter().chain([&request.packed])).try_for_each(|bytes| connection.send(bytes));
        self.check(sent)?;
        self.unanswered += 1;
        Ok(Ticket {
            session: self.session,
            replies: 1 + usize::from(asking),
        })
    }

    /// The oldest request's first error, or else its last reply.
    pub fn receive(&mut self, ticket: Ticket, timeout: Option<Duration>) -> Result<Value, Failure> {
        let is_current = ticket.session == self.session;
        let Some(connection) = self.connection.as_mut().filter(|_| is_current) else {
            return Err(Failure::Lost {
                address: self.address.to_string(),
                cause: "it closed with requests unanswered".to_owned(),
            });
        };
        let replies = connection.set_read_timeout(timeout).and_then(|()| {
            (0..ticket.replies).try_fold(Value::Nil, |kept, _| {
                let reply = connection.receive()?;
                let is_error = matches!(kept, Value::ServerError(_));
                Ok(if is_error { kept } else { reply })
            })
        });
        let reply = self.check(replies)?;
        self.unanswered -= 1;
        match reply {
            Value::ServerError(error) => {
                // The server hangs up after this one.
                self.connection.take_if(|_| error.code() == "UNBLOCKED");
                Err(Failure::refused(&self.address, &error))
            }
            reply => Ok(reply),
        }
    }

    /// Gives up on unread replies, which would otherwise pass for those of later requests.
    pub fn abandon_replies(&mut self) {
        if self.unanswered > 0 {
            self.connection = None;
        }
    }

    fn check<T>(&mut self, outcome: RedisResult<T>) -> Result<T, Failure> {
        self.last_used = Instant::now();
        outcome.map_err(|error| {
            self.connection = None;
            Failure::lost(&self.address, &error)
        })
    }

    fn connection(&mut self, endpoint: &Endpoint) -> Result<&mut Connection, Failure> {
        let idle = self.last_used.elapsed();
        if let Some(failure) = self.failure.as_ref().filter(|_| idle < STAYS_DOWN) {
            return Err(failure.clone());
        }
        // A write sent to a server that has hung up would get no reply, and could not be repeated.
        // So an idle connection is tried with a PING first.
        if self.unanswered == 0 && idle > MAY_HAVE_HUNG_UP {
            (self.connection).take_if(|open| open.call(&cmd("PING")).is_err());
        }
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let opened = endpoint.open(&self.address);
                self.failure = opened.as_ref().err().cloned();
                self.last_used = Instant::now();
                self.session += 1;
                self.unanswered = 0;
                opened?
            }
        };
        Ok(self.connection.insert(connection))
    }
}
