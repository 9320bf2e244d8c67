// ioredis's ordinary work against the port in the first argument.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import Redis from 'ioredis';

const client = new Redis(Number(process.argv[2]), '127.0.0.1');
client.on('error', assert.ifError);
const keys = Array.from({ length: 30 }, (_, number) => `${number}:key`);

await client.mset(Object.fromEntries(keys.map((key) => [key, key])));
assert.deepEqual(await client.mget(keys), keys);
assert.deepEqual((await client.scanStream().toArray()).flat().sort(), keys.toSorted());
const reads = keys.map((key) => ['get', key]);
for (const batch of [client.pipeline(reads), client.multi(reads)]) {
  assert.deepEqual(await batch.exec(), keys.map((key) => [null, key]));
}

await client.hset('hash', { field: 'value' });
assert.deepEqual({ ...(await client.hgetall('hash')) }, { field: 'value' });
client.defineCommand('fetch', { numberOfKeys: 1, lua: "return redis.call('GET', KEYS[1])" });
for (const key of keys) assert.equal(await client.fetch(key), key);

const other = client.duplicate();
const popped = other.blpop('list', 0);
await client.rpush('list', 'item');
assert.deepEqual(await popped, ['list', 'item']);
await other.subscribe('channel');
const message = once(other, 'message');
assert.equal(await client.publish('channel', 'text'), 1);
assert.deepEqual(await message, ['channel', 'text']);

assert.deepEqual([await other.quit(), await client.quit()], ['OK', 'OK']);
console.log('all passed');
