// Jobs pass through BullMQ, whose keys need one hash tag, against the port in the first argument.
import assert from 'node:assert/strict';
import { Queue, QueueEvents, Worker } from 'bullmq';

const options = { connection: { host: '127.0.0.1', port: Number(process.argv[2]) }, prefix: '{jobs}' };
const queue = new Queue('double', options);
const events = new QueueEvents('double', options);
const worker = new Worker('double', async (job) => job.data.number * 2, options);
const parts = [worker, events, queue];
for (const part of parts) part.on('error', assert.ifError);
await Promise.all(parts.map((part) => part.waitUntilReady()));

const jobs = await queue.addBulk([1, 2, 3].map((number) => ({ name: 'now', data: { number } })));
jobs.push(await queue.add('later', { number: 4 }, { delay: 50 }));
assert.deepEqual(await Promise.all(jobs.map((job) => job.waitUntilFinished(events))), [2, 4, 6, 8]);
assert.equal(await queue.getCompletedCount(), 4);

for (const part of parts) await part.close();
console.log('all passed');
