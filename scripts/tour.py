"""The tour that scripts/demo gives. All that it prints is read from the servers that it started."""

import argparse
import json
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

from runner.client import PROTOCOLS, Client, Protocol
from runner.lab import LOOPBACK, Failure, Lab, interrupt_on_termination, open_lab, port_of, wait_until
from runner.servers import Server, addresses_of, start_servers

USER_KEYS = [f"user:{number}" for number in range(1000)]
READERS = 200


@dataclass(frozen=True)
class Fleet:
    protocol: Protocol
    listener: str
    servers: list[Server]
    gutter: Server

    def connect(self) -> Client:
        return Client(self.protocol, self.listener)


def start_fleet(lab: Lab, protocol: Protocol) -> Fleet:
    *servers, gutter = start_servers(lab, protocol, 4)
    return Fleet(protocol, lab.new_address(), servers, gutter)


def write_table(lab: Lab, fleets: list[Fleet], admin: str) -> Path:
    addresses = {"admin": admin}
    for fleet in fleets:
        addresses[f"{fleet.protocol}_listener"] = fleet.listener
        addresses[f"{fleet.protocol}_servers"] = json.dumps(addresses_of(fleet.servers))
        addresses[f"{fleet.protocol}_gutter"] = fleet.gutter.address
    file = lab.directory / "table" / "sluice.yaml"
    file.parent.mkdir()
    file.write_text(Template(Path(__file__).with_suffix(".yaml").read_text()).substitute(addresses))
    return file


def stored_on(server: Server, key: str) -> str | None:
    with Client(server.protocol, server.address) as client:
        return client.get(key)


def read_shares(fleet: Fleet, client: Client, keys: list[str]) -> list[float]:
    """Reads the keys through Sluice, and returns each server's share of the work."""
    before = [server.reads() for server in fleet.servers]
    for key in keys:
        if client.get(key) is None:
            raise Failure(f"{key} was written, but missed")
    reads = [server.reads() - start for server, start in zip(fleet.servers, before)]
    return [count / sum(reads) for count in reads]


def print_shares(fleet: Fleet, heading: str, shares: list[float]) -> None:
    print(f"  {heading}")
    for server, share in zip(fleet.servers, shares):
        print(f"    {server.address} {share:5.0%} {'#' * round(40 * share)}".rstrip())


def show_sharding(fleets: list[Fleet]) -> None:
    print(f"\n1. Sharding: {len(USER_KEYS)} keys are written and read through each listener.")
    for fleet in fleets:
        with fleet.connect() as client:
            for key in USER_KEYS:
                client.set(key, "a profile")
            print_shares(fleet, f"Reads on each {fleet.protocol} server:", read_shares(fleet, client, USER_KEYS))


def show_failover(fleet: Fleet) -> None:
    print("\n2. Failover: a Redis server dies, and returns with old data.")
    with fleet.connect() as client:

        def write_reaches(server: Server, key: str, value: str) -> bool:
            # A write that meets the failure gets an error, because it may have been carried out.
            with suppress(Failure):
                client.set(key, value)
            return stored_on(server, key) == value

        client.set("price", "old")
        owner = next(server for server in fleet.servers if stored_on(server, "price"))
        with Client("redis", owner.address) as direct:
            direct.call("SAVE")
        owner.process.kill()
        print(f"  SET price old   lands on {owner.address}, which saves a snapshot and is then killed.")
        print(f"  GET price       -> {client.get('price') or 'a miss'}, with no error.")
        wait_until(lambda: write_reaches(fleet.gutter, "price", "new"), "the gutter to take over")
        print(f"  SET price new   lands on the gutter, {fleet.gutter.address}.")
        print(f"  GET price       -> {client.get('price') or 'a miss'}")

        owner.restart()
        print("  The server starts again from its snapshot. Sluice deletes what changed meanwhile, then hands back.")
        # The hash tag puts this key on the same server.
        wait_until(lambda: write_reaches(owner, "{price}:probe", "back"), "the server to serve again")
        wait_until(lambda: client.get("price") != "new", "the key to leave the gutter")
        price = client.get("price")
        if price == "old":
            raise Failure("the overwritten value came back")
        print(f"  GET price       -> {price or 'a miss'}, never the old value.")


def count_queries(fleet: Fleet, key: str) -> int:
    together = threading.Barrier(READERS, timeout=30)

    def read_or_query(_: int) -> bool:
        with fleet.connect() as client:
            together.wait()
            if client.get(key) is not None:
                return False
            time.sleep(0.3)  # the database query
            client.set(key, "a costly report")
            return True

    with ThreadPoolExecutor(READERS) as readers:
        return sum(readers.map(read_or_query, range(READERS)))


def show_stampede(fleet: Fleet) -> None:
    print(f"\n3. A stampede: {READERS} Memcached clients want one missing key. Each that misses asks the database.")
    print(f"  Queries without coalesce: {count_queries(fleet, 'plain:report')}")
    print(f"  Queries with coalesce:    {count_queries(fleet, 'report')}")


