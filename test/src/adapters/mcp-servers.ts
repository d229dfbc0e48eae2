// MCP servers on loopback: the reference one, and a stand-in bank that misbehaves when told to.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer as createEverything } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { onTestFinished } from 'vitest';
import { packageFile } from '../../../src/files/package.ts';

export const reference = (name: string, ...args: string[]) => ({
  name,
  command: process.execPath,
  args: [packageFile(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

async function listen(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, stop };
}

/** The reference server's own command listens on every interface, so it is mounted here. */
export async function everythingOverHttp() {
  const sessions = new Map();
  const { url } = await listen(async (request, response) => {
    const id = request.headers['mcp-session-id'];
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const { server, cleanup } = createEverything();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (made) => void sessions.set(made, transport),
      onsessionclosed: (closed) => void (sessions.delete(closed), cleanup(closed)),
    });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  return { url, sessions };
}

export const text = (words: string, more = {}) => ({ result: { content: [{ type: 'text', text: words }], ...more } });

/** `answer` returns the JSON-RPC reply to a call, or nothing if it has dealt with the response itself. */
export async function bank() {
  const properties = { amount: { type: 'number', minimum: 1 }, requestId: { type: 'string' } };
  const state = {
    tools: [
      { name: 'pay', description: 'Pay', inputSchema: { type: 'object', properties, required: ['amount'] } },
      { name: 'bank.balance', description: 'The balance', inputSchema: { type: 'object', properties: {} } },
    ],
    /** Every call that arrived. */
    calls: [],
    requests: 0,
    token: undefined,
    /** So many of the next requests get a 503. */
    outage: 0,
    answer: (_call, _response) => text('ok'),
  };
  const server = await listen(async (request, response) => {
    state.requests++;
    const { authorization } = request.headers;
    if (state.outage-- > 0) return response.writeHead(503).end();
    if (state.token && authorization !== state.token)
      return response.writeHead(401).end(`Bad ${authorization?.slice(7)}`);
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const reply = {
      initialize: () => ({ result: { ...params, serverInfo: { name: 'stand-in', version: '1' } } }),
      'tools/list': () => {
        const at = Number(params.cursor ?? 0);
        return { result: { tools: [state.tools[at]], nextCursor: state.tools[at + 1] && String(at + 1) } };
      },
      'tools/call': () => (state.calls.push(params), state.answer(params, response, id)),
    }[method]();
    if (!reply) return undefined;
    return response.setHeader('content-type', 'application/json').end(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
  });
  return Object.assign(state, server);
}

/** A stand-in over stdio that prints a banner, outlives its input, and logs its process id and each call to $LOG. */
export const STUBBORN = `
  const note = (line) => require('node:fs').appendFileSync(process.env.LOG, line + '\\n');
  note(process.pid);
  console.log('Welcome');
  if (process.env.LINGER) setTimeout(() => {}, 120000);
  require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method, params } = JSON.parse(line);
    const reply = (result) => console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
    if (method === 'initialize') reply({ ...params, serverInfo: { name: 'stand-in', version: '1' } });
    if (method === 'tools/list') reply({ tools: [{ name: 'work', inputSchema: { type: 'object' } }] });
    if (method !== 'tools/call') return;
    note('call');
    if (params.arguments.die) process.exit(3);
    if (params.arguments.result) return console.log('{"jsonrpc":"2.0","id":' + id + ',"result":' + params.arguments.result + '}');
    reply({ content: [{ type: 'text', text: '€'.repeat(params.arguments.signs) || 'done' }] });
  });
`;
