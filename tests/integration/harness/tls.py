"""Certificates, and servers and clients that use them."""

import ssl
import subprocess

from .clients import CLIENTS
from .process import open_socket


class Authority:
    """A CA, and one certificate from it that serves for either end."""

    def __init__(self, directory, names="DNS:localhost,IP:127.0.0.1"):
        self.ca, self.cert, self.key = (str(directory / name) for name in ("ca.pem", "cert.pem", "key.pem"))
        new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        for details in (["-subj", f"/CN={directory.name}", "-out", self.ca, "-keyout", directory / "ca.key"],
                        ["-subj", "/CN=leaf", "-out", self.cert, "-keyout", self.key, "-CA", self.ca, "-CAkey",
                         directory / "ca.key", "-addext", f"subjectAltName={names}", "-addext",
                         "basicConstraints=CA:FALSE"]):
            subprocess.run([*new, *details], check=True, capture_output=True)
        self.identity = {"cert": self.cert, "key": self.key}
        self.mutual = {"ca": self.ca, **self.identity}

    def server(self, lab, protocol):
        """It demands client certificates."""
        if protocol == "memcached":
            files = f"ssl_chain_cert={self.cert},ssl_key={self.key},ssl_ca_cert={self.ca},ssl_verify_mode=2"
            return lab.server(protocol, "-Z", "-o", files)
        server = lab.server(protocol)
        server.kill()
        server.command += ["--port", "0", "--tls-port", str(server.port), "--tls-cert-file", self.cert,
                           "--tls-key-file", self.key, "--tls-ca-cert-file", self.ca]
        return server.start()

    def context(self, showing=None, version=ssl.TLSVersion.TLSv1_3):
        context = ssl.create_default_context(cafile=self.ca)
        context.maximum_version = version
        if showing:
            context.load_cert_chain(showing.cert, showing.key)
        return context

    def connect(self, endpoint, **options):
        secured = self.context(**options).wrap_socket(open_socket(endpoint.address), server_hostname="localhost")
        return CLIENTS[endpoint.protocol](secured)
