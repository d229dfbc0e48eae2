// The one-agent example has no stand-in of its own, so one is served to it on loopback, unless BELAY_MODEL is set.
// The stand-in is no language model. It refunds the order that the ticket names, and tries a failed call once more.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

interface Message {
  role: string;
  content: string | null;
}

function replyTo(messages: Message[]): object {
  const said = (by: string): string[] => messages.flatMap(({ role, content }) => (role === by && content) || []);
  const results = said('tool');
  if (results.some((result) => result.includes('"amountCents"'))) return { content: 'Your order has been refunded.' };
  if (results.length > 1) return { content: 'I could not refund your order.' };
  const orderId = /\bA\d+/.exec(said('user').join(' '))?.[0];
  const call = { name: 'refund', arguments: JSON.stringify({ orderId }) };
  return { tool_calls: [{ id: randomUUID(), type: 'function', function: call }] };
}

if (!process.env.BELAY_MODEL) {
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      const message = replyTo((body as { messages: Message[] }).messages);
      const choices = [{ message, finish_reason: 'tool_calls' in message ? 'tool_calls' : 'stop' }];
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ choices }));
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  process.env.BELAY_MODEL = `stand-in@http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}

const { default: config } = await import('../../../examples/refund/belay.config.ts');

export default { ...config, policy: '../../../examples/refund/policy.yaml' };
