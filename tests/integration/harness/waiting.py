"""Waiting for conditions."""

import time

# Seconds before a wait fails. Only a failing test waits this long, so it can be generous.
PATIENCE = 20


def wait_until(condition, what="the condition", timeout=PATIENCE, ignoring=()):
    """Returns the first true value of `condition()`. The exceptions in `ignoring` count as false."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while True:
        try:
            if outcome := condition():
                return outcome
        except ignoring as error:
            outcome = error
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}; last saw {outcome!r}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
