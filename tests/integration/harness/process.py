"""Child processes, and loopback ports for them."""

import random
import signal
import socket
import subprocess
from pathlib import Path

from .waiting import PATIENCE, wait_until

_claims = []


def free_port():
    """A port that stays this test's own even while nothing listens on it.

    It lies below the range that the kernel hands out, and an abstract socket claims it against parallel tests.
    """
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0sluice-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port


def release_ports():
    while _claims:
        _claims.pop().close()


def open_socket(address):
    """Connects to "host:port", "[::1]:port" or "unix:/path"."""
    if address.startswith("unix:"):
        opened = socket.socket(socket.AF_UNIX)
        try:
            opened.connect(address.removeprefix("unix:"))
        except OSError:
            opened.close()
            raise
    else:
        host, _, port = address.rpartition(":")
        opened = socket.create_connection((host.strip("[]"), int(port)), PATIENCE)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    opened.settimeout(PATIENCE)
    return opened


class Process:
    """A program whose output goes to `log_file`, and that is ready once it listens on all of `addresses`."""

    def __init__(self, command, log_file, addresses=(), **popen_options):
        self.command = [str(word) for word in command]
        self.log_file = log_file
        self.addresses = addresses
        self.popen_options = popen_options
        self.child = None

    def start(self):
        with open(self.log_file, "ab") as log:
            self.child = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                          cwd=self.log_file.parent, **self.popen_options)
        wait_until(self._is_listening, f"{self.command[0]} to listen", ignoring=OSError)
        return self

    def _is_listening(self):
        assert self.running, f"{self.command[0]} exited with {self.child.returncode}:\n{self.log()}"
        for address in self.addresses:
            open_socket(address).close()
        return True

    @property
    def pid(self):
        return self.child.pid

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    def log(self):
        return self.log_file.read_text(errors="replace")

    def signal(self, number):
        self.child.send_signal(number)

    def kill(self):
        if self.running:
            self.child.kill()
            self.child.wait()

    def restart(self):
        self.kill()
        return self.start()

    def pause(self):
        """SIGSTOP: the kernel still accepts connections and bytes, and nothing answers."""
        self.signal(signal.SIGSTOP)
        threads = Path(f"/proc/{self.pid}/task")
        wait_until(lambda: all(_stat(thread)[0] == "T" for thread in threads.iterdir()), "the process to stop",
                   ignoring=OSError)

    def resume(self):
        self.signal(signal.SIGCONT)

    def memory(self, field="VmRSS"):
        """Resident bytes; VmHWM gives their peak."""
        return int(Path(f"/proc/{self.pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024

    def descriptors(self):
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def cpu_ticks(self):
        """Processor time used, in hundredths of a second."""
        return sum(map(int, _stat(Path(f"/proc/{self.pid}"))[11:13]))


def _stat(directory):
    return (directory / "stat").read_text().rpartition(")")[2].split()
