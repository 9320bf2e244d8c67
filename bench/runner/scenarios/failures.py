"""A server's death, and memory under abuse and at rest."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import pairwise

from ..client import Client, read_request, write_request
from ..load import Counts, Workload
from ..proxies import Sluice, cache_pool, route_table, start_sluice
from ..results import Figure, Line
from ..scenario import Findings, Row, Scenario, Trial
from ..servers import Server, addresses_of, start_servers
from ..stacks import Setup, build_stack

MIB = 2**20


def _death(trial: Trial) -> Findings:
    killed_at, restarted_at = 1.0, 3.0
    workload = Workload(keys=10_000, cache_aside=True, seconds=8, slice=0.5)
    stack = build_stack(trial, Setup(policies={"failover": {"gutter": "spare"}}, spare_servers=1))
    trial.run(stack.address, workload.sweep(writes=1))
    with trial.load(stack.address, workload) as load:
        load.start()
        time.sleep(killed_at)
        stack.servers[0].process.kill()
        time.sleep(restarted_at - killed_at)
        stack.servers[0].restart()
        outcome = load.finish()

    events = {killed_at: "one server is killed", restarted_at: "it starts again, empty"}
    lines: list[Line] = [
        {
            "From second": f"{index * workload.slice:.1f}",
            "Hit rate %": after.hit_percent(before),
            "Requests/s": (after.requests - before.requests) / workload.slice,
            "Event": events.get(index * workload.slice, ""),
        }
        for index, (before, after) in enumerate(pairwise([Counts(), *outcome.timeline]))
    ]
    return lines, [
        Figure("read errors", outcome.counts.read_errors, at_most=0),
        Figure("write errors", outcome.counts.write_errors),
        Figure("reads on the server since its return", stack.servers[0].reads(), at_least=1),
    ]


DEATH = Scenario("death", "A server dies and returns, with a gutter", [Row("16 cache-aside clients", _death)])

MEMORY_LIMIT_MIB = 128
ABUSE_SECONDS = 1.5


def _start_plain(trial: Trial, count: int, **settings: object) -> tuple[Sluice, list[Server]]:
    servers = start_servers(trial.lab, trial.protocol, count)
    pools = {"main": cache_pool(trial.protocol, addresses_of(servers))}
    return start_sluice(trial.lab, trial.sluice, route_table(trial.lab.new_address(), pools, {}, **settings)), servers


def _flood(offender: Client, opening: bytes, repeated: bytes) -> None:
    """Sends until the time is up, or the proxy stops reading or hangs up."""
    deadline = time.monotonic() + ABUSE_SECONDS
    offender.socket.settimeout(ABUSE_SECONDS)
    with suppress(OSError):
        offender.socket.sendall(opening)
        while time.monotonic() < deadline:
            offender.socket.sendall(repeated)


def _never_read(offender: Client, server: Server) -> None:
    offender.set("large", "v" * MIB)
    offender.socket.sendall(read_request(offender.protocol, "large") * 2000)
    time.sleep(ABUSE_SECONDS)


def _flood_stalled_server(offender: Client, server: Server) -> None:
    server.process.send_signal(signal.SIGSTOP)
    _flood(offender, b"", write_request(offender.protocol, "key", "v" * 65536))
    server.process.send_signal(signal.SIGCONT)


def _ask_for_enormous_reply(offender: Client, server: Server) -> None:
    offender.set("large", "v" * MIB)
    offender.socket.sendall(read_request(offender.protocol, *["large"] * 2 * MEMORY_LIMIT_MIB))
    time.sleep(ABUSE_SECONDS)


def _declare_absurd_length(offender: Client, server: Server) -> None:
    openings = {"redis": b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$500000000\r\n", "memcached": b"set k 0 0 2000000000\r\n"}
    _flood(offender, openings[offender.protocol], b"v" * MIB)


def _send_endless_line(offender: Client, server: Server) -> None:
    _flood(offender, b"get", b" key" * 65536)


def _abuse(offend: Callable[[Client, Server], None], trial: Trial) -> Findings:
    sluice, servers = _start_plain(trial, 1, limits={"memory": f"{MEMORY_LIMIT_MIB}MiB"})
    with Client(trial.protocol, sluice.address) as offender:
        offend(offender, servers[0])
    time.sleep(1.5)
    return [], [
        Figure("peak memory", sluice.process.resident_bytes(peak=True) / MIB, "MiB", at_most=MEMORY_LIMIT_MIB),
        Figure("1.5 s after the client left", sluice.process.resident_bytes() / MIB, "MiB"),
    ]


ABUSE = Scenario(
    "abuse",
    f"Memory under abuse, with a limit of {MEMORY_LIMIT_MIB} MiB",
    [
        Row("2,000 reads of 1 MiB, never read", partial(_abuse, _never_read)),
        Row("writes flood a stalled server", partial(_abuse, _flood_stalled_server)),
        Row("one reply of 256 MiB", partial(_abuse, _ask_for_enormous_reply)),
        Row("an absurd declared length", partial(_abuse, _declare_absurd_length)),
        Row("a line with no end", partial(_abuse, _send_endless_line)),
    ],
)


def _idle_clients(trial: Trial) -> Findings:
    count = 10_000
    sluice, _ = _start_plain(trial, 3)
    trial.run(sluice.address, Workload(connections=1, requests=100), may_miss=True)
    at_rest = sluice.process.resident_bytes()
    with ExitStack() as clients:
        for number in range(count):
            clients.enter_context(Client(trial.protocol, sluice.address)).get(f"key-{number}")
        per_client = (sluice.process.resident_bytes() - at_rest) / count
    return [], [
        Figure("at rest", at_rest / MIB, "MiB", at_most=16),
        Figure("per idle client", per_client / 1024, "KiB", at_most=2),
    ]


MEMORY = Scenario("memory", "Resident memory", [Row("10,000 clients, idle after one read", _idle_clients)])
