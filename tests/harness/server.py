"""One private server process."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .build import MODULE, flavour, server_binary
from .tool import run_tool
from .waiting import wait_until

HOST = "127.0.0.1"
CLUSTER_BUS_OFFSET = 10_000
TROUBLE = re.compile(r"BUG REPORT|ASSERTION FAILED|Guru Meditation|crashed by signal|panicked|\bpanic\b")

_port_claims = []


def free_port():
    """A loopback port, below the ephemeral range, that is this process's until it exits."""
    while True:
        port = random.SystemRandom().randrange(12_000, 22_000)
        # Holding the UDP port of the same number keeps other test processes off it while a server restarts.
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((HOST, port))
            for number in (port, port + CLUSTER_BUS_OFFSET):
                with socket.socket() as probe:
                    probe.bind((HOST, number))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port


class Server:
    """A server with its own port and directory. Keywords are configuration: `appendonly="yes"`, `proto_max_bulk_len=…`.

    `config` takes names that are not identifiers (`{"ngram.default-layout": "hashes"}`); a list is several arguments
    and None drops a default. `module` is the library to load, or None. `config_file` is read before all of these.
    """

    def __init__(self, directory, config=None, *, module=MODULE, module_args=(), config_file=None, **settings):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}"
        self.config_file = config_file
        self.config = {"bind": HOST, "port": self.port, "dir": self.directory, "save": "", "logfile": ""}
        self.config["repl-diskless-sync-delay"] = 0
        if flavour().version >= (7, 0):
            self.config |= {"enable-debug-command": "yes", "enable-module-command": "yes", "shutdown-timeout": 0}
        if module:
            assert Path(module).exists(), f"{module} is missing: run `make build`"
            self.config["loadmodule"] = [module, *module_args]
        self._configure(config, settings)
        self.process = None
        self._clients = []
        self.redis = self.client(password=self.config.get("requirepass"))

    def _configure(self, config, settings):
        self.config |= (config or {}) | {name.replace("_", "-"): value for name, value in settings.items()}

    def client(self, **options):
        """A new redis-py client: RESP2 and bytes unless told otherwise, and never retrying."""
        defaults = {"protocol": 2, "socket_timeout": 60, "retry": Retry(NoBackoff(), 0)}
        client = redis.Redis(HOST, self.port, **defaults | options)
        self._clients.append(client)
        return client

    def __call__(self, *command, **options):
        """Runs one command: `server("NGRAM.GET", "t", "北京")`."""
        return self.redis.execute_command(*command, **options)

    def tool(self, *args, **options):
        """Runs `ngram -u <this server> args...`; see `run_tool`."""
        return run_tool(*args, url=self.url, **options)

    @property
    def log(self):
        """All that the server has written, over every restart."""
        return (self.directory / "server.log").read_text(errors="replace")

    def start(self, config=None, **settings):
        """Starts the server and waits until its data is loaded. Raises RuntimeError, with the log, if it exits."""
        assert self.process is None, "already running"
        self._configure(config, settings)
        command = [server_binary(), *([self.config_file] if self.config_file else [])]
        for name, value in self.config.items():
            if value is not None:
                command += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
        with (self.directory / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.directory, start_new_session=True)
        wait_until(self._is_ready, "the server to start", timeout=60, ignoring=redis.ConnectionError)
        return self

    def _is_ready(self):
        if self.process.poll() is not None:
            self.process = None
            raise RuntimeError(f"the server exited while starting:\n{self.log[-4000:]}")
        return not self.redis.info("persistence")["loading"]

    def stop(self):
        """Shuts down cleanly: the AOF is flushed, and an RDB is written only if there are save points."""
        self._end(signal.SIGTERM, expected=0)

    def kill(self):
        """kill -9, of the server and of any child it has forked."""
        self._end(signal.SIGKILL, expected=-signal.SIGKILL)

    def _end(self, how, expected):
        process, self.process = self.process, None
        if process is None:
            return
        try:
            process.send_signal(how)
            process.wait(60)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            for client in self._clients:
                client.connection_pool.disconnect()
        assert process.returncode in (0, expected), f"the server died with {process.returncode}:\n{self.log[-6000:]}"

    def restart(self, config=None, *, kill=False, **settings):
        """Stops (or kills) and starts again on the same port and files. It does not SAVE first."""
        self.kill() if kill else self.stop()
        return self.start(config, **settings)

    def close(self):
        """Ends the server, and fails if it ever crashed or logged a panic."""
        started = (self.directory / "server.log").exists()
        self.kill()
        if started:
            self.assert_no_trouble()

    def assert_no_trouble(self):
        log = self.log
        trouble = TROUBLE.search(log)
        assert not trouble, f"the server logged trouble:\n{log[max(0, trouble.start() - 500) :][:6000]}"

    def take_log(self):
        """The log so far, which is then emptied: for a test that expects trouble."""
        log = self.log
        (self.directory / "server.log").write_bytes(b"")
        return log

    def wait_for_crash(self):
        """Waits until the server has died by itself, and takes its log."""
        process, self.process = self.process, None
        try:
            assert process.wait(60) != 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return self.take_log()

    def follow(self, primary):
        """Becomes a replica of `primary`, and waits until it has caught up."""

        def is_online():
            listed = primary.redis.info("replication").values()
            return all(replica["state"] == "online" for replica in listed if isinstance(replica, dict))

        self("REPLICAOF", HOST, primary.port)
        self.catch_up(primary)
        # The primary counts a replica only once it has seen its own fork end, which may be after the replica is ready.
        wait_until(is_online, "the primary to count its replica")

    def suspend(self):
        """Returns only once the process has stopped, which a signal alone does not wait for."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def catch_up(self, primary):
        """Waits until this replica has applied all that `primary` has written so far."""

        def has_applied():
            ours = self.redis.info("replication")
            linked = ours.get("master_link_status") == "up" and ours["master_port"] == primary.port
            return linked and ours["slave_repl_offset"] >= written

        written = primary.redis.info("replication")["master_repl_offset"]
        wait_until(has_applied, "the replica to catch up", ignoring=redis.BusyLoadingError)

    def wait_for_aof_rewrite(self):
        def is_idle():
            state = self.redis.info("persistence")
            return not state["aof_rewrite_in_progress"] and not state["aof_rewrite_scheduled"]

        wait_until(is_idle, "the AOF rewrite")

    def rewrite_aof(self):
        """Runs BGREWRITEAOF to its end."""
        self.wait_for_aof_rewrite()
        self("BGREWRITEAOF")
        self.wait_for_aof_rewrite()
        assert self.redis.info("persistence")["aof_last_bgrewrite_status"] == "ok", self.log[-4000:]

    def digest(self):
        """DEBUG DIGEST of every database."""
        return self("DEBUG", "DIGEST")
