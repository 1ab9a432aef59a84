"""A private server that `ngram serve` starts."""

import contextlib
import os
import signal
import subprocess
import tempfile

import redis

from .server import free_port
from .waiting import wait_until


@contextlib.contextmanager
def serving(tool, *args, **popen):
    """Gives a client, and then stops the server as Ctrl-C does. `tool` is the command for `ngram`, as a list."""
    port = free_port()
    command = list(map(str, [*tool, "serve", "--port", port, *args]))
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, **popen) as process:

        def output():
            return os.pread(log.fileno(), 1 << 20, 0).decode()

        try:
            wait_until(lambda: process.poll() is not None or "eady to accept connections" in output())
            assert process.poll() is None, output()
            with redis.Redis("127.0.0.1", port, protocol=2) as client:
                yield client
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0, output()
        finally:
            process.kill()
