// Plain node:http, since fetch would unpack bodies, add headers and end a slow reply after five minutes.
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { proxyError } from './errors.ts';

export const RUN_HEADER = 'x-belay-run';

const FOR_ONE_HOP = ['connection', 'keep-alive', 'proxy-authorization', 'proxy-connection', 'te', 'trailer', 'upgrade'];
const NOT_PASSED_ON = [...FOR_ONE_HOP, 'transfer-encoding', 'host', 'expect', RUN_HEADER];

/** It does not quote the text, which may hold a key. */
export function upstreamUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash)) return url;
  throw new BelayError('invalid_usage', '--upstream must be an http or https URL, with no password and no query.', {
    fix: 'Give the base URL that your client uses now, such as http://127.0.0.1:8000/v1. The client sends the key.',
  });
}

export function passedOn(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_PASSED_ON.includes(name)));
}

/** Passes the caller's request on, with `body` in place of one that has been read. It follows no redirect. */
export function ask(url: URL, caller: IncomingMessage, signal: AbortSignal, body?: Buffer): Promise<IncomingMessage> {
  const framing = body
    ? { 'content-length': String(body.length), 'accept-encoding': 'identity' }
    : caller.headers['transfer-encoding'] && { 'transfer-encoding': 'chunked' };
  const headers = { ...passedOn(caller.headers), ...framing };
  return new Promise((resolve, reject) => {
    const send = url.protocol === 'https:' ? httpsRequest : httpRequest;
    // A connection of its own: a kept one that the upstream has just closed would be a fault that no rule asked for.
    const request = send(
      url,
      { method: caller.method, headers, signal, agent: false, timeout: limits.proxySilenceMs },
      resolve,
    );
    request.on('timeout', () =>
      request.destroy(new Error(`it was silent for ${formatDuration(limits.proxySilenceMs)}`)),
    );
    request.on('error', (error) => reject(proxyError(502, `${url.origin} gave no answer: ${describeError(error)}`)));
    if (body) request.end(body);
    else caller.pipe(request);
  });
}

/** Undefined once it is over the limit. The rest is then thrown away as it comes. */
export async function readBody(message: IncomingMessage): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of message.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > limits.proxyBodyBytes) break;
    chunks.push(chunk);
  }
  message.resume();
  return bytes > limits.proxyBodyBytes ? undefined : Buffer.concat(chunks);
}
