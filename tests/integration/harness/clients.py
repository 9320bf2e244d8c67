"""Thin clients that show the bytes on the wire.

RedisClient and MemcachedClient share get, get_many, set, add, delete, incr, ttl and ping, which raise CacheError
on an error reply, so that one test covers both protocols.
"""

import select
import socket
import struct
from collections import namedtuple

from .process import open_socket


class Closed(ConnectionError):
    """The peer closed the connection before a whole reply had come."""


class CacheError(Exception):
    """An error reply."""


class Error(str):
    """A Redis error reply, without its leading minus."""


def to_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def resp(*arguments):
    """One Redis request."""
    return b"*%d\r\n" % len(arguments) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word)
                                                  for word in map(to_bytes, arguments))


def reset_socket(opened):
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    opened.close()


class Connection:
    def __init__(self, peer):
        """`peer` is an address, or a connected socket such as a TLS one."""
        self.socket = open_socket(peer) if isinstance(peer, str) else peer
        self._buffer = bytearray()
        self._transcript = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, data):
        self.socket.sendall(data)

    def close(self):
        self.socket.close()

    def reset(self):
        reset_socket(self.socket)

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def _fill(self):
        try:
            data = self.socket.recv(256 * 1024)
        except ConnectionResetError:
            data = b""
        if not data:
            raise Closed(f"closed with {bytes(self._buffer[:200])!r} unread")
        self._buffer += data

    def read_exactly(self, size):
        while len(self._buffer) < size:
            self._fill()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        if self._transcript is not None:
            self._transcript.append(data)
        return data

    def read_line(self):
        while (end := self._buffer.find(b"\r\n")) < 0:
            self._fill()
        return self.read_exactly(end + 2)

    def read_to_end(self):
        """All that arrives until the peer closes."""
        try:
            while True:
                self._fill()
        except Closed:
            return self.read_exactly(len(self._buffer))

    def read_raw(self):
        """The bytes of the next reply."""
        self._transcript = []
        self.read()
        data, self._transcript = b"".join(self._transcript), None
        return data

    def has_input(self, within=0):
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(self._buffer or poller.poll(within * 1000))


class CacheClient(Connection):
    """Each command is a request and a way to read its answer, which a pipeline uses apart."""

    def get(self, key):
        self.send(self.get_request(key))
        return self.read_value()

    def get_many(self, keys):
        self.send(self.get_many_request(keys))
        return self.read_values(keys)

    def set(self, key, value, ttl=0):
        self.send(self.set_request(key, value, ttl))
        self.read_stored()

    def delete(self, key):
        self.send(self.delete_request(key))
        return self.read_deleted()


class RedisClient(CacheClient):
    """Replies are str (status), Error, int, bytes, None, list, and in RESP3 also dict, float and bool."""

    def read(self):
        line = self.read_line()
        kind, text = chr(line[0]), line[1:-2]
        if kind == "_" or (kind in "$*" and text == b"-1"):
            return None
        if kind in "$=!":
            body = self.read_exactly(int(text) + 2)
            assert body.endswith(b"\r\n"), f"a string of the wrong length: {body[-40:]!r}"
            return Error(body[:-2].decode()) if kind == "!" else body[:-2]
        if kind in "*~>":
            return [self.read() for _ in range(int(text))]
        if kind in "%|":
            pairs = {self.read(): self.read() for _ in range(int(text))}
            return pairs if kind == "%" else self.read()
        assert kind in "+-:(,#", f"not a Redis reply: {line[:80]!r}"
        convert = {"+": str, "-": Error, ":": int, "(": int, ",": float, "#": "t".__eq__}[kind]
        return convert(text.decode(errors="replace"))

    def call(self, *arguments):
        self.send(resp(*arguments))
        return self.read()

    def pipeline(self, *commands):
        """Each command is a sequence of arguments, or one string of words."""
        self.send(b"".join(resp(*(each.split() if isinstance(each, str) else each)) for each in commands))
        return [self.read() for _ in commands]

    def stats(self, section="everything"):
        lines = self._checked("INFO", section).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def _checked(self, *arguments):
        return _raise_errors(self.call(*arguments))

    @staticmethod
    def get_request(key):
        return resp("GET", key)

    @staticmethod
    def set_request(key, value, ttl=0):
        return resp("SET", key, value, *(("EX", ttl) if ttl else ()))

    @staticmethod
    def get_many_request(keys):
        return resp("MGET", *keys)

    @staticmethod
    def delete_request(key):
        return resp("DEL", key)

    def read_value(self):
        """The answer to a get_request."""
        reply = _raise_errors(self.read())
        assert reply is None or isinstance(reply, bytes), f"not an answer to GET: {reply!r}"
        return reply

    def read_stored(self):
        """The answer to a set_request."""
        assert _raise_errors(self.read()) == "OK"

    def read_values(self, keys):
        """The answer to a get_many_request."""
        return _raise_errors(self.read())

    def read_deleted(self):
        """The answer to a delete_request."""
        return {0: False, 1: True}[_raise_errors(self.read())]

    def add(self, key, value):
        return self._checked("SET", key, value, "NX") == "OK"

    def incr(self, key):
        return self._checked("INCR", key)

    def ttl(self, key):
        """Seconds left; -1 for no expiry and None for no key."""
        left = self._checked("TTL", key)
        return None if left == -2 else left

    def ping(self):
        return self._checked("PING") == "PONG"


