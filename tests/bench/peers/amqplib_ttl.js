// The bridge on amqplib with the usual wait: a failed job sits out two seconds in a queue that expires it.
const amqp = require('amqplib');
const openPool = require('./pool');

const [url, endpoint, queue, prefetch] = process.argv.slice(2);

(async () => {
  const run = await openPool(endpoint, queue);
  const channel = await (await amqp.connect(url, { noDelay: true })).createConfirmChannel();
  await channel.assertQueue(`${queue}.wait`, {
    arguments: {
      'x-queue-type': 'quorum',
      'x-message-ttl': 2000,
      'x-dead-letter-exchange': '',
      'x-dead-letter-routing-key': queue,
      'x-dead-letter-strategy': 'at-least-once',
      'x-overflow': 'reject-publish',
    },
  });
  await channel.prefetch(Number(prefetch));
  await channel.consume(queue, (message) => run(message, (done) => {
    if (done) return channel.ack(message);
    return channel.sendToQueue(`${queue}.wait`, message.content, message.properties,
      (error) => (error ? channel.nack(message) : channel.ack(message)));
  }));
})();
