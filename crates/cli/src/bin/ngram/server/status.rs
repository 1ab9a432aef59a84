//! What a node says of itself in `INFO`, or else in `ROLE`: its replicas, and whether it evicts keys.

use anyhow::Result;
use redis::{InfoDict, Value, cmd};

use super::{NodeId, Request, Server, is_refusal, parse};

#[derive(Clone, Default)]
pub struct Status {
    pub is_primary: bool,
    /// How many bytes of writes the node has given to its replicas.
    pub offset: u64,
    /// How many of them each replica has confirmed. One that is still syncing is left out.
    pub replica_offsets: Vec<u64>,
    /// The `maxmemory-policy`, if there is a `maxmemory` and the policy is to evict.
    pub eviction_policy: Option<String>,
    /// `None` for a user who may not run `INFO`.
    pub evicted_keys: Option<u64>,
}

impl Status {
    /// `None` if the node will not tell this user.
    pub fn ask(server: &mut Server, node: NodeId) -> Result<Option<Self>> {
        let ask = |name| Request::repeatable(&cmd(name)).on_node(node);
        let status = match server.call(ask("INFO")) {
            Err(error) if is_refusal(&error) => server.call(ask("ROLE")).and_then(Self::from_role),
            info => info.map(|info| Self::from_info(&info)),
        };
        match status {
            Err(error) if is_refusal(&error) => Ok(None),
            status => status.map(Some),
        }
    }

    /// A primary's reply is `[master, offset, [[host, port, offset], ...]]`.
    fn from_role(role: Vec<Value>) -> Result<Self> {
        let [_, offset, Value::Array(replicas)] = &role[..] else {
            return Ok(Self::default());
        };
        let offset_of = |replica: &Value| Ok(parse::<(String, u16, u64)>(replica.clone())?.2);
        Ok(Self {
            is_primary: true,
            offset: parse(offset.clone())?,
            replica_offsets: replicas.iter().map(offset_of).collect::<Result<_>>()?,
            ..Self::default()
        })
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
            evicted_keys: Some(number("evicted_keys")),
        }
    }
}
