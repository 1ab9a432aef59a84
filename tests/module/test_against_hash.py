"""Each kind of table against a plain hash in the same server, under the same seeded random commands."""

import random

import pytest

from module.helpers import MAX_INT, assert_same_data, flat, info, recipe_id, scan

GRAM_PARTS = [b"", b"a", b"b", b"ab", b" ", b"\0", b"\xff", "北".encode(), b"1", b"long" * 20]
TABLES = [["PACKED"], ["HASHES", "BITS", 4], ["HASHES", "BITS", 30]]
# HINCRBY on a copy of the fields first, so that one overflow changes nothing; returns how many were new.
INCREMENT_ALL = """
local before = redis.call('HLEN', KEYS[1])
redis.call('DEL', KEYS[2])
for i = 1, #ARGV, 2 do
  redis.call('HSETNX', KEYS[2], ARGV[i], redis.call('HGET', KEYS[1], ARGV[i]) or 0)
  redis.call(command, KEYS[2], ARGV[i], ARGV[i + 1])
end
redis.call('HSET', KEYS[1], unpack(redis.call('HGETALL', KEYS[2])))
return redis.call('HLEN', KEYS[1]) - before
"""
SET_IF = """
if redis.call('HEXISTS', KEYS[1], ARGV[1]) ~= tonumber(ARGV[3]) then return false end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return 1
"""


class Twins:
    """Makes each command for a table, and its twin for a hash."""

    def __init__(self, seed, values, ids):
        self.random, self.values = random.Random(seed), values
        self.field = (lambda gram: b"%d" % recipe_id(gram, ids)) if ids else (lambda gram: gram)
        self.increment = "HINCRBY" if values == "INT" else "HINCRBYFLOAT"

    def gram(self):
        return b"".join(self.random.choices(GRAM_PARTS, k=self.random.randrange(5)))

    def value(self):
        if self.values == "BYTES":
            return self.random.randbytes(self.random.choice([0, 1, 9, 200]))
        if self.values == "FLOAT":
            return self.random.randrange(-4000, 4000) / 8
        return self.random.choice([1, 1, 0, -1, 300, 2**33, MAX_INT // 2, -MAX_INT // 2])

    def step(self):
        pairs = [(self.gram(), self.value()) for _ in range(self.random.choice([1, 3, 40]))]
        fields = [(self.field(gram), value) for gram, value in pairs]
        grams, names = [gram for gram, _ in pairs], [name for name, _ in fields]
        choices = [
            (["SET", *pairs[0], "NX"], ["EVAL", SET_IF, 1, "h", *fields[0], 0]),
            (["SET", *pairs[0], "XX"], ["EVAL", SET_IF, 1, "h", *fields[0], 1]),
            (["GET", grams[0]], ["HGET", "h", names[0]]),
            (["MGET", *grams], ["HMGET", "h", *names]),
            (["MSET", *flat(pairs)], ["HSET", "h", *flat(fields)]),
            (["DEL", *grams], ["HDEL", "h", *names]),
        ]
        if self.values != "BYTES":
            script = f"local command = '{self.increment}'" + INCREMENT_ALL
            choices += [
                (["INCRBY", *pairs[0]], [self.increment, "h", *fields[0]]),
                (["MINCRBY", *flat(pairs)], ["EVAL", script, 2, "h", "scratch", *flat(fields)]),
            ]
        (name, *args), twin = self.random.choice(choices)
        return [f"NGRAM.{name}", "t", *args], twin

    def meaning(self, reply):
        """A reply, whether it came as a number or as a hash's text."""
        if isinstance(reply, list):
            return [self.meaning(item) for item in reply]
        if isinstance(reply, Exception):
            return "overflow" if "overflow" in str(reply) else reply
        if reply == b"OK":
            return 1
        return {"INT": int, "FLOAT": float, "BYTES": bytes}[self.values](reply) if isinstance(reply, bytes) else reply


@pytest.fixture(scope="module")
def pair(start_module_server):
    primary, replica = start_module_server(), start_module_server()
    replica.follow(primary)
    return primary, replica


@pytest.mark.parametrize(("values", "ids"), [("INT", None), ("INT", 3), ("FLOAT", None), ("BYTES", None)])
@pytest.mark.parametrize("layout", TABLES, ids=str)
def test_a_table_answers_as_a_hash_does(pair, layout, values, ids):
    server, replica = pair
    server("FLUSHALL")
    server("NGRAM.CREATE", "t", "VALUES", values, *(["IDS", ids] if ids else []), "LAYOUT", *layout)
    twins = Twins(f"{layout} {values} {ids}", values, ids)
    steps = [twins.step() for _ in range(1500)]
    pipeline = server.redis.pipeline(transaction=False)
    for command in flat(steps):
        pipeline.execute_command(*command)
    replies = twins.meaning(pipeline.execute(raise_on_error=False))
    for step, ours, theirs in zip(steps, replies[::2], replies[1::2], strict=True):
        assert ours == theirs, step[0]

    expected = {field: twins.meaning(value) for field, value in server.redis.hgetall("h").items()}
    assert len(expected) > 300
    assert {gram: twins.meaning(value) for gram, value in scan(server, "t").items()} == expected
    if layout == ["PACKED"]:
        assert server("NGRAM.LEN", "t") == len(expected)
        assert values != "INT" or int(info(server, "t")["total"]) == sum(expected.values())
    assert_same_data(server, replica)
