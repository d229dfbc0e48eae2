// Turns what a fault or the proxy throws into a provider's error.

import type { ServerResponse } from 'node:http';
import { z } from 'zod';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { parseJson } from '../../src/values/json.ts';
import { providerError } from '../faults/request.ts';
import type { Api, Failure } from './api.ts';
import { newId } from './blocks.ts';

export const JSON_TYPE = { 'content-type': 'application/json' };
export const PROXY_ERROR = 'belay_proxy_error';
export const OVERFLOW = 'context_length_exceeded';

/** Faults throw what a provider package would. */
type Thrown = Partial<{ statusCode: number; responseHeaders: object; responseBody: string }>;

/** The body that `providerError` makes. */
const builtInBody = z
  .object({ error: z.strictObject({ message: z.string(), code: z.string(), type: z.string() }) })
  .refine(({ error }) => error.type === error.code);

/** A failure of the proxy itself, which its code keeps apart from an injected one. */
export function proxyError(status: number, message: string): Error {
  return providerError(status, { message: `Belay's chaos proxy: ${message}`, code: PROXY_ERROR });
}

/** `ownBody` is one that a user's fault has written. */
export function failureOf(error: unknown): Failure & { headers?: object; ownBody?: string } {
  const message = describeError(error);
  if (error instanceof BelayError && error.code === 'call_timeout') return { status: 504, message, code: 'timeout' };
  const { statusCode: status, responseHeaders: headers, responseBody } = (error ?? {}) as Thrown;
  if (!status) return failureOf(proxyError(500, message));
  const { data } = builtInBody.safeParse(parseJson(responseBody ?? ''));
  if (data) return { status, headers, message: data.error.message, code: data.error.code };
  return { status, headers, message, code: 'server_error', ownBody: responseBody };
}

export function answerError(response: ServerResponse, error: unknown, api: Pick<Api, 'error'>): void {
  if (response.headersSent) return void response.destroy();
  const failure = failureOf(error);
  const { body, headers } = api.error(failure);
  try {
    response.writeHead(failure.status, { ...JSON_TYPE, ...headers, ...failure.headers });
    response.end(failure.ownBody ?? JSON.stringify(body));
  } catch {
    // A user's fault has made a status or a header that HTTP cannot carry.
    response.destroy();
  }
}

/** Frameworks know an overflow by the provider's words for it, so each API gives its own. */
export function openAiError(
  { status, message, code }: Failure,
  overflow: { message: string; param: string },
): { body: { error: object }; headers: object } {
  const type = status >= 500 ? 'server_error' : status === 429 ? 'requests' : 'invalid_request_error';
  return {
    body: { error: { message, type, param: null, code, ...(code === OVERFLOW && overflow) } },
    headers: { 'x-request-id': newId('req_') },
  };
}