def _raise_errors(reply):
    if isinstance(reply, Error):
        raise CacheError(reply)
    return reply


class MemcachedClient(CacheClient):
    """The text protocol, meta commands included. A reply is its bytes."""

    def read(self):
        pieces = []
        while True:
            pieces.append(self.read_line())
            words = pieces[-1].split() or [b""]
            if words[0] in (b"VALUE", b"VA"):
                pieces.append(self.read_exactly(int(words[3 if words[0] == b"VALUE" else 1]) + 2))
            if words[0] not in (b"VALUE", b"STAT"):
                return b"".join(pieces)

    @staticmethod
    def request(line, body=None):
        return to_bytes(line) + b"\r\n" + (b"" if body is None else to_bytes(body) + b"\r\n")

    def call(self, line, body=None):
        self.send(self.request(line, body))
        return self.read()

    def stats(self):
        return dict(line.split(" ", 2)[1:] for line in self.call("stats").decode().splitlines()[:-1])

    def _read_checked(self):
        reply = self.read()
        if reply.startswith((b"ERROR", b"CLIENT_ERROR", b"SERVER_ERROR")):
            raise CacheError(reply.decode(errors="replace").strip())
        return reply

    def _checked(self, line, body=None):
        self.send(self.request(line, body))
        return self._read_checked()

    def _read_items(self):
        reply, items = self._read_checked(), []
        while reply.startswith(b"VALUE "):
            header, _, reply = reply.partition(b"\r\n")
            _, key, _, size = header.split()
            items.append((key, reply[:int(size)]))
            reply = reply[int(size) + 2:]
        if reply.startswith(b"SERVER_ERROR"):
            raise CacheError(reply.decode(errors="replace").strip())
        assert reply == b"END\r\n", f"not an answer to get: {reply[:80]!r}"
        return items

    @classmethod
    def get_request(cls, key):
        return cls.request(b"get " + to_bytes(key))

    @classmethod
    def set_request(cls, key, value, ttl=0):
        return cls.request(b"set %b 0 %d %d" % (to_bytes(key), ttl, len(to_bytes(value))), value)

    @classmethod
    def get_many_request(cls, keys):
        return cls.get_request(b" ".join(map(to_bytes, keys)))

    @classmethod
    def delete_request(cls, key):
        return cls.request(b"delete " + to_bytes(key))

    def read_value(self):
        items = self._read_items()
        assert len(items) <= 1, f"several values for one key: {items!r}"
        return items[0][1] if items else None

    def read_stored(self):
        assert self._read_checked() == b"STORED\r\n"

    def read_values(self, keys):
        keys = [to_bytes(key) for key in keys]
        found = dict(self._read_items())
        assert found.keys() <= set(keys), "values of keys that were not asked for"
        return [found.get(key) for key in keys]

    def read_deleted(self):
        return {b"DELETED\r\n": True, b"NOT_FOUND\r\n": False}[self._read_checked()]

    def get(self, key):
        return self.get_many([key])[0]

    def add(self, key, value):
        reply = self._checked(b"add %b 0 0 %d" % (to_bytes(key), len(to_bytes(value))), value)
        return {b"STORED\r\n": True, b"NOT_STORED\r\n": False}[reply]

    def incr(self, key):
        """Unlike Redis, returns None for a missing key."""
        reply = self._checked(b"incr %b 1" % to_bytes(key))
        return None if reply == b"NOT_FOUND\r\n" else int(reply)

    def ttl(self, key):
        reply = self._checked(b"mg %b t" % to_bytes(key))
        return None if reply == b"EN\r\n" else int(reply.split()[1].removeprefix(b"t"))

    def ping(self):
        return self._checked("version").startswith(b"VERSION ")


class BinaryClient(Connection):
    """Memcached's binary protocol."""

    HEADER = struct.Struct(">BBHBBHIIQ")
    OPCODES = {name: code for code, name in enumerate(
        "get set add replace delete incr decr quit flush getq noop version getk getkq append prepend stat setq addq "
        "replaceq deleteq incrq decrq quitq flushq appendq prependq verbosity touch gat gatq - sasl_list sasl_auth "
        "sasl_step gatk gatkq".split())}
    Reply = namedtuple("Reply", "opcode status opaque cas extras key value")

    @classmethod
    def request(cls, operation, key=b"", value=b"", extras=b"", cas=0, opaque=0):
        key, value = to_bytes(key), to_bytes(value)
        body = extras + key + value
        opcode = cls.OPCODES.get(operation, operation)
        return cls.HEADER.pack(0x80, opcode, len(key), len(extras), 0, 0, len(body), opaque, cas) + body

    def read(self):
        magic, opcode, key_size, extras_size, _, status, size, opaque, cas = self.HEADER.unpack(self.read_exactly(24))
        assert magic == 0x81
        body, key_end = self.read_exactly(size), extras_size + key_size
        return self.Reply(opcode, status, opaque, cas, body[:extras_size], body[extras_size:key_end], body[key_end:])

    def call(self, *arguments, **options):
        self.send(self.request(*arguments, **options))
        return self.read()


CLIENTS = {"redis": RedisClient, "memcached": MemcachedClient}
