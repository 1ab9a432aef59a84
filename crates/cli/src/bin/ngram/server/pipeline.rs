//! Requests in flight, and the one place that decides whether a request is sent again.
//!
//! The `redis` crate's cluster client resends after a broken connection, which would add a chunk
//! twice, and waits for each reply before the next request. Hence this one.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use redis::Value;

use super::node::Ticket;
use super::request::Route;
use super::{Failure, NodeId, Request, Server};
use crate::signals;

/// Retries that are made without a pause: enough for a stale slot map and a migration together.
/// If a request needs more, the cluster is unsettled and needs time.
const PROMPT_RETRIES: u32 = 2;
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Each request carries a label, since redirects let replies overtake one another.
pub struct Pipeline<'s, Label> {
    server: &'s mut Server,
    flights: VecDeque<(Flight<Label>, Result<Ticket, Failure>)>,
}

struct Flight<Label> {
    label: Label,
    request: Request,
    node: NodeId,
    asking: bool,
    sent: Instant,
    first_sent: Instant,
    retries: u32,
}

impl<'s, Label> Pipeline<'s, Label> {
    pub fn new(server: &'s mut Server) -> Self {
        let flights = VecDeque::new();
        Self { server, flights }
    }

    pub fn in_flight(&self) -> usize {
        self.flights.len()
    }

    /// A failure to send comes out of [`Self::receive`], in its turn.
    pub fn send(&mut self, request: Request, label: Label) {
        let now = Instant::now();
        self.launch(Flight {
            label,
            node: match request.route {
                Route::Slot(slot) => self.server.owners[usize::from(slot)],
                Route::Node(node) => node,
            },
            request,
            asking: false,
            sent: now,
            first_sent: now,
            retries: 0,
        });
    }

    /// The final outcome of one request, or `None` if none is in flight.
    pub fn receive(&mut self) -> Option<(Label, Result<Value, Failure>)> {
        loop {
            let (mut flight, ticket) = self.flights.pop_front()?;
            let timeout = (flight.request.has_timeout).then_some(self.server.endpoint.timeout);
            let node = &mut self.server.nodes[flight.node.0];
            let outcome = ticket.and_then(|ticket| node.receive(ticket, timeout));
            self.server.last_answered = (flight.node, node.session);
            self.server.doubts += u64::from(outcome.as_ref().is_err_and(Failure::may_have_run));
            match outcome {
                Err(failure) if self.prepare_retry(&mut flight, &failure) => self.launch(flight),
                outcome => return Some((flight.label, outcome)),
            }
        }
    }

    fn launch(&mut self, mut flight: Flight<Label>) {
        flight.sent = Instant::now();
        let node = &mut self.server.nodes[flight.node.0];
        let ticket = node.send(&self.server.endpoint, &flight.request, flight.asking);
        self.flights.push_back((flight, ticket));
    }

    /// Picks the node to try next and waits until it is time to, unless the failure is final.
    fn prepare_retry(&mut self, flight: &mut Flight<Label>, failure: &Failure) -> bool {
        let server = &mut *self.server;
        let is_routed = server.is_cluster && matches!(flight.request.route, Route::Slot(_));
        let has_waited_out = flight.first_sent.elapsed() >= server.endpoint.timeout;
        if failure.may_have_run() && (!flight.request.is_repeatable || has_waited_out) {
            return false;
        }
        match failure {
            Failure::Refused { code, message, .. } => match code.as_str() {
                "MOVED" | "ASK" => {
                    flight.asking = code == "ASK";
                    match server.redirect(flight.node, message, flight.asking) {
                        Some(node) => flight.node = node,
                        None => return false,
                    }
                }
                "TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "READONLY" | "MASTERDOWN" if is_routed => {
                }
                // Unless someone meant to stop it, the node has just become a replica.
                "UNBLOCKED" if !message.contains("CLIENT UNBLOCK") => {}
                _ => return false,
            },
            // Any other node knows who has taken over, and redirects there.
            Failure::Lost { .. } | Failure::Unreachable { .. } if is_routed => {
                flight.asking = false;
                flight.node = server.any_node_but(flight.node);
            }
            Failure::Lost { .. } if flight.retries == 0 => {}
            _ => return false,
        }
        flight.retries += 1;
        if flight.retries > PROMPT_RETRIES {
            // A MOVED is followed even after the timeout, since what goes wrong at the node that it
            // names makes a more useful error than the redirect itself.
            let is_redirect = failure.code() == Some("MOVED");
            let is_overdue = flight.first_sent.elapsed() >= 2 * server.endpoint.timeout;
            if signals::check().is_err() || is_overdue || (has_waited_out && !is_redirect) {
                return false;
            }
            thread::sleep(RETRY_INTERVAL.saturating_sub(flight.sent.elapsed()));
        }
        true
    }
}

impl<Label> Drop for Pipeline<'_, Label> {
    fn drop(&mut self) {
        for (flight, _) in &self.flights {
            self.server.nodes[flight.node.0].abandon_replies();
        }
    }
}
