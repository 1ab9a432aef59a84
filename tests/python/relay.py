"""Stands between a client and its servers, so that a test can act, or cut the connection, at any one command."""

import contextlib
import socket
import threading

from harness import Cluster
from harness.resp import read_message
from harness.server import HOST

BEFORE, AFTER = "before", "after"


class Relay:
    """Calls `hook(command)` before each of the module's commands. It may return where to cut: BEFORE or AFTER."""

    def __init__(self, place):
        self.hook = lambda command: None
        self._lock = threading.Lock()
        nodes = place.nodes if isinstance(place, Cluster) else [place]
        self._listeners = {node.port: socket.create_server((HOST, 0)) for node in nodes}
        ports = {port: listener.getsockname()[1] for port, listener in self._listeners.items()}
        # What a client needs to come this way.
        self.options = {"port": ports[nodes[0].port], "protocol": 2, "socket_timeout": 60}
        if isinstance(place, Cluster):
            self.options["address_remap"] = lambda address: (HOST, ports.get(address[1], address[1]))

    def __enter__(self):
        for port, listener in self._listeners.items():
            threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()
        return self

    def __exit__(self, *_):
        for listener in self._listeners.values():
            with listener, contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)

    def cut(self, matches, side, *, for_good=True):
        """Cuts at the first command that `matches`, and `for_good` at every later one, as if the client had died."""

        def hook(command):
            if not matches(command):
                return None
            self.hook = lambda command: BEFORE if for_good else None
            self.has_cut = True
            return side

        self.hook, self.has_cut = hook, False

    def heal(self):
        self.hook = lambda command: None

    def _accept(self, listener, port):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=(listener.accept()[0], port), daemon=True).start()

    def _relay(self, client, port):
        with contextlib.suppress(OSError, EOFError), client, socket.create_connection((HOST, port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with client.makefile("rb") as commands, server.makefile("rb") as replies:
                while True:
                    raw, command = read_message(commands)
                    with self._lock:
                        side = self.hook(command) if command[0].startswith(b"NGRAM.") else None
                        if side == BEFORE:
                            return
                        server.sendall(raw)
                        reply, _ = read_message(replies)
                    if side == AFTER:
                        return
                    client.sendall(reply)
