"""A real Redis Cluster, and real masters under real sentinels."""

import itertools
import os

from .process import Process, free_port
from .servers import Endpoint, Server
from .waiting import PATIENCE, wait_until


class Deployment:
    """Starts nodes, each with `admin`, a client. With an `authority` they speak only TLS, among themselves too."""

    def __init__(self, lab, password=None, authority=None):
        self.lab, self.password, self.authority = lab, password, authority

    def _transport(self, port):
        if not self.authority:
            return ["--port", port]
        return ["--port", 0, "--tls-port", port, "--tls-cert-file", self.authority.cert, "--tls-key-file",
                self.authority.key, "--tls-ca-cert-file", self.authority.ca, "--tls-replication", "yes",
                "--tls-cluster", "yes"]

    def reattach(self, node):
        """A sentinel closes the clients of a node that it promotes."""
        return self._attach(node, self.password)

    def _attach(self, node, password):
        node.admin = self.lab.enter_context(self.authority.connect(node, showing=self.authority) if self.authority
                                            else node.connect())
        assert not password or node.admin.call("AUTH", password) == "OK"
        return node

    def _node(self, *arguments):
        login = ["--requirepass", self.password, "--masterauth", self.password] if self.password else []
        node = Server("redis", self.lab.directory, ["--repl-diskless-sync-delay", 0, *login, *arguments])
        node.command += map(str, self._transport(node.port))
        self.lab.callback(node.close)
        return self._attach(node.start(), self.password)

    def table(self, pool=(), route=(), listener=()):
        settings = {"protocol": "redis", "timeout": f"{PATIENCE // 2}s", **self._members()}
        if self.password:
            settings["auth"] = {"password": self.password}
        if self.authority:
            settings["tls"] = self.authority.mutual
        return {"pools": {"main": {**settings, **dict(pool)}},
                "listeners": {"app": {"routes": [{"pool": "main", **dict(route)}], **dict(listener)}}}

    def proxy(self, lab, **settings):
        """Started on `table(**settings)`, and with its members learnt."""
        proxy = lab.proxy(self.table(**settings))
        wait_until(lambda: listed(proxy), "the proxy to learn the members")
        return proxy


def await_copy(primary, replica):
    """Waits until the replica has all that the primary has now."""
    wait_until(lambda: replica.admin.stats("replication").get("master_link_status") == "up", "the replica to connect")
    offset = int(primary.admin.stats("replication")["master_repl_offset"])
    wait_until(lambda: int(replica.admin.stats("replication")["slave_repl_offset"]) >= offset, "the replica's copy")


def calls(node, command):
    """How often the node has run this command."""
    counts = node.admin.stats("commandstats").get(f"cmdstat_{command}", "calls=0")
    return int(counts.split(",")[0].removeprefix("calls="))


def listed(proxy):
    """Each server's share of the keys, by address."""
    return {server["address"]: server["share"] for server in proxy.status()["servers"]}


