// The peers that are written for Node, behind the interface that contender.go describes.
import { Queue, Worker } from "bullmq";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

async function bullmq(address, tuned) {
  const { hostname, port } = new URL(address);
  const connection = { host: hostname, port: Number(port) };
  const opts = tuned ? { removeOnComplete: true } : {};
  const queue = new Queue("bench", { connection });
  return {
    push: (data) => queue.add("bench", data, opts),
    pushMany: (list, delay) => queue.addBulk(list.map((data) => ({ name: "bench", data, opts: { ...opts, delay } }))),
    async work(handle) {
      const worker = new Worker("bench", async (job) => handle(job.data), { connection, concurrency: tuned ? 100 : 1 });
      return () => worker.close();
    },
    unfinished: () => queue.getJobCountByTypes("waiting", "active", "delayed", "failed"),
    async settle() {},
  };
}

async function graphile(connectionString, tuned) {
  const logger = new Logger(() => () => {});
  const worker = tuned
    ? { concurrentJobs: 24, maxPoolSize: 25, localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 }
    : {};
  const options = { connectionString, logger, preset: { worker } };
  const utils = await makeWorkerUtils(options);
  await utils.migrate();
  const query = (text) => utils.withPgClient((client) => client.query(text));
  return {
    push: (payload) => utils.addJob("bench", payload),
    pushMany: (list) => utils.addJobs(list.map((payload) => ({ identifier: "bench", payload }))),
    async work(handle) {
      const runner = await run({ ...options, noHandleSignals: true, taskList: { bench: async (payload) => handle(payload) } });
      return () => runner.stop();
    },
    unfinished: async () => Number((await query("SELECT count(*) FROM graphile_worker.jobs")).rows[0].count),
    settle: () => query("ANALYZE"),
  };
}

export const peers = { bullmq, graphile };
