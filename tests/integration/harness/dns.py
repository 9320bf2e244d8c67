"""dnsmasq, as the only nameserver for names under .test."""

import getpass

from .process import free_port


class Nameserver:
    def __init__(self, lab, host="127.0.0.1", port=None):
        self.lab, self.host, self.port = lab, host, port or free_port()
        self.address = f"{self.host}:{self.port}"
        self.process = None

    def serve(self, *records):
        if self.process:
            self.process.kill()
        self.process = self.lab.process(f"dnsmasq-{self.port}", [
            "dnsmasq", "-k", "-C", "/dev/null", "--no-resolv", "--no-hosts", "--bind-interfaces", "--pid-file=",
            f"--user={getpass.getuser()}", f"--listen-address={self.host}", f"--port={self.port}", "--local=/test/",
            *records], [self.address])
        return self
