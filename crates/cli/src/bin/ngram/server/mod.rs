//! One server or a whole cluster, behind the same calls.

mod connection;
mod endpoint;
mod failure;
mod node;
mod pipeline;
mod request;
mod status;
mod tls;
mod url;
mod walk;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ngram_store::shard::{self, SLOTS};
use redis::{Cmd, FromRedisValue, Value, cmd};

use connection::Address;
pub use endpoint::ConnectionArgs;
use endpoint::Endpoint;
pub use failure::Failure;
use node::Node;
pub use pipeline::Pipeline;
pub use request::{Request, command};
pub use status::Eviction;
pub use url::DEFAULT_PORT;
pub use walk::Walk;

/// How many small requests [`Server::call_each`] keeps in flight.
const WINDOW: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(usize);

/// The node that the user named.
const SEED: NodeId = NodeId(0);

pub struct Server {
    endpoint: Endpoint,
    nodes: Vec<Node>,
    /// Who serves each slot, as far as is known. Redirects correct it.
    owners: Arc<[NodeId]>,
    is_cluster: bool,
    /// Whether the server has said that it is no cluster. It may refuse to say either.
    is_standalone: bool,
    /// The node and session of the latest reply.
    last_answered: (NodeId, u64),
    /// How many times a request has failed in a way that leaves open whether it ran.
    doubts: u64,
}

impl Server {
    pub fn connect(args: ConnectionArgs) -> Result<Self> {
        let endpoint = Endpoint::new(args)?;
        let mut server = Self {
            nodes: vec![Node::new(endpoint.address.clone())],
            endpoint,
            owners: vec![SEED; SLOTS].into(),
            is_cluster: false,
            is_standalone: false,
            last_answered: (SEED, 0),
            doubts: 0,
        };
        match server.learn_slots() {
            // A single server refuses. So may an ACL, and then redirects are enough to go on.
            Err(error) if is_refusal(&error) => server.learn_mode(&error)?,
            learnt => learnt?,
        }
        Ok(server)
    }

    /// Finds out what kind of server has refused `CLUSTER SLOTS`. No ACL can forbid `HELLO`.
    fn learn_mode(&mut self, refusal: &anyhow::Error) -> Result<()> {
        if refusal.to_string().contains("cluster support disabled") {
            self.is_standalone = true;
            return Ok(());
        }
        let hello = Request::repeatable(cmd("HELLO").arg(2)).on_node(SEED);
        let mode: String = match self.call::<HashMap<String, Value>>(hello) {
            Ok(mut fields) => parse(fields.remove("mode").unwrap_or_default())?,
            Err(error) if is_refusal(&error) => return Ok(()),
            Err(error) => return Err(error),
        };
        ensure!(
            mode != "sentinel",
            "{} is a Sentinel; give the URL of the primary, which `SENTINEL \
             GET-MASTER-ADDR-BY-NAME` names",
            self.address(SEED)
        );
        (self.is_cluster, self.is_standalone) = (mode == "cluster", mode == "standalone");
        Ok(())
    }

    pub fn is_cluster(&self) -> bool {
        self.is_cluster
    }

    pub fn timeout(&self) -> Duration {
        self.endpoint.timeout
    }

    /// If this has not grown during a call that failed, the request did not run.
    pub fn doubts(&self) -> u64 {
        self.doubts
    }

    /// The node that serves a key, as far as is known.
    pub fn owner(&self, key: &[u8]) -> NodeId {
        self.owners[usize::from(shard::slot(key))]
    }

    pub fn address(&self, node: NodeId) -> impl Display {
        &self.nodes[node.0].address
    }

    /// A client of the same nodes with connections of its own, and at most this timeout.
    pub fn twin(&self, timeout: Duration) -> Self {
        let mut endpoint = self.endpoint.clone();
        endpoint.timeout = endpoint.timeout.min(timeout);
        Self {
            endpoint,
            nodes: (self.nodes.iter().map(|n| Node::new(n.address.clone()))).collect(),
            owners: self.owners.clone(),
            ..*self
        }
    }

    /// A twin for chores that the server also does by itself in time, such as freeing what is left
    /// over. It does not wait long for a server in trouble.
    pub fn janitor(&self) -> Self {
        self.twin(Duration::from_secs(2))
    }

    pub fn call<Reply: FromRedisValue>(&mut self, request: Request) -> Result<Reply> {
        Ok(self.call_each([request])?.remove(0))
    }

