//! A command, with where it goes and whether it may be sent twice.

use ngram_store::shard;
use redis::{Arg, Cmd, cmd};

use super::NodeId;

#[derive(Clone, Copy)]
pub(super) enum Route {
    Slot(u16),
    Node(NodeId),
}

pub struct Request {
    pub(super) route: Route,
    pub(super) packed: Vec<u8>,
    pub(super) is_repeatable: bool,
    pub(super) has_timeout: bool,
}

impl Request {
    /// A command that is never sent again once it may have run. Its first argument is its key.
    pub fn once(command: &Cmd) -> Self {
        Self {
            route: Route::Slot(shard::slot(Self::key_of(command))),
            packed: command.get_packed_command(),
            is_repeatable: false,
            has_timeout: true,
        }
    }

    pub fn key_of(command: &Cmd) -> &[u8] {
        match command.args_iter().nth(1) {
            Some(Arg::Simple(key)) => key,
            _ => b"",
        }
    }

    /// A command that does no harm if it runs twice, and so outlives a broken connection.
    pub fn repeatable(command: &Cmd) -> Self {
        Self {
            is_repeatable: true,
            ..Self::once(command)
        }
    }

    pub fn in_slot_of(mut self, key: &[u8]) -> Self {
        self.route = Route::Slot(shard::slot(key));
        self
    }

    pub fn on_node(mut self, node: NodeId) -> Self {
        self.route = Route::Node(node);
        self
    }

    /// For a command whose time grows with the table.
    pub fn without_timeout(mut self) -> Self {
        self.has_timeout = false;
        self
    }
}

/// A command on a key, to which more arguments may be added.
pub fn command(name: &str, key: &[u8]) -> Cmd {
    let mut command = cmd(name);
    command.arg(key);
    command
}
