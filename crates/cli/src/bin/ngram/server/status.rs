//! What a node says of itself in `INFO`: its replicas, and whether it evicts keys.

use anyhow::Result;
use redis::{InfoDict, cmd};

use super::{NodeId, Request, Server, is_refusal};

#[derive(Clone)]
pub struct Status {
    pub is_primary: bool,
    /// How many bytes of writes the node has given to its replicas.
    pub offset: u64,
    /// How many of them each replica has confirmed. One that is still syncing is left out.
    pub replica_offsets: Vec<u64>,
    /// The `maxmemory-policy`, if there is a `maxmemory` and the policy is to evict.
    pub eviction_policy: Option<String>,
    pub evicted_keys: u64,
}

impl Status {
    /// `None` if the node will not tell this user.
    pub fn ask(server: &mut Server, node: NodeId) -> Result<Option<Self>> {
        match server.call(Request::repeatable(&cmd("INFO")).on_node(node)) {
            Ok(info) => Ok(Some(Self::from_info(&info))),
            Err(error) if is_refusal(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn from_info(info: &InfoDict) -> Self {
        let number = |name| info.get::<u64>(name).unwrap_or(0);
        // A replica's line is like `ip=10.0.0.2,port=6379,state=online,offset=1234,lag=0`.
        let replica_offset = |index| {
            let line: String = info.get(&format!("slave{index}"))?;
            let field = |name| line.split(',').find_map(|pair| pair.strip_prefix(name));
            (field("offset=")?.parse().ok()).filter(|_| field("state=") == Some("online"))
        };
        let replicas = 0..number("connected_slaves");
        Self {
            is_primary: info.get::<String>("role").as_deref() != Some("slave"),
            offset: number("master_repl_offset"),
            replica_offsets: replicas.filter_map(replica_offset).collect(),
            eviction_policy: (info.get::<String>("maxmemory_policy"))
                .filter(|policy| policy != "noeviction" && number("maxmemory") > 0),
            evicted_keys: number("evicted_keys"),
        }
    }
}
