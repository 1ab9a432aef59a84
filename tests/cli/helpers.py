"""Shared by the tool's tests: sample data, reading tables back, and a proxy that steps into a conversation."""

import contextlib
import hashlib
import json
import random
import re
import socket
import threading
import zlib

from harness import run_tool, start_tool
from harness.resp import read_message

HOST = "127.0.0.1"


def sample(size, seed=1):
    """`size` grams of two words, in no order, with their counts."""
    rng = random.Random(seed)
    return {b"w%d v%d" % (n % 997, n): rng.randrange(1, 1000) for n in rng.sample(range(size), size)}


def lines(counts):
    return b"".join(b"%s\t%d\n" % row for row in counts.items())


def contents(client, key):
    """A table's entries, read without the tool."""
    entries, cursor = {}, b"0"
    while True:
        cursor, page = client("NGRAM.SCAN", key, cursor, "COUNT", 10_000)
        entries |= zip(page[::2], page[1::2], strict=True)
        if cursor == b"0":
            return entries


def settings(client, key):
    reply = client("NGRAM.INFO", key)
    return dict(zip((name.decode() for name in reply[::2]), reply[1::2], strict=True))


def keys(server):
    return sorted(server("KEYS", "*"))


def as_json(target, *args, **options):
    return json.loads(target.tool("--json", *args, **options).stdout)


def refusal(target, *args, **options):
    """The last line that a failing command wrote to standard error."""
    outcome = target.tool(*args, check=False, **options)
    assert outcome.code != 0, outcome
    assert outcome.stdout == ""
    return outcome.stderr.splitlines()[-1]


def recipe_bucket(field, bits):
    name = bytearray(hashlib.md5(field).digest()[: (bits - 1) // 7 + 1])
    name[-1] &= (2 ** (bits % 7) - 2) & 0xFF
    return bytes(name)


@contextlib.contextmanager
def running(*args, **options):
    """The tool in the background. It does not outlive the block."""
    with start_tool(*args, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Proxy:
    """Relays to a server, and calls `action(command)` before it passes on the `nth` command that `matches`.

    With `cut`, that command reaches the server and the client loses its connection instead of getting the reply. With
    `cut="before"` it does not reach the server either, and the client gets whatever bytes `action` returns. With
    `for_good` nothing more gets through, as if the client had been killed.
    """

    def __init__(self, server, matches, action=lambda command: None, *, nth=1, cut=False, for_good=False):
        self.server, self.matches, self.action, self.nth, self.cut = server, matches, action, nth, cut
        self.for_good, self.is_down = for_good, False
        self.matched = []
        self.listener = socket.create_server((HOST, 0))
        self.url = f"redis://{HOST}:{self.listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, failed, *_):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        assert failed or len(self.matched) >= self.nth, "the awaited command never came"

    def tool(self, *args, **options):
        return run_tool(*args, url=self.url, **options)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self.listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        """One command and its reply at a time, so that all before an action have run and none after."""
        upstream = socket.create_connection((HOST, self.server.port))
        for end in client, upstream:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        commands, replies = client.makefile("rb"), upstream.makefile("rb")
        with contextlib.suppress(OSError, EOFError), client, upstream, commands, replies:
            while True:
                raw, command = read_message(commands)
                if self.is_down:
                    return
                is_due = False
                if self.matches(command):
                    self.matched.append(command)
                    is_due = len(self.matched) == self.nth
                if is_due:
                    last_words = self.action(command)
                    self.is_down = self.for_good
                    if self.cut == "before":
                        client.sendall(last_words or b"")
                        return
                upstream.sendall(raw)
                reply, _ = read_message(replies)
                if is_due and self.cut:
                    return
                client.sendall(reply)


def is_chunk(command):
    """A LOADCHUNK with entries, unlike the empty one that checks permissions."""
    return command[0] == b"NGRAM.LOADCHUNK" and command[2][6:8] != b"\0\0"


def is_swap(command):
    """A REPLACE of a table, unlike the one that checks permissions."""
    return command[0] == b"NGRAM.REPLACE" and command[1] != command[2]


def is_apply(command):
    """An APPLY that changes a table or a shard."""
    return command[0] == b"NGRAM.APPLY" and b"JOB" in command and b"PREPARE" not in command


def is_step(name):
    return lambda command: command[0] == b"NGRAM.JOB" and command[2] == name.encode()


def is_page(command):
    return command[0] == b"NGRAM.SCANDUMP"


def whole(client, key):
    """A table's entries, over all its shards."""
    parts = settings(client, key).get("shard-keys", [key])
    return {gram: value for part in parts for gram, value in contents(client, part).items()}


def increment(client, key, gram, amount=1):
    """Adds to a gram of a table of words, whichever shard has it."""
    parts = settings(client, key).get("shard-keys", [key])
    return client("NGRAM.INCRBY", parts[zlib.crc32(gram.split()[0]) % len(parts)], gram, amount)


def job_in(message):
    """The id that an error says to repeat its command with."""
    [job] = re.findall(r"repeat the command with --job (\w+)", message)
    return job
