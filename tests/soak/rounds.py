"""The course of a soak: rounds of calm, then faults, then a quiet point at which the proxy is measured."""

import contextlib
import itertools
import random
import time
from collections import Counter

from harness import PATIENCE, Proxy, Server
from harness.tls import Authority

from . import readings
from .fleet import OPTIONAL, Fleet
from .keys import Origin
from .traffic import Traffic

ROUND_SECONDS = 8
# Once a second the proxy lets go of spare buffers, and a second later of free pages.
SETTLING_SECONDS = 2.2
# Effects come by chance, so on a slow machine a wait also lasts for this many requests.
FAIR_TRIAL = 10_000
# Each must be counted in every round, for each protocol.
CALM_EFFECTS = [("rate_limit", "refused"), ("ttl", "rewritten"), ("shadow", "shadow_answered"),
                ("delete_again", "repeated"), ("near_cache", "hit"), ("coalesce", "lease_granted"),
                ("origin", "loaded"), ("origin", "not_found"), ("warm_up", "copied"), ("hot_keys", "read_from_copy")]
OUTAGE_EFFECTS = [("failover", "sent_to_gutter"), ("replicas", "write_missed")]
RESIZE_EFFECTS = [("resize_window", "copied")]


class Soak:
    """Any failed check raises AssertionError."""

    def __init__(self, lab, protocols=("redis", "memcached")):
        self.patience = PATIENCE
        self.events = Counter()
        self._earlier_effects = Counter()
        self._origin = Origin(lab)
        authority = Authority(lab.directory)
        self.fleets = [Fleet(lab, protocol, self._origin.url, authority.identity) for protocol in protocols]
        # Time-outs are short only while a fault is in force, so a busy machine causes no error at other times.
        self._settings = {"grown": False, "window": "1h", "timeout": f"{PATIENCE // 2}s"}
        self._tables = itertools.count()
        self._state_dir = str(lab.directory / "state")
        self.proxy = Proxy(lab.directory, self._table())
        lab.callback(self.proxy.stop)
        self.proxy.start()
        self.traffic = [Traffic(fleet, self._origin, self.proxy.listeners, authority.context())
                        for fleet in self.fleets]
        lab.callback(self._stop_traffic)

    def run(self, seconds):
        """A reload drops what the policies hold and would hide their leaks, so the last third has none."""
        started = time.monotonic()
        series = {"With reloads": [], "Without reloads": []}
        try:
            for (name, samples), play, share in zip(series.items(), (self._changing_round, self._steady_round),
                                                    (2 / 3, 1)):
                while time.monotonic() < started + share * seconds:
                    play(min(seconds, ROUND_SECONDS))
                    samples.append(self.quiet_point(min(seconds / 100, SETTLING_SECONDS)))
                    if len(samples) % 6 == 0:
                        print(f"{time.monotonic() - started:5.0f} s  {samples[-1]}", flush=True)
        except Exception:
            print(f"The proxy's log:\n{self.proxy.log()[-4000:]}")
            raise
        self._summarise(time.monotonic() - started)
        readings.judge_growth(series)

    def _changing_round(self, seconds):
        """The pool grows and shrinks within one window, since keys that move back after it find older values."""
        step = seconds / 10
        self.start_traffic()
        self.expect(CALM_EFFECTS, 2 * step)
        for fleet in self.fleets:
            # It keeps its keys from the last time that it was a member.
            fleet.newcomer.connect().call("FLUSHALL" if fleet.protocol == "redis" else "flush_all")
            fleet.newcomer.close_clients()
        self._reload(grown=True, window="1h")
        self.expect(RESIZE_EFFECTS, step)
        self._reload(without=set(random.sample(sorted(OPTIONAL), 3)), grown=random.random() < 0.5)
        self.expect([], 2 * step)
        self.proxy.reload("pools: [", result="error")

        self._declare_faults()
        patient = self._settings["timeout"]
        self._reload(timeout="300ms")
        with self._killed(Fleet.owner_and_replica):
            self.expect(OUTAGE_EFFECTS, step)
            self._reload(grown=False)
        self._await_recovery(step / 2)
        with self._paused(Fleet.any_two):
            self.expect([], max(step, 0.5))
        self._await_recovery(step / 2)
        self._reload(timeout=patient, window="100ms")
        self.expect([], step)

    def _steady_round(self, seconds):
        step = seconds / 10
        self.start_traffic()
        self.expect(CALM_EFFECTS, 4 * step)
        self._declare_faults()
        with self._killed(Fleet.owner_and_replica):
            self.expect(OUTAGE_EFFECTS, 2 * step)
        self._await_recovery(2 * step)

    def _killed(self, choose):
        return self._outage(choose, Server.kill, Server.start, "servers killed")

    def _paused(self, choose):
        return self._outage(choose, Server.pause, Server.resume, "servers paused")

    @contextlib.contextmanager
    def _outage(self, choose, begin, end, event):
        with contextlib.ExitStack() as endings:
            for server in [server for fleet in self.fleets for server in choose(fleet)]:
                begin(server)
                endings.callback(end, server)
                self.events[event] += 1
            yield

    def _await_recovery(self, seconds):
        self.wait_for_none(lambda: readings.servers_down(self.proxy), "servers stayed down", seconds)

    def _declare_faults(self, faulty=True):
        self._origin.failing = faulty
        for traffic in self.traffic:
            traffic.faulty = faulty

    def start_traffic(self):
        self._earlier_effects = readings.effects(self.proxy)
        for fleet, traffic in zip(self.fleets, self.traffic):
            traffic.keys["warm:"].start_over_from(fleet.zone_a)
            traffic.start()

    def _stop_traffic(self):
        for traffic in self.traffic:
            traffic.stop()

    def expect(self, effects, seconds=0):
        """Lets the traffic run for that long, and on until each protocol has had these effects in this round."""
        wanted = [(fleet.protocol, *effect) for fleet in self.fleets for effect in effects]

        def unmoved():
            now = readings.effects(self.proxy) if wanted else None
            return [effect for effect in wanted if now[effect] <= self._earlier_effects[effect]]

        self.wait_for_none(unmoved, "counters never moved", seconds)

    def quiet_point(self, settling=0):
        self._stop_traffic()
        self.wait_for_none(lambda: readings.unrest(self.proxy), "gauges did not return to rest", settling)
        self._declare_faults(False)
        return readings.footprint(self.proxy)

    def wait_for_none(self, outstanding, complaint, at_least=0):
        """Waits for an empty list, and fails as soon as a client has seen something wrong."""
        earliest = time.monotonic() + at_least
        goals = [(traffic, traffic.count("requests") + FAIR_TRIAL) for traffic in self.traffic]
        while True:
            for traffic in self.traffic:
                assert not traffic.violations, f"{traffic.protocol}: {traffic.violations[0]}"
            if time.monotonic() >= earliest:
                if not (left := outstanding()):
                    return
                too_soon = any(traffic.running and traffic.count("requests") < goal for traffic, goal in goals)
                assert too_soon or time.monotonic() < earliest + self.patience, f"{complaint}: {left}"
            time.sleep(0.2)

    def _table(self, without=()):
        table = {"workers": 3, "state_dir": self._state_dir, "limits": {"memory": "64MiB"},
                 "pools": {}, "listeners": {}}
        idle_prefix = f"idle:{next(self._tables)}:"
        for fleet in self.fleets:
            table["pools"].update(fleet.pools(**self._settings))
            table["listeners"].update(fleet.listeners(without, idle_prefix))
        return table

    def _reload(self, without=(), **settings):
        self._settings.update(settings)
        self.proxy.reload(self._table(without))
        self.events["reloads"] += 1

    def _summarise(self, seconds):
        print(f"{seconds:.0f} s; " + ", ".join(f"{count} {name}" for name, count in self.events.items()))
        effects = readings.effects(self.proxy)
        for traffic in self.traffic:
            requests, hits, connections, errors = map(traffic.count, ("requests", "hits", "connections", "errors"))
            print(f"{traffic.protocol}: {requests:,} requests on {connections:,} connections, {hits:,} values checked, "
                  f"{errors:,} errors during faults")
        for effect in CALM_EFFECTS + OUTAGE_EFFECTS + RESIZE_EFFECTS:
            counts = "".join(f"{effects[(fleet.protocol, *effect)]:12,}" for fleet in self.fleets)
            print(f"  {' '.join(effect):28}{counts}")
