"""Seeded streams of requests whose replies depend on neither the clock nor a server's hash seed."""

import base64
import re
import struct

from harness import BinaryClient, MemcachedClient, resp

# <s>, <h>, <l>, <t>, <z>, <x>: a key that mostly holds a string, hash, list, set, sorted set or stream; those of one
# command share a hash tag. <any>: a key with any tag. <v>: a value. <f>: a field. <n>: a small number.
REDIS_COMMANDS = """
    GET <s>; SET <s> <v>; SET <s> <n>; SET <s> <v> NX; SET <s> <v> XX GET; SET <s> <v> EXAT 4000000000; SETNX <s> <v>
    SET <s> <v> KEEPTTL; SET <s> <v> BAD; GETSET <s> <v>; GETDEL <s>; GETEX <s> PERSIST; APPEND <s> <v>; STRLEN <s>
    INCR <s>; DECRBY <s> <n>; INCRBYFLOAT <s> 0.5; GETRANGE <s> <n> <n>; SETRANGE <s> <n> <f>; SETBIT <s> <n> 1
    BITCOUNT <s>; BITOP XOR <s> <s> <s>; BITFIELD <s> INCRBY u4 0 <n>; MSETNX <s> <v> <s> <v>; RENAME <s> <s>
    COPY <h> <h> REPLACE; TYPE <any>; EXPIREAT <any> 4000000000; EXPIRETIME <any>; PERSIST <any>; EXPIRE <any> -1
    MGET <any>; MGET <any> <any> <any> <any> <any> <any>; MSET <any> <v> <any> <v> <any> <v>; MSET <any> <v> <any>
    DEL <any> <any> <any>; UNLINK <any>; EXISTS <any> <any> <any> <any>; TOUCH <any> <any>; GET; GET <s> <s>; MGET
    HSET <h> <f> <f> <f> <n>; HGET <h> <f>; HGETALL <h>; HMGET <h> <f> <f>; HDEL <h> <f>; HINCRBY <h> <f> <n>
    HKEYS <h>; HSCAN <h> 0; RPUSH <l> <v> <n>; LPUSH <l> <n>; LPOP <l>; RPOP <l> <n>; LRANGE <l> 0 -1; LINDEX <l> <n>
    LMOVE <l> <l> LEFT RIGHT; LMPOP 2 <l> <l> LEFT; LMPOP 3 <l> LEFT; LTRIM <l> 0 5; SORT <l>; SORT <t> DESC STORE <l>
    SADD <t> <n> <n>; SREM <t> <n>; SMEMBERS <t>; SMISMEMBER <t> <n> <n>; SINTERCARD 2 <t> <t>; SMOVE <t> <t> <n>
    SUNIONSTORE <t> <t> <t>; ZADD <z> <n> <f> 1.5 <f>; ZSCORE <z> <f>; ZRANGE <z> 0 -1 WITHSCORES; ZPOPMIN <z>
    ZPOPMAX <z> 2; ZMSCORE <z> <f> <f>; ZRANK <z> <f>; ZUNION 2 <z> <z> WITHSCORES; ZINTERSTORE <z> 2 <z> <z>
    ZMPOP 1 <z> MIN; XADD <x> 7-* <f> <v>; XLEN <x>; XRANGE <x> - + COUNT 3; XREAD COUNT 2 STREAMS <x> <x> 0 0
    XREAD STREAMS <x> <x> 0; XGROUP CREATE <x> group 0; XREADGROUP GROUP group me COUNT 1 STREAMS <x> >
    PFADD {p} <f>; PFCOUNT {p}; GEOADD {g} <n> <n> <f>; GEOPOS {g} <f> <f>; OBJECT ENCODING <h>; PING; PING <v>
    ECHO <v>; EVAL return{KEYS[1],ARGV[1],false,1} 1 <s> <v>; EVAL return(redis.call('GET',KEYS[1])) 1 <s>
    EVAL return(1) 0; EVAL return(1) 5 <s>
"""
REDIS_TEMPLATES = [command.split() for command in re.split(r"[;\n]", REDIS_COMMANDS) if command.strip()]
COUNTERS = [f"{number}:key" for number in range(4)]
AWKWARD_VALUES = [b"", b"\r\n", b"END\r\n", b"$-1\r\n*2\r\n", b"VALUE a 0 1\r\n", b"\0\xff", b"5", b"9" * 19, b"text"]


def random_value(chance):
    if chance.random() < 0.7:
        return chance.choice(AWKWARD_VALUES)
    return chance.randbytes(chance.choice([10, 100, 100, 1000, 20000]))


def redis_command(chance, tag, spread):
    def fill(word):
        if word == "<any>":
            return f"{{{chance.randrange(6) if spread else tag}}}{chance.choice('sssshl')}{chance.randrange(3)}"
        if word == "<v>":
            return random_value(chance)
        if word in ("<n>", "<f>"):
            return chance.randrange(-1, 6) if word == "<n>" else chance.choice("abcd")
        if re.fullmatch("<.>", word):
            return f"{{{tag}}}{word[1] if chance.random() < 0.95 else 's'}{chance.randrange(3)}"
        return f"{{{tag}}}{word[1]}" if re.fullmatch("{.}", word) else word

    name, *rest = map(fill, chance.choice(REDIS_TEMPLATES))
    return resp(chance.choice([name, name.lower()]), *rest)


