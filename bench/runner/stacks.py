"""A proxy with servers of its own behind it, built from a description."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .lab import LOOPBACK, Process, port_of
from .proxies import (
    Proxy,
    Settings,
    cache_pool,
    route_table,
    start_forwarder,
    start_relay,
    start_sluice,
    start_twemproxy,
)
from .scenario import Trial
from .servers import Certificate, Server, addresses_of, make_certificate, start_servers


@dataclass(frozen=True)
class Setup:
    # With "none", clients talk to one server that holds every key.
    proxy: Literal["sluice", "twemproxy", "forwarder", "none"] = "sluice"
    key_hash: str = "fnv1a_64"
    unix_socket: bool = False
    round_trip: int = 0  # microseconds added on the way to the servers
    members: int = 0  # this many ports, relayed to the servers, make up the pool
    # The rest is for Sluice only.
    workers: int = 1
    policies: Settings = field(default_factory=dict)
    pool: Settings = field(default_factory=dict)
    spare_servers: int = 0  # in a pool named `spare`
    prefixes: int = 0  # further routes, which no key takes
    cluster: bool = False
    client_tls: bool = False
    server_tls: bool = False
    scraped: bool = False  # /metrics is read once a second


@dataclass(frozen=True)
class Stack:
    address: str
    tls_ca: Path | None
    proxy: Process | None
    servers: list[Server]


def build_stack(trial: Trial, setup: Setup) -> Stack:
    lab, protocol = trial.lab, trial.protocol
    certificate = make_certificate(lab) if setup.client_tls or setup.server_tls else None
    count = 1 if setup.proxy == "none" else 3
    servers = start_servers(lab, protocol, count, certificate if setup.server_tls else None, setup.cluster)
    members = pool_members(trial, setup, servers)
    address = f"unix:{lab.new_path('.sock')}" if setup.unix_socket else lab.new_address()

    proxy: Proxy
    if setup.proxy == "none":
        return Stack(members[0], None, None, servers)
    if setup.proxy == "forwarder":
        proxy = start_forwarder(lab, trial.tools, protocol, members)
    elif setup.proxy == "twemproxy":
        proxy = start_twemproxy(lab, protocol, address, members, setup.key_hash)
    else:
        table = sluice_table(trial, setup, address, members, certificate)
        if setup.scraped:
            table["admin"] = {"listen": lab.new_address()}
        proxy = start_sluice(lab, trial.sluice, table)
        if setup.scraped:
            proxy.process.await_listening(table["admin"]["listen"])
            lab.start(sys.executable, Path(__file__).with_name("scraper.py"), table["admin"]["listen"])
    return Stack(proxy.address, certificate.cert if certificate and setup.client_tls else None, proxy.process, servers)


def pool_members(trial: Trial, setup: Setup, servers: list[Server]) -> list[str]:
    addresses = addresses_of(servers)
    if not setup.round_trip and not setup.members:
        return addresses
    targets = [addresses[index % len(addresses)] for index in range(setup.members or len(addresses))]
    return start_relay(trial.lab, trial.tools, targets, setup.round_trip)


def sluice_table(
    trial: Trial, setup: Setup, address: str, members: list[str], certificate: Certificate | None = None
) -> Settings:
    # With everything on one core, 10,000 clients queue for longer than the default time-out allows.
    main = {"protocol": "redis", "cluster": members, "timeout": "10s"}
    if not setup.cluster:
        main = cache_pool(trial.protocol, members, hash=setup.key_hash, timeout="10s", **setup.pool)
    pools: Settings = {"main": main}
    if setup.spare_servers:
        spares = start_servers(trial.lab, trial.protocol, setup.spare_servers)
        pools["spare"] = cache_pool(trial.protocol, addresses_of(spares), hash=setup.key_hash, timeout="10s")

    policies = dict(setup.policies)
    if "origin" in policies:
        policies["origin"] = {"url": f"http://{_start_empty_origin(trial)}/{{key}}", **policies["origin"]}
    table = route_table(address, pools, policies, workers=setup.workers)
    listener = table["listeners"]["app"]
    # These begin as the keys do, so that matching has to look past the first bytes.
    listener["routes"] += [{"prefix": f"kkkkkkkk{number}:", "pool": "main"} for number in range(setup.prefixes)]
    if certificate and setup.client_tls:
        listener["tls"] = {"cert": str(certificate.cert), "key": str(certificate.key)}
    if certificate and setup.server_tls:
        pools["main"]["tls"] = {"ca": str(certificate.cert)}
    return table


def _start_empty_origin(trial: Trial) -> str:
    address, directory = trial.lab.new_address(), trial.lab.new_path("")
    directory.mkdir()
    arguments = ["--bind", LOOPBACK, "--directory", str(directory), port_of(address)]
    trial.lab.start(sys.executable, "-m", "http.server", *arguments).await_listening(address)
    return address
