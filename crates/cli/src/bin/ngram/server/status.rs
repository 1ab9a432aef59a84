//! What a node says of itself: its replicas in `ROLE`, and whether it evicts keys in `INFO`.

use anyhow::Result;
use redis::{FromRedisValue, InfoDict, Value, cmd};

use super::{NodeId, Request, Server, is_refusal, parse};

#[derive(Default)]
pub struct Role {
    pub is_primary: bool,
    /// How many bytes of writes the node has given to its replicas.
    pub offset: u64,
    /// How many of them each replica has confirmed. One that is still syncing is left out.
    pub replica_offsets: Vec<u64>,
}

pub struct Eviction {
    /// The `maxmemory-policy`, if there is a `maxmemory` and the policy is to evict.
    pub policy: Option<String>,
    pub evicted_keys: u64,
}

impl Server {
    /// `None` if the node will not tell this user.
    pub fn ask<T: FromRedisValue>(
        &mut self,
        node: NodeId,
        request: &redis::Cmd,
    ) -> Result<Option<T>> {
        match self.call(Request::repeatable(request).on_node(node)) {
            Err(error) if is_refusal(&error) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// A primary's reply is `[master, offset, [[host, port, offset], ...]]`.
    pub fn role(&mut self, node: NodeId) -> Result<Option<Role>> {
        let role: Option<Vec<Value>> = self.ask(node, &cmd("ROLE"))?;
        let Some([_, offset, replicas @ Value::Array(_)]) = role.as_deref() else {
            return Ok(role.map(|_| Role::default()));
        };
        let replicas: Vec<(String, u16, u64)> = parse(replicas.clone())?;
        Ok(Some(Role {
            is_primary: true,
            offset: parse(offset.clone())?,
            replica_offsets: replicas.into_iter().map(|replica| replica.2).collect(),
        }))
    }

    pub fn eviction(&mut self, node: NodeId) -> Result<Option<Eviction>> {
        Ok(self
            .ask(node, &cmd("INFO"))?
            .map(|info: InfoDict| Eviction {
                policy: (info.get::<String>("maxmemory_policy")).filter(|policy| {
                    policy != "noeviction" && info.get::<u64>("maxmemory") > Some(0)
                }),
                evicted_keys: info.get("evicted_keys").unwrap_or(0),
            }))
    }
}
