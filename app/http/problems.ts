import { STATUS_CODES } from 'node:http';
import type { ErrorCode } from '../../src/errors/codes.ts';
import type { BelayError } from '../../src/errors/errors.ts';

export const STATUS: Partial<Record<ErrorCode, number>> = {
  malformed_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  run_closed: 409,
  not_retryable: 409,
  drill_ended: 409,
  already_decided: 409,
  claimed: 409,
  expired: 409,
  superseded: 409,
  message_unread: 409,
  not_undoable: 409,
  undo_window_closed: 409,
  too_large: 413,
  invalid_request: 422,
  invalid_input: 422,
  invalid_decision: 422,
  unknown_flow: 422,
  id_conflict: 422,
  unavailable: 503,
};

/** RFC 9457, with Belay's `code`, `class` and `fix` added. */
export function problem({ code, class: errorClass, message, fix }: BelayError): Response {
  const status = STATUS[code] ?? 500;
  const headers = new Headers({ 'content-type': 'application/problem+json' });
  if (status === 401) headers.set('www-authenticate', 'Bearer');
  // The body may be unread, and the rest of it must not be taken for the next request.
  if (status === 401 || status === 413) headers.set('connection', 'close');
  if (status === 503) headers.set('retry-after', '1');
  const body = { title: STATUS_CODES[status], status, code, class: errorClass, detail: message, fix };
  return new Response(JSON.stringify(body), { status, headers });
}
