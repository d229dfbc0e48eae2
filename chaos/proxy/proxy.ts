// A proxy that injects faults into calls of a model. It holds no key, and logs no request's headers, query or body.

import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import type { Matches } from '../../src/api/drills.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { parseJson } from '../../src/values/json.ts';
import type { Firing } from '../inject/injection.ts';
import { MatchStore } from '../inject/memory-host.ts';
import { type FaultRule, usableRules } from '../rules/rule.ts';
import type { Api } from './api.ts';
import { chatApi } from './apis/chat.ts';
import { messagesApi } from './apis/messages.ts';
import { responsesApi } from './apis/responses.ts';
import { answerError, JSON_TYPE, proxyError } from './errors.ts';
import { begin, exchangeWithFaults, type Faults } from './exchange.ts';
import { ask, readBody, upstreamUrl } from './upstream.ts';

interface ProxyOptions {
  upstream: string;
  rules: readonly FaultRule[];
  host: string;
  port: number;
  seed: number;
  onFiring(this: void, firing: Firing): void;
  /** Is told of what the proxy could not inject into, once for each message. */
  onWarning(this: void, message: string): void;
}

export interface ProxyCounts {
  /** The calls of each API, and the requests that were passed through with no rule tried. */
  requests: Record<Api['name'] | 'other', number>;
  /** Those others, by method and path. */
  passed_through: Record<string, number>;
  rules: Matches;
}

export interface ChaosProxy {
  /** What clients take as their base URL. */
  url: string;
  /** Rules for targets that a proxy does not see. */
  unused: string[];
  counts(): ProxyCounts;
  stop(this: void): Promise<void>;
}

const COUNTS_PATH = '/_belay/counts';
const PASSED_HEADER = 'x-belay-passed-through';
/** Paths may hold ids, so there is no end to them. */
const PATHS_NAMED = 100;
const OTHER_PATH = 'Faults act on a POST to /chat/completions, /responses or /messages.';
const UNREADABLE = 'Its body is compressed, or is no request of that API.';

export async function startProxy(options: ProxyOptions): Promise<ChaosProxy> {
  const { host, port, seed, onFiring, onWarning } = options;
  const upstream = upstreamUrl(options.upstream);
  const base = upstream.pathname.replace(/\/+$/, '');
  const { usable: rules, unused } = usableRules(
    options.rules,
    ({ target, fault }) => target.startsWith('llm_') && !fault.kills,
    'A proxy takes the targets llm_request and llm_output.',
  );
  const apis = [chatApi, responsesApi(), messagesApi];
  const warned = new Set<string>();
  function warn(message: string): void {
    if (warned.has(message) || warned.size >= 2 * PATHS_NAMED) return;
    warned.add(message);
    onWarning(message);
  }
  const faults: Faults = { rules, store: new MatchStore(rules, { seed }), onFiring, warn };
  const requests = { chat: 0, responses: 0, messages: 0, other: 0 };
  const passed = new Map<string, number>();
  const counts = (): ProxyCounts => ({
    requests: { ...requests },
    passed_through: Object.fromEntries(passed),
    rules: faults.store.counts(),
  });

  /** A test whose calls all went past the rules would pass, and show nothing. */
  function notePassed(request: string, response: ServerResponse, reason: string): void {
    const name = passed.has(request) || passed.size < PATHS_NAMED ? request : 'Any other path';
    passed.set(name, (passed.get(name) ?? 0) + 1);
    response.setHeader(PASSED_HEADER, reason);
    warn(`${name} is passed through with no rule tried. ${reason}`);
  }

  async function handle(caller: IncomingMessage, response: ServerResponse, api: Api | undefined): Promise<void> {
    if (caller.url === COUNTS_PATH) return void response.writeHead(200, JSON_TYPE).end(JSON.stringify(counts()));
    // Joined as text, so that no request can name another host.
    const url = caller.url?.startsWith('/') ? new URL(upstream.origin + caller.url) : undefined;
    if (!url || !`${url.pathname}/`.startsWith(`${base}/`))
      throw proxyError(404, `Only paths under ${base}/ are passed on. End the client's base URL with that.`);
    const gone = new AbortController();
    response.on('close', () => gone.abort());

    const bytes = api && (await bodyOf(caller));
    const call = bytes && api.readRequest(parseJson(bytes.toString()));
    requests[call ? api.name : 'other']++;
    if (call?.warning) warn(call.warning);
    if (call) return exchangeWithFaults({ api, call, bytes, url, caller, response, signal: gone.signal }, faults);
    notePassed(`${caller.method} ${url.pathname}`, response, api ? UNREADABLE : OTHER_PATH);
    const from = await ask(url, caller, gone.signal, bytes);
    await pipeline(from, begin(response, from));
  }

  const server = createServer((caller, response) => {
    const [path = ''] = caller.url?.split('?') ?? [];
    const api = caller.method === 'POST' ? apis.find((one) => one.path.test(path)) : undefined;
    handle(caller, response, api).catch((error: unknown) => answerError(response, error, api ?? chatApi));
  });
  server.maxConnections = limits.proxyConnections;
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    throw new BelayError('invalid_usage', `The proxy cannot listen: ${describeError(cause)}`, {
      fix: 'Pass another --port.',
    });
  });
  const bound = server.address() as AddressInfo;
  return {
    ...{ unused, counts },
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}${base}`,
    async stop() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}

async function bodyOf(caller: IncomingMessage): Promise<Buffer> {
  const body = await readBody(caller);
  if (!body) throw proxyError(413, `The request is over the limit of ${limits.proxyBodyBytes} bytes.`);
  return body;
}
