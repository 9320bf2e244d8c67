"""Concurrent writers and readers that check each reply against the history of its key."""

import random
import threading
import time
from collections import Counter

from .clients import CacheError
from .key_history import KeyHistory
from .waiting import wait_until


class History:
    """Runs while its `with` block does, and fails at its end if a reply was wrong or a read stale.

    A miss is never wrong, and an error or a lost connection is only counted.

    `connect` gives a client with get, get_many, set and delete; `connect_writer` gives the writers another.
    `late_writes` is as in KeyHistory. `counts` has reads, hits, writes, read_errors and write_errors.
    """

    def __init__(self, connect, keys=None, writers=2, readers=3, late_writes=False, connect_writer=None, seed=1):
        self.keys = list(keys or (f"history:{number}" for number in range(24)))
        self.counts = Counter()
        self.violations = []
        self._histories = [KeyHistory(name, late_writes) for name in self.keys]
        self._lock = threading.Lock()
        self._stopping = False
        roles = ([(connect_writer or connect, self.write, "write_errors")] * writers
                 + [(connect, self.read, "read_errors")] * readers)
        self._threads = [threading.Thread(target=self._run, args=[*role, random.Random(f"{seed}:{index}")], daemon=True)
                         for index, role in enumerate(roles)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stopping = True
        for thread in self._threads:
            thread.join()
        assert not self.violations, f"{len(self.violations)} violations, the first: {self.violations[:5]}"
        assert failure or self.counts["hits"], f"no read found a value, so nothing was checked: {self.counts}"

    def advance(self, hits=100, writes=50):
        """Waits until that many more reads have found a value and that many more writes were acknowledged."""
        goal = {"hits": self.counts["hits"] + hits, "writes": self.counts["writes"] + writes}
        wait_until(lambda: self.violations or all(self.counts[name] >= goal[name] for name in goal), f"{goal}")

    def write(self, client, chance):
        key = chance.choice(self._histories)
        write = key.begin_write(None if chance.random() < 0.2 else chance.choice([0, 0, 100, 5000]))
        try:
            if write.size is None:
                client.delete(key.name)
            else:
                client.set(key.name, key.value_of(write))
        except (CacheError, OSError):
            key.end_write(write, acknowledged=False)
            raise
        key.end_write(write)
        self._count("writes")

    def read(self, client, chance):
        keys = chance.choices(self._histories, k=chance.choice([1, 1, 4]))
        began = time.monotonic()
        values = client.get_many([key.name for key in keys]) if len(keys) > 1 else [client.get(keys[0].name)]
        for key, value in zip(keys, values, strict=True):
            self._count("reads")
            if value is not None:
                self._count("hits")
            if violation := key.judge(value, began):
                self.violations.append(violation)

    def _count(self, name):
        with self._lock:
            self.counts[name] += 1

    def _run(self, connect, step, errors, chance):
        client = None
        while not self._stopping:
            try:
                client = client or connect()
                step(client, chance)
            except CacheError:
                self._count(errors)
            except TimeoutError:
                self.violations.append("a request got no reply")
                return
            except OSError:
                self._count(errors)
                client = None
            except Exception as error:
                self.violations.append(f"wrong reply: {error!r}")
                return
