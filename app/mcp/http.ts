// One request over Streamable HTTP. A session is only the name of a conversation, which Postgres keeps for its caller.
import { randomUUID } from 'node:crypto';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js';
import { isInitializeRequest } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { BelayError } from '../../src/errors/errors.ts';
import type { Gate } from './access.ts';
import { readMessage } from './messages.ts';
import { createServer } from './server.ts';

const SESSION = 'mcp-session-id';

export async function answerOverHttp(gate: Gate, request: Request, body: Uint8Array): Promise<Response> {
  const read = readMessage(body);
  if ('answer' in read) return Response.json(read.answer, { status: 'error' in read.answer ? 400 : 200 });
  const isFirst = isInitializeRequest(read.message);
  const session = isFirst ? randomUUID() : (request.headers.get(SESSION) ?? undefined);
  if (!z.uuid().optional().safeParse(session).success)
    throw new BelayError('not_found', 'There is no such MCP session.', { fix: 'Send "initialize" again.' });

  const transport = new WebStandardStreamableHTTPServerTransport();
  const { server } = createServer(gate, session);
  await server.connect(transport);
  // It ends the wait of a client that has gone, and not its write.
  request.signal.addEventListener('abort', () => void server.close());
  const response = await transport.handleRequest(request, { parsedBody: read.message });
  if (isFirst && session) response.headers.set(SESSION, session);
  return response;
}
