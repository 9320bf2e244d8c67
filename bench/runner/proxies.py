"""Sluice, and what it is compared with."""

import json
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .client import Protocol
from .lab import LOOPBACK, Lab, Process, port_of

# Part of a route table. Tables are written as JSON, which is also YAML.
Settings = dict[str, Any]


@dataclass(frozen=True)
class Proxy:
    address: str
    process: Process


@dataclass(frozen=True)
class Sluice(Proxy):
    table_file: Path

    def reload(self, table: Settings) -> None:
        _write_table(self.table_file, table)
        self.process.send_signal(signal.SIGHUP)


def cache_pool(protocol: Protocol, addresses: list[str], **settings: Any) -> Settings:
    return {"protocol": protocol, "data": "cache", "servers": addresses, **settings}


def route_table(address: str, pools: Settings, policies: Settings, **settings: Any) -> Settings:
    """One worker, and one listener named `app` whose only route goes to the pool `main`."""
    listener = {"listen": address, "routes": [{"pool": "main", **policies}]}
    return {"workers": 1, "pools": pools, "listeners": {"app": listener}, **settings}


def _write_table(file: Path, table: Settings) -> None:
    draft = file.with_suffix(".new")
    draft.write_text(json.dumps(table, indent=1))
    draft.replace(file)


def start_sluice(lab: Lab, program: Path, table: Settings) -> Sluice:
    # Sluice watches its table's directory, so nothing else is written there.
    file = lab.new_path("") / "table.yaml"
    file.parent.mkdir()
    _write_table(file, table)
    process = lab.start(program, "run", file)
    addresses = [listener["listen"] for listener in table["listeners"].values()]
    for address in addresses:
        process.await_listening(address)
    return Sluice(addresses[0], process, file)


def start_twemproxy(lab: Lab, protocol: Protocol, address: str, servers: list[str], key_hash: str) -> Proxy:
    file = lab.new_path(".yml")
    lines = [
        "main:",
        f"  listen: {address.removeprefix('unix:')}",
        f"  redis: {str(protocol == 'redis').lower()}",
        f"  hash: {key_hash}",
        "  distribution: ketama",
        "  backlog: 4096",
        "  servers:",
        *(f"    - {server}:1" for server in servers),
    ]
    file.write_text("\n".join(lines) + "\n")
    program = shutil.which("nutcracker", path=os.environ["PATH"] + ":/usr/sbin") or "nutcracker"
    statistics = ["-a", LOOPBACK, "-s", port_of(lab.new_address())]
    process = lab.start(program, "-c", file, "-o", "/dev/stderr", "-p", lab.new_path(".pid"), *statistics)
    process.await_listening(address)
    return Proxy(address, process)


def start_forwarder(lab: Lab, tools: Path, protocol: Protocol, servers: list[str]) -> Proxy:
    flags = ["--redis"] if protocol == "redis" else []
    process = lab.start(tools, "forward", *flags, *map(port_of, servers), converses=True)
    return Proxy(f"{LOOPBACK}:{process.read_line().strip()}", process)


def start_relay(lab: Lab, tools: Path, servers: list[str], microseconds: int) -> list[str]:
    """An address for each of `servers`, with the round trip lengthened."""
    process = lab.start(tools, "delay", f"--microseconds={microseconds}", *map(port_of, servers), converses=True)
    return [f"{LOOPBACK}:{port}" for port in process.read_line().split()]
