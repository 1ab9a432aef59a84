"""Private servers and clusters on loopback, and a runner for the `ngram` tool. See `conftest.py` for the fixtures."""

from .build import MODULE, ROOT, TOOL, Flavour, flavour, server_binary
from .cluster import Cluster
from .server import Server, free_port
from .tool import Outcome, run_tool, start_tool
from .waiting import wait_until

__all__ = [
    "MODULE",
    "ROOT",
    "TOOL",
    "Cluster",
    "Flavour",
    "Outcome",
    "Server",
    "flavour",
    "free_port",
    "run_tool",
    "server_binary",
    "start_tool",
    "wait_until",
]
