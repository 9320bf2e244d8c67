"""The benchmark's figures mean something only if its load generator notices a wrong reply."""

import json
import subprocess

import pytest

from harness import SLUICE

WIRES = {"resp2": "redis", "resp3": "redis", "text": "memcached", "meta": "memcached", "binary": "memcached"}
KEYS = 200
each_wire = pytest.mark.parametrize("wire", WIRES)


def generate(server, wire, *options):
    command = [SLUICE.with_name("sluice-bench"), "load", server.address, f"--wire={wire}", "--seconds=60"]
    command += [f"--keys={KEYS}", "--popularity=sequential", "--pipeline=4", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def counts(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["counts"]


@each_wire
@pytest.mark.parametrize("width", [1, 50])
def test_hits_and_misses_are_counted_per_key(lab, wire, width):
    server = lab.server(WIRES[wire])
    assert counts(generate(server, wire, "--writes=1", "--requests=70"))["requests"] == 70

    read = counts(generate(server, wire, "--writes=0", f"--width={width}", f"--requests={KEYS // width}"))

    assert (read["hits"], read["misses"], read["read_errors"]) == (70, KEYS - 70, 0)


@each_wire
def test_a_wrong_value_ends_the_run(lab, wire):
    server = lab.server(WIRES[wire])
    counts(generate(server, wire, "--writes=1", f"--requests={KEYS}", "--value-size=101"))

    result = generate(server, wire, "--writes=0", f"--requests={KEYS}", "--value-size=100")

    assert result.returncode == 1
    assert "not the value of its key" in result.stderr


def test_error_replies_are_counted(lab):
    server = lab.server("redis", "--maxmemory", "1")

    written = counts(generate(server, "resp2", "--writes=1", "--requests=20"))

    assert (written["requests"], written["write_errors"]) == (0, 20)
