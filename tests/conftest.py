"""Fixtures for every integration test. NGRAM_SERVER names the server binary (default: redis-server on PATH).

server                          an empty server with the module, shared by tests that change nothing but keys
start_server(**config)          a private server, for anything else: settings, ACLs, restarts
start_replica(primary, ...)     a private replica that has caught up
cluster                         three empty primaries, shared likewise
start_cluster(primaries=3, replicas=0, **config)
shimmed(hide, *load_args)       a `loadmodule` setting that puts harness/shim.c before the module

Each fails the test if a server crashed or logged a panic.
"""

import contextlib
import subprocess

import pytest

from harness import MODULE, ROOT, Cluster, Server


@contextlib.contextmanager
def server_factory(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:

        def start(config=None, *, started=True, **options):
            server = Server(tmp_path_factory.mktemp("server"), config, **options)
            cleanup.callback(server.close)
            return server.start() if started else server

        yield start


@pytest.fixture
def start_server(tmp_path_factory):
    """Takes `Server`'s arguments. `started=False` leaves time to put files in its `directory`."""
    with server_factory(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_server(tmp_path_factory):
    """`start_server` for module-scoped fixtures."""
    with server_factory(tmp_path_factory) as start:
        yield start


@pytest.fixture
def start_replica(start_server):
    def start(primary, config=None, **options):
        replica = start_server(config, **options)
        replica.follow(primary)
        return replica

    return start


@pytest.fixture
def start_cluster(start_server):
    return lambda **options: Cluster(start_server, **options)


@pytest.fixture(scope="session")
def shimmed(tmp_path_factory):
    shim = tmp_path_factory.mktemp("shim") / "shim.so"
    source = ROOT / "tests" / "harness" / "shim.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-pthread", "-o", shim, source, "-ldl"], check=True)
    return lambda hide="none", *load_args: [shim, MODULE, hide, *load_args]


@pytest.fixture(scope="module")
def _shared_server(start_module_server):
    return start_module_server()


@pytest.fixture(scope="session")
def _shared_cluster(tmp_path_factory):
    with server_factory(tmp_path_factory) as start:
        yield Cluster(start)


@pytest.fixture
def server(_shared_server):
    # A fresh connection, in case the last test left this one in another database or inside MULTI.
    _shared_server.redis.connection_pool.disconnect()
    _shared_server("FLUSHALL")
    yield _shared_server
    _shared_server.assert_no_trouble()


@pytest.fixture
def cluster(_shared_cluster):
    for node in _shared_cluster.primaries:
        node("FLUSHALL")
    yield _shared_cluster
    for node in _shared_cluster.nodes:
        node.assert_no_trouble()