    /// Pipelines requests, and gives their replies in order, or else the first failure.
    pub fn call_each<Reply: FromRedisValue>(
        &mut self,
        requests: impl IntoIterator<Item = Request>,
    ) -> Result<Vec<Reply>> {
        let mut requests = requests.into_iter();
        let mut replies = Vec::new();
        let mut pipeline = Pipeline::new(self);
        loop {
            for request in requests.by_ref().take(WINDOW - pipeline.in_flight()) {
                pipeline.send(request, replies.len());
                replies.push(Value::Nil);
            }
            match pipeline.receive() {
                Some((index, reply)) => replies[index] = reply?,
                None => return replies.into_iter().map(parse).collect(),
            }
        }
    }

    /// Sends every command, whatever becomes of the others.
    pub fn try_each(&mut self, commands: impl IntoIterator<Item = Cmd>) {
        let mut pipeline = Pipeline::new(self);
        for command in commands {
            pipeline.send(Request::repeatable(&command), ());
        }
        while pipeline.receive().is_some() {}
    }

    /// Who serves each slot now. A scan of all keys needs this, since no redirect leads it to the
    /// other nodes.
    pub fn slot_owners(&mut self) -> Result<Vec<NodeId>> {
        if !self.is_standalone {
            (self.learn_slots()).context("finding every node of a cluster needs CLUSTER SLOTS")?;
        }
        Ok(self.owners.to_vec())
    }

    fn learn_slots(&mut self) -> Result<()> {
        let request = Request::repeatable(cmd("CLUSTER").arg("SLOTS")).on_node(SEED);
        let ranges: Vec<Value> = self.call(request)?;
        self.is_cluster = true;
        for range in ranges {
            let range = range.into_sequence().unwrap_or_default();
            let [first, last, primary_and_replicas @ ..] = &range[..] else {
                continue;
            };
            let mut nodes = Vec::new();
            for node in primary_and_replicas {
                if let Some([host, port, ..]) = node.as_sequence() {
                    let host: Option<String> = parse(host.clone())?;
                    nodes.push(self.node_at(SEED, &host.unwrap_or_default(), parse(port.clone())?));
                }
            }
            let slots = parse::<usize>(first.clone())?..=parse(last.clone())?;
            let owners = Arc::make_mut(&mut self.owners).get_mut(slots);
            if let (Some(owners), Some(&primary)) = (owners, nodes.first()) {
                owners.fill(primary);
            }
        }
        Ok(())
    }

    /// Reads the `slot host:port` of a redirect. Only MOVED, not ASK, is remembered.
    fn redirect(&mut self, from: NodeId, message: &str, is_temporary: bool) -> Option<NodeId> {
        let (slot, address) = message.split_once(' ')?;
        let (host, port) = address.rsplit_once(':')?;
        let node = self.node_at(from, host, port.parse().ok()?);
        self.is_cluster = true;
        if !is_temporary {
            *Arc::make_mut(&mut self.owners).get_mut(slot.parse::<usize>().ok()?)? = node;
        }
        Some(node)
    }

    /// An empty host stands for that of the node that named it.
    fn node_at(&mut self, named_by: NodeId, host: &str, port: u16) -> NodeId {
        let host = match (host, &self.nodes[named_by.0].address) {
            ("", Address::Tcp(host, _)) => host,
            ("", _) => "localhost",
            _ => host,
        };
        let address = Address::Tcp(host.to_owned(), port);
        let known = self.nodes.iter().position(|node| node.address == address);
        NodeId(known.unwrap_or_else(|| {
            self.nodes.push(Node::new(address));
            self.nodes.len() - 1
        }))
    }

    fn any_node_but(&self, failed: NodeId) -> NodeId {
        let others = self.nodes.len().max(2) - 1;
        NodeId((failed.0 + fastrand::usize(1..=others)) % self.nodes.len())
    }
}

pub fn parse<Reply: FromRedisValue>(reply: Value) -> Result<Reply> {
    Reply::from_redis_value(reply).context("the server's reply is not what this version expects")
}

/// The failure behind an error, if it came from the server.
pub fn failure(error: &anyhow::Error) -> Option<&Failure> {
    error.downcast_ref()
}

/// The first word of the server's error, if it answered with one.
pub fn code(error: &anyhow::Error) -> Option<&str> {
    failure(error).and_then(Failure::code)
}

pub fn is_refusal(error: &anyhow::Error) -> bool {
    code(error).is_some()
}
