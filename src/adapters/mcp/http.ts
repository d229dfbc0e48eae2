import { extractWWWAuthenticateParams } from '@modelcontextprotocol/sdk/client/auth.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ErrorCode, type RequestId } from '@modelcontextprotocol/sdk/types.js';
import { describeError, Refused } from '../../errors/errors.ts';
import { limits } from '../../limits.ts';
import { withLongNumbersQuoted } from '../../values/exact-numbers.ts';
import { clip } from '../../values/text.ts';
import type { Tokens } from './oauth/tokens.ts';
import { defined, type HttpOptions } from './options.ts';
import { withoutSecrets } from './secrets.ts';

type Sent = { id?: RequestId; method?: string };

/** It gets no `authProvider`: with one, the SDK sends any request again after a 401 or a 403, a write included. */
export function httpTransport(
  { url, headers }: HttpOptions,
  onSecrets: (values: string[]) => void,
  tokens?: Tokens,
): StreamableHTTPClientTransport {
  const transport: StreamableHTTPClientTransport = new StreamableHTTPClientTransport(new URL(url), {
    async fetch(target, init = {}) {
      const sent = new Headers(init.headers);
      // A standing stream for notifications would keep the process alive. One that resumes a reply is let through.
      if (init.method === 'GET' && !sent.has('last-event-id')) return new Response(null, { status: 405 });
      const own = defined(typeof headers === 'function' ? await headers() : headers);
      for (const [name, value] of Object.entries(own)) sent.set(name, value);
      const { id, method } = (typeof init.body === 'string' ? JSON.parse(init.body) : {}) as Sent;
      const secrets = Object.values(own);
      async function send(): Promise<Response> {
        const token = tokens?.value;
        if (token) secrets.push(token);
        if (token) sent.set('authorization', `Bearer ${token}`);
        onSecrets(secrets);
        const answer = await fetch(target, { ...init, headers: sent, redirect: 'manual' });
        if (token && answer.status === 401) tokens?.refuse(token);
        return answer;
      }

      let response = await send();
      // A call is not repeated: its 401 may be that of a system behind the server, halfway through a write.
      if (tokens && response.status === 401 && method !== 'tools/call' && init.method !== 'DELETE') {
        await response.body?.cancel();
        await tokens.ready();
        response = await send();
      }
      if (!response.ok) throw await errorOf(response, secrets, tokens);
      if (!response.body) return response;
      const { readable, writable } = bounded();
      response.body.pipeTo(writable).catch((error: unknown) => {
        // The SDK would leave the request waiting until its time-out. If it has its answer, this is ignored.
        const failure = { code: ErrorCode.ConnectionClosed, message: `The reply broke off: ${describeError(error)}` };
        if (id !== undefined) setImmediate(() => transport.onmessage?.({ jsonrpc: '2.0', id, error: failure }));
      });
      const isStream = response.headers.get('content-type')?.includes('text/event-stream') === true;
      const mayHoldResult = method === 'tools/call' || init.method === 'GET';
      return new Response(mayHoldResult ? withExactNumbers(readable, isStream) : readable, response);
    },
  });
  return transport;
}

/** A redirect is not followed, since that would send a write twice. */
async function errorOf(response: Response, secrets: string[], tokens?: Tokens): Promise<Error> {
  const { status, headers, body } = response;
  const reader = body?.getReader();
  const start = new TextDecoder().decode((await reader?.read())?.value as Uint8Array | undefined).trim();
  await reader?.cancel();
  const { error, scope } = extractWWWAuthenticateParams(response);
  // By the specification, a server checks this before it does anything.
  if (tokens && status === 403 && error === 'insufficient_scope') {
    const lacked = scope ? `the scope "${clip(withoutSecrets(secrets, scope), 200)}"` : 'a scope';
    return new Refused(`The token lacks ${lacked}. ${tokens.toWiden()}`);
  }
  const location = headers.get('location')?.split('?')[0];
  const detail = location
    ? `a redirect to ${location}, which is not followed`
    : clip(withoutSecrets(secrets, start), 300);
  const hint = status === 401 && !tokens && headers.get('www-authenticate')?.includes('resource_metadata');
  return new Error(
    `It answered HTTP ${status}${hint ? ', and takes OAuth (the option oauth)' : ''}${detail && `: ${detail}`}`,
  );
}

/** The SDK parses the reply, and would round a long id. No string or number of JSON spans a line. */
function withExactNumbers(body: ReadableStream<Uint8Array>, isStream: boolean): ReadableStream<Uint8Array> {
  let unfinished = '';
  const exact = (line: string): string => (!isStream || line.startsWith('data:') ? withLongNumbersQuoted(line) : line);
  const byLine = new TransformStream<string, string>({
    transform(chunk, controller) {
      for (const piece of chunk.split(/(?<=[\r\n])/)) {
        unfinished += piece;
        if (!/[\r\n]/.test(piece.at(-1) ?? '')) return;
        controller.enqueue(exact(unfinished));
        unfinished = '';
      }
    },
    flush: (controller) => controller.enqueue(exact(unfinished)),
  });
  return body.pipeThrough(new TextDecoderStream()).pipeThrough(byLine).pipeThrough(new TextEncoderStream());
}

function bounded(): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > limits.mcpMessageBytes) throw new Error(`It is over the limit of ${limits.mcpMessageBytes} bytes`);
      controller.enqueue(chunk);
    },
  });
}
