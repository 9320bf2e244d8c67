"""Further ways to say get, set and delete, each with the interface of the harness's CacheClient."""

import struct

from harness import BinaryClient, CacheError, Error, MemcachedClient, RedisClient, resp


class TransactionClient(RedisClient):
    """Speaks RESP3, and stores in a transaction."""

    def __init__(self, peer):
        super().__init__(peer)
        assert self.call("HELLO", 3)[b"proto"] == 3

    def set_request(self, *arguments):
        return resp("MULTI") + super().set_request(*arguments) + resp("EXEC")

    def read_stored(self):
        replies = [self.read() for _ in range(3)]
        if isinstance(replies[2], Error):
            raise CacheError(replies[2])
        assert replies == ["OK", "QUEUED", ["OK"]], f"not the answers to a transaction: {replies}"


class MetaClient(MemcachedClient):
    def get_request(self, key):
        return self.request(f"mg {key} v t")

    @staticmethod
    def get_many_request(keys):
        return MemcachedClient.get_many_request(keys)

    def set_request(self, key, value, ttl):
        return self.request(f"ms {key} {len(value)} T{ttl}", value)

    def read_value(self):
        header, _, body = self._read_checked().partition(b"\r\n")
        assert header == b"EN" or header.startswith(b"VA "), f"not an answer to mg: {header!r}"
        return body[:-2] if body else None

    def read_stored(self):
        assert self._read_checked() == b"HD\r\n"


class PacketClient(BinaryClient):
    NOT_FOUND = 1

    def get_request(self, key):
        return self.request("get", key)

    def get_many_request(self, keys):
        quiet = (self.request("getq", key, opaque=place) for place, key in enumerate(keys))
        return b"".join(quiet) + self.request("noop")

    def set_request(self, key, value, ttl):
        return self.request("set", key, value, struct.pack(">II", 0, ttl))

    def delete_request(self, key):
        return self.request("delete", key)

    def read_value(self):
        return self._value(self.read(), "get")

    def read_values(self, keys):
        replies = []
        while (reply := self.read()).opcode != self.OPCODES["noop"]:
            replies.append(reply)
        found = {reply.opaque: self._value(reply, "getq") for reply in replies}
        return [found.get(place) for place in range(len(keys))]

    def read_stored(self):
        assert self._value(self.read(), "set") == b""

    def read_deleted(self):
        return self._value(self.read(), "delete") is not None

    def _value(self, reply, operation):
        assert reply.opcode == self.OPCODES[operation], f"not an answer to {operation}: {reply[:4]}"
        if reply.status > self.NOT_FOUND:
            raise CacheError(reply.value.decode())
        return None if reply.status else reply.value


DIALECTS = {"redis": [RedisClient, RedisClient, TransactionClient],
            "memcached": [MemcachedClient, MemcachedClient, MetaClient, PacketClient]}
