"""The alert rules and the dashboard, against promtool and a real Prometheus that scrapes two proxies."""

import http.client
import json
import re
import subprocess
import urllib.parse

import yaml

from harness import PATIENCE, ROOT, free_port, table, wait_until

MONITORING = ROOT / "deploy/monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())


def test_every_alert_passes_its_promtool_test_and_is_in_the_runbook():
    tests = MONITORING / "alerts_test.yaml"
    subprocess.run(["promtool", "test", "rules", tests], check=True)
    raised = {case["alertname"] for test in yaml.safe_load(tests.read_text())["tests"]
              for case in test["alert_rule_test"] if "exp_alerts" in case}
    explained = re.findall(r"^### (Sluice\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert {rule["alert"] for rule in RULES} == raised == set(explained)


class Prometheus:
    def __init__(self, lab, proxies):
        self.address = f"127.0.0.1:{free_port()}"
        settings = lab.directory / "prometheus.yaml"
        targets = [proxy.admin_address for proxy in proxies]
        settings.write_text(json.dumps({
            "global": {"scrape_interval": "500ms"},
            "scrape_configs": [{"job_name": "sluice", "static_configs": [{"targets": targets}]}]}))
        lab.process("prometheus", ["prometheus", f"--config.file={settings}", f"--web.listen-address={self.address}",
                                   f"--storage.tsdb.path={lab.directory}/tsdb"], [self.address])

    def query(self, expression):
        for variable, value in {"$__rate_interval": "1m", "$job": "sluice", "$instance": ".*", "$pool": ".*"}.items():
            expression = expression.replace(variable, value)
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        connection.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        answer = json.load(connection.getresponse())
        connection.close()
        assert answer["status"] == "success", (expression, answer)
        return [series for series in answer["data"]["result"] if series["value"][1] != "NaN"]


def test_every_query_finds_data_in_a_real_prometheus(lab):
    fleet = lab.fleet("redis")
    settings = {"pool": {"data": "cache", "health": {"failures": 1}}, "route": {"failover": {}}}
    troubled = lab.proxy(table(fleet, limits={"journal_keys": 4}, **settings))
    prometheus = Prometheus(lab, [troubled, lab.proxy(table(fleet[1:], **settings))])
    lost_keys, live_key = troubled.keys_on(fleet[0], 3), troubled.key_on(fleet[1])
    fleet[0].kill()
    client = troubled.connect()
    client.call("GET", lost_keys[0])
    wait_until(lambda: troubled.metric("sluice_server_up") == 2)
    troubled.reload("pools: [", result="error")

    def finds(expression):
        client.pipeline(*[("DEL", key) for key in lost_keys], ("SET", live_key, "text"), ("INCR", live_key),
                        *[("GET", key) for key in [live_key, *lost_keys] * 200])
        return prometheus.query(expression)

    wait_until(lambda: len(finds("rate(sluice_hits_total[1m])")) == 2, "two scrapes of each", 2 * PATIENCE, ValueError)
    for panel in DASHBOARD["panels"]:
        for target in panel.get("targets", []):
            found = wait_until(lambda: finds(target["expr"]), target["expr"])
            for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
                assert label in found[0]["metric"] or label == "route", target  # an empty prefix is no label
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert label in finds(selector)[0]["metric"]

    # These faults have been staged. For the other alerts, the comparisons become ones that filter nothing out.
    staged = {"SluiceServerDown", "SluiceJournalFilling", "SluiceReloadFailing", "SluiceRingsDisagree"}
    for rule in RULES:
        prometheus.query(rule["expr"])
        loosened = re.sub(r" offset \w+", "", re.sub(r"\s(<|>|==) ", r" \1 bool ", rule["expr"]))
        found = wait_until(lambda: finds(rule["expr"] if rule["alert"] in staged else loosened), rule["alert"])
        assert set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) <= set(found[0]["metric"])
