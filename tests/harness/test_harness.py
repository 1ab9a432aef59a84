"""The harness's own checks can fail."""

import signal

import pytest

from harness import Server, wait_until


def test_a_crash_fails_at_teardown(tmp_path):
    server = Server(tmp_path, module=None).start()
    server.process.send_signal(signal.SIGSEGV)
    server.process.wait()
    with pytest.raises(AssertionError, match="the server died"):
        server.close()


def test_a_logged_panic_fails_at_teardown(tmp_path):
    server = Server(tmp_path, module=None).start()
    server("DEBUG", "LOG", "thread 'main' panicked at src/lib.rs")
    with pytest.raises(AssertionError, match="logged trouble"):
        server.close()


def test_waiting_gives_up():
    with pytest.raises(AssertionError, match="for nothing"):
        wait_until(lambda: False, "nothing", timeout=0.01)
