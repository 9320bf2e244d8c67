"""Clients that come and go, send pipelines, and judge every reply."""

import random
import threading
import time
import traceback
from collections import Counter

from harness import CacheError, resp
from harness.process import open_socket

from .dialects import DIALECTS
from .keys import Keys
from .pipeline import Pipeline

CLIENTS = 6
PAUSE = 0.01  # between a client's pipelines, which keeps the whole soak within about one core
WRITE_SHARE = {"busy": 0.03, "usual": 0.3, "fresh": 0.4}
# What a Redis client may leave behind, besides half a request: a private server connection or a transaction.
PARTING_WORDS = {
    "redis": [resp("WATCH", "plain:watched"), resp("BLPOP", "plain:queue", 0), resp("SUBSCRIBE", "plain:news"),
              resp("MULTI") + resp("SET", "all:unsent", 1)],
    "memcached": [],
}


class Traffic:
    """One protocol's clients. They run between start and stop; an error is a violation unless `faulty` is set."""

    def __init__(self, fleet, origin, listeners, tls_context):
        self.protocol = fleet.protocol
        self.keys = {prefix: Keys(prefix, route, origin) for prefix, route in fleet.routes.items()}
        self.running = self.faulty = False
        self.violations = []
        self._unlimited = [keys for keys in self.keys.values() if keys.prefix != "limited:"]
        self._listeners, self._tls_context = listeners, tls_context
        self._counts = [Counter() for _ in range(CLIENTS)]
        self._threads = []

    def count(self, name):
        return sum(counts[name] for counts in self._counts)

    def start(self):
        self.running = True
        self._threads = [threading.Thread(target=self._run, args=[counts], daemon=True) for counts in self._counts]
        for thread in self._threads:
            thread.start()

    def stop(self):
        self.running = False
        for thread in self._threads:
            thread.join()

    def _run(self, counts):
        try:
            while self.running and not self.violations:
                self._visit(counts)
        except Exception:
            # No fault of a server excuses a closed connection, a missing reply or a malformed one.
            self.violations.append(f"no proper reply: {traceback.format_exc()}")

    def _visit(self, counts):
        transport = random.choice(["tcp", "tcp", "tls", "unix"])
        opened = open_socket(self._listeners[f"{self.protocol}-{transport}"].address)
        if transport == "tls":
            opened = self._tls_context.wrap_socket(opened, server_hostname="localhost")
        counts["connections"] += 1
        with random.choice(DIALECTS[self.protocol])(opened) as client:
            for _ in range(random.choice([1, 1, 5, 30])):
                if self.running:
                    self._exchange(client, counts)
                    time.sleep(PAUSE)
            if random.random() < 0.3:
                self._walk_away(client)

    def _exchange(self, client, counts):
        pipeline = Pipeline(client)
        for _ in range(random.choice([1, 1, 4, 16])):
            self._add_requests(pipeline, counts)
        pipeline.send()
        for name, answer in pipeline.answers:
            counts["requests"] += 1
            try:
                self.violations.extend(filter(None, answer()))
            except CacheError as error:
                if name.startswith("limited:") and "rate" in str(error):
                    continue
                counts["errors"] += 1
                if not self.faulty:
                    self.violations.append(f"an error with no fault in force: {name}: {error}")

    def _add_requests(self, pipeline, counts):
        if random.random() < 0.1:
            pipeline.read(self._draw_many(), counts)
            return
        keys = random.choice(list(self.keys.values()))
        kind = random.choice(list(WRITE_SHARE))
        key = keys.draw(kind)
        for _ in range(random.choice([1, 8] if kind == "busy" else [1, 1, 1, 3])):
            awaits_fill = kind == "busy" and key.writes[-1].size is None
            if random.random() < (0.5 if awaits_fill else WRITE_SHARE[kind]):
                pipeline.write(key, keys.draw_size(), random.random() < 0.3, keys.origin is not None)
            else:
                pipeline.read([key], counts)

    def _draw_many(self):
        return [random.choice(self._unlimited).draw(kind)
                for kind in random.choices(list(WRITE_SHARE), k=random.randint(2, 12))]

    def _walk_away(self, client):
        """Leaves with replies still due."""
        names = [key.name for key in self._draw_many()]
        halves = [client.get_request("all:unsent")[:-3], client.set_request("all:unsent", b"." * 50_000, 0)[:-100]]
        client.send(client.get_many_request(names) + random.choice(halves + PARTING_WORDS[self.protocol]))
        time.sleep(random.choice([0, PAUSE]))
        if random.random() < 0.5:
            client.reset()
