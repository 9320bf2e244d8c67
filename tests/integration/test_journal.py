"""The journal of keys written in an outage: its bound, its replay, and its life on disk."""

import os
import resource
import subprocess

import pytest

from harness import PATIENCE, SLUICE, CacheError, History, wait_until
from outages import GutterSetup, outcome, wait_for_recovery

pytestmark = pytest.mark.sanitize


def durable_rig(lab, protocol, **options):
    (lab.directory / "state").mkdir()
    return GutterSetup(lab, protocol, state_dir=str(lab.directory / "state"), **options)


def journal_file(lab):
    return max((file for file in (lab.directory / "state").rglob("*") if file.is_file()),
               key=lambda file: file.stat().st_size)


def overwrite_in_an_outage(rig, keys):
    rig.fill(rig.keys[:-1])
    rig.go_down()
    rig.fill(keys, "new")


def assert_nothing_old(rig, keys):
    assert b"old" not in rig.client.get_many(keys)


@pytest.mark.parametrize("server_returns_first", [False, True])
def test_it_survives_kill_9(lab, protocol, server_returns_first):
    rig = durable_rig(lab, protocol)
    written, untouched = rig.keys[:10], rig.keys[10]
    overwrite_in_an_outage(rig, written)
    rig.client.delete(written[0])
    rig.proxy.kill()
    if server_returns_first:
        rig.relay.heal()
    rig.restart_proxy()
    assert_nothing_old(rig, written)
    rig.come_back()
    assert_nothing_old(rig, written)
    assert rig.client.get(untouched) == b"old"


def test_what_was_replayed_is_not_replayed_again(lab, protocol):
    rig = durable_rig(lab, protocol)
    overwrite_in_an_outage(rig, [rig.key])
    rig.come_back()
    rig.client.set(rig.key, "after the outage")
    rig.proxy.stop()
    rig.restart_proxy()
    rig.come_back()
    assert rig.client.get(rig.key) == b"after the outage"


@pytest.mark.parametrize("tear", [lambda data: data[:-3], lambda data: data + b"\x07\0", lambda data: data + bytes(99),
                                  lambda data: data + b"\xff" * 99], ids=["cut", "stub", "zeros", "ones"])
def test_a_torn_tail_loses_neither_earlier_nor_later_keys(lab, tear):
    rig = durable_rig(lab, "redis")
    overwrite_in_an_outage(rig, rig.keys[:6])
    rig.proxy.kill()
    file = journal_file(lab)
    file.write_bytes(tear(file.read_bytes()))
    rig.restart_proxy()
    rig.go_down()
    rig.fill(rig.keys[6:10], "new")
    rig.restart_proxy()
    rig.come_back()
    assert_nothing_old(rig, rig.keys[:5] + rig.keys[6:10])


def test_a_full_disk_acknowledges_nothing_that_it_could_not_record(lab, protocol):
    # Python ignores SIGXFSZ. A child that inherits that sees a file size limit as it would a full disk: a short write.
    rig = durable_rig(lab, protocol, proxy_options={"restore_signals": False})
    keys = rig.proxy.keys_on(rig.relay, 150, prefix="k" * 200)
    rig.fill(keys)
    rig.go_down()
    resource.prlimit(rig.proxy.pid, resource.RLIMIT_FSIZE, (16 * 1024, resource.RLIM_INFINITY))
    refusals = {key: outcome(rig.client.set, key, "new") for key in keys}
    acknowledged = [key for key in keys if not refusals[key]]
    assert acknowledged and "journal" in str(refusals[keys[-1]])
    resource.prlimit(rig.proxy.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: outcome(rig.client.set, keys[-1], "new") is None, "writes once there is room")
    rig.restart_proxy()
    rig.come_back()
    assert_nothing_old(rig, [*acknowledged, keys[-1]])


def test_a_read_only_state_directory_is_refused_at_the_start(lab):
    rig = GutterSetup(lab, "redis")
    rig.proxy.stop()
    directory = lab.directory / "state"
    directory.mkdir(0o555)
    rig.proxy.rewrite({**rig.table, "state_dir": str(directory)})
    bound_by_modes = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    done = subprocess.run([*bound_by_modes, SLUICE, "run", rig.proxy.file], capture_output=True, text=True,
                          timeout=PATIENCE)
    assert done.returncode == 1 and str(directory) in done.stderr


def test_a_full_journal_refuses_new_keys_and_forgets_none(lab, protocol):
    rig = GutterSetup(lab, protocol, limits={"journal_keys": 5})
    overwrite_in_an_outage(rig, rig.keys[:5])
    for request in (lambda: rig.client.set(rig.keys[5], "new"), lambda: rig.client.delete(rig.keys[6])):
        with pytest.raises(CacheError, match="journal"):
            request()
    rig.client.set(rig.key, "newer")
    rig.come_back()
    assert_nothing_old(rig, rig.keys[:5])


def test_a_replay_that_is_cut_short_forgets_nothing(lab, protocol):
    rig = GutterSetup(lab, protocol)
    overwrite_in_an_outage(rig, rig.keys[:10])
    rig.relay.requests.clear()
    rig.relay.heal(losing=rig.keys[5].encode())
    wait_until(lambda: rig.keys[5].encode() in rig.relay.requests, "the replay to be cut")
    assert_nothing_old(rig, rig.keys[:10])
    rig.come_back()
    assert_nothing_old(rig, rig.keys[:10])


@pytest.mark.threads
def test_traffic_goes_on_during_a_long_replay(lab, protocol):
    rig = GutterSetup(lab, protocol)
    keys = [f"{number}:bulk" for number in range(10000)]

    def store(value):
        for start in range(0, len(keys), 1000):
            rig.client.send(b"".join(rig.client.set_request(key, value) for key in keys[start:start + 1000]))
            for _ in range(1000):
                rig.client.read_stored()

    store("old")
    rig.go_down()
    store("new")
    with History(rig.proxy.connect, keys=rig.keys[:-1], readers=2) as history:
        history.advance()
        rig.relay.heal()
        rig.relay.delay(0.005)
        wait_for_recovery(rig.proxy)
        rig.come_back()
        history.advance()
    assert history.counts["read_errors"] == history.counts["write_errors"] == 0
    assert_nothing_old(rig, keys)