class Cluster(Deployment):
    """`size` primaries with equal shares, then `empty` ones with no slots. No node is taken for dead for a minute."""

    def __init__(self, lab, size=3, empty=1, **options):
        super().__init__(lab, **options)
        self.nodes = []
        for index in range(size):
            node = self._cluster_node()
            node.admin.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node.admin.call("CLUSTER", "ADDSLOTSRANGE", 16384 * index // size, 16384 * (index + 1) // size - 1)
        for _ in range(empty):
            self._cluster_node()
        self._introduce()

    def _members(self):
        return {"cluster": [self.nodes[0].address]}

    def _cluster_node(self):
        bus = free_port()
        node = self._node("--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", 60000,
                          "--cluster-allow-replica-migration", "no")
        node.bus, node.id = bus, node.admin.call("CLUSTER", "MYID")
        self.nodes.append(node)
        return node

    def _introduce(self):
        for node, other in itertools.permutations(self.nodes, 2):
            if other.id not in node.admin.call("CLUSTER", "NODES"):
                node.admin.call("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus)

        def formed(node):
            known = node.admin.call("CLUSTER", "NODES")
            return b"cluster_state:ok" in node.admin.call("CLUSTER", "INFO") and all(
                other.id in known for other in self.nodes)
        wait_until(lambda: all(map(formed, self.nodes)), "the Cluster to form")

    def add_replica(self, primary):
        """Turns the last node into one."""
        node = self.nodes[-1]
        assert node.admin.call("CLUSTER", "REPLICATE", primary.id) == "OK"
        wait_until(lambda: node.admin.stats("replication").get("master_link_status") == "up", "the replica to connect")
        # A replica is listed only once it has been sent something.
        key = self.key_on(primary, "harness:")
        primary.admin.pipeline(["SET", key, 1], ["DEL", key])
        await_copy(primary, node)
        # Gossip would take seconds to spread the replica's role and offset.
        for other in self.nodes[:-1]:
            node.admin.call("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus)
        wait_until(lambda: all(str(node.id) in str(other.admin.call("CLUSTER", "SLOTS")) for other in self.nodes),
                   "every node to list the replica")
        return node

    def slot(self, key):
        return self.nodes[0].admin.call("CLUSTER", "KEYSLOT", key)

    def owner(self, key):
        slot = self.slot(key)
        port = next(nodes[0][1] for first, last, *nodes in self.nodes[0].admin.call("CLUSTER", "SLOTS")
                    if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def key_on(self, node, prefix="key:"):
        return next(key for key in (f"{prefix}{number}" for number in range(1000)) if self.owner(key) is node)

    def begin_move(self, key, target=None):
        """Opens the migration of this key's slot, by default to some other primary."""
        source = self.owner(key)
        target = target or next(node for node in self.nodes[:2] if node is not source)
        return Move(self, self.slot(key), source, target)


class Move:
    """One slot's migration, step by step."""

    def __init__(self, cluster, slot, source, target):
        self.cluster, self.slot, self.source, self.target = cluster, slot, source, target
        assert target.admin.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id) == "OK"
        assert source.admin.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id) == "OK"

    def carry(self, *keys):
        login = ["AUTH", self.cluster.password] if self.cluster.password else []
        reply = self.source.admin.call("MIGRATE", "127.0.0.1", self.target.port, "", 0, 10000, *login, "KEYS", *keys)
        assert reply in ("OK", "NOKEY"), reply

    def finish(self):
        while keys := self.source.admin.call("CLUSTER", "GETKEYSINSLOT", self.slot, 2):
            self.carry(*keys)
        for node in (self.target, self.source, *self.cluster.nodes):
            node.admin.call("CLUSTER", "SETSLOT", self.slot, "NODE", self.target.id)


class Sentinel(Process, Endpoint):
    def __init__(self, directory, lines, transport):
        port = free_port()
        Endpoint.__init__(self, "redis", f"127.0.0.1:{port}")
        file = directory / f"sentinel-{port}.conf"
        file.write_text("\n".join(lines) + "\n")
        command = [os.environ.get("SLUICE_REDIS_SERVER", "redis-server"), file, "--sentinel", "--bind", "127.0.0.1"]
        Process.__init__(self, [*command, *transport(port)], file.with_suffix(".log"), [self.address])


class Sentinels(Deployment):
    """Three sentinels. `masters` and `replicas` give each name's nodes as they were at the start.

    A sentinel takes a master for dead only after `notice_quickly`.
    """

    def __init__(self, lab, names=("a",), sentinel_password=None, **options):
        super().__init__(lab, **options)
        self.sentinel_password = sentinel_password
        self.masters = {name: self._node() for name in names}
        self.replicas = {name: self._node("--replicaof", "127.0.0.1", self.masters[name].port) for name in names}
        lines = [f"requirepass {sentinel_password}"] if sentinel_password else []
        for name, master in self.masters.items():
            await_copy(master, self.replicas[name])
            lines += [f"sentinel monitor {name} 127.0.0.1 {master.port} 2", f"sentinel failover-timeout {name} 2000"]
            lines += [f"sentinel auth-pass {name} {self.password}"] if self.password else []
        self.sentinels = [self._sentinel(lines) for _ in range(3)]
        for sentinel, name in itertools.product(self.sentinels, names):
            wait_until(lambda: self._is_ready(sentinel, name), "the sentinels to find each other and the replica")

    def _sentinel(self, lines):
        sentinel = Sentinel(self.lab.directory, lines, self._transport)
        self.lab.callback(sentinel.kill)
        self.lab.callback(sentinel.close_clients)
        self._attach(sentinel.start(), self.sentinel_password)
        sentinel.admin.call("SENTINEL", "DEBUG", "PUBLISH-PERIOD", 200, "INFO-PERIOD", 500, "ASK-PERIOD", 200)
        return sentinel

    @staticmethod
    def _is_ready(sentinel, name):
        replicas = sentinel.admin.call("SENTINEL", "REPLICAS", name)
        return len(sentinel.admin.call("SENTINEL", "SENTINELS", name)) == 2 and replicas and b"ok" in replicas[0]

    def _members(self):
        login = {"auth": {"password": self.sentinel_password}} if self.sentinel_password else {}
        return {"sentinel": {"addresses": [each.address for each in self.sentinels], "masters": list(self.masters),
                             **login}}

    def notice_quickly(self, name):
        for sentinel in self.sentinels:
            if sentinel.running:
                sentinel.admin.call("SENTINEL", "SET", name, "down-after-milliseconds", 500)

    def promote(self, name):
        """Has the first sentinel promote the replica, although the master is well."""
        wait_until(lambda: self.sentinels[0].admin.call("SENTINEL", "FAILOVER", name) == "OK", "a failover to start")
