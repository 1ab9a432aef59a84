"""Runs the `ngram` binary."""

import os
import subprocess
from dataclasses import dataclass

from .build import TOOL


@dataclass(frozen=True)
class Outcome:
    code: int
    raw: bytes
    stderr: str

    @property
    def stdout(self):
        return self.raw.decode()


def start_tool(*args, url=None, env=None, **popen):
    """Starts the tool with all three streams piped, free of the developer's own connection settings."""
    assert TOOL.exists(), f"{TOOL} is missing: run `make build`"
    words = [word if isinstance(word, bytes) else str(word) for word in args]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("NGRAM_", "REDIS"))}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [TOOL, *(["-u", url] if url else []), *words]
    return subprocess.Popen(command, env=inherited | (env or {}), **streams | popen)


def run_tool(*args, stdin=b"", check=True, timeout=120, **options):
    """Runs the tool to its end. With `check` it must succeed; it must never panic."""
    with start_tool(*args, **options) as process:
        try:
            stdout, stderr = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout)
        finally:
            process.kill()
    outcome = Outcome(process.returncode, stdout, (stderr or b"").decode(errors="backslashreplace"))
    assert "panicked at" not in outcome.stderr, outcome.stderr
    assert not check or outcome.code == 0, f"ngram {args} exited with {outcome.code}: {outcome.stderr}"
    return outcome
