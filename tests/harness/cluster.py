"""A real Redis Cluster on loopback."""

import redis
from redis.crc import key_slot

from .server import HOST
from .tool import run_tool
from .waiting import wait_until

SLOTS = 16384


def node_id(node):
    return node("CLUSTER", "MYID").decode()


class Cluster:
    """`primaries` nodes that share the slots evenly, each with `replicas` replicas. `nodes` are `Server`s."""

    def __init__(self, start_server, primaries=3, replicas=0, **settings):
        defaults = {"cluster_enabled": "yes", "cluster_node_timeout": 5000, "cluster_allow_replica_migration": "no"}
        self.nodes = [start_server(**defaults | settings) for _ in range(primaries * (1 + replicas))]
        self.url = self.nodes[0].url
        for index, node in enumerate(self.nodes):
            node("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for index, node in enumerate(self.nodes[:primaries]):
            node("CLUSTER", "ADDSLOTS", *range(index * SLOTS // primaries, (index + 1) * SLOTS // primaries))
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node("CLUSTER", "MEET", HOST, other.port)
        self.settle()
        pairs = [(node, self.nodes[index % primaries]) for index, node in enumerate(self.nodes[primaries:])]
        for replica, primary in pairs:
            replica("CLUSTER", "REPLICATE", node_id(primary))
        for replica, primary in pairs:
            replica.catch_up(primary)
        self.settle()

    @property
    def running(self):
        return [node for node in self.nodes if node.process]

    @property
    def primaries(self):
        return [node for node in self.running if node("ROLE")[0] == b"master"]

    def replicas_of(self, primary):
        return [node for node in self.running if node.redis.info("replication").get("master_port") == primary.port]

    def settle(self):
        """Waits until every running node is up and they agree on the members, their roles and their slots."""

        def view(node):
            rows = [line.split() for line in node("CLUSTER", "NODES").decode().splitlines()]
            return sorted((row[0], row[3], row[8:]) for row in rows)

        def agreed():
            views = [view(node) for node in self.running]
            up = all(b"cluster_state:ok" in node("CLUSTER", "INFO") for node in self.running)
            return up and len(views[0]) == len(self.nodes) and all(other == views[0] for other in views)

        wait_until(agreed, "the cluster to settle", timeout=60, ignoring=redis.BusyLoadingError)

    def owner(self, key):
        """The primary that serves a key, or a slot given as a number."""
        slot = key if isinstance(key, int) else key_slot(key.encode() if isinstance(key, str) else key)
        port = next(row[2][1] for row in self.running[0]("CLUSTER", "SLOTS") if row[0] <= slot <= row[1])
        return next(node for node in self.nodes if node.port == port)

    def client(self, **options):
        """A new redis-py cluster client: RESP2 and bytes unless told otherwise."""
        return redis.RedisCluster(HOST, self.running[0].port, **{"protocol": 2, "socket_timeout": 60} | options)

    def tool(self, *args, **options):
        """Runs the tool through the first running node."""
        return run_tool(*args, url=self.running[0].url, **options)

    def begin_move(self, slot, target):
        """Opens a classic migration, so that absent keys answer ASK. Returns the source."""
        source = self.owner(slot)
        target("CLUSTER", "SETSLOT", slot, "IMPORTING", node_id(source))
        source("CLUSTER", "SETSLOT", slot, "MIGRATING", node_id(target))
        return source

    def move_keys(self, slot, source, target):
        while keys := source("CLUSTER", "GETKEYSINSLOT", slot, 100):
            source("MIGRATE", HOST, target.port, "", 0, 60_000, "KEYS", *keys)

    def end_move(self, slot, source, target):
        others = [node for node in self.primaries if node not in (source, target)]
        for node in (target, source, *others):
            node("CLUSTER", "SETSLOT", slot, "NODE", node_id(target))

    def move_slot(self, slot, target):
        """A whole classic migration, as `redis-cli --cluster reshard` does it."""
        source = self.begin_move(slot, target)
        self.move_keys(slot, source, target)
        self.end_move(slot, source, target)
