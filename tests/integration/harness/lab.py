"""Owns all that one test starts, and ends it in reverse order."""

import contextlib

from .process import Process, release_ports
from .proxy import Proxy
from .relay import Relay
from .servers import Server


class Lab(contextlib.ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.callback(release_ports)

    def server(self, protocol, *arguments, unix=False):
        server = Server(protocol, self.directory, arguments, unix)
        self.callback(server.close)
        return server.start()

    def fleet(self, protocol, size=3, *arguments):
        return [self.server(protocol, *arguments) for _ in range(size)]

    def relay(self, server):
        relay = Relay(server)
        self.callback(relay.close)
        return relay

    def proxy(self, route_table, **options):
        proxy = Proxy(self.directory, route_table, **options)
        # pytest shows this only when the test has failed.
        self.callback(lambda: print(f"The proxy's log:\n{proxy.log()[-4000:]}"))
        self.callback(proxy.stop)
        return proxy.start()

    def process(self, name, command, addresses=(), **options):
        """Any other program; it is killed when the test ends."""
        process = Process(command, self.directory / f"{name}.log", addresses, **options)
        self.callback(process.kill)
        return process.start()
