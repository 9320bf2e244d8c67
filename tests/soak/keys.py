"""The keys in use, which keep changing, and the origin that knows some of them."""

import contextlib
import http.server
import itertools
import random
import threading
import time
import urllib.parse
import weakref

from harness import PATIENCE
from harness.key_history import KeyHistory

from .fleet import SERVE_STALE_SECONDS

# A key is retired long before its values expire. That also bounds the histories.
TTL = 60
RETIREMENT = TTL - 2 * PATIENCE
SLOTS = {"busy": 2, "usual": 40}
_numbers = itertools.count()


class Keys:
    """The keys of one route. A "busy" or "usual" one recurs until it is retired, and a "fresh" one is new."""

    def __init__(self, prefix, route, origin):
        self.prefix = prefix
        self.origin = origin if "origin" in route else None
        self.recurring = {kind: [None] * count for kind, count in SLOTS.items()}
        # A value served stale was read within the policy's time, from a server that may have been slow to give it.
        lag = SERVE_STALE_SECONDS + PATIENCE // 2 if "serve_stale" in route.get("coalesce", ()) else 0
        # Large values fill that policy's share of the memory before the warm-up ends.
        self._least_size = 20_000 if lag else 0
        self._allowances = {"late_writes": not route.keys() & {"failover", "replicas"}, "lag": lag,
                            "durable": route.keys() == {"pool"}}

    def draw(self, kind):
        if kind == "fresh":
            return self._new(kind)
        slots = self.recurring[kind]
        slot = random.randrange(len(slots))
        if slots[slot] is None or time.monotonic() - slots[slot].writes[0].began > RETIREMENT:
            slots[slot] = self._new(kind)
        return slots[slot]

    def draw_size(self):
        """Some values pass 32 KiB, from where the proxy no longer copies them."""
        return self._least_size + random.randrange(random.choices([100, 2000, 20_000, 100_000], [82, 12, 3, 3])[0])

    def start_over_from(self, server):
        """Replaces the usual keys by ones that only this server holds."""
        keys = [self._new("usual") for _ in self.recurring["usual"]]
        with server.connect() as client:
            for key in keys:
                write = key.begin_write(self.draw_size())
                client.set(key.name, key.value_of(write), TTL)
                key.end_write(write)
        server.close_clients()
        self.recurring["usual"] = keys

    def _new(self, kind):
        key = KeyHistory(f"{self.prefix}{kind}:{next(_numbers)}", **self._allowances)
        if self.origin:
            self.origin.keys[key.name] = key
            if random.random() < 0.7:
                key.end_write(key.begin_write(self.draw_size()))
        return key


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        key = self.server.keys.get(urllib.parse.unquote(self.path[1:]))
        value = key and key.value_of(key.writes[-1])
        status = 503 if self.server.failing and random.random() < 0.1 else 200 if value else 404
        self.connection.settimeout(None)
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (status, len(value or b""), value or b""))
        # So that no idle connection is among the proxy's descriptors when they are counted.
        self.connection.settimeout(0.5)

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class Origin(http.server.ThreadingHTTPServer):
    """The database behind the cache: it has each key's latest write from the moment that the write begins."""

    request_queue_size = 1024

    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.keys = weakref.WeakValueDictionary()
        self.failing = False
        self.url = f"http://127.0.0.1:{self.server_port}/{{key}}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        lab.callback(self.server_close)
        lab.callback(self.shutdown)
