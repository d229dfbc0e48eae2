import { SHOWN_TO_HEADER } from '../../../src/api/shown-to.ts';
import { SECOND_MS } from '../../../src/time/duration.ts';
import { Store } from './store.ts';

const TIMEOUT_MS = 30 * SECOND_MS;

/** What the latest request found. */
export const connection = new Store<'online' | 'offline' | 'signed-out'>('online');

/** Whom this page is shown to, once that is known. It never changes. */
export const viewer = new Store<string | undefined>(undefined);

export class Problem extends Error {
  /** The server's, or `unavailable` if it did not answer. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function asProblem(error: unknown): Problem {
  return error instanceof Problem ? error : new Problem('internal_error', String(error));
}

export type Query = Record<string, string | undefined>;

/** Leaves out what is empty. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

/** A resource has the same path in the console and under /v1. */
export function pathOf(collection: 'reviews' | 'runs' | 'actions' | 'drills', id: string): string {
  return `/${collection}/${encodeURIComponent(id)}`;
}

export function get<T>(path: string): Promise<T> {
  return request(path, {});
}

export function post<T>(path: string, body: object = {}, idempotencyKey?: string): Promise<T> {
  const headers = { 'content-type': 'application/json', ...(idempotencyKey && { 'idempotency-key': idempotencyKey }) };
  return request(path, { method: 'POST', body: JSON.stringify(body), headers });
}

export function remove<T>(path: string): Promise<T> {
  return request(path, { method: 'DELETE' });
}

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP. */
export function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

async function request<T>(path: string, init: RequestInit): Promise<T> {
  const headers = new Headers(init.headers);
  if (viewer.value && path !== '/me') headers.set(SHOWN_TO_HEADER, viewer.value);
  const response = await fetch(`/v1${path}`, { ...init, headers, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    () => {},
  );
  const body = await response?.json().catch(() => {});
  // A proxy's error page is no answer from Belay either.
  if (!response || !body || response.status > 500) {
    connection.set('offline');
    throw new Problem('unavailable', 'Belay did not answer.');
  }
  connection.set(response.status === 401 ? 'signed-out' : 'online');
  if (!response.ok) throw new Problem(body.code, body.detail);
  return body;
}
