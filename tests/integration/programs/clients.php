<?php

// usage: clients.php SCENARIO PORT. The ordinary work of PHP's Redis and Memcached extensions.

declare(strict_types=1);

set_error_handler(fn (int $level, string $message) => throw new ErrorException($message));

function same(mixed $expected, mixed $actual): void
{
    if ($expected !== $actual) {
        throw new Exception('expected ' . json_encode($expected) . ', got ' . json_encode($actual));
    }
}

function values(): array
{
    $keys = array_map(fn (int $number) => "$number:key", range(0, 29));
    return array_combine($keys, $keys);
}

function phpredis(int $port): void
{
    $keys = array_keys(values());
    // The second round reuses the persistent connection, which the extension checks with ECHO.
    foreach ([1, 2] as $round) {
        $client = new Redis();
        same(true, $client->pconnect('127.0.0.1', $port) && $client->select(0) && $client->mset(values()));
        same($keys, $client->mget($keys));
        same([$round, '0:key'], $client->multi()->incr('count')->get('0:key')->exec());
        same([true, 30], $client->pipeline()->setex('other', 100, 'value')->del($keys)->exec());
        unset($client);
    }
}

function memcached(int $port, bool $binary): void
{
    $client = new Memcached();
    $client->setOptions([Memcached::OPT_BINARY_PROTOCOL => $binary, Memcached::OPT_TCP_NODELAY => true]);
    $client->addServer('127.0.0.1', $port);
    same(true, $client->setMulti(values(), 100));
    same(values(), $client->getMulti(array_keys(values())));
    $token = $client->get('0:key', null, Memcached::GET_EXTENDED)['cas'];
    same([true, false], [$client->cas($token, '0:key', 1), $client->cas($token, '0:key', 2)]);
    same(5, $client->increment('0:key', 4));
    same($binary ? 7 : false, $binary ? $client->increment('new', 1, 7, 100) : $client->increment('new'));
    same([true, true, false], [$client->touch('1:key', 100), $client->delete('1:key'), $client->get('1:key')]);
    same([1, 1], [count($client->getVersion()), count($client->getStats())]);
    same([true, false], [$client->flush(), $client->get('0:key')]);
}

function sessions(string $handler, string $path): void
{
    ini_set('session.save_handler', $handler);
    ini_set('session.save_path', $path);
    ini_set('redis.session.locking_enabled', '1');
    foreach ([1, 2, 3] as $visit) {
        foreach (range(1, 5) as $user) {
            session_id("user$user");
            same(true, session_start());
            $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
            same($visit, $_SESSION['visits']);
            same(true, $visit < 3 ? session_write_close() : session_destroy());
        }
    }
}

$port = (int) $argv[2];
match ($argv[1]) {
    'phpredis' => phpredis($port),
    'redis_sessions' => sessions('redis', "tcp://127.0.0.1:$port"),
    'memcached_text' => memcached($port, false),
    'memcached_binary' => memcached($port, true),
    'memcached_sessions' => sessions('memcached', "127.0.0.1:$port"),
};
echo "all passed\n";
