"""The proxy under test, and route tables for it as dictionaries."""

import copy
import http.client
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import yaml

from .process import Process, free_port
from .servers import Endpoint
from .waiting import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[3]
SLUICE = Path(os.environ.get("SLUICE", ROOT / "build" / "sluice")).resolve()


def run_sluice(*arguments, **options):
    return subprocess.run([SLUICE, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE, **options)


def pool_of(servers, /, **settings):
    """A pool of servers or relays.

    Their names keep placement the same whatever the ports, and the time-out is one that a busy machine never meets.
    """
    listed = [{"address": server.address, "name": f"server-{index}"} for index, server in enumerate(servers)]
    return {"protocol": servers[0].protocol, "servers": listed, "timeout": f"{PATIENCE // 2}s", **settings}


def table(servers, pool=(), route=(), listener=(), pools=(), **top_level):
    """The listener "app" with one route to the pool "main". The other arguments add settings, or further `pools`."""
    return {
        "pools": {"main": pool_of(servers, **dict(pool)), **dict(pools)},
        "listeners": {"app": {"routes": [{"pool": "main", **dict(route)}], **dict(listener)}},
        **top_level,
    }


class Proxy(Process, Endpoint):
    """`sluice run`. As an Endpoint it is the table's first listener; `listeners` has them all by name.

    Unless the table says otherwise it has two workers, an admin port, a short grace and a free port for each listener.
    `wrapper` is a command to run it under, such as prlimit.
    """

    def __init__(self, directory, route_table, wrapper=(), **popen_options):
        self.admin_address = f"127.0.0.1:{free_port()}"
        directory = directory / f"proxy-{self.admin_address.rpartition(':')[2]}"
        directory.mkdir()
        self.file = directory / "sluice.yaml"
        self.listeners = {}
        self._killed = False
        Process.__init__(self, [*wrapper, SLUICE, "run", self.file], directory / "log", **popen_options)
        self.rewrite(route_table)
        first = next(iter(self.listeners.values()))
        Endpoint.__init__(self, first.protocol, first.address)

    def rewrite(self, route_table):
        """Replaces the file as an editor would. Text is written as it is."""
        if not isinstance(route_table, str):
            self.table = self._complete(route_table)
            route_table = yaml.dump(self.table, Dumper=yaml.CSafeDumper, sort_keys=False)
        draft = self.file.with_suffix(".draft")
        draft.write_text(route_table)
        draft.replace(self.file)

    def _complete(self, route_table):
        filled = {"workers": 2, "shutdown": {"grace": "20ms"}, **copy.deepcopy(route_table)}
        self.admin_address = filled.setdefault("admin", {}).setdefault("listen", self.admin_address)
        for name, listener in filled["listeners"].items():
            known = self.listeners.get(name)
            address = listener.setdefault("listen", known.address if known else f"127.0.0.1:{free_port()}")
            if not known or known.address != address:
                pool = filled["pools"].get(listener["routes"][0]["pool"], {})
                self.listeners[name] = Endpoint(pool.get("protocol", "redis"), address)
        self.addresses = [listener["listen"] for listener in filled["listeners"].values()]
        return filled

    def reload(self, route_table, result="ok"):
        """Rewrites the table, sends SIGHUP and waits until a reload with that result has been counted."""
        before = self.metric("sluice_config_reloads_total", result=result)
        self.rewrite(route_table)
        self.signal(signal.SIGHUP)
        wait_until(lambda: self.metric("sluice_config_reloads_total", result=result) > before, f"a reload: {result}")

    def admin(self, path):
        """The status code and body of a GET on the admin port."""
        connection = http.client.HTTPConnection(self.admin_address, timeout=PATIENCE)
        try:
            wait_until(lambda: connection.connect() is None, "the admin port", ignoring=ConnectionRefusedError)
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def status(self):
        return json.loads(self.admin("/status")[1])

    def metrics(self, names=r"\w+"):
        """Every sample whose name matches, as (name, labels, value)."""
        samples = re.findall(rf"\n({names})(?:\{{(.*)\}})? (\S+)", self.admin("/metrics")[1])
        return [(name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
                for name, labels, value in samples]

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels."""
        return sum(value for _, has, value in self.metrics(name) if labels.items() <= has.items())

    def where(self, keys, listener=None):
        """The address of each key's server, by key."""
        choice = ["--listener", listener or next(iter(self.listeners))]
        done = run_sluice("where", *choice, self.file, "-", input="".join(f"{key}\n" for key in keys))
        assert done.returncode == 0, done.stderr
        return {key: address for key, _, address in (line.split("\t") for line in done.stdout.splitlines())}

    def keys_on(self, server, count=1, prefix="key:"):
        """`count` keys that belong to this server or relay."""
        owners = self.where(f"{prefix}{number}" for number in range(100 + 10 * count))
        keys = [key for key, address in owners.items() if address == server.address]
        assert len(keys) >= count, f"too few keys belong to {server.address}"
        return keys[:count]

    def key_on(self, server, prefix="key:"):
        return self.keys_on(server, 1, prefix)[0]

    @property
    def sanitized(self):
        """Under a sanitizer, the process's memory says nothing about the proxy's own."""
        return b"__sanitizer_" in SLUICE.read_bytes()

    def start(self):
        self._killed = False
        return super().start()

    def kill(self):
        self._killed = self._killed or self.running
        super().kill()

    def stop(self):
        """Closes the clients, sends SIGTERM, and checks for a clean exit and a log with no sanitizer report."""
        for endpoint in (self, *self.listeners.values()):
            endpoint.close_clients()
        if self.child is None:
            return
        if self.running:
            self.signal(signal.SIGTERM)
        try:
            self.child.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            super().kill()
        log = self.log()
        assert not re.search(r"Sanitizer|runtime error:", log), log[-8000:]
        assert self._killed or self.child.returncode == 0, f"exit status {self.child.returncode}:\n{log[-8000:]}"
