"""The Helm chart, the sidecar example and the Compose file. The programs that they need are on conda-forge."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from harness import PATIENCE, ROOT, free_port, run_sluice, wait_until

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/sluice"
SIDECAR = (DEPLOY / "kubernetes/sidecar.yaml").read_text()
TABLE = """
state_dir: /var/lib/sluice
admin: {listen: "[::]:9999"}
pools:
  a: {protocol: redis, servers: ["a:6379"]}
  b: {protocol: memcached, servers: ["b:11211"]}
listeners:
  first: {listen: "0.0.0.0:7000", auth: none, routes: [{pool: a}]}
  second: {listen: "0.0.0.0:7001", auth: none, routes: [{pool: b}]}
"""
EVERY_VALUE = {
    "table": TABLE, "secrets": [], "imagePullSecrets": [{"name": "registry"}], "env": [{"name": "A", "value": "b"}],
    "service": {"type": "LoadBalancer", "annotations": {"a": "b"}}, "disruptionBudget": {"maxUnavailable": "25%"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"rules": (DEPLOY / "monitoring/alerts.yaml").read_text()},
    "dashboard": (DEPLOY / "monitoring/dashboard.json").read_text(),
    "podAnnotations": {"a": "b"}, "podLabels": {"team": "cache"}, "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"a": "b"}, "tolerations": [{"operator": "Exists"}], "affinity": {"nodeAffinity": {}},
    "persistence": {"size": "2Gi", "storageClass": "fast"},
}


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)} on the PATH")


def run(*command, text=None):
    return subprocess.run(list(map(str, command)), input=text, capture_output=True, text=True, timeout=3 * PATIENCE)


def helm_template(values):
    return run("helm", "template", "edge", CHART, "--kube-version=1.30.0", "--values=-", text=json.dumps(values))


def render(values):
    done = helm_template(values)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))


def test_every_example_table_is_valid(tmp_path):
    (tmp_path / "password").write_text("secret")
    for text in [yaml.safe_load((CHART / "values.yaml").read_text())["table"],
                 next(yaml.safe_load_all(SIDECAR))["data"]["sluice.yaml"],
                 (DEPLOY / "compose/sluice/sluice.yaml").read_text()]:
        (tmp_path / "sluice.yaml").write_text(text)
        done = run_sluice("check", tmp_path / "sluice.yaml")
        assert (done.returncode, done.stderr) == (0, "")


def test_the_manifests_name_this_version():
    named = {yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"],
             *re.findall(r"image: sluice:(\S+)", SIDECAR + (DEPLOY / "compose/compose.yaml").read_text())}
    assert named == {run_sluice("--version").stdout.split()[1]}


@needs("docker-compose")
def test_compose_accepts_its_file_and_finds_what_it_mounts():
    done = run("docker-compose", "--file", DEPLOY / "compose/compose.yaml", "config", "--format=json")
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"].values()
    mounted = [each["source"] for service in services for each in service.get("volumes", []) if each["type"] == "bind"]
    assert [(ROOT / path).exists() for path in mounted] == [True] * 6
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    assert run("promtool", "check", "config", "--syntax-only", DEPLOY / "compose/prometheus.yaml").returncode == 0


@needs("helm")
def test_the_chart_follows_the_table():
    assert run("helm", "lint", "--strict", "--kube-version=1.30.0", CHART).returncode == 0
    made = {(each["kind"], each["metadata"]["name"].removeprefix("edge-sluice")): each for each in render(EVERY_VALUE)}
    pod = made["StatefulSet", ""]["spec"]["template"]
    ports = {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    service, admin, monitor = made["Service", ""], made["Service", "-admin"], made["ServiceMonitor", ""]["spec"]
    assert [ports[port["targetPort"]] for port in service["spec"]["ports"]] == [7000, 7001]
    assert [ports[port["targetPort"]] for port in admin["spec"]["ports"]] == [9999]
    for selector in (service["spec"]["selector"], admin["spec"]["selector"],
                     made["PodDisruptionBudget", ""]["spec"]["selector"]["matchLabels"]):
        assert selector.items() <= pod["metadata"]["labels"].items()
    assert [each for each in (service, admin)
            if monitor["selector"]["matchLabels"].items() <= each["metadata"]["labels"].items()] == [admin]
    assert monitor["endpoints"][0]["port"] == admin["spec"]["ports"][0]["name"]
    assert made["ConfigMap", ""]["data"] == {"sluice.yaml": TABLE}
    assert made["ConfigMap", "-dashboard"]["data"] == {"sluice.json": EVERY_VALUE["dashboard"]}
    assert made["PrometheusRule", ""]["spec"] == yaml.safe_load(EVERY_VALUE["prometheusRule"]["rules"])


@needs("helm")
def test_by_default_each_pod_keeps_its_journals_on_a_volume_of_its_own():
    made = {each["kind"]: each.get("spec") for each in render({})}
    pod, (claim,) = made["StatefulSet"]["template"]["spec"], made["StatefulSet"]["volumeClaimTemplates"]
    name = claim["metadata"]["name"]
    assert {"name": name, "mountPath": "/var/lib/sluice"} in pod["containers"][0]["volumeMounts"]
    assert name not in [volume["name"] for volume in pod["volumes"]]


@needs("helm")
@pytest.mark.parametrize("values, reason", [
    ({"table": TABLE.replace("auth: none, ", "", 1)}, "listeners.first needs `auth`"),
    ({"table": TABLE.replace("0.0.0.0:7001", "127.0.0.1:7001")}, "listeners.second.listen must be 0.0.0.0:PORT"),
    ({"table": TABLE.replace("admin:", "x-admin:")}, "admin.listen must be 0.0.0.0:PORT"),
    ({"table": TABLE.replace("state_dir:", "x-state_dir:")}, "add `state_dir: /var/lib/sluice`"),
    ({"replicaCount": 2}, "replicaCount"),
])
def test_the_chart_refuses_what_could_never_serve(values, reason):
    done = helm_template(values)
    assert done.returncode != 0
    assert reason in done.stderr


@pytest.fixture
def kubectl(lab):
    """Talks to an API server of its own, whose default namespace wants the restricted Pod Security Standard."""
    store, peer, api = (f"127.0.0.1:{free_port()}" for _ in range(3))
    lab.process("etcd", ["etcd", "--unsafe-no-fsync", f"--listen-client-urls=http://{store}",
                         f"--advertise-client-urls=http://{store}", f"--listen-peer-urls=http://{peer}",
                         f"--initial-advertise-peer-urls=http://{peer}", f"--initial-cluster=default=http://{peer}"],
                [store])
    (lab.directory / "key").write_text(run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout").stdout)
    (lab.directory / "tokens").write_text("test,admin,admin,system:masters\n")
    lab.process("kube-apiserver", [
        "kube-apiserver", f"--etcd-servers=http://{store}", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
        f"--secure-port={api.partition(':')[2]}", "--cert-dir=.", "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount", "--token-auth-file=tokens", "--service-account-key-file=key",
        "--service-account-signing-key-file=key", "--service-account-issuer=test",
        "--service-cluster-ip-range=10.0.0.0/24"], [api])

    def call(*arguments, text=None):
        return run("kubectl", "--kubeconfig=/dev/null", f"--server=https://{api}", "--token=test",
                   f"--certificate-authority={lab.directory}/apiserver.crt", f"--cache-dir={lab.directory}/cache",
                   "--warnings-as-errors", *arguments, text=text)

    wait_until(lambda: call("get", "--raw=/readyz").returncode == 0, "the API server", 3 * PATIENCE)
    wait_until(lambda: call("label", "namespace/default", "pod-security.kubernetes.io/warn=restricted").returncode == 0)
    return call


@needs("helm", "etcd", "kube-apiserver", "kubectl")
def test_a_real_api_server_accepts_the_manifests(kubectl):
    def create(text):
        return kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", text=text)

    for objects in (render({}), render(EVERY_VALUE), render({"persistence": {"enabled": False}}),
                    yaml.safe_load_all(SIDECAR)):
        # The Prometheus Operator's kinds are unknown to a bare API server.
        done = create(yaml.safe_dump_all(each for each in objects if "coreos" not in each["apiVersion"]))
        assert (done.returncode, done.stderr) == (0, "")
    assert "unknown field" in create(SIDECAR.replace("livenessProbe", "lifenessProbe")).stderr
    assert "PodSecurity" in create(SIDECAR.replace("runAsNonRoot: true", "runAsNonRoot: false")).stderr
