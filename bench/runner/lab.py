"""Child processes and their files, all gone when the lab closes."""

import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

LOOPBACK = "127.0.0.1"


class Failure(Exception):
    """A run that cannot be trusted or cannot go on."""


def wait_until(holds: Callable[[], bool], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.005)


def connect(address: str, timeout: float = 10) -> socket.socket:
    if not address.startswith("unix:"):
        return socket.create_connection((LOOPBACK, int(port_of(address))), timeout)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    connection.connect(address.removeprefix("unix:"))
    return connection


def port_of(address: str) -> str:
    return address.rpartition(":")[2]


class Process:
    def __init__(self, command: Sequence[str], log: Path, converses: bool) -> None:
        self.command = command
        self.name = Path(command[0]).name
        self._log = log
        self._converses = converses
        self.start()

    def start(self) -> None:
        with self._log.open("a") as log:
            self._child = subprocess.Popen(
                self.command,
                cwd=self._log.parent,
                stdin=subprocess.PIPE if self._converses else subprocess.DEVNULL,
                stdout=subprocess.PIPE if self._converses else log,
                stderr=log,
                text=True,
                # Ctrl-C then reaches only the lab, which stops its children itself.
                start_new_session=True,
            )

    def kill(self) -> None:
        self._child.kill()
        self._child.communicate()

    def send_signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def read_line(self) -> str:
        assert self._child.stdout
        line: str = self._child.stdout.readline()
        if not line:
            raise self.failure("ended")
        return line

    def write_line(self) -> None:
        print(file=self._child.stdin, flush=True)

    def failure(self, what: str) -> Failure:
        last_lines = self._log.read_text(errors="replace").splitlines()[-5:]
        return Failure(f"{self.name} {what}: " + " | ".join(last_lines))

    def require_running(self) -> None:
        if self._child.poll() is not None:
            raise self.failure(f"ended with status {self._child.returncode}")

    def await_listening(self, address: str) -> None:
        def listens() -> bool:
            self.require_running()
            try:
                connect(address).close()
            except OSError:
                return False
            return True

        wait_until(listens, f"{self.name} to listen on {address}")

    def cpu_seconds(self) -> float:
        """User and kernel time of all threads, which the scheduler counts in nanoseconds, not ticks."""
        self.require_running()
        files = Path(f"/proc/{self._child.pid}/task").glob("*/schedstat")
        return sum(int(file.read_text().split()[0]) for file in files) / 1e9

    def resident_bytes(self, peak: bool = False) -> int:
        self.require_running()
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)" if peak else r"VmRSS:\s*(\d+)", status)[0]) * 1024

    def is_running(self) -> bool:
        return self._child.poll() is None


class Lab:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.processes: list[Process] = []
        self._names = 0
        self._reserved: list[socket.socket] = []

    def new_path(self, suffix: str) -> Path:
        self._names += 1
        return self.directory / f"{self._names}{suffix}"

    def new_address(self) -> str:
        """A port that stays ours while its server is down: bound here, but open to a listener that reuses it."""
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        self._reserved.append(holder)
        return f"{LOOPBACK}:{holder.getsockname()[1]}"

    def start(self, *command: str | Path, converses: bool = False) -> Process:
        self.processes.append(Process([str(word) for word in command], self.new_path(".log"), converses))
        return self.processes[-1]

    def run(self, *command: str | Path) -> None:
        result = subprocess.run(command, cwd=self.directory, capture_output=True, text=True, timeout=60)
        if result.returncode != 0:
            raise Failure(f"{command[0]} failed: {result.stderr or result.stdout}")

    def close(self) -> None:
        for process in reversed(self.processes):
            if process.is_running():
                process.kill()
        for holder in self._reserved:
            holder.close()
        shutil.rmtree(self.directory)


@contextmanager
def open_lab() -> Iterator[Lab]:
    lab = Lab(Path(tempfile.mkdtemp(prefix="sluice-")))
    try:
        yield lab
    finally:
        lab.close()


def interrupt_on_termination() -> None:
    """Makes every polite way to end this program raise KeyboardInterrupt, so that its labs close."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
