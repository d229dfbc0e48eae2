import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { Gate } from './access.ts';
import { readMessage } from './messages.ts';
import { createServer } from './server.ts';

/** Serves one client, as one conversation, until its input ends and the calls that it has sent have been passed on. */
export async function serveStdio(gate: Gate): Promise<void> {
  const stopping = new AbortController();
  const { server, idle } = createServer({ ...gate, stopping: stopping.signal }, randomUUID());
  const transport: Transport = {
    start: async () => {},
    close: async () => {},
    send: (message) => new Promise((sent) => process.stdout.write(`${JSON.stringify(message)}\n`, () => sent())),
  };
  await server.connect(transport);
  for await (const line of createInterface({ input: process.stdin, terminal: false })) {
    if (line.trim() === '') continue;
    const read = readMessage(line);
    if ('answer' in read) await transport.send(read.answer);
    else transport.onmessage?.(read.message);
  }
  stopping.abort();
  await idle();
}
