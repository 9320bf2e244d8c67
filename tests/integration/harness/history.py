"""Concurrent writers and readers that check each reply against the history of its key."""

import itertools
import math
import random
import threading
from collections import Counter

from .clients import CacheError
from .waiting import wait_until


class History:
    """Runs while its `with` block does, and fails at its end if a reply was wrong or a read stale.

    Every value names its key and the moment at which its write began. A read is stale when it returns a write that
    had ended before another began which was acknowledged before the read began. A miss is never stale, and an error
    or a lost connection is only counted.

    `connect` gives a client with get, get_many, set and delete; `connect_writer` gives the writers another. With
    `late_writes`, a write that got an error may take effect at any later time, as it may on a route with no policy.
    `counts` has reads, hits, writes, read_errors and write_errors.
    """

    def __init__(self, connect, keys=None, writers=2, readers=3, late_writes=False, connect_writer=None, seed=1):
        self.keys = list(keys or (f"history:{number}" for number in range(24)))
        self.counts = Counter()
        self.violations = []
        self._late_writes = late_writes
        self._clock = itertools.count(1)
        self._lock = threading.Lock()
        self._ended = {}  # by value: when its write ended
        self._floor = dict.fromkeys(self.keys, 0)  # by key: when its latest acknowledged write began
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
        key = chance.choice(self.keys)
        began = next(self._clock)
        value = f"{key}@{began}@".encode().ljust(chance.choice([0, 0, 100, 5000]), b".")
        try:
            if chance.random() < 0.2:
                client.delete(key)
            else:
                self._ended[value] = math.inf
                client.set(key, value)
        except (CacheError, OSError):
            if not self._late_writes:
                self._end(value)
            raise
        self._end(value)
        with self._lock:
            self._floor[key] = max(self._floor[key], began)
        self._count("writes")

    def read(self, client, chance):
        keys = chance.choices(self.keys, k=chance.choice([1, 1, 4]))
        floors = [self._floor[key] for key in keys]
        values = client.get_many(keys) if len(keys) > 1 else [client.get(keys[0])]
        for key, floor, value in zip(keys, floors, values, strict=True):
            self._count("reads")
            if value is None:
                continue
            self._count("hits")
            if value not in self._ended or not value.startswith(f"{key}@".encode()):
                self.violations.append(f"wrong reply: {key} gave {value[:60]!r}")
            elif self._ended[value] < floor:
                self.violations.append(f"stale read: {value[:60]!r} after the write that began at {floor}")

    def _end(self, value):
        if value in self._ended:
            self._ended[value] = next(self._clock)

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
