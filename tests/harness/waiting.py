import time


def wait_until(condition, what=None, *, timeout=30, ignoring=()):
    """Polls until `condition()` is truthy and returns that value. Exceptions in `ignoring` count as "not yet"."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        try:
            if last := condition():
                return last
        except ignoring as error:
            last = error
        assert time.monotonic() < deadline, f"waited {timeout} s for {what or condition}; last saw {last!r}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
