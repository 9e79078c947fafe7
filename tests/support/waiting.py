"""Waiting for the cluster, and playing its missing parts in the background."""

import contextlib
import threading
import time

PATIENCE = 90


def wait_for(condition, what, timeout=PATIENCE):
    """Return the first true value of condition()."""
    deadline = time.monotonic() + timeout
    pause = 0.05
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout}s of waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value


@contextlib.contextmanager
def repeating(action, interval=0.3):
    """Call action() again and again in a thread while the block runs. Its error fails the test."""
    stop = threading.Event()
    errors = []

    def loop():
        try:
            while not stop.wait(interval):
                action()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    if errors:
        raise errors[0]
