"""Real redis-server and memcached processes."""

import getpass
import re
from dataclasses import dataclass
from pathlib import Path

from .client import Client, Protocol
from .lab import LOOPBACK, Lab, Process, port_of, wait_until


@dataclass(frozen=True)
class Certificate:
    """Self-signed, so it is its own authority."""

    cert: Path
    key: Path


def make_certificate(lab: Lab) -> Certificate:
    files = Certificate(lab.new_path(".crt"), lab.new_path(".key"))
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost"
    names = f"subjectAltName=DNS:localhost,IP:{LOOPBACK}"
    lab.run("openssl", *options.split(), "-addext", names, "-out", files.cert, "-keyout", files.key)
    return files


@dataclass(frozen=True)
class Server:
    protocol: Protocol
    address: str
    process: Process

    def restart(self) -> None:
        self.process.start()
        self.process.await_listening(self.address)

    def statistics(self) -> dict[str, str]:
        with Client(self.protocol, self.address) as client:
            return client.statistics()

    def reads(self) -> int:
        """How many keys have been read here."""
        statistics = self.statistics()
        if self.protocol == "memcached":
            return int(statistics["cmd_get"])
        # Redis counts the PTTL that a proxy sends along with a read as a second look-up.
        expiry_reads = re.findall(r"\d+", statistics.get("cmdstat_pttl", "0"))[0]
        return int(statistics["keyspace_hits"]) + int(statistics["keyspace_misses"]) - int(expiry_reads)


def _redis_command(lab: Lab, port: str, tls: Certificate | None, cluster: bool) -> list[str | Path]:
    command: list[str | Path] = ["redis-server", "--bind", LOOPBACK, "--save", "", "--port", "0" if tls else port]
    if tls:
        command += ["--tls-port", port, "--tls-auth-clients", "no"]
        command += ["--tls-cert-file", tls.cert, "--tls-key-file", tls.key]
    if cluster:
        command += ["--cluster-enabled", "yes", "--cluster-port", port_of(lab.new_address())]
        command += ["--cluster-config-file", lab.new_path(".conf")]
    return command


def _memcached_command(port: str, tls: Certificate | None) -> list[str | Path]:
    limits = "--threads=1 --memory-limit=1024 --max-item-size=16m --conn-limit=4096"
    command: list[str | Path] = ["memcached", "-l", LOOPBACK, "-p", port, "-u", getpass.getuser(), *limits.split()]
    if tls:
        command += ["-Z", "-o", f"ssl_chain_cert={tls.cert},ssl_key={tls.key}"]
    return command


def start_servers(
    lab: Lab, protocol: Protocol, count: int, tls: Certificate | None = None, cluster: bool = False
) -> list[Server]:
    servers = []
    for address in (lab.new_address() for _ in range(count)):
        port = port_of(address)
        command = _redis_command(lab, port, tls, cluster) if protocol == "redis" else _memcached_command(port, tls)
        servers.append(Server(protocol, address, lab.start(*command)))
    for server in servers:
        server.process.await_listening(server.address)
    if cluster:
        lab.run("redis-cli", "--cluster", "create", *addresses_of(servers), "--cluster-yes")
        wait_until(lambda: all(map(_cluster_is_ready, servers)), "the Cluster to form")
    return servers


def _cluster_is_ready(server: Server) -> bool:
    with Client("redis", server.address) as client:
        return "cluster_state:ok" in (client.call("CLUSTER", "INFO") or "")


def addresses_of(servers: list[Server]) -> list[str]:
    return [server.address for server in servers]
