"""The commands that need no running proxy, and the files that describe the route table."""

import json
import os
import re

import jsonschema
import pytest
import yaml

from harness import ROOT, Endpoint, free_port, run_sluice

EXAMPLES = sorted((ROOT / "config/examples").glob("*.yaml"))
SCHEMA = json.loads((ROOT / "config/sluice.schema.json").read_text())
PASSWORDS = {**os.environ, "CLIENT_PASSWORD": "one", "REDIS_PASSWORD": "two"}


def simple_table(servers=3, routes=({"pool": "main"},), **pool):
    main = {"protocol": "redis", "servers": [f"cache-{number}:6379" for number in range(servers)], **pool}
    return {"pools": {"main": main, "other": {"protocol": "redis", "servers": ["other:6379"]}},
            "listeners": {"app": {"listen": "127.0.0.1:6380", "routes": list(routes)}}}


@pytest.fixture
def write(tmp_path):
    def written(content, name="table.yaml"):
        path = tmp_path / name
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return path
    return written


def output_of(*arguments, **options):
    result = run_sluice(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def servers_of(table_file, keys):
    lines = output_of("where", table_file, "-", input="\n".join(keys)).splitlines()
    return {key: address for key, _, address in (line.split("\t") for line in lines)}


@pytest.mark.parametrize("proxy, name", [("twemproxy", "nutcracker.yml"), ("mcrouter", "mcrouter.json")])
def test_another_proxys_file_is_pointed_to_import(proxy, name):
    file = ROOT / "tests/data/import" / name
    done = run_sluice("check", file)
    assert done.returncode == 1 and done.stderr.endswith(f"`sluice import {proxy} {file}`\n")


def test_help_and_version():
    assert re.fullmatch(r"sluice \d+\.\d+\.\d+\n", output_of("--version"))
    assert {"run", "check", "where", "diff", "import", "schema"} <= set(output_of("--help").split())


@pytest.mark.parametrize("arguments", [[], ["serve"], ["check"], ["where", "f"], ["run", "f", "--log-format", "xml"]])
def test_a_wrong_command_line_exits_2(arguments):
    result = run_sluice(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--help" in result.stderr


def test_check_puts_a_mistake_on_standard_error(write):
    path = write(simple_table(timout="1s"))
    result = run_sluice("check", path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f'{path}:8: pools.main.timout: unknown key; did you mean "timeout"?\n'


def test_check_warns_of_a_server_with_no_points(write):
    table = simple_table()
    table["pools"]["main"]["servers"][0] = {"address": "big:1", "weight": 1000}
    result = run_sluice("check", write(table))
    assert result.returncode == 0
    assert "cache-1:6379 gets no points" in result.stderr and "big:1" not in result.stderr


def test_where_takes_any_key(write):
    path = write(simple_table(1, [{"pool": "main"}, {"prefix": "o:", "pool": "other"}]))
    assert output_of("where", path, "o:1", "[a,b]", "check", "a\tb", "--", "-k").splitlines() == [
        "o:1\tother\tother:6379", *(f"{key}\tmain\tcache-0:6379" for key in ["[a,b]", "check", "a\\tb", "-k"])]
    assert output_of("where", path, "-", input="\ufeffo:1\r\n\r\no:2") == output_of("where", path, "o:1", "o:2")


def test_where_names_a_key_with_no_route(write):
    result = run_sluice("where", write(simple_table(1, [{"prefix": "a", "pool": "main"}])), "b", "a")
    assert (result.returncode, result.stdout) == (1, "a\tmain\tcache-0:6379\n")
    assert 'takes the key "b"' in result.stderr


def test_where_asks_which_listener():
    path = ROOT / "config/examples/sidecar.yaml"
    assert "--listener" in run_sluice("where", path, "key").stderr
    assert output_of("where", path, "key", "--listener", "memcached").startswith("key\tmemcached\tmemcached-")


def test_diff_gives_the_share_of_keys_that_moves(write):
    old, new = write(simple_table(3, data="cache"), "old"), write(simple_table(4, data="cache"), "new")
    keys = [f"key:{number}" for number in range(10000)]
    moved = len(servers_of(old, keys).items() - servers_of(new, keys).items()) / len(keys)
    report = output_of("diff", old, new)
    assert '+ pools.main.servers["cache-3:6379"]' in report and "refuse" not in report
    assert float(re.search(r"pool main: ([\d.]+)% of the keys move", report)[1]) / 100 == pytest.approx(moved, abs=0.02)
    assert output_of("diff", old, old) == "no changes\n"


def test_diff_tells_of_rerouted_keys_and_refused_reloads(write):
    old = write(simple_table(2), "old")
    assert output_of("diff", old, write(simple_table(2, timeout="2s"))).endswith("\nno keys move\n")
    report = output_of("diff", old, write(simple_table(1, [{"pool": "main"}, {"prefix": "o:", "pool": "other"}])))
    assert 'keys under "o:" move from pool main to pool other' in report
    assert "would refuse this reload" in report


@pytest.mark.parametrize("settings", [
    {},
    {"hash": "md5", "hash_tag": "{}"},
    {"hash": "crc32a", "hash_tag": "::"},
    {"hash": "crc32", "distribution": "modula"},
    {"distribution": "modula", "hash_tag": "{}"},
], ids=lambda settings: "-".join(settings.values()) or "defaults")
def test_import_keeps_twemproxys_placement(lab, write, settings):
    fleet = [*lab.fleet("redis", 3), lab.server("redis", unix=True)]
    names = [" a-long-name", "", " z", ""]
    twemproxy = Endpoint("redis", f"127.0.0.1:{free_port()}")
    path = write({"alpha": {"listen": twemproxy.address, "redis": True, **settings, "servers": [
        f"{server.address.removeprefix('unix:')}:{weight}{name}"
        for server, weight, name in zip(fleet, [1, 3, 2, 1], names)]}}, "nutcracker.yml")
    lab.process("nutcracker", ["nutcracker", "-c", path, "-a", "127.0.0.1", "-s", free_port()], [twemproxy.address])
    keys = [shape.format(n * 7919) for n in range(200) for shape in ("user:{}:name", "é{}ü-x", "a{{{}-tag}}b")]
    with twemproxy.connect() as client:
        client.pipeline(*(("SET", key, "value") for key in keys))

    observed = {key.decode(): server.address for server in fleet for key in server.connect().call("KEYS", "*")}
    assert len(observed) == len(keys) and len(set(observed.values())) == len(fleet)
    assert servers_of(write(output_of("import", "twemproxy", path)), keys) == observed


def test_import_warns_on_standard_error_and_in_the_table(write):
    result = run_sluice("import", "mcrouter", ROOT / "tests/data/import/mcrouter.json")
    assert "warning: KEYS WILL MOVE" in result.stderr and "# KEYS WILL MOVE" in result.stdout
    assert output_of("where", write(result.stdout), "copy:1") == "copy:1\tcopies-0\t10.0.4.1:11211\n"
    jsonschema.validate(yaml.safe_load(result.stdout), SCHEMA)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_loads_and_fits_the_schema(example):
    result = run_sluice("check", example, env=PASSWORDS)
    assert (result.returncode, result.stderr) == (0, "")
    jsonschema.validate(yaml.safe_load(example.read_text()), SCHEMA)
    assert example.name in (ROOT / "docs/configuration.md").read_text()


def test_the_schema_file_is_current():
    assert SCHEMA == json.loads(output_of("schema")), \
        "run: build/sluice schema | python3 -m json.tool --indent 1 > config/sluice.schema.json"


@pytest.mark.parametrize("mistake", [{"timout": "1s"}, {"timeout": 5}, {"hash": "sha1"}, {"vnodes": 0}, {"auth": "x"}])
def test_the_schema_refuses_what_the_loader_does(write, mistake):
    assert run_sluice("check", write(simple_table(**mistake))).returncode == 1
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(simple_table(**mistake), SCHEMA)


def key_names(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from key_names(part)


def test_the_manual_has_every_key_and_its_table_loads(write):
    manual = (ROOT / "docs/configuration.md").read_text()
    names = set(key_names(SCHEMA))
    assert "probe_every" in names
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", manual)] == []
    assert ": ok" in output_of("check", write(re.search(r"```yaml\n(.*?)```", manual, re.S)[1]))
