"""A small blocking client for both protocols, for setting up and looking on. Load comes from sluice-bench."""

from typing import Literal

from .lab import Failure, connect

Protocol = Literal["redis", "memcached"]
PROTOCOLS: tuple[Protocol, ...] = ("redis", "memcached")


def redis_command(*words: str) -> bytes:
    return (f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)).encode()


def read_request(protocol: Protocol, *keys: str) -> bytes:
    if protocol == "redis":
        return redis_command("GET" if len(keys) == 1 else "MGET", *keys)
    return f"get {' '.join(keys)}\r\n".encode()


def write_request(protocol: Protocol, key: str, value: str) -> bytes:
    if protocol == "redis":
        return redis_command("SET", key, value)
    return f"set {key} 0 0 {len(value)}\r\n{value}\r\n".encode()


class Client:
    """Keys and values are ASCII."""

    def __init__(self, protocol: Protocol, address: str) -> None:
        self.protocol = protocol
        self.socket = connect(address)
        self._replies = self.socket.makefile("rb")

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self.socket.close()

    def get(self, key: str) -> str | None:
        self.socket.sendall(read_request(self.protocol, key))
        if self.protocol == "redis":
            return self._redis_reply()
        header = self._line()
        if header == "END":
            return None
        value = self._body(int(header.split()[-1]))
        self._line()
        return value

    def set(self, key: str, value: str) -> None:
        self.socket.sendall(write_request(self.protocol, key, value))
        self._line()

    def call(self, *words: str) -> str | None:
        """A Redis command whose reply is not an array."""
        self.socket.sendall(redis_command(*words))
        return self._redis_reply()

    def statistics(self) -> dict[str, str]:
        if self.protocol == "redis":
            lines = (self.call("INFO", "ALL") or "").splitlines()
            return dict(line.split(":", 1) for line in lines if ":" in line)
        self.socket.sendall(b"stats\r\n")
        return dict(line.split(" ", 2)[1:] for line in iter(self._line, "END"))

    def _redis_reply(self) -> str | None:
        line = self._line()
        if line == "$-1":
            return None
        return self._body(int(line[1:])) if line.startswith("$") else line[1:]

    def _line(self) -> str:
        line = self._replies.readline().decode().rstrip()
        if not line or line.startswith("-") or "ERROR" in line:
            raise Failure(line or "the connection was closed")
        return line

    def _body(self, size: int) -> str:
        return self._replies.read(size + 2)[:size].decode()
