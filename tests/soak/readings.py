"""What the soak reads from the proxy, and how it tells a flat series from a growing one."""

from collections import Counter
from statistics import median

KIB = 1024
# How far each figure may rise from the second third of a series to the last. Resident memory follows the
# largest burst so far, because the allocator keeps freed pages for the next.
SLACK = {"resident KiB": 3072, "buffer KiB": 1024, "server connections": 8, "other descriptors": 2}
FEWEST_SAMPLES = 9
AT_REST = {"sluice_client_connections": 0, "sluice_server_queued_requests": 0, "sluice_journal_keys": 0,
           "sluice_journal_orphaned_keys": 0, "sluice_server_up": 1}


def effects(proxy):
    """By protocol, policy and effect."""
    counts = Counter()
    for _, labels, value in proxy.metrics("sluice_policy_effects_total"):
        counts[labels["listener"].partition("-")[0], labels["policy"], labels["effect"]] += int(value)
    return counts


def servers_down(proxy):
    return {labels["server"] for _, labels, value in proxy.metrics("sluice_server_up") if not value}


def unrest(proxy):
    """The gauges that are not where an idle and healthy proxy has them."""
    return [(name, labels, value) for name, labels, value in proxy.metrics("|".join(AT_REST)) if value != AT_REST[name]]


def footprint(proxy):
    """Connections to servers open on demand, so their number wavers; that of the other descriptors does not."""
    connections = int(proxy.metric("sluice_server_connections"))
    return {"resident KiB": proxy.memory() // KIB, "buffer KiB": int(proxy.metric("sluice_buffer_bytes")) // KIB,
            "server connections": connections, "other descriptors": proxy.descriptors() - connections}


def trends(samples):
    """For each figure, its medians in the second and the last third of the samples. The first third is warm-up."""
    third = len(samples) // 3
    parts = samples[-2 * third:-third], samples[-third:]
    return {name: [round(median(sample[name] for sample in part)) for part in parts] for name in SLACK}


def judge_growth(series):
    """Prints the trends of each named series of footprints, and fails if any rises."""
    growing = []
    for name, samples in series.items():
        if len(samples) < FEWEST_SAMPLES:
            print(f"{name}: too few rounds to judge memory and descriptors")
            continue
        print(f"{name}, {len(samples)} rounds:")
        for figure, (before, after) in trends(samples).items():
            print(f"  {figure:20}{before:8,} then{after:8,}")
            if after - before > SLACK[figure]:
                growing.append(f"{name.lower()}, {figure} grew from {before:,} to {after:,}")
    assert not growing, "; ".join(growing)
