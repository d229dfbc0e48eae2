// The MCP server itself, whatever carries its messages. It offers an allow-list's tools and actions, and nothing of Belay's own.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { packageInfo } from '../../src/files/package.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import type { Gate } from './access.ts';
import { callTool } from './calls.ts';
import { listed } from './results.ts';

const { version } = packageInfo();
const PROGRESS_MS = 2 * SECOND_MS;

const INSTRUCTIONS =
  'A policy checks every call of these tools. It may deny a call, or hold it for a person to review. A call that is held ' +
  'is not lost: tell the user, and do not try to reach the same end in another way. Its answer says how to learn what came of it.';

export interface GateServer {
  server: Pick<Server, 'connect' | 'close'>;
  /** Resolves once the requests that have come so far are answered. */
  idle: () => Promise<void>;
}

/** Calls with the same `session` are one conversation. Without one, each call stands alone. */
export function createServer(gate: Gate, session: string | undefined): GateServer {
  // The SDK's other class is for tools whose zod schemas are known beforehand.
  // oxlint-disable-next-line typescript/no-deprecated
  const server = new Server({ name: 'belay', version }, { capabilities: { tools: {} }, instructions: INSTRUCTIONS });
  const conversation = session && `mcp:${session}`;
  const open = new Set<Promise<unknown>>();
  function tracked<T>(work: Promise<T>): Promise<T> {
    open.add(work);
    return work.finally(() => open.delete(work));
  }

  server.setRequestHandler(ListToolsRequestSchema, async () => {
    const { items } = await tracked(gate.connect().then(({ client }) => client.tools({ agent: gate.agent })));
    return { tools: items.map(listed) };
  });

  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal, sendNotification }) => {
    const progressToken = params._meta?.progressToken;
    let progress = 0;
    let message = 'Working';
    function report(news = message): void {
      message = news;
      if (progressToken === undefined) return;
      const notice = { progressToken, progress: ++progress, message };
      sendNotification({ method: 'notifications/progress', params: notice }).catch(() => {});
    }
    const ticker = setInterval(report, PROGRESS_MS);
    const call = { agent: gate.agent, name: params.name, input: params.arguments ?? {}, conversation };
    const leaving = AbortSignal.any([signal, ...(gate.stopping ? [gate.stopping] : [])]);
    return tracked(callTool(gate, call, { signal: leaving, report })).finally(() => clearInterval(ticker));
  });

  async function idle(): Promise<void> {
    // The SDK takes a turn of the event loop to start a handler, and another to send its answer.
    await nextTurn();
    await Promise.allSettled(open);
    await nextTurn();
  }
  return { server, idle };
}
