"""scripts/demo runs to its end and shows what it says."""

import os
import re
import subprocess

from harness import PATIENCE, ROOT, SLUICE


def shares_after(heading, text):
    bars = re.search(rf"{heading}\n((?:    .*\n)+)", text)[1]
    return [int(share) for share in re.findall(r"(\d+)%", bars)]


def test_the_demo_shows_what_it_claims():
    done = subprocess.run([ROOT / "scripts" / "demo", "--exit"], env={**os.environ, "SLUICE": str(SLUICE)},
                          capture_output=True, text=True, timeout=6 * PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    shown = done.stdout
    for protocol in ("redis", "memcached"):
        shares = shares_after(f"Reads on each {protocol} server:", shown)
        assert len(shares) == 3 and min(shares) > 15
    assert re.findall(r"GET price +-> (a miss|\w+)", shown) == ["a miss", "new", "a miss"]
    assert int(re.search(r"Queries without coalesce: +(\d+)", shown)[1]) > 10
    assert re.search(r"Queries with coalesce: +1\n", shown)
    assert max(shares_after("Without hot_keys:", shown)) == 100
    assert max(shares_after("With hot_keys:", shown)) < 50
    before, after = map(int, re.findall(r"Server reads for 1000 GETs, \w+: +(\d+)", shown))
    assert before > 900 and after < 100 and "GET headline -> new\n" in shown
    assert 100 < int(re.search(r"(\d+) keys were copied", shown)[1]) < 400
    shares = shares_after("Reads on each server now:", shown)
    assert len(shares) == 4 and min(shares) > 10