def redis_request(chance, transactions_span_servers):
    tag, draw = chance.randrange(6), chance.random()
    if draw < 0.05:
        body = b"".join(redis_command(chance, tag, transactions_span_servers) for _ in range(chance.randrange(5)))
        watch = resp("WATCH", f"{{{tag}}}s0") + redis_command(chance, tag, spread=False) if draw < 0.01 else b""
        return watch + resp("MULTI") + body + resp(chance.choice(["EXEC", "EXEC", "EXEC", "DISCARD"]))
    if draw < 0.07:
        return chance.choice([resp("SELECT", chance.randrange(2)), resp("EXEC"), resp("DISCARD"), resp("UNWATCH"),
                              b"get {%d}s0\r\n" % tag, b"\r\n"])
    if draw < 0.08:
        return resp("DEL", "queue") + resp("RPUSH", "queue", tag) + resp("BLPOP", "queue", 0)
    return redis_command(chance, tag, spread=True)


def memcached_key(chance):
    return f"{chance.randrange(16)}:key"


def counter_key(chance):
    return chance.choice(COUNTERS)


def memcached_item(chance):
    """Counters are never blank and never lose a digit, or two Memcached servers would themselves disagree.

    A blank value is parsed together with what follows it in memory, and a shorter number is padded with spaces only
    when no reply still refers to the item.
    """
    key = memcached_key(chance)
    return key, chance.choice([b"55555", b"5" * 19, b"text"]) if key in COUNTERS else random_value(chance)


def text_request(chance):
    key, value = memcached_item(chance)
    keys = " ".join(memcached_key(chance) for _ in range(chance.choice([1, 1, 2, 8, 40])))
    expiry, quiet = chance.choice([0, 0, 0, 5000, 2100000000, -1]), chance.choice(["", "", " noreply"])
    store = f"{key} {chance.choice([0, 7, 2**32 - 1])} {expiry} {len(value)}"
    return MemcachedClient.request(*chance.choice([
        (f"set {store}{quiet}", value), (f"set {store}{quiet}", value), (f"cas {store} 987654321{quiet}", value),
        (f"{chance.choice(['add', 'replace', 'append', 'prepend'])} {store}{quiet}", value),
        (f"get {keys}",), (f"get {key}",), (f"gets {keys}",), (f"{chance.choice(['gat', 'gats'])} 5000 {keys}",),
        (f"{chance.choice(['incr', 'decr'])} {counter_key(chance)} {chance.choice([1, 7])}{quiet}",),
        (f"delete {key}{quiet}",), (f"touch {key} {expiry}{quiet}",), ("nosuch",),
    ]))


META_FLAGS = {
    "mg": "c f h k l s t u v v v q O17 T5000 N5000 R10",
    "ms": "c k q O17 F7 T5000 I C987654321 ME MA MP MR MS",
    "md": "k q O17 I T5000 C987654321",
    "ma": "c k q t v O17 N5000 D3 T5000 MD MI C987654321",
}


def meta_request(chance):
    if chance.random() < 0.1:
        return text_request(chance)
    command, (key, value) = chance.choice(["mg", "mg", "ms", "ms", "md", "ma"]), memcached_item(chance)
    flags = list({flag[0]: flag for flag in chance.sample(META_FLAGS[command].split(), chance.randrange(6))}.values())
    if command == "ma":
        key = counter_key(chance)
        flags += ["J55555"] * ("N5000" in flags)
    elif key in COUNTERS:
        flags = [flag for flag in flags if flag[0] not in "NIRh"]
    if chance.random() < 0.2:
        key = base64.b64encode(key.encode() if key in COUNTERS or chance.random() < 0.5 else b"\0 \r\n").decode()
        flags.insert(chance.randrange(len(flags) + 1), "b")
    if command == "ms":
        return MemcachedClient.request(" ".join([command, key, str(len(value)), *flags]), value)
    return MemcachedClient.request(" ".join([command, key, *flags]))


def binary_request(chance):
    expiry, (key, value) = chance.choice([0, 5000, 2100000000]), memcached_item(chance)
    cas = chance.choice([0] * 7 + [987654321])
    counting = struct.pack(">QQI", chance.choice([1, 7]), 55555, chance.choice([0, 5000, 2**32 - 1]))
    operations, fields = chance.choice([
        ("get getq getk getkq", {}), ("get getq getk getkq", {}), ("delete deleteq", {"cas": cas}),
        ("set setq set setq add addq replace replaceq",
         {"value": value, "extras": struct.pack(">II", chance.choice([0, 7, 2**32 - 1]), expiry), "cas": cas}),
        ("append appendq prepend prependq", {"value": value, "cas": cas}),
        ("incr incrq decr decrq", {"extras": counting}),
        ("touch gat gatq gatk gatkq", {"extras": struct.pack(">I", expiry)}),
    ])
    key = counter_key(chance) if "incr" in operations else chance.choice([key] * 9 + ["two words"])
    return BinaryClient.request(chance.choice(operations.split()), key, opaque=chance.randrange(1, 2**32), **fields)
