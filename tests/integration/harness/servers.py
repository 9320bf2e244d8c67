"""Real redis-server and memcached processes."""

import getpass
import os

from .clients import CLIENTS
from .process import Process, free_port


class Endpoint:
    """Something that clients connect to: a server, a relay, the proxy or one of its listeners."""

    def __init__(self, protocol, address):
        self.protocol = protocol
        self.address = address
        self._clients = []

    @property
    def port(self):
        return int(self.address.rpartition(":")[2])

    def connect(self, client_type=None):
        """A client of this endpoint's protocol, closed at the latest when the test ends."""
        client = (client_type or CLIENTS[self.protocol])(self.address)
        self._clients.append(client)
        return client

    def close_clients(self):
        while self._clients:
            self._clients.pop().close()


class Server(Process, Endpoint):
    """`arguments` come last, so they override the defaults. A restart keeps the port and loses the data."""

    def __init__(self, protocol, directory, arguments=(), unix=False):
        port = free_port()
        directory = directory / f"{protocol}-{port}"
        directory.mkdir()
        path = directory / "socket"
        Endpoint.__init__(self, protocol, f"unix:{path}" if unix else f"127.0.0.1:{port}")
        if protocol == "redis":
            command = [os.environ.get("SLUICE_REDIS_SERVER", "redis-server"), "--bind", "127.0.0.1", "--save", "",
                       "--enable-debug-command", "local",
                       *(["--port", 0, "--unixsocket", path] if unix else ["--port", port])]
        else:
            command = [os.environ.get("SLUICE_MEMCACHED", "memcached"), "-u", getpass.getuser(), "-t", 1, "-m", 256,
                       *(["-s", path] if unix else ["-l", "127.0.0.1", "-p", port])]
        Process.__init__(self, [*command, *arguments], directory / "log", [self.address])

    def stats(self):
        """INFO or stats, by name."""
        with self.connect() as client:
            return client.stats()

    def reads(self):
        """How many keys have been looked up."""
        stats = self.stats()
        counters = ("keyspace_hits", "keyspace_misses") if self.protocol == "redis" else ("get_hits", "get_misses")
        return sum(int(stats[counter]) for counter in counters)

    def close(self):
        self.close_clients()
        self.kill()
