// A route is declared once, with its schemas. The server and the OpenAPI document are both made from that.
import type { Context } from 'hono';
import type { z } from 'zod';
import type { Permitted } from '../../policies/access.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { Permission } from '../../src/api/resources.ts';
import type { ChangePoller } from './change-poller.ts';

export type Authenticated = { Variables: { caller: Caller } };

export interface Call<Query = unknown, Body = unknown> {
  runtime: Runtime;
  poller: ChangePoller;
  caller: Permitted;
  /** The `:id` of the path. */
  id: string;
  query: Query;
  body: Body;
  idempotencyKey: string | undefined;
  context: Context;
}

export interface Endpoint<Query = unknown, Body = unknown, Answer = unknown> {
  /** Its operationId. */
  name: string;
  route: `${'GET' | 'POST' | 'DELETE'} /${string}`;
  summary: string;
  /**
   * Who may call it, for the reference. Any one will do, and an empty list lets every caller in. `handle` enforces it.
   * A `reader` sees everything with `read`, and else what concerns it. The `owner` started the run, and a `reviewer` may
   * decide the review.
   */
  needs: readonly (Permission | 'reader' | 'owner' | 'reviewer')[];
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** Its body may be larger by the files in it. */
  takesFiles?: true;
  /** It keeps to its Idempotency-Key by itself, so that a repeat is told how things stand now. */
  answersAfresh?: true;
  /** Of the answer, or of each event of a stream. */
  answer: z.ZodType<Answer>;
  /** Default 200. */
  status?: 201 | 202;
  /** A type that it answers with besides JSON. A stream or a file answers with nothing else. */
  media?: 'text/event-stream' | 'text/csv' | '*/*';
  handle(call: Call<Query, Body>): Promise<NoInfer<Answer> | Response>;
}

export function endpoint<Query, Body, Answer>(declared: Endpoint<Query, Body, Answer>): Endpoint {
  return declared as Endpoint;
}
