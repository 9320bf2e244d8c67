"""The writes to one key, and whether they explain what a read returned."""

import math
import threading
import time
from dataclasses import dataclass


@dataclass(eq=False)
class Write:
    number: int
    size: int | None  # None for a delete
    began: float
    ended: float = math.inf
    acknowledged: bool = False


class KeyHistory:
    """Every value names its key and its write, from end to end.

    A read is stale when it returns a write that had ended before another began which was acknowledged before the
    read began. With `late_writes`, a write that got an error may take effect at any later time, as it may on a route
    with no policy. `lag` is the seconds for which an overwritten value may still be served. A miss is wrong only
    where the key is `durable`.
    """

    def __init__(self, name, late_writes=False, lag=0, durable=False):
        self.name = name
        now = time.monotonic()
        self.writes = [Write(0, None, now, now)]  # in the order begun; the key starts out absent
        self._late_writes, self._lag, self._durable = late_writes, lag, durable
        self._lock = threading.Lock()

    def begin_write(self, size):
        with self._lock:
            self.writes.append(Write(len(self.writes), size, time.monotonic()))
            return self.writes[-1]

    def end_write(self, write, acknowledged=True):
        write.acknowledged = acknowledged
        if acknowledged or not self._late_writes:
            write.ended = time.monotonic()

    def value_of(self, write):
        if write.size is None:
            return None
        stamp = f"{self.name}@{write.number}@".encode()
        return stamp * (1 + write.size // len(stamp))

    def judge(self, value, began, earlier=(), later=()):
        """What is wrong with the result of a read that began then, or None.

        `earlier` has the acknowledged writes that came before the read in its pipeline, and `later` those after it.
        """
        def is_overwritten(write):
            return self._is_overwritten(write, began - self._lag, () if self._lag else earlier)

        if value is None:
            deletes = (write for write in reversed(self.writes) if write.size is None and write not in later)
            lost = self._durable and all(map(is_overwritten, deletes))
            return f"lost write: {self.name} is missing" if lost else None
        write = self._write_of(value)
        if write is None:
            return f"wrong reply: {self.name} gave {value[:60]!r}, {len(value)} bytes"
        if write in later:
            return f"out of order: {self.name} gave write {write.number}, which was sent after the read"
        if is_overwritten(write):
            return f"stale read: {self.name} at {began} gave {write}, followed by {self.writes[write.number + 1:][:4]}"
        return None

    def _write_of(self, value):
        number = value[len(self.name.encode()) + 1:][:20].partition(b"@")[0]
        write = self.writes[int(number)] if number.isdigit() and int(number) < len(self.writes) else None
        return write if write and self.value_of(write) == value else None

    def _is_overwritten(self, write, moment, earlier):
        return write in earlier[:-1] or any(
            other.acknowledged and write.ended < other.began and (other.ended < moment or other in earlier)
            for other in self.writes[write.number + 1:])
