// Takes one call of an MCP client to Belay's API, and waits a while for what comes of it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import type { Client } from '../../src/api/client.ts';
import { hasEnded, type OfferedTool, type OutsideCall, type ReadRecord } from '../../src/api/outside.ts';
import type { ActionRecord } from '../../src/api/writes.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';
import { clip, suggest } from '../../src/values/text.ts';
import { type Gate, requireAgentsToken } from './access.ts';
import { notDone, resultOf, unanswered } from './results.ts';

interface Waiter {
  /** The client has stopped waiting. That ends no write. */
  signal: AbortSignal;
  report: (news: string) => void;
}

interface Attempt extends Waiter {
  client: Client;
  call: OutsideCall;
  /** With it, a request that got no answer can be sent again. */
  idempotencyKey: string;
  deadline: number;
}

const RETRY_MS = SECOND_MS;
/** Of one request, which is so short that it notices a client that has left. */
const LONGEST_WAIT_MS = 5 * SECOND_MS;

/** Never throws: whatever goes wrong is for the model to read. */
export async function callTool(gate: Gate, call: OutsideCall, waiter: Waiter): Promise<CallToolResult> {
  const deadline = Date.now() + (gate.waitMs ?? limits.mcpWaitMs);
  let found: Found;
  try {
    found = await withTimeLimit({ label: 'Reaching Belay', ms: limits.mcpWaitMs }, () => find(gate, call.name));
  } catch (error) {
    return notDone(error);
  }

  const { client, url, tool, now } = found;
  const attempt = { ...waiter, client, call, deadline, idempotencyKey: randomUUID() };
  let record: ActionRecord | ReadRecord | undefined;
  try {
    record = tool.kind === 'tool' ? await read(attempt) : await propose(attempt);
  } catch (error) {
    return notDone(error);
  }
  if (!record) return unanswered(tool);
  // A model that is new to the review should tell its user at once. One that asks again wants the decision.
  if ('createdAt' in record && !hasEnded(record) && record.createdAt < now) record = await outcomeOf(record, attempt);
  const { runId } = record;
  return resultOf(record, { url, openFile: (part) => client.runs.file(runId, part) });
}

interface Found {
  client: Client;
  url: string;
  tool: OfferedTool;
  /** By Belay's clock. */
  now: string;
}

async function find(gate: Gate, name: string): Promise<Found> {
  const { client, url } = await gate.connect();
  const [me, { items }] = await Promise.all([client.me(), client.tools({ agent: gate.agent })]);
  requireAgentsToken(me);
  const tool = items.find((item) => item.name === name);
  if (tool) return { client, url, tool, now: me.now };
  const names = items.map((item) => item.name);
  throw new BelayError('not_allowed', `There is no tool ${JSON.stringify(clip(name, 64))}. ${suggest(name, names)}`);
}

/** A read is waited for however long it runs, since asking again would start it anew. Its own time-out bounds that. */
async function read({ client, call, idempotencyKey, signal }: Attempt): Promise<ReadRecord> {
  const giveUpAt = Date.now() + limits.mcpReadMs;
  for (;;) {
    const record = await client.read(call, { idempotencyKey, waitMs: LONGEST_WAIT_MS });
    if (record.status !== 'running' || signal.aborted || Date.now() > giveUpAt) return record;
  }
}

/** Throws only if the write was surely not taken. Undefined if nobody can tell. */
async function propose(attempt: Attempt): Promise<ActionRecord | undefined> {
  const { client, call, idempotencyKey, deadline, signal, report } = attempt;
  let record: ActionRecord | undefined;
  for (let isFirst = true; isFirst || (Date.now() < deadline && !signal.aborted); isFirst = false) {
    const waitMs = Math.max(0, Math.min(LONGEST_WAIT_MS, deadline - Date.now()));
    const answerBy = { label: 'Belay', ms: waitMs + LONGEST_WAIT_MS };
    try {
      record = await withTimeLimit(answerBy, () => client.actions.propose(call, { idempotencyKey, waitMs }));
      if (!['proposed', 'approved', 'executing'].includes(record.status)) return record;
    } catch (error) {
      if (isFirst && isRefusal(error)) throw error;
      report(`Waiting for Belay: ${describeError(error)}`);
    }
    await sleep(Math.min(RETRY_MS, waitMs));
  }
  return record;
}

/** These are answers to the request itself, from before anything is stored. */
function isRefusal(error: unknown): boolean {
  const codes = ['invalid_input', 'invalid_request', 'malformed_request', 'too_large', 'forbidden', 'unauthenticated'];
  return error instanceof BelayError && codes.includes(error.code);
}

/** As it stands when it has ended, or when the time is up. */
async function outcomeOf(
  record: ActionRecord,
  { client, call, idempotencyKey, deadline, signal, report }: Attempt,
): Promise<ActionRecord> {
  if (record.status === 'in_review') report("Waiting for a person's approval");
  const waited = await client.actions.wait(record.id, { signal, timeoutMs: deadline - Date.now() }).catch(() => record);
  // Under its key, so that Belay knows that the model has had the outcome.
  return signal.aborted ? waited : client.actions.propose(call, { idempotencyKey, waitMs: 0 }).catch(() => waited);
}
