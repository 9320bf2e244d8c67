"""Requests that are sent together, and the judging of their replies."""

import time

from harness import CacheError

from .keys import TTL


class Pipeline:
    """Its reads must also keep their order among its own writes."""

    def __init__(self, client):
        self._client = client
        self._requests = []
        self._writes = {}  # by key, for the routes where a write cannot be seen before it is sent
        self._acknowledged = {}  # by key
        self.answers = []  # each request's first key, and a function that reads its reply and lists what is wrong

    def read(self, keys, counts):
        client, names, began = self._client, [key.name for key in keys], time.monotonic()
        sent_before = [len(self._writes.get(key, ())) for key in keys]

        def answer():
            values = client.read_values(names) if len(keys) > 1 else [client.read_value()]
            counts["hits"] += len(values) - values.count(None)
            return [key.judge(value, began, self._acknowledged.get(key, []), self._writes.get(key, [])[before:])
                    for key, value, before in zip(keys, values, sent_before, strict=True)]

        self._requests.append(client.get_many_request(names) if len(keys) > 1 else client.get_request(names[0]))
        self.answers.append((names[0], answer))

    def write(self, key, size, deletes, has_origin):
        """Behind an origin a delete stands for a new value there, which an earlier read may already load."""
        client, write = self._client, key.begin_write(None if deletes and not has_origin else size)
        if not has_origin:
            self._writes.setdefault(key, []).append(write)

        def answer():
            try:
                client.read_deleted() if deletes else client.read_stored()
            except CacheError:
                key.end_write(write, acknowledged=False)
                raise
            key.end_write(write)
            self._acknowledged.setdefault(key, []).append(write)
            return []

        self._requests.append(client.delete_request(key.name) if deletes
                              else client.set_request(key.name, key.value_of(write), TTL))
        self.answers.append((key.name, answer))

    def send(self):
        self._client.send(b"".join(self._requests))
