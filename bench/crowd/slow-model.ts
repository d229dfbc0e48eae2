// A stand-in for a slow provider, on loopback, so that each call in flight costs the worker a real connection.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** A run's input. Each of its model calls takes `ms`, or lasts until `letGo`. */
export interface Job {
  calls: number;
  ms: number | 'held';
}

export interface SlowModel {
  url: string;
  counts: { inFlight: number; most: number; answered: number };
  letGo(): void;
  stop(): Promise<void>;
}

export async function startSlowModel(): Promise<SlowModel> {
  const counts = { inFlight: 0, most: 0, answered: 0 };
  let letGo = (): void => {};
  const held = new Promise<void>((resolve) => (letGo = resolve));

  async function answer({ messages }: { messages: { role: string; content: string }[] }): Promise<object> {
    const { calls, ms } = JSON.parse(messages.find(({ role }) => role === 'user')?.content ?? '') as Job;
    counts.most = Math.max(counts.most, ++counts.inFlight);
    await (ms === 'held' ? held : sleep(ms));
    counts.inFlight--;
    counts.answered++;
    const page = messages.filter(({ role }) => role === 'tool').length + 1;
    const call = {
      id: `call-${page}`,
      type: 'function',
      function: { name: 'readPage', arguments: `{"page":${page}}` },
    };
    const choice =
      page < calls
        ? { finish_reason: 'tool_calls', message: { role: 'assistant', tool_calls: [call] } }
        : { finish_reason: 'stop', message: { role: 'assistant', content: 'It is about a lamp.' } };
    return { choices: [choice], usage: { prompt_tokens: 1200, completion_tokens: 20 } };
  }

  const server = createServer((request, response) => {
    json(request)
      .then((body) => answer(body as Parameters<typeof answer>[0]))
      .then(
        (reply) => response.setHeader('content-type', 'application/json').end(JSON.stringify(reply)),
        () => response.destroy(),
      );
  });
  // The server must not close a connection just as a client uses it again.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    counts,
    letGo,
    async stop() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}
