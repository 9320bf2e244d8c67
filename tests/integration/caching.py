"""What the tests of the caching policies share."""

import time

from harness import table, wait_until

# Longer than any test, so that whatever happens sooner was not caused by time passing.
FOR_EVER = "10m"


def cache_table(servers, pool=(), **policies):
    return table(servers, pool={"data": "cache", **dict(pool)}, route=policies)


def with_plain_listener(route_table):
    """Adds the listener "plain", which reaches the same pool with no caching policy of its own."""
    (route,) = route_table["listeners"]["app"]["routes"]
    route_table["listeners"]["plain"] = {"routes": [{key: route[key] for key in ("pool", "failover") if key in route}]}
    return route_table


def effects(proxy, policy, effect):
    return proxy.metric("sluice_policy_effects_total", policy=policy, effect=effect)


def repeat_until_effect(proxy, policy, effect, action, count=1):
    """Repeats the action until one round of it has the effect `count` times."""
    def has_effect():
        before = effects(proxy, policy, effect)
        action()
        return effects(proxy, policy, effect) >= before + count

    wait_until(has_effect, f"{policy} to count {effect}")


def make_near(proxy, read):
    """Repeats one read until the near cache answers it."""
    repeat_until_effect(proxy, "near_cache", "hit", lambda: [read() for _ in range(3)])


def make_spread(proxy, read, copies=3):
    """Repeats one read until every copy answers it."""
    repeat_until_effect(proxy, "hot_keys", "read_from_copy", lambda: [read() for _ in range(4 * copies)],
                        count=4 * (copies - 1))


def assert_gone_within(seconds, read, old):
    """No read that starts later than `seconds` from now returns `old`. A slow machine cannot fail this."""
    deadline = time.monotonic() + seconds

    def gone():
        late = time.monotonic() > deadline
        seen = [read() for _ in range(6)]
        assert not (late and old in seen), f"{old!r} was still read after {seconds} s"
        return old not in seen

    wait_until(gone, f"{old!r} to go")
