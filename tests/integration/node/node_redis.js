// node-redis's ordinary work against the port in the first argument.
import assert from 'node:assert/strict';
import { createClient } from 'redis';

const client = await createClient({ url: `redis://127.0.0.1:${process.argv[2]}/1` }).connect();
const keys = Array.from({ length: 30 }, (_, number) => `${number}:key`);

await Promise.all(keys.map((key) => client.set(key, key, { EX: 100 })));
assert.deepEqual(await client.mGet(keys), keys);
const scanned = [];
for await (const page of client.scanIterator()) scanned.push(...page);
assert.deepEqual(scanned.sort(), keys.toSorted());

await client.watch('count');
assert.deepEqual(await client.multi().incr('count').get('count').exec(), [1, '1']);
await client.zAdd('scores', { score: 1.5, value: 'member' });
assert.deepEqual(await client.zRangeWithScores('scores', 0, -1), [{ value: 'member', score: 1.5 }]);

const listener = await client.duplicate().connect();
let hear;
const heard = new Promise((resolve) => (hear = resolve));
await listener.pSubscribe('chan*', hear);
assert.equal(await client.publish('channel', 'text'), 1);
assert.equal(await heard, 'text');

assert.equal(await client.del(keys), keys.length);
await Promise.all([listener.close(), client.close()]);
console.log('all passed');
