// A nixie worker on zeromq.js.  usage: node worker.js ENDPOINT QUEUE
const { setTimeout: sleep } = require("node:timers/promises");
const { Dealer } = require("zeromq");

/** Your work goes here. An exception spends one of the job's tries.
 * @param {Buffer} payload */
async function handle(payload) {
  const job = JSON.parse(payload.toString());
  console.log("working on", job.id);
  await sleep(1000 * (job.seconds ?? 0));
}

/** @param {string} endpoint @param {string} queue */
async function main(endpoint, queue) {
  const socket = new Dealer({ linger: 1000 });
  socket.connect(endpoint);
  process.once("SIGTERM", () => {
    socket.send("bye"); // a job may be on its way still, so read on until the bridge says bye too
    socket.events.on("connect:retry", () => process.exit()); // or is gone
  });
  for await (const [verb, token, , , payload] of socket) {
    if (`${verb}` === "bye") break;
    if (`${verb}` === "") await socket.send(["ready", queue]); // the bridge greets each new connection
    if (`${verb}` === "job")
      await socket.send(await handle(payload).then(() => ["done", token], (error) => ["retry", token, `${error}`]));
  }
  socket.close();
}

main(process.argv[2], process.argv[3]);