def show_hot_key(fleet: Fleet) -> None:
    print("\n4. A hot key: one Redis key is read flat out.")
    # Each worker finds hot keys for itself, so the reads stay on one connection.
    with fleet.connect() as client:
        client.set("plain:celebrity", "news")
        client.set("celebrity", "news")
        print_shares(fleet, "Without hot_keys:", read_shares(fleet, client, ["plain:celebrity"] * 1000))
        wait_until(lambda: max(read_shares(fleet, client, ["celebrity"] * 1000)) < 0.5, "the hot key to spread")
        print_shares(fleet, "With hot_keys:", read_shares(fleet, client, ["celebrity"] * 1000))


def edit_table(table: Path, old: str, new: str) -> None:
    draft = table.with_suffix(".draft")
    draft.write_text(table.read_text().replace(old, new))
    draft.replace(table)


def show_near_cache(fleet: Fleet, table: Path) -> None:
    setting = "near_cache: {max_staleness: 10s}"
    print(f"\n5. A reload: the Redis route gains `{setting}` while a client stays connected.")
    with fleet.connect() as client:

        def reads_passed_on() -> int:
            before = sum(server.reads() for server in fleet.servers)
            for _ in range(1000):
                client.get("headline")
            return sum(server.reads() for server in fleet.servers) - before

        client.set("headline", "old")
        print(f"  Server reads for 1000 GETs, before: {reads_passed_on()}")
        edit_table(table, "- pool: redis\n", f"- pool: redis\n        {setting}\n")
        wait_until(lambda: reads_passed_on() < 100, "the near cache to answer")
        print(f"  Server reads for 1000 GETs, after:  {reads_passed_on()}")
        with fleet.connect() as writer:
            writer.set("headline", "new")
        print(f"  Another client sets it to new, and at once GET headline -> {client.get('headline')}")


def show_resize(fleet: Fleet, table: Path, newcomer: Server) -> None:
    print("\n6. A resize: a fourth Memcached server joins, with `resize_window: 10m`.")
    before = json.dumps(addresses_of(fleet.servers))
    fleet.servers.append(newcomer)
    edit_table(table, before, f"{json.dumps(addresses_of(fleet.servers))}\n    resize_window: 10m")
    with fleet.connect() as client:
        # Any miss would end the tour.
        wait_until(lambda: read_shares(fleet, client, USER_KEYS)[-1] > 0, "the new server to be used")
        read_shares(fleet, client, USER_KEYS)
        print(f"  {newcomer.statistics()['curr_items']} keys were copied to it as they were read, and no read missed.")
        print_shares(fleet, "Reads on each server now:", read_shares(fleet, client, USER_KEYS))


def keep_busy(fleets: list[Fleet]) -> None:
    """Light cache-aside traffic, so that the admin page has something to draw."""
    for fleet in fleets:
        # Whoever is trying things out may have stopped a server or changed the table.
        with suppress(Failure, OSError), fleet.connect() as client:
            for _ in range(20):
                key = f"user:{int(random.paretovariate(0.3))}"
                if client.get(key) is None:
                    client.set(key, "a profile")
    time.sleep(0.2)


def run_demo(lab: Lab, program: Path, exits: bool) -> None:
    redis, memcached = fleets = [start_fleet(lab, protocol) for protocol in PROTOCOLS]
    admin = lab.new_address()
    table = write_table(lab, fleets, admin)
    sluice = lab.start(program, "run", table)
    for address in (redis.listener, memcached.listener, admin):
        sluice.await_listening(address)
    print("Sluice is in front of three Redis and three Memcached servers, with a gutter server for each fleet.")

    show_sharding(fleets)
    show_failover(redis)
    show_stampede(memcached)
    show_hot_key(redis)
    show_near_cache(redis, table)
    show_resize(memcached, table, *start_servers(lab, "memcached", 1))

    print("\nTry it yourself:")
    print(f"  Redis        redis-cli -p {port_of(redis.listener)}")
    print(f"  Memcached    nc -C {LOOPBACK} {port_of(memcached.listener)}")
    print(f"  Admin page   http://{admin}/")
    print(f"  Live view    {program} top {admin}")
    print(f"  Route table  {table}")
    sluice.require_running()
    if not exits:
        print("Ctrl-C stops everything.")
    while not exits:
        keep_busy(fleets)
        sluice.require_running()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description="A tour of Sluice on servers of its own.")
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--exit", action="store_true", help="stop after the tour")
    arguments = parser.parse_args()
    interrupt_on_termination()
    try:
        with suppress(KeyboardInterrupt), open_lab() as lab:
            run_demo(lab, arguments.program.resolve(), arguments.exit)
    except (Failure, OSError) as error:
        sys.exit(f"The demo failed: {error}")


if __name__ == "__main__":
    main()
