import { setTimeout as sleep } from 'node:timers/promises';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { ErrorCode } from '../errors/codes.ts';
import { BelayError, describeError } from '../errors/errors.ts';
import type { FileContent } from '../files/content.ts';
import { mapFileParts, type Payload } from '../files/parts.ts';
import { spellingOutNaN } from '../values/exact-numbers.ts';
import type { Identity } from './resources.ts';

export interface ClientOptions {
  /** The address of Belay's API, without `/v1`. */
  url: string;
  /** A token from `belay token create`, or a JWT from your identity provider. Without one, each request throws. */
  token: string | undefined;
  /** The time limit of each request, in milliseconds. Default: 30,000. */
  timeoutMs?: number;
  /** Sends the requests, instead of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface RequestOptions {
  /** Makes a repeat of the request get the first answer, for 24 hours. */
  idempotencyKey?: string;
}

const RECONNECT_MS = 250;

/** HTTP for the client. Every failure is a `BelayError`. */
export class Transport {
  readonly #options: Required<ClientOptions>;

  constructor({ url, token, timeoutMs = 30_000, fetch: send = (to, init) => fetch(to, init) }: ClientOptions) {
    this.#options = { url: url.replace(/\/+$/, ''), token, timeoutMs, fetch: send };
  }

  get timeoutMs(): number {
    return this.#options.timeoutMs;
  }

  get<T>(path: string, query: object = {}, signal?: AbortSignal): Promise<T> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(Object.fromEntries(given)).toString();
    return this.#json(search ? `${path}?${search}` : path, { signal });
  }

  async post<T>(path: string, body: object = {}, { idempotencyKey }: RequestOptions = {}): Promise<T> {
    const headers: Record<string, string> = idempotencyKey
      ? { 'idempotency-key': headerText('idempotencyKey', idempotencyKey) }
      : {};
    return this.#json(path, {
      method: 'POST',
      body: JSON.stringify(mapFileParts(body, inBase64), spellingOutNaN),
      headers,
    });
  }

  /** Throws unless the answer has the form of Belay's, and so finds out an address that leads to another service. */
  async identity(): Promise<Identity> {
    const me = await this.get<Identity | null>('me');
    if (typeof me?.name === 'string' && Array.isArray(me.roles) && Array.isArray(me.flows)) return me;
    throw new BelayError('unavailable', `What answers at ${this.#options.url} is not Belay.`);
  }

  async file(path: string): Promise<FileContent> {
    const response = await this.#send(path, { signal: AbortSignal.timeout(this.#options.timeoutMs) });
    const bytes = await response.arrayBuffer().catch((cause: unknown) => Promise.reject(this.#unavailable(cause)));
    return { mediaType: response.headers.get('content-type') ?? '', bytes: Buffer.from(bytes) };
  }

  delete<T>(path: string): Promise<T> {
    return this.#json(path, { method: 'DELETE' });
  }

  /**
   * The server ends each stream after a while, so this connects again. It ends when `signal` aborts.
   * Events whose id was seen before are dropped, unless `idsRecur` says that the stream reuses ids.
   */
  async *events<T>(path: string, signal?: AbortSignal, { idsRecur = false } = {}): AsyncGenerator<T> {
    const headers: Record<string, string> = {};
    try {
      for (let earlier = new Set<string>(); ; ) {
        const heard = new Set<string>();
        const { body } = await this.#send(path, { headers, signal });
        const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()) ?? [];
        for await (const { id, data } of events) {
          if (id) heard.add((headers['last-event-id'] = id));
          // A new connection may repeat the end of the one before.
          if (!id || idsRecur || !earlier.has(id)) yield JSON.parse(data) as T;
        }
        if (heard.size > 0) earlier = heard;
        await sleep(RECONNECT_MS, undefined, { signal });
      }
    } catch (error) {
      if (!signal?.aborted) throw error instanceof BelayError ? error : this.#unavailable(error);
    }
  }

  async #json<T>(path: string, init: RequestInit): Promise<T> {
    const timeout = AbortSignal.timeout(this.#options.timeoutMs);
    const response = await this.#send(path, {
      ...init,
      signal: init.signal ? AbortSignal.any([init.signal, timeout]) : timeout,
    });
    return response.json().catch((cause: unknown) => Promise.reject(this.#unavailable(cause))) as Promise<T>;
  }

  async #send(path: string, init: RequestInit): Promise<Response> {
    const { url, token, fetch } = this.#options;
    const headers = {
      authorization: `Bearer ${headerText('token', token)}`,
      'content-type': 'application/json',
      ...(init.headers as object),
    };
    const response = await fetch(`${url}/v1/${path}`, { ...init, headers }).catch((cause: unknown) =>
      Promise.reject(this.#unavailable(cause)),
    );
    if (response.ok) return response;
    const problem = await response.json().catch(() => undefined);
    const { code, detail, fix } = (problem ?? {}) as Record<string, unknown>;
    // A proxy or another service may have fields of the same names.
    if (typeof code === 'string' && typeof detail === 'string' && typeof fix === 'string')
      throw new BelayError(code as ErrorCode, detail, { fix });
    throw new BelayError('unavailable', `${url} answered ${response.status}.`);
  }

  #unavailable(cause: unknown): BelayError {
    return new BelayError('unavailable', `No answer from Belay at ${this.#options.url}: ${describeError(cause)}`, {
      cause,
    });
  }
}

function inBase64(part: object, { field, data }: Payload): object {
  const isText = typeof data === 'string' || data instanceof URL;
  return { ...part, [field]: isText ? String(data) : Buffer.from(new Uint8Array(data)).toString('base64') };
}

/** `fetch` would fail as it does when the server is down, and quote the value. */
function headerText(option: string, text: string | undefined): string {
  if (typeof text === 'string' && /^[ -~]+$/.test(text.trim())) return text.trim();
  const fix = 'Use ASCII letters, digits and punctuation, on one line.';
  throw new BelayError('invalid_usage', `The ${option} is missing, or has a character that a header cannot hold.`, {
    fix,
  });
}
